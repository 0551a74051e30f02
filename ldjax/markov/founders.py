"""A graph that keeps whole haplotypes apart, for panels that are mostly copies of a few founders.

A search under a penalty lets each locus depend on few others, and over a long region that lets one founder
turn into another. Here a sweep along the contig carries a small set of recent loci that together tell the
founders apart, and each locus gets that set as its parents. Every new set lies within the last clique, so the
graph is an interval graph. If the set always fits into a clique, the founders keep their frequencies.
"""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel import Panel
from ldjax.scores.families import MAX_PLANES
from ldjax.scores.likelihood import locus_scores
from ldjax.scores.partitions import distinct_haplotypes

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8, Int32

_LEAST_COPIES = 3
"""Of a founder. A haplotype with fewer could be one person's own, and the graph must not hold that."""
_FIRST_LOCI = 64


def with_founders(
    panel: Panel, parents: Int32[np.ndarray, "loci slots"], max_clique: int, reach: int
) -> Int32[np.ndarray, "loci slots"]:
    """Replace the graph `parents` on each contig where that of the founders fits the panel better."""
    best = np.full((len(parents), max(parents.shape[1], max_clique - 1)), -1, np.int32)
    best[:, : parents.shape[1]] = parents
    chain, contig = None, panel.loci.contig
    for span in panel.loci.contig_slices():
        if (founders := _founders(panel.alleles[span])) is not None:
            chain = best.copy() if chain is None else chain
            varies = (panel.alleles[span] != panel.alleles[span, :1]).any(axis=1)
            chain[span] = -1
            for locus, own in _sweep(founders, varies, max_clique, reach).items():
                chain[span.start + locus, : len(own)] = np.add(own, span.start)
    if chain is None:
        return parents
    gain = locus_scores(panel.alleles, chain, 0.0) - locus_scores(panel.alleles, best, 0.0)
    better = np.bincount(contig, gain) > 1e-6
    return np.where(better[contig, None], chain, best) if better.any() else parents


def _founders(alleles: Int8[np.ndarray, "loci haplotypes"]) -> Int8[np.ndarray, "loci founders"] | None:
    """The haplotypes that have several copies, if those are most of the panel."""
    # A long contig of real people fails the test within its first loci, which saves sorting all of it.
    length = _FIRST_LOCI
    while True:
        distinct, copies = distinct_haplotypes(alleles[:length], 1)
        common = copies >= _LEAST_COPIES
        if 2 * copies[common].sum() <= copies.sum():
            return None
        if length >= len(alleles):
            return distinct[:, common]
        length *= 4


def _sweep(
    founders: Int[np.ndarray, "loci founders"], varies: Bool[np.ndarray, " loci"], max_clique: int, reach: int
) -> dict[int, list[int]]:
    """The parents of each locus that varies."""
    columns = founders.tolist()
    levels = [len(set(column)) for column in columns]

    def classes(loci: list[int]) -> int:
        return len(set(zip(*(columns[locus] for locus in loci), strict=True))) or 1

    def has_room(carried: list[int], locus: int) -> bool:
        cells = prod(levels[v] for v in (*carried, locus))
        return len(carried) < max_clique and locus - carried[0] <= reach and cells <= 2**MAX_PLANES

    parents: dict[int, list[int]] = {}
    carried: list[int] = []
    for locus in np.flatnonzero(varies).tolist():
        # Spare loci stay while there is room, so that one wrong allele does not turn a founder into another.
        # The oldest go first, wherever the others tell as many founders apart.
        told_apart = classes(carried)
        for old in carried:
            rest = [v for v in carried if v != old]
            if not has_room(carried, locus) and classes(rest) == told_apart:
                carried = rest
        while carried and not has_room(carried, locus):
            carried = carried[1:]
        parents[locus] = carried
        if levels[locus] > 1:
            carried = [*carried, locus]
    return parents
