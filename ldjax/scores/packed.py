"""Dense contingency tables by AND and popcount, for NumPy and JAX arrays alike.

A *plane* has one bit for each haplotype, packed into words. The haplotypes in a cell of a table are the AND
of each plane or its complement, and the cell's count is the number of bits left. The cost doubles with
every plane, so large sets of loci are counted sparsely instead.
"""

from __future__ import annotations

from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float32, Shaped, UInt64


def packed_words(alleles: Shaped[np.ndarray, "loci haplotypes"]) -> UInt64[np.ndarray, "loci words"]:
    """A bit for each entry that is not zero."""
    loci, haplotypes = alleles.shape
    packed = np.zeros((loci, 8 * -(-haplotypes // 64)), np.uint8)
    packed[:, : -(-haplotypes // 8)] = np.packbits(alleles, axis=1)
    return packed.view(np.uint64)


def count_planes(planes: Any, padding: Any) -> Any:
    """Cells x tables, from planes x tables x blocks x words. Bit `i` of a cell's number is from plane `i`.

    `padding` bits, which are 0 in every plane, only fill the words. A block's count must fit half a word.
    """
    xp, word, masks = planes.__array_namespace__(), planes.dtype, cell_masks(planes[1:])
    # Adding across a block's words is the slow part, so two counts share each sum: a mask's haplotypes in
    # the low half, and in the high half those of them that have a 1 in the first plane.
    shift = 4 * word.itemsize
    both = xp.bitwise_count(masks) + (xp.bitwise_count(masks & planes[0]).astype(word) << shift)
    both = both.sum(axis=-1, dtype=word).reshape(-1, *planes.shape[1:3])
    total, ones = (part.sum(axis=-1, dtype=word) for part in (both & (2**shift - 1), both >> shift))
    counts = xp.stack([total - ones, ones], axis=1).reshape(-1, planes.shape[1]).astype(np.int32)
    return counts - (np.arange(len(counts))[:, None] == 0) * padding


def count_shared(
    rows: UInt64[np.ndarray, "rows words"], columns: UInt64[np.ndarray, "columns words"]
) -> Float32[np.ndarray, "rows columns"]:
    """For every pair of planes, count the haplotypes that have a 1 in both. It needs no JAX."""
    counts, across = np.empty((len(rows), len(columns)), np.float32), np.ascontiguousarray(columns.T)
    # So many words at a time stay in the cache.
    step, kind = 2**16 // max(across.size, 1) + 1, np.min_scalar_type(64 * len(across))
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        counts[some] = np.bitwise_count(rows[some, :, None] & across).sum(axis=1, dtype=kind)
    return counts


def cell_masks(planes: Any) -> Any:
    """The haplotypes of each cell, with cells in place of planes on the first axis."""
    wanted = np.arange(2 ** len(planes)) >> np.arange(len(planes))[:, None] & 1
    literals = planes[:, None] ^ (wanted - 1).astype(planes.dtype)[..., None, None, None]
    return reduce(and_, literals, ~np.zeros((), planes.dtype))
