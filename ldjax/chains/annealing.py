"""Simulated annealing: chains start hot, where they cross poor states freely, and cool into good ones."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.tree_util import Partial

from ldjax.chains.driver import EPOCH, Chains, Schedule
from ldjax.chains.kernel import Kernel
from ldjax.runtime.checks import check_whole
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Float32

# Geometric cooling, then a quench that leaves each chain in a local optimum.
COOLING = 1 / 25
QUENCH = 0.03


class Annealed(NamedTuple):
    """The result of `ldjax.anneal`."""

    ends: list[Any]
    """The states in which the chains end, best first."""
    best: Any
    """The best state that any chain has been in."""

    def __repr__(self) -> str:
        return f"Annealed({len(self.ends):,} chains, best score {self.best.score:,.2f})"


def cooling(steps: Any, index: Any) -> Float32[Array, ""]:
    """The share of the starting temperature that is left at step `index` of `steps`."""
    done = index / steps
    return jnp.where(done < 1 - QUENCH, optax.exponential_decay(1.0, 1, COOLING)(done), 0.0)


def anneal(
    kernel: Kernel,
    *,
    steps: int,
    temperature: float,
    chains: int = 4,
    schedule: Schedule | None = None,
    seed: int | tuple[int, ...] = 0,
    progress: Progress = silent,
) -> Annealed:
    """Search for a state of high score, with independent chains of a kernel that cool down.

    Args:
        kernel: What one chain does. Its step must allow a temperature of 0.
        steps: Of each chain.
        temperature: At the start.
        chains: How many. They are spread over the cores or devices.
        schedule: A factor on `temperature` for each step's index, such as an optax schedule. By default it
            falls geometrically to 1/25, and is 0 for the last 3% of the steps.
        seed: Of all the chains' keys.
        progress: Called with the name of the stage and the share of it that is done.

    Returns:
        The chains' last states, best first, and the best state that any of them has been in.

    Examples:
        >>> kernel = ldjax.kernels.constrained("segment.vcf.gz", moves="paper")
        >>> result = ldjax.anneal(kernel, steps=2000, temperature=30)
        >>> bool(result.best.score >= result.ends[-1].score), kernel.edges(result.best).shape[1]
        (True, 2)
    """
    check_whole("steps", steps, 0, EPOCH)
    progress("annealing", 0.0)
    run = Chains(
        kernel, chains, seed=seed, schedule=schedule or Partial(cooling, np.int32(steps)), keep_best=True
    )
    if steps:
        run.advance(steps, temperature, partial(progress, "annealing"))
    ends = [run.state(chain) for chain in np.argsort(-run.scores(), kind="stable")]
    return Annealed(ends, run.state(int(run.scores(best=True).argmax()), best=True))
