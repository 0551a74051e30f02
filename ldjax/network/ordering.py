"""Gibbs sampling of the ordering of loci that a network follows.

Under an ordering each locus takes the best parent set in its pool whose members all come before it. So when
one locus is taken out, the score of every place for it follows from its own and its neighbours' pools with no
counting, and its new place is drawn from all of them.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

from ldjax import noise
from ldjax.network.pool import Band, Pool
from ldjax.scores.counting import take

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, UInt32


def _count_late(band: Band, pool: Pool, keys: Float[Array, " window"]) -> Int[Array, "loci sets"]:
    """How many members of each set do not come before their locus."""
    locus = band.locus[:, None]
    late = (
        (slot != 0) & (take(keys, locus + slot) >= take(keys, locus)) for slot in pool.members.swapaxes(0, 1)
    )
    return reduce(jnp.add, (each.astype(jnp.int8) for each in late))


def best_sets(
    band: Band, pool: Pool, keys: Float[Array, "orderings window"]
) -> Int[Array, "orderings loci slots"]:
    """The members of the set that each locus takes under each ordering."""
    scores = jnp.where(jax.vmap(partial(_count_late, band, pool))(keys) == 0, pool.scores, -jnp.inf)
    return pool.members[jnp.arange(len(band.locus)), :, scores.argmax(2)]


def _move(
    band: Band,
    pool: Pool,
    temperature: Array,
    keys: Float[Array, " window"],
    late: Int[Array, "loci sets"],
    row: Array,
    draws: Float[Array, " width+1"],
) -> tuple[Array, Int[Array, " width"], Int[Array, "width sets"]]:
    """A locus's new key; the rows of `late` that change, else one past the end; and their new counts."""
    locus, first, allowed = (take(field, row) for field in band)
    near = first + jnp.arange(len(allowed), dtype=jnp.int32)
    rows = jnp.clip(near - locus + row, 0, len(late) - 1)
    near_keys, itself = jnp.where(allowed, take(keys, near), jnp.inf), near == locus

    # What each neighbour gains when the locus comes before it.
    offset = (locus - near).astype(pool.members.dtype)[:, None]
    holds = sum((slot == offset).astype(jnp.int8) for slot in take(pool.members, rows).swapaxes(0, 1))
    others_late = take(late, rows) - holds * (near_keys <= take(keys, locus))[:, None]
    ready = jnp.where(others_late == 0, take(pool.scores, rows), -jnp.inf)
    gain = jnp.where(allowed, ready.max(1) - jnp.where(holds == 0, ready, -jnp.inf).max(1), 0)

    # A place is just after some neighbour. The locus's own column stands for the place before them all.
    after = jnp.where(itself, -jnp.inf, near_keys)
    members = take(pool.members, row)
    member_keys = jnp.where(members != 0, take(keys, locus + members), -jnp.inf)
    own = jnp.where(member_keys.max(0) <= after[:, None], take(pool.scores, row), -jnp.inf).max(1)
    # In whole numbers, because the order of a sum of floats would follow the batch and the devices.
    unit = jnp.maximum(gain.max(), 1) * (len(gain) / 2**30)
    steps = jnp.rint(gain / unit).astype(jnp.int32)
    ahead = jnp.where(near_keys > after[:, None], steps, 0).sum(1, dtype=jnp.int32)
    total = own + unit * ahead.astype(unit.dtype)
    total = jnp.where(allowed | itself, total, -jnp.inf) - temperature * jnp.log(-jnp.log(draws[1:]))
    low = take(after, total.argmax())
    high = jnp.where(near_keys > low, near_keys, jnp.inf).min()
    low = jnp.where(low > -jnp.inf, low, jnp.minimum(high - 1, take(keys, locus)))
    key = low + (0.25 + draws[0] / 2) * jnp.where(high < jnp.inf, high - low, 1)

    counts = others_late + holds * (near_keys <= key)[:, None]
    counts = jnp.where(itself[:, None], (member_keys >= key).sum(0, dtype=jnp.int8), counts)
    return key, jnp.where(allowed | itself, rows, len(late)), counts


def sweep(
    band: Band,
    pool: Pool,
    keys: Float[Array, "orderings window"],
    movable: Bool[Array, " loci"],
    seed: UInt32[Array, "2"],
    temperature: Float[Array, ""],
) -> Float[Array, "orderings window"]:
    """Move each movable locus once. Loci a band apart share no neighbour, so they move at once."""
    num_loci, width = band.allowed.shape
    starts = jnp.arange(0, num_loci, width, dtype=jnp.int32)

    def move_all(rows: Array, keys: Array, late: Array, draws: Array) -> tuple[Array, Array]:
        moved, changed, counts = jax.vmap(partial(_move, band, pool, temperature, keys, late))(rows, draws)
        moves = take(movable, rows)
        keys = keys.at[jnp.where(moves, take(band.locus, rows), len(keys))].set(moved, mode="drop")
        return keys, late.at[jnp.where(moves[:, None], changed, num_loci)].set(counts, mode="drop")

    def step(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        draws = noise.uniform(noise.words(noise.fold_in(seed, index), (len(keys), len(starts), width + 1)))
        return jax.vmap(partial(move_all, starts + index))(*state, draws)

    late = jax.vmap(partial(_count_late, band, pool))(keys)
    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(width), step, (keys, late))[0]
