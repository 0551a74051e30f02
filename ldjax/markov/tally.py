"""What a sampler's step reports."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import Array

from ldjax.chains.batching import steady_sum

if TYPE_CHECKING:
    from jaxtyping import Float32, Int32


class Tally(NamedTuple):
    """The `info` of a sampler's step: counts of its proposals, and what they did to the score."""

    proposals: Int32[Array, "*chains"]
    legal: Int32[Array, "*chains"]
    """Would stay in the graph class."""
    accepted: Int32[Array, "*chains"]
    changed: Int32[Array, "*chains"]
    """Gave another graph."""
    capped: Int32[Array, "*chains"]
    """Met a limit that fixed shapes force, such as the largest clique."""
    gain: Float32[Array, "*chains"]


def tally(gain: Array, **counts: Array | int) -> Tally:
    """Add up the gains and the flags or counts of proposals that were made side by side."""
    totals = {name: jnp.sum(count, dtype=jnp.int32) for name, count in counts.items()}
    return Tally(**totals, gain=steady_sum(gain))
