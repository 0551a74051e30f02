"""People's ploidy at a model's loci, typed or not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.genotypes import ABSENT
from ldjax.panel.matching.layout import gather
from ldjax.panel.ploidy import Contig, Ploidy, called_on_y, contigs_of
from ldjax.panel.store import Store, block_loci
from ldjax.panel.variants.locus_map import LocusMap

if TYPE_CHECKING:
    from jaxtyping import Int, Int8


def target_ploidy(
    store: Store,
    model: LocusMap,
    haploid: Sequence[Contig],
    sites: Int[np.ndarray, " pairs"],
    loci: Int[np.ndarray, " pairs"],
) -> Ploidy:
    """Ploidy along the model, given that the store's `sites` lie at its `loci`, which ascend.

    The model's contigs and its `haploid` segments cut it into parts. A locus takes the ploidy of the nearest
    typed one in its part, and in a part with none, that of the person's sex.
    """
    if not haploid and store.written_ploidy(slice(None)) == 2:
        return Ploidy.uniform(2, store.num_people)
    typed, has_y = _at_sites(store, sites), called_on_y(store)
    male = has_y.copy()
    for _, kind, span in haploid:
        low, high = np.searchsorted(loci, [span.start, span.stop]).tolist()
        if kind == "X" and low < high:
            male |= (typed.take(slice(low, high)).copies == 1).any(axis=0)
    by_sex = Ploidy.by_sex(haploid, male, has_y)
    # Someone who is haploid on autosomes too, such as a row of an array, is haploid throughout.
    has_autosomes = any(kind is None for _, kind, _ in contigs_of(store))
    most = (1 + (store.diploid | (not has_autosomes))).astype(np.int8)

    def segments() -> Iterator[tuple[int, Int8[np.ndarray, " people"]]]:
        edges = {len(model), *by_sex.starts.tolist(), *map(model.first_from, range(len(model.contig_names)))}
        for start, stop in pairwise(sorted(edges)):
            (low, high), usual = np.searchsorted(loci, [start, stop]).tolist(), by_sex.at(start)
            if low == high:
                yield start, np.minimum(usual, most)
                continue
            for pair, copies in zip(*typed.take(slice(low, high)), strict=True):
                first = _halfway(model, *loci[low + pair - 1 : low + pair + 1].tolist()) if pair else start
                yield first, copies * (usual > 0)

    starts: list[int] = []
    rows: list[Int8[np.ndarray, " people"]] = []
    for start, copies in segments():
        if not rows or (copies != rows[-1]).any():
            starts.append(start)
            rows.append(copies)
    return Ploidy(np.array(starts), np.array(rows, np.int8))


def _at_sites(store: Store, sites: Int[np.ndarray, " sites"]) -> Ploidy:
    """The ploidy with which calls are written, along `sites` in their own order."""
    if written := store.written_ploidy(slice(None)):
        return Ploidy.uniform(written, store.num_people)
    step, starts, rows = block_loci(store.num_people), [], []
    last = np.zeros((1, store.num_people), np.int8)
    for start in range(0, len(sites), step):
        short = gather(store, sites[start : start + step]).calls[:, :, 1] == ABSENT
        copies = 2 - short.view(np.int8)
        changes = np.flatnonzero((copies != np.concatenate([last, copies[:-1]])).any(axis=1))
        starts.append(start + changes)
        rows.append(copies[changes])
        last = copies[-1:]
    return Ploidy(np.concatenate(starts), np.concatenate(rows))


def _halfway(model: LocusMap, left: int, right: int) -> int:
    """The first locus that lies nearer to `right` than to `left`."""
    (contig, low), (_, high) = model.place(left), model.place(right)
    return min(model.first_from(contig, (low + high) // 2 + 1), right)
