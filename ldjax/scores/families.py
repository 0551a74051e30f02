"""Penalised likelihood on the device, for batches of tables of mixed sizes.

The score of a locus `v` with parents `P` is `h(P + v) - h(P)`: a clique less its separator. A
decomposable graph's score is the sum of these over its loci, in any perfect order.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from ldjax.runtime.devices import ONE_CORE, on_cpu
from ldjax.scores.counting import Packed, count_both, count_cells, count_ones, take

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int32

MAX_PLANES = 14
"""A clique's table has at most 2**14 cells, with each locus's alleles rounded up to a power of two."""


def family_scores(
    data: Packed,
    alpha: Float32[Array, ""],
    child: Int32[Array, " families"],
    parents: Int32[Array, "slots families"],
    floor: Float32[Array, " families"],
) -> Float32[Array, " families"]:
    """Score each child given its parents, which fill the first slots and are followed by `data.none`.

    A family scores minus infinity, uncounted, when its penalty alone puts it below its `floor` or
    its table is past the limit.
    """
    members = jnp.concatenate([child[None], parents])
    levels = take(data.levels, members)
    penalty = alpha * (levels[0] - 1) * levels[1:].astype(jnp.float32).prod(axis=0)
    wanted = -penalty >= floor
    if data.bits == 1:
        size = 1 + (parents != data.none).sum(axis=0, dtype=jnp.int32)
        fit = _sum_tables(data, members, size * wanted, _conditional)
    else:
        rows, size = _plane_rows(data, members, levels)
        wanted &= size <= MAX_PLANES
        parent_rows, parent_size = _plane_rows(data, parents, levels[1:], len(rows))
        both = _sum_tables(
            data,
            jnp.concatenate([rows, parent_rows], axis=1),
            (jnp.stack([size, parent_size]).clip(1) * wanted).ravel(),
            _joint,
        )
        fit = both[: len(child)] - both[len(child) :]
    return jnp.where(wanted, fit.astype(jnp.float32) * data.unit - penalty, -jnp.inf)


@jax.jit
def clique_likelihood(
    data: Packed, alpha: Float32[Array, ""], loci: Int32[Array, " members"]
) -> Float32[Array, ""]:
    """`h` of a set of loci that is padded with -1: the sum of each member's score given those after it."""
    loci = jnp.asarray(loci, jnp.int32)
    members = jnp.sort(jnp.where(loci < 0, data.none, jnp.minimum(loci, data.none)))
    slots = min(len(members), MAX_PLANES - 1)
    later = np.arange(1, slots + 1)[:, None] + np.arange(len(members))
    parents = members.at[later].get(mode="fill", fill_value=data.none)
    scores = family_scores(data, alpha, members, parents, jnp.full(len(members), -jnp.inf))
    return jnp.where((members != data.none).sum() <= MAX_PLANES, sum(scores), -jnp.inf)


@partial(jax.jit, compiler_options=ONE_CORE)
def biallelic_gains(
    data: Packed, alpha: Float32[Array, ""], left: Int32[Array, " left"], right: Int32[Array, " right"]
) -> Float32[Array, "left right"]:
    """What an edge adds to the empty graph, for all pairs of loci that have at most two alleles."""
    f = partial(take, data.c_log_c)
    total = len(data.c_log_c) - 1 - data.padding
    rows, columns = take(data.planes, left), take(data.planes, right)
    both, a, b = count_both(rows, columns), count_ones(rows)[:, None], count_ones(columns)[None]
    joint = f(both) + f(a - both) + f(b - both) + f(total - a - b + both)
    gain = (joint - f(a) - f(total - a)) + (f(total) - f(b) - f(total - b))
    return gain.astype(jnp.float32) * data.unit - alpha * ((a > 0) & (b > 0))


def _joint(data: Packed, counts: Int32[Array, "cells tables"]) -> Int32[Array, " tables"]:
    """`sum c ln c` of each table, in multiples of `data.unit`."""
    return take(data.c_log_c, counts).sum(axis=0, dtype=jnp.int32)


def _conditional(data: Packed, counts: Int32[Array, "cells tables"]) -> Int32[Array, " tables"]:
    """`sum c ln c` of each table, less that of its margin over the first plane, which is the child's."""
    zero, one = counts[0::2], counts[1::2]
    f = partial(take, data.c_log_c)
    return (f(zero) + f(one) - f(zero + one)).sum(axis=0, dtype=jnp.int32)


