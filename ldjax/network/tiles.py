"""One pass of the annealing over a *tile*: a run of consecutive loci within a window.

A tile sees the loci just outside it, and moves only those whose neighbours are all inside, so tiles that
are worked on side by side never disagree.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
from jax import Array

from ldjax.network.ordering import best_sets, sweep
from ldjax.network.pool import Band, Pool, discover
from ldjax.network.problem import Problem
from ldjax.scores.bde import Scorer

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, UInt32

_BANDS_PER_TILE = 4


class Layout(NamedTuple):
    """Tiles of `length` loci on a ring, each seeing `halo` more on both sides."""

    tiles: int
    length: int
    halo: int
    width: int
    """Candidate parents of one locus."""


class Rounds(NamedTuple):
    """What differs between the rounds of a pass."""

    time: Int[np.ndarray, " rounds"]
    draws: Float[np.ndarray, "rounds loci draws"]
    seed: UInt32[np.ndarray, "rounds 2"]
    temperature: Float[np.ndarray, " rounds"]
    """At 0 the orderings stay as they are."""


def lay_out(num_loci: int, reach: int) -> Layout:
    """Cut the loci into tiles of one shape, each several bands of candidate parents long."""
    width = min(num_loci, -(-(2 * reach + 1) // 8) * 8)
    bands = -(-num_loci // width)
    if bands <= _BANDS_PER_TILE:
        return Layout(1, bands * width, 0, width)
    # Narrow bands are many to a tile, so that a call is worth its dispatch.
    length = max(_BANDS_PER_TILE, 256 // width) * width
    return Layout(-(-num_loci // length), length, width // 2, width)


def band_of(
    problem: Problem, layout: Layout, seen: Int[np.ndarray, " seen"]
) -> tuple[Band, Bool[np.ndarray, " loci"]]:
    """The candidates of a tile's loci, and which of those loci it may move."""
    locus = layout.halo + np.arange(layout.length, dtype=np.int32)
    first = np.clip(locus - layout.width // 2, 0, len(seen) - layout.width)
    near = first[:, None] + np.arange(layout.width)
    unbroken = seen[near] - seen[locus, None] == near - locus[:, None]
    allowed = problem.allows(seen[locus, None], seen[near]) & unbroken
    outside = (near < locus[0]) | (near > locus[-1])
    return Band(locus, first, allowed), ~(allowed & outside).any(1)  # type: ignore[arg-type]


def one_pass(
    scorer: Scorer,
    band: Band,
    movable: Bool[Array, " loci"],
    pool: Pool,
    keys: Float[Array, "orderings seen"],
    rounds: Rounds,
) -> tuple[Pool, Float[Array, "orderings seen"], Int[Array, "orderings loci slots"]]:
    """In each round every locus seeks better parents, then a better place. Gives the sets taken too."""

    def one_round(state: tuple[Pool, Array], now: Rounds) -> tuple[tuple[Pool, Array], None]:
        pool, keys = state
        pool = discover(scorer, band, pool, keys, now.draws, now.time)  # type: ignore[arg-type]
        moved = jax.lax.cond(
            now.temperature > 0,
            lambda: sweep(band, pool, keys, movable, now.seed, now.temperature),  # type: ignore[arg-type]
            lambda: keys,
        )
        return (pool, moved), None

    (pool, keys), _ = jax.lax.scan(one_round, (pool, keys), rounds)
    return pool, keys, best_sets(band, pool, keys)
