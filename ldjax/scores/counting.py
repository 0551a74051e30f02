"""A panel on the device as bit planes, and the counts of its tables.

A locus with `r` alleles is `ceil(log2 r)` bit planes, so one kernel counts any table.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax.scores.packed import cell_masks, count_planes

if TYPE_CHECKING:
    from jaxtyping import Float32, Int, Int8, Int32, UInt32

WORD = 32
# XLA's CPU compiler splits a longer sum into passes through memory, which is several times slower.
BLOCK = 32
_FEW_PLANES, _MANY_WORDS = 5, 28


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A panel on the device. Loci are padded with monomorphic ones; the last stands for "no locus"."""

    planes: UInt32[Array, "bits*loci blocks words"]
    """Row `b * loci + v` holds bit `b` of the alleles at locus `v`."""
    levels: Int32[Array, " loci"]
    """Number of alleles seen."""
    padding: Int32[Array, ""]
    """Haplotypes added to fill the words. They carry allele 0 everywhere."""
    c_log_c: Int32[Array, " counts"]
    """`c ln c` in multiples of `unit`. Integer sums are exact, so equal tables tie on every device."""
    unit: Float32[Array, ""]
    bits: int = field(metadata={"static": True})

    @property
    def none(self) -> int:
        return self.levels.shape[0] - 1


def padded_size(size: int) -> int:
    """The next of four sizes an octave, so that similar inputs share compiled code."""
    step = max(64, 1 << max(size.bit_length() - 3, 0))
    return -(-size // step) * step


def relabel(alleles: Int8[np.ndarray, "loci haplotypes"]) -> Int8[np.ndarray, "loci haplotypes"]:
    """Number each locus's alleles in order of first appearance, which makes perfect proxies equal."""
    codes = (alleles != alleles[:, :1]).view(np.int8)
    for locus in np.flatnonzero(alleles.max(axis=1, initial=0) > 1):
        _, first, inverse = np.unique(alleles[locus], return_index=True, return_inverse=True)
        codes[locus] = np.argsort(np.argsort(first))[inverse]
    return codes


def pack(
    codes: Int8[np.ndarray, "loci haplotypes"],
    room: tuple[int, int] = (0, 0),
    kept: Int[np.ndarray, " kept"] | slice = slice(None),
) -> Packed:
    """Put the kept loci on the device, in arrays shaped for at least `room` loci and haplotypes."""
    highest = codes.max(axis=1)[kept]
    loci, haplotypes = len(highest), codes.shape[1]
    levels = np.ones(padded_size(max(loci, room[0]) + 1), np.int32)
    levels[:loci] += highest
    bits = max(1, int(levels.max() - 1).bit_length())
    blocks = -(-max(haplotypes, room[1]) // (WORD * BLOCK))
    words = 4 * -(-max(haplotypes, room[1]) // (4 * WORD * blocks))
    capacity = blocks * words * WORD
    planes = np.zeros((bits, len(levels), capacity // 8), np.uint8)
    for bit in range(bits):
        plane = codes if bits == 1 else codes & (1 << bit)
        planes[bit, :loci, : -(-haplotypes // 8)] = np.packbits(plane, axis=1)[kept]
    count = np.arange(capacity + 1).clip(1, haplotypes)
    c_log_c = count * np.log(count)
    unit = 2.0 ** (np.ceil(np.log2(c_log_c[-1] + 1)) - 30)
    arrays = (
        planes.view(np.uint32).reshape(-1, blocks, words),
        levels,
        np.int32(capacity - haplotypes),
        np.rint(c_log_c / unit).astype(np.int32),
        np.float32(unit),
    )
    return Packed(*jax.device_put(arrays), bits=bits)  # type: ignore[misc]


def take(array: Array, index: Array) -> Array:
    """`array[index]` for indices known to be in range, without the cost of checking them."""
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def count_ones(words: UInt32[Array, "*batch blocks words"]) -> Int32[Array, "*batch"]:
    """The set bits of each plane."""
    per_block = lax.population_count(words).sum(axis=-1, dtype=jnp.uint32)
    return per_block.sum(axis=-1, dtype=jnp.uint32).astype(jnp.int32)


def count_cells(data: Packed, rows: Int[Array, "planes tables"]) -> Int32[Array, "cells tables"]:
    """The table of each set of bit planes. Bit `i` of a cell's number is the value in plane `i`."""
    planes = take(data.planes, rows)
    if len(rows) <= _FEW_PLANES or planes.shape[-1] >= _MANY_WORDS:
        return count_planes(planes, data.padding)
    # Short blocks do not fill the vectors, but the cells of a large table do: cross those of its two parts.
    low, high = cell_masks(planes[:_FEW_PLANES]), cell_masks(planes[_FEW_PLANES:])
    counts = jax.vmap(count_both, 1)(high, low).reshape(rows.shape[1], -1).T
    return counts - (np.arange(len(counts))[:, None] == 0) * data.padding


def count_both(
    left: UInt32[Array, "left blocks words"], right: UInt32[Array, "right blocks words"]
) -> Int32[Array, "left right"]:
    """For every pair of bit planes, the haplotypes that have a 1 in both."""

    # A running total, with the planes on the last axis, is vectorised and needs no array of pairs by words.
    def add(total: Array, some: list[Array]) -> tuple[Array, None]:
        words = zip(*some, strict=True)
        return sum((lax.population_count(a[:, None] & b) for a, b in words), total), None

    fours = [planes.reshape(len(planes), -1, 4).transpose(1, 2, 0) for planes in (left, right)]
    return lax.scan(add, jnp.zeros((len(left), len(right)), jnp.uint32), fours)[0].astype(jnp.int32)
