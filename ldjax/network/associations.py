"""The paper's pairwise associations and association blocks.

Villanueva and Maciel call two loci associated if a directed path joins them or they have a common ancestor. A
block is a run of consecutive loci of which every pair is associated.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import and_
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from ldjax.network.pdag import Pdag

if TYPE_CHECKING:
    from jaxtyping import Bool, Int


def _origins(pdag: Pdag) -> Iterator[tuple[int, int]]:
    """For each locus: where its segment starts, and as bits the sources in that segment that lead to it.

    Two loci have a directed path or a common ancestor exactly when they share a source. An undirected
    edge may be followed either way, so a source can be a group of loci. No edge leaves a segment.
    """
    edges = np.vstack([pdag.edges, pdag.edges[~pdag.directed, ::-1]])
    edges = edges[np.argsort(edges.min(axis=1), kind="stable")]
    low, high = np.sort(edges).T
    crossing = np.cumsum(
        np.bincount(low, minlength=pdag.num_loci) - np.bincount(high, minlength=pdag.num_loci)
    )
    for start, stop in pairwise([0, *(np.flatnonzero(crossing == 0) + 1).tolist()]):
        bits = _sources(edges[slice(*np.searchsorted(low, [start, stop]))]) if stop > start + 1 else {}
        yield from ((start, bits.get(locus, 0)) for locus in range(start, stop))


def _sources(edges: Int[np.ndarray, "edges 2"]) -> dict[int, int]:
    """For each locus, as bits, the groups of loci without ancestors from which a path leads to it."""
    merged = nx.condensation(nx.DiGraph(map(tuple, edges.tolist())))
    bits: dict[int, int] = {}
    sources = 0
    for node in nx.topological_sort(merged):
        bits[node] = 0
        for parent in merged.predecessors(node):
            bits[node] |= bits[parent]
        if not bits[node]:
            bits[node], sources = 1 << sources, sources + 1
    return {locus: bits[node] for locus, node in merged.graph["mapping"].items()}


def associations(pdag: Pdag) -> Bool[np.ndarray, "loci loci"]:
    """Which pairs are joined by a directed path or have a common ancestor. A locus is not its own pair."""
    origins = list(_origins(pdag))
    kinds = {bits: number for number, bits in enumerate(dict.fromkeys(origins))}
    kind = np.array([kinds[bits] for bits in origins])
    shared = np.array([[a == b and bool(first & second) for b, second in kinds] for a, first in kinds])
    return shared[kind][:, kind] & ~np.eye(pdag.num_loci, dtype=bool)


def association_blocks(pdag: Pdag, earliest: Int[np.ndarray, " loci"] | None = None) -> list[range]:
    """Runs of two or more consecutive loci that are all associated with each other.

    Where runs overlap, the longest keeps the shared loci (the earlier on a tie), and what is left of the
    others competes again. No run that holds a locus starts before `earliest` of that locus.
    """
    start = common = 0
    runs: list[range] = []
    last_with: dict[int, int] = {}
    for locus, (segment, bits) in enumerate(_origins(pdag)):
        start = max(start, segment, 0 if earliest is None else int(earliest[locus]))
        # While one source leads to the whole run, no locus of it need be looked at.
        if not (common := common & bits):
            start = max([start, *(at + 1 for other, at in last_with.items() if not other & bits)])
            last_with = {other: at for other, at in last_with.items() if at >= start}
            common = reduce(and_, last_with, bits)
        last_with[bits] = locus
        if runs and runs[-1].start == start:
            runs.pop()
        runs.append(range(start, locus + 1))

    waiting = sorted((-len(run), run.start) for run in runs)
    taken, blocks = np.zeros(pdag.num_loci, bool), []
    while waiting:
        minus_length, start = heapq.heappop(waiting)
        # A block taken earlier is no shorter than this run, so it can only have taken an end.
        free = start + np.flatnonzero(~taken[start : start - minus_length])
        if len(free) < 2:
            continue
        if len(free) == -minus_length:
            taken[free] = True
            blocks.append(range(start, start + len(free)))
        else:
            heapq.heappush(waiting, (-len(free), int(free[0])))
    return sorted(blocks, key=lambda block: block.start)
