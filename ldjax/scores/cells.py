"""The cells that a panel shows for each locus and its parents, counted exactly on the host."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.scores.packed import count_planes, packed_words

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8, UInt64

_CHUNK = 2**18
"""Alleles sorted at a time, or a quarter as many words: few enough to stay in the cache."""
_PACKED_WIDTH = 8
"""Up to this many biallelic loci, counting all cells in packed words beats sorting the haplotypes."""

type _Batch = tuple[Int[np.ndarray, " cells"], Int8[np.ndarray, "cells members"], Int[np.ndarray, " cells"]]


class Cells(NamedTuple):
    """The non-empty cells of all loci's tables: by locus, then by parents' alleles, then by its own."""

    start: Int[np.ndarray, " loci+1"]
    alleles: Int8[np.ndarray, "cells slots+1"]
    """The locus's allele, then its parents', with 0 in unused slots."""
    counts: Int[np.ndarray, " cells"]


def seen_cells(
    alleles: Int8[np.ndarray, "loci haplotypes"],
    parents: Int[np.ndarray, "loci slots"],
    skipped: Bool[np.ndarray, "loci haplotypes"] | None = None,
) -> Cells:
    """Count each locus with its parents, which are followed by -1, leaving out haplotypes `skipped` there."""
    family, haplotypes = np.column_stack([np.arange(len(parents)), parents]), alleles.shape[1]
    size = (family >= 0).sum(axis=1)
    binary = np.append(alleles.max(axis=1) <= 1, True)[family].all(axis=1)
    packed = binary & (size <= _PACKED_WIDTH) & (skipped is None)
    words = packed_words(alleles)

    def batches() -> Iterator[_Batch]:
        for kind in np.unique(kinds := 2 * size + packed).tolist():
            rows, (width, in_words) = np.flatnonzero(kinds == kind), divmod(kind, 2)
            step = max(1, _CHUNK // (4 * words.shape[1] << width if in_words else haplotypes))
            for some in np.split(rows, range(step, len(rows), step)):
                members = family[some, :width]
                row, seen, counts = (
                    _by_words(words, haplotypes, members)
                    if in_words
                    else _by_sorting(alleles, members, skipped)
                )
                padded = np.zeros((len(seen), family.shape[1]), np.int8)
                padded[:, :width] = seen
                yield some[row], padded, counts

    owner, seen, counts = map(np.concatenate, zip(*batches(), strict=True))
    order = np.argsort(owner, kind="stable")
    start = np.append(0, np.cumsum(np.bincount(owner, minlength=len(family))))
    return Cells(start, seen[order], counts[order].astype(np.int32))


def _by_words(
    words: UInt64[np.ndarray, "loci words"], haplotypes: int, family: Int[np.ndarray, "rows members"]
) -> _Batch:
    """The cells of families of a few biallelic loci, from packed counts."""
    width = family.shape[1]
    slots = [0, *range(width - 1, 0, -1)]
    counts = count_planes(words[family.T[slots], None], 64 * words.shape[1] - haplotypes).T
    row, cell = np.nonzero(counts)
    alleles = (np.arange(2**width)[:, None] >> np.argsort(slots) & 1).astype(np.int8)
    return row, alleles[cell], counts[row, cell]


def _by_sorting(
    alleles: Int8[np.ndarray, "loci haplotypes"],
    family: Int[np.ndarray, "rows members"],
    skipped: Bool[np.ndarray, "loci haplotypes"] | None,
) -> _Batch:
    """The cells of families of any size and alleles, by sorting each haplotype's joint code."""
    num_haplotypes = alleles.shape[1]
    shift = num_haplotypes.bit_length()
    code: np.ndarray = np.zeros((len(family), num_haplotypes), np.int32)
    bits = 1
    if skipped is not None:
        code += skipped[family[:, 0]]
    for member in [*family.T[1:], family[:, 0]]:
        column = alleles[member]
        width = int(column.max()).bit_length()
        if bits + width + shift > 63:
            code = np.unique(code, return_inverse=True)[1].reshape(code.shape)
            bits = int(code.max()).bit_length()
        bits += width
        code = np.left_shift(code, width, dtype=np.int32 if bits + shift <= 31 else np.int64) | column
    # The haplotype rides in the low bits, because a sort is several times faster than an argsort.
    keys = np.sort(code << shift | np.arange(num_haplotypes, dtype=code.dtype), axis=1)
    first = np.ones(keys.shape, bool)
    first[:, 1:] = (keys[:, 1:] ^ keys[:, :-1]) >> shift != 0
    at = np.flatnonzero(first)
    row, witness = at // num_haplotypes, keys.ravel()[at] & (2**shift - 1)
    kept = slice(None) if skipped is None else ~skipped[family[row, 0], witness]
    return row[kept], alleles[family[row], witness[:, None]][kept], np.diff(at, append=keys.size)[kept]
