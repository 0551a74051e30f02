"""The input (`Problem`) and the counts (`Tally`) of every sampler's move. Annealing moves have their own."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import Array

from ldjax.chains.batching import steady_sum
from ldjax.scores.counting import Packed

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int32


class Problem(NamedTuple):
    """What the moves read and never change. The last four fields describe the line on which intervals lie."""

    data: Packed
    alpha: Float32[Array, ""]
    loci: Int32[Array, ""]
    alone: Float32[Array, " loci"]
    """The score of each locus when it is isolated."""
    partners: Int32[Array, "loci partners"]
    """The loci in strongest LD with each."""
    slots: Bool[Array, " slots"]
    """Its length is one less than the largest clique."""
    spacing: Float32[Array, ""]
    """Grid units in the mean distance between loci."""
    mean: Float32[Array, ""]
    """Of a length or an arm under the prior, in grid units."""
    line: Int32[Array, ""]
    """General midpoints lie between 0 and this."""
    limits: Int32[Array, "loci 4"] | None
    """Of constrained intervals: the lowest and highest left end, then right end. Otherwise `None`."""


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
