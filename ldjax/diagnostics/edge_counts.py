"""How often each chain holds each edge."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float64, Int, UInt16


DISPUTED = 0.5
"""Chains dispute an edge when their probabilities for it differ by more."""


@dataclass(frozen=True, eq=False)
class EdgeCounts:
    """The edges seen in some graphs from each of a few chains."""

    edges: Int[np.ndarray, "edges 2"]
    """Locus indices, lower first, in sorted order."""
    counts: UInt16[np.ndarray, "chains edges"]
    graphs: int
    """Looked at in each chain."""

    @classmethod
    def empty(cls, chains: int) -> EdgeCounts:
        return cls(np.zeros((0, 2), np.int32), np.zeros((chains, 0), np.uint16), 0)

    def plus(self, graphs: list[Int[np.ndarray, "_ 2"]]) -> EdgeCounts:
        """With one more graph from each chain."""
        edges, (old, *new) = _union([self.edges, *graphs])
        counts = np.zeros((len(graphs), len(edges)), np.uint16)
        counts[:, old] = self.counts
        for row, columns in zip(counts, new, strict=True):
            row[columns] += 1
        return EdgeCounts(edges, counts, self.graphs + 1)

    def beside(self, other: EdgeCounts) -> EdgeCounts:
        """With further chains, of which as many graphs were looked at."""
        edges, (ours, theirs) = _union([self.edges, other.edges])
        counts = np.zeros((len(self.counts) + len(other.counts), len(edges)), np.uint16)
        counts[: len(self.counts), ours], counts[len(self.counts) :, theirs] = self.counts, other.counts
        return EdgeCounts(edges, counts, self.graphs)

    @cached_property
    def probability(self) -> Float64[np.ndarray, " edges"]:
        return self.counts.mean(axis=0) / self.graphs

    @cached_property
    def extremes(self) -> Float64[np.ndarray, "2 edges"]:
        """The lowest and the highest probability that a chain gives each edge."""
        return np.stack([self.counts.min(axis=0), self.counts.max(axis=0)]) / self.graphs

    def disputed(self) -> int | None:
        """The number of edges on which two chains differ widely; `None` if there is nothing to compare."""
        if not self.graphs or len(self.counts) < 2:
            return None
        return int(np.count_nonzero(np.diff(self.extremes, axis=0) > DISPUTED))

    def disagreement(self) -> float | None:
        """`sum |p - q| / sum (p + q)` over edges and pairs of chains: 0 if alike, 1 if none is shared."""
        if len(self.counts) < 2 or not len(self.edges):
            return None
        apart = sum(np.abs(p.astype(np.int32) - q).sum() for p, q in combinations(self.counts, 2))
        return float(apart / ((len(self.counts) - 1) * self.counts.sum()))


def _union(lists: list[np.ndarray]) -> tuple[Int[np.ndarray, "edges 2"], list[np.ndarray]]:
    """All distinct edges, and where each list's own stand among them."""
    first, second = np.concatenate(lists).astype(np.int64).T
    keys, place = np.unique(first << 32 | second, return_inverse=True)
    edges = np.stack(np.divmod(keys, 2**32), axis=1).astype(np.int32)
    return edges, np.split(place, np.cumsum([len(each) for each in lists[:-1]]))