def _plane_rows(
    data: Packed,
    loci: Int32[Array, "members tables"],
    levels: Int32[Array, "members tables"],
    length: int = 0,
) -> tuple[Int32[Array, "planes tables"], Int32[Array, " tables"]]:
    """The rows of `data.planes` that hold the loci, and how many they are."""
    place = jnp.arange(length or min(MAX_PLANES, len(loci) * data.bits), dtype=jnp.int32)[:, None]
    rows = jnp.full((len(place), loci.shape[1]), data.none, jnp.int32)
    size = jnp.zeros(loci.shape[1], jnp.int32)
    for locus, width in zip(loci, 32 - lax.clz(levels - 1), strict=True):
        bit = place - size
        rows = jnp.where((bit >= 0) & (bit < width), bit * (data.none + 1) + locus, rows)
        size += width
    return rows, size


def _sum_tables(
    data: Packed,
    rows: Int32[Array, "planes tables"],
    size: Int32[Array, " tables"],
    summary: Callable[[Packed, Array], Array],
) -> Int32[Array, " tables"]:
    """`summary` of the table of each column's first `size` rows; undefined where `size` is 0."""

    @custom_vmap
    def by_size(data: Packed, rows: Array, size: Array) -> Array:
        return _sum_by_size(data, rows, size, summary)

    # Chains pool their tables, so that each loop over one size runs once for the whole batch.
    @by_size.def_vmap
    def pooled(chains: int, batched: list, data: Packed, rows: Array, size: Array) -> tuple[Array, bool]:
        rows = jnp.broadcast_to(rows, (chains, *rows.shape[-2:]))
        size = jnp.broadcast_to(size, (chains, size.shape[-1]))
        flat = by_size(data, rows.swapaxes(0, 1).reshape(rows.shape[1], -1), size.ravel())
        return flat.reshape(chains, -1), True

    return by_size(data, rows, size)


def _sum_by_size(data: Packed, rows: Array, size: Array, summary: Callable[[Packed, Array], Array]) -> Array:
    """Sort the tables by size and count each at its own: the cost doubles with every plane."""
    tables = len(size)
    widths = sorted({min(width, len(rows)) for width in (*range(2, 11), 12, MAX_PLANES)})
    limits = np.array([0, *widths], np.int32)[:, None]
    place, ends = _sorted_places((size > limits[:-1]) & (size <= limits[1:]))
    # A round of a loop costs a CPU next to nothing, so short chunks waste least. A GPU waits after each.
    finer = 3 if on_cpu() else 1
    chunks = [
        min(max(tables >> (width + finer), 2), max(2**20 // data.planes[0].size, 2)) for width in widths
    ]
    order = jnp.zeros(tables + chunks[0], jnp.int32)
    order = order.at[place].set(
        jnp.arange(tables, dtype=jnp.int32), mode="promise_in_bounds", wrap_negative_indices=False
    )

    def count_chunk(width: int, chunk: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        start, sums = carry
        chosen = take(rows[:width].T, lax.dynamic_slice_in_dim(order, start, chunk)).T
        found = summary(data, count_cells(data, chosen))
        return start + chunk, lax.dynamic_update_slice_in_dim(sums, found, start, 0)

    def unfinished(end: Array, carry: tuple[Array, Array]) -> Array:
        return carry[0] < end

    # A chunk may run on into the next size, whose own loop then writes over it.
    sums, start = jnp.zeros_like(order), jnp.int32(0)
    for width, chunk, end in zip(widths, chunks, ends, strict=True):
        _, sums = lax.while_loop(partial(unfinished, end), partial(count_chunk, width, chunk), (start, sums))
        start = end
    return take(sums, place)


def _sorted_places(
    member: Bool[Array, "groups items"],
) -> tuple[Int32[Array, " items"], Int32[Array, " groups"]]:
    """A counting sort: each item's place, and where each group ends. Items in no group go past the end.

    Running totals are taken over words of 32 items, since a plain cumsum would cost more than the tables.
    """
    groups, items = member.shape
    bit = jnp.uint32(1) << jnp.arange(32, dtype=jnp.uint32)
    flags = jnp.pad(member, ((0, 0), (0, -items % 32))).reshape(groups, -1, 32)
    words = jnp.where(flags, bit, 0).sum(axis=-1, dtype=jnp.uint32)
    counts = lax.population_count(words).astype(jnp.int32)
    through = jnp.cumsum(counts.ravel()).reshape(counts.shape)
    before = through - counts
    places = before[..., None] + lax.population_count(words[..., None] & (bit - 1)).astype(jnp.int32)
    place = jnp.where(flags, places, items).min(axis=0)
    return place.ravel()[:items], through[:, -1]
