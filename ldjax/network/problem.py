"""The data and limits that every search for a network starts from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel import Panel
from ldjax.scores.bde import Scorer, make_scorer
from ldjax.scores.counting import relabel
from ldjax.scores.partitions import distinct_haplotypes

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8


@dataclass(frozen=True, eq=False)
class Problem:
    """A panel and the limits of its networks."""

    panel: Panel
    sample_size: float
    max_parents: int
    reach: int

    def __len__(self) -> int:
        return len(self.panel.loci)

    @cached_property
    def codes(self) -> Int8[np.ndarray, "loci haplotypes"]:
        return relabel(self.panel.alleles)

    @cached_property
    def polymorphic(self) -> Bool[np.ndarray, " loci"]:
        return self.codes.max(1) > 0

    def allows(
        self, first: Int[np.ndarray, "..."], second: Int[np.ndarray, "..."]
    ) -> Bool[np.ndarray, "..."]:
        """Whether an edge may join two loci. Indices past the last locus are padding."""
        near = (first != second) & (abs(first - second) <= self.reach)
        near &= np.maximum(first, second) < len(self)
        first, second = first % len(self), second % len(self)
        contig = self.panel.loci.contig
        return near & (contig[first] == contig[second]) & self.polymorphic[first] & self.polymorphic[second]

    def allowed_pairs(self) -> Bool[np.ndarray, "loci loci"]:
        loci = np.arange(len(self))
        return self.allows(loci[:, None], loci)

    def scorer(self, loci: Int[np.ndarray, " some"], *, merge: bool = True) -> Scorer:
        """A BDe scorer of some loci. Merging equal haplotypes saves work, but makes its shape vary."""
        codes = self.codes[loci % len(self)] * (loci < len(self))[:, None]
        codes, weights = distinct_haplotypes(codes, 8) if merge else (codes, np.ones(codes.shape[1], int))
        return make_scorer(codes, weights, self.sample_size, self.max_parents + 2)
