"""What a window's search must keep of its neighbours' graphs, so that all of them make one graph.

A long map is searched in overlapping windows. A window that is searched after its neighbours leaves their
loci's parents as they are, except in a margin at each neighbour's end, where that neighbour could not see
what lies beyond. This module finds those fixed loci for decomposable graphs.
"""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.markov.search_setup import Graph
from ldjax.markov.splice import hosts
from ldjax.model.graphs import ancestral_order, parent_lists

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64, Int, Int32


class NeighbourGraph(NamedTuple):
    """A neighbour's graph, numbered from its own first locus."""

    parents: Graph
    intervals: Float64[np.ndarray, "loci 2"] | None


@dataclass(frozen=True, eq=False)
class Frame:
    """A window's place among others, each of which overlaps it by twice the margin.

    With no sides it is searched first, and the others are framed by it.
    """

    margin: int
    left: NeighbourGraph | None = None
    right: NeighbourGraph | None = None


class Border(NamedTuple):
    """The neighbours' decomposable graphs among a window's loci."""

    parents: Graph
    fixed: Bool[np.ndarray, " loci"]
    """Loci whose families stay as the neighbours have them."""
    anchor: Int32[np.ndarray, " loci"]
    """The fixed locus on which a fixed one hangs, perhaps by way of loci beyond the window; else -1."""
    right: Bool[np.ndarray, " loci"]

    def among(self, kept: Int[np.ndarray, " kept"], index: Int32[np.ndarray, " loci+1"]) -> Border:
        """The same among the kept loci, which `index` renumbers."""
        return Border(index[self.parents[kept]], self.fixed[kept], index[self.anchor[kept]], self.right[kept])


def border_of(frame: Frame | None, loci: int, slots: int) -> Border:
    """Which of a window's loci keep their parents from its neighbours' graphs, and which may change."""
    parents, anchor = np.full((loci, slots), -1, np.int32), np.full(loci, -1, np.int32)
    fixed, right = np.zeros(loci, bool), np.zeros(loci, bool)
    if frame and frame.left:
        graph, overlap = frame.left.parents, 2 * frame.margin
        offset = len(graph) - overlap
        parents[:overlap, : graph.shape[1]] = np.maximum(graph[offset:] - offset, -1)
        # Nothing else may descend from a free locus, or the searches at a window's two ends could close
        # a cycle between them.
        fixed[:overlap] = _with_ancestors(hosts(graph), np.arange(len(graph)) < offset + frame.margin)[
            offset:
        ]
    if frame and frame.right:
        graph, overlap = frame.right.parents, 2 * frame.margin
        offset, near = loci - overlap, graph[:overlap]
        parents[offset:, : graph.shape[1]] = np.where((near >= 0) & (near < overlap), near + offset, -1)
        place = np.arange(overlap)
        stays = (place >= frame.margin) | (near >= overlap).any(axis=1) | np.isin(place, graph[overlap:])
        above = _nearest_ancestor(hosts(graph), overlap)
        anchor[offset:] = np.where(stays & (above >= 0) & stays[above], above + offset, -1)
        fixed[offset:], right[offset:] = stays, True
    return Border(-np.sort(-parents, axis=1), fixed, anchor, right)


def graft(guide: Graph, border: Border) -> Graph:
    """A decomposable graph with the fixed families, and as many edges of `guide` as can be added greedily."""
    if not border.fixed.any():
        return guide
    parents, offers, right = (
        parent_lists(-np.sort(-border.parents)),
        parent_lists(guide),
        border.right.tolist(),
    )
    relied_on = np.isin(np.arange(len(guide)), hosts(border.parents)[(border.parents >= 0).sum(axis=1) > 1])
    stays = (border.fixed | border.right & relied_on).tolist()
    for locus in ancestral_order(offers, range(len(offers))):
        # Edges then lead from the left neighbour through the middle to the right one, and never back.
        offered = [parent for parent in offers[locus] if not right[parent]]
        if stays[locus] or (right[locus] and not 0 < len(offered) == len(offers[locus])):
            continue
        family: list[int] = []
        for parent in offered:
            if all(parent in parents[other] or other in parents[parent] for other in family):
                family.append(parent)
        parents[locus] = family
    return _padded(parents, guide.shape[1])


def rooted_left(graph: Graph) -> Graph:
    """The same edges, directed away from the first locus of each component by maximum cardinality search."""
    neighbours = parent_lists(graph)
    child, slot = np.nonzero(graph >= 0)
    for locus, parent in zip(child.tolist(), graph[child, slot].tolist(), strict=True):
        neighbours[parent].append(locus)
    parents: list[list[int]] = [[] for _ in neighbours]
    done = [False] * len(graph)
    for root in range(len(graph)):
        heap = [(0, root)]
        while heap:
            locus = heapq.heappop(heap)[1]
            if not done[locus]:
                done[locus] = True
                for other in neighbours[locus]:
                    if not done[other]:
                        parents[other].append(locus)
                        heapq.heappush(heap, (-len(parents[other]), other))
    return _padded(parents, graph.shape[1])


def _padded(parents: list[list[int]], slots: int) -> Graph:
    graph = np.full((len(parents), slots), -1, np.int32)
    graph[np.arange(slots) < np.array([*map(len, parents)])[:, None]] = [p for row in parents for p in row]
    return graph


def _with_ancestors(host: Int[np.ndarray, " loci"], chosen: Bool[np.ndarray, " loci"]) -> np.ndarray:
    """The chosen loci, and all above them in the tree of hosts."""
    up, chosen = np.where(host < 0, np.arange(len(host)), host), chosen.copy()
    for _ in range(len(host).bit_length()):
        chosen[up[chosen]] = True
        up = up[up]
    return chosen


def _nearest_ancestor(host: Int[np.ndarray, " loci"], count: int) -> Int[np.ndarray, " count"]:
    """For each of the first `count` loci, its nearest ancestor among them, or -1."""
    up = host
    for _ in range(len(host).bit_length()):
        up = np.where(up >= count, up[up], up)
    return up[:count]
