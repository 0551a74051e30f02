"""What the figure of a locus shows: pair LD, blocks, and a model's graph, all on the figure's own loci."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.ld_source import LdSource
from ldjax.ld.markers import Markers
from ldjax.ld.statistics import estimate
from ldjax.model.stored import StoredModel
from ldjax.panel.matching.links import pair

if TYPE_CHECKING:
    from jaxtyping import Float, Int


def pair_values(markers: Markers, statistic: str, max_bp: float) -> Float[np.ndarray, "loci loci"]:
    """r2 or D' above the diagonal, for pairs within `max_bp`. Every other entry is -1."""
    values = np.full((len(markers), len(markers)), -1, np.float32)
    for first, second, counts in markers.window(lambda *batch: batch, max_bp):
        linkage = estimate(counts)
        values[first, second] = linkage.r**2 if statistic == "r2" else linkage.d_prime
    return values


def block_ends(blocks: Iterable[np.ndarray]) -> list[tuple[int, int]]:
    """The first and last locus of each block that has two in the figure. A locus outside it is -1."""
    inside = (block[block >= 0] for block in blocks)
    return [(int(block.min()), int(block.max())) for block in inside if len(block) > 1]


class ShownModel:
    """The segment of a model that a figure shows. `place` is each of its loci's place there, or -1."""

    def __init__(self, source: LdSource, place: Int[np.ndarray, " loci"]):
        self.source, self.place, self._graph = source, place, source.graph()
        self.graph_class = self._graph.settings["graph"]

    @classmethod
    def over(cls, genotypes: LdSource, stored: StoredModel) -> ShownModel:
        """The segment in which the sites of `genotypes` lie."""
        sites, loci = pair(genotypes.stored, stored)
        place = np.full(loci[-1] + 1 - loci[0], -1)
        place[loci - loci[0]] = sites
        return cls(LdSource(stored, slice(int(loci[0]), int(loci[-1]) + 1)), place)

    def edges_or_intervals(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The intervals of a constrained graph, which alone lie on the map, or else the edges."""
        ends = np.asarray(self._graph.extras.get("intervals", ())) - self.source.region.start
        if self.graph_class == "constrained" and ends.shape == (len(self.place), 2):
            shown = np.flatnonzero(self.place >= 0)
            return None, np.interp(np.column_stack([ends[shown], shown]), shown, self.place[shown])
        edges = self.place[self._graph.best.edges]
        return edges[(edges >= 0).all(axis=1)], None
