"""Counting the sparse tables of a graph."""

from collections.abc import Sequence

import numpy as np

from ldjax.model.model import Dag
from ldjax.panel import Panel
from ldjax.shapes import Bool, Int, Int8

_CHUNK = 2**18
"""Alleles sorted at a time: few enough to stay in the cache."""


def count_tables(
    panel: Panel,
    parents: Int[np.ndarray, "loci slots"],
    prior_weight: float = 1.0,
    backoff: Sequence[float] = (),
    skipped: Bool[np.ndarray, "loci haplotypes"] | None = None,
) -> Dag:
    """Count the cells that the panel shows for each locus and its parents, however many those are.

    A locus does not count the haplotypes that are `skipped` there.
    """
    parents = np.asarray(parents, np.int32)
    family = np.concatenate([np.arange(len(parents), dtype=np.int32)[:, None], parents], axis=1)
    size = (family >= 0).sum(axis=1)
    step = max(1, _CHUNK // panel.num_haplotypes)
    found = [
        _seen_cells(panel.alleles, family[rows[at : at + step], :width], skipped)
        for width in np.unique(size)
        for rows in [np.flatnonzero(size == width)]
        for at in range(0, len(rows), step)
    ]
    locus, witness, counts = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(locus, kind="stable")
    members = family[locus[order]]
    return Dag(
        parents=parents,
        cell_start=np.concatenate([[0], np.cumsum(np.bincount(locus, minlength=len(parents)))]),
        cell_alleles=np.where(members >= 0, panel.alleles[members, witness[order, None]], 0).astype(np.int8),
        cell_counts=counts[order].astype(np.int32),
        prior_weight=prior_weight,
        backoff=np.array(backoff, np.float64),
    )


def _seen_cells(
    alleles: Int8[np.ndarray, "loci haplotypes"],
    family: Int[np.ndarray, "rows members"],
    skipped: Bool[np.ndarray, "loci haplotypes"] | None,
) -> tuple[Int[np.ndarray, " cells"], Int[np.ndarray, " cells"], Int[np.ndarray, " cells"]]:
    """For each cell seen: its locus, one haplotype that falls in it, and how many do."""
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
    locus, witness = family[at // num_haplotypes, 0], keys.ravel()[at] & (2**shift - 1)
    kept = slice(None) if skipped is None else ~skipped[locus, witness]
    return locus[kept], witness[kept], np.diff(at, append=keys.size)[kept]
