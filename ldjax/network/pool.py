"""Each locus's pool of good parent sets, and the local search that adds to it.

Under an ordering a locus takes the best set of its pool whose members all come before it, so orderings
can be searched without counting anything. `discover` finds the sets that nearby orderings would want.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ldjax.network.settings import MIN_GAIN
from ldjax.scores.bde import UNIT, Scorer, score_additions
from ldjax.scores.counting import take

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

_STEPS = 4
NUM_DRAWS = 5 + _STEPS
"""Uniform draws that one locus needs for one visit."""
# Shares of visits: the ordering as it is; the locus moved; starting from no parents; from all its parents.
_UNCHANGED, _MOVED, _AFRESH, _INTACT = 0.3, 0.3, 0.1, 0.3
_LOCI_AT_ONCE, _COUNTS_AT_ONCE = 64, 2**24


class Pool(NamedTuple):
    """Each locus's parent sets. Set 0 is empty and stays; a new set replaces the one longest out of use."""

    members: Int[Array, "loci slots sets"]
    """Each parent's index less the locus's; 0 in unused slots, which come last."""
    scores: Float[Array, "loci sets"]
    """BDe less MIN_GAIN for each parent, so that a parent has to gain that much."""
    last_used: Int[Array, "loci sets"]


class Band(NamedTuple):
    """Each locus's index in its window, and which of `first`, `first + 1`, ... may be its parents."""

    locus: Int[Array, " loci"]
    first: Int[Array, " loci"]
    allowed: Bool[Array, "loci width"]


_Walk = tuple[Array, Array, Array]
"""The parents to try next, the one just dropped, and the best score so far."""


def max_cells(max_alleles: int) -> int:
    """A locus gets a further parent only while its table has fewer seen cells than this."""
    return max(32, 4 * max_alleles)


def peak_bytes(haplotypes: int, max_alleles: int, loci: int, width: int) -> int:
    """About what `discover` needs for a tile: its carriers, and the counts of the loci visited at once."""
    counts = haplotypes * max_alleles * width
    return 16 * (counts * loci // width + max(counts, min(_LOCI_AT_ONCE * counts, _COUNTS_AT_ONCE)))


def _visit(
    scorer: Scorer,
    keys: Float[Array, "orderings window"],
    time: Array,
    pool: Pool,
    band: Band,
    draws: Float[Array, " draws"],
) -> Pool:
    """Look for better parents of one locus under a small change to one of the orderings."""
    locus, width, slots = band.locus, len(band.allowed), len(pool.members)
    offset, candidates = locus - band.first, jnp.arange(width, dtype=jnp.int32)
    near = jax.lax.dynamic_slice(keys, ((draws[0] * len(keys)).astype(jnp.int32), band.first), (1, width))[0]

    def best_of(among: Array) -> tuple[Array, Array, Array]:
        outside = (pool.members != 0) & ~take(among, pool.members + offset)
        scores = jnp.where(outside.any(0), -jnp.inf, pool.scores)
        return scores.argmax(), scores.max(), outside

    def any_parent(parents: Array, draw: Array) -> Array:
        return take(parents, (draw * (parents != 0).sum()).astype(jnp.int32))

    def without(parents: Array, dropped: Array) -> Array:
        after = (jnp.cumsum(parents == dropped) > 0) & (dropped != 0)
        return jnp.where(after, jnp.append(parents[1:], jnp.zeros(1, parents.dtype)), parents)

    def with_one(parents: Array, added: Array) -> Array:
        return jnp.where(jnp.arange(slots) == (parents != 0).sum(), added.astype(parents.dtype), parents)

    # The change: none, or the locus moves anywhere, or one of its parents moves past it.
    among = band.allowed & (near < near[offset])
    in_use = best_of(among)[0]
    elsewhere = band.allowed & (near < near[(draws[2] * width).astype(jnp.int32)])
    orphaned = among & (candidates != any_parent(pool.members[:, in_use], draws[2]) + offset)
    among = jnp.where(
        draws[1] < _UNCHANGED, among, jnp.where(draws[1] < _UNCHANGED + _MOVED, elsewhere, orphaned)
    )
    start, known, outside = best_of(among)

    def step(walk: _Walk, draw: Array) -> tuple[_Walk, tuple[Array, Array]]:
        parents, dropped, record = walk
        size = (parents != 0).sum()
        own, added = score_additions(
            scorer,
            locus,
            jnp.where(parents != 0, parents + locus, -1),
            band.first,
            width,
            max_cells(scorer.max_alleles),
        )
        own = (own / UNIT - MIN_GAIN * size).astype(jnp.float32)
        added = (added / UNIT - MIN_GAIN * (size + 1)).astype(jnp.float32)
        is_new = band.allowed & (parents[:, None] + offset != candidates).all(0) & (size < slots)
        added = jnp.where(is_new & (added > own), added, -jnp.inf)
        # The locus's own column stands for adding nothing.
        added = jnp.where(candidates == offset, own, added)
        options = jnp.where(
            (among & (candidates != dropped + offset)) | (candidates == offset), added, -jnp.inf
        )
        grown = with_one(parents, options.argmax() - offset)
        climbing = (options.max() > jnp.maximum(record, own)) & (size + 1 < slots)
        dropped = jnp.where(climbing, 0, any_parent(jnp.where(options.max() > own, parents, grown), draw))
        return (without(grown, dropped), dropped, jnp.maximum(record, options.max())), (parents, added)

    parents = pool.members[:, start]
    dropped = jnp.where(draws[3] < _AFRESH + _INTACT, 0, any_parent(parents, draws[4]))
    afresh = draws[3] < _AFRESH
    first = jnp.where(afresh, 0, without(parents, dropped)), dropped, jnp.where(afresh, -jnp.inf, known)
    tried, scores = jax.lax.scan(step, first, draws[5:])[1]

    # Two sets may be kept: the best under this ordering, and the one that gains most over what the
    # pool could do if one more locus came first.
    inside = among | (candidates == offset)
    found = scores.max(0)
    lone = (pool.members * outside).sum(0, dtype=jnp.int32) + offset
    rival = jnp.full(width, jnp.maximum(known, jnp.where(inside, found, -jnp.inf).max()))
    rival = rival.at[jnp.where(outside.sum(0) == 1, lone, width)].max(pool.scores, mode="drop")
    pool = pool._replace(last_used=pool.last_used.at[jnp.stack([in_use, start])].set(time))
    for gains in jnp.where(inside, found - known, 0), jnp.where(inside, 0, found - rival):
        best = jnp.where(gains > 0, gains, 0).argmax()
        members = with_one(tried[scores[:, best].argmax()], best - offset)
        place = (jnp.arange(len(pool.scores)) == pool.last_used[1:].argmin() + 1) & (gains[best] > 0)
        pool = jax.tree.map(partial(jnp.where, place), Pool(members[:, None], found[best], time), pool)
    return pool


def discover(
    scorer: Scorer,
    band: Band,
    pool: Pool,
    keys: Float[Array, "orderings window"],
    draws: Float[Array, "loci draws"],
    time: Int[Array, ""],
) -> Pool:
    """Visit every locus once. An ordering is given by `keys`: the lower of two loci comes first."""
    counts = len(scorer.weights) * scorer.max_alleles * band.allowed.shape[1]
    return jax.lax.map(
        lambda each: _visit(scorer, keys, time, *each),
        (pool, band, draws),
        batch_size=min(_LOCI_AT_ONCE, len(draws), 1 << (_COUNTS_AT_ONCE // counts >> 1).bit_length()),
    )
