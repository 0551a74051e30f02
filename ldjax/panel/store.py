"""Genotypes of which any stretch can be fetched."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int

from ldjax.panel.genotypes import Genotypes
from ldjax.panel.loci import Loci
from ldjax.panel.locus_map import LocusMap


class Store(LocusMap):
    """Genotypes in map order. Any thread may fetch them; what it gets may be shared, so must not change."""

    samples: tuple[str, ...]
    record_numbers: Int[np.ndarray, " loci"] | None = None
    """For a VCF, which of the region's records each locus came from, counted from 0."""

    @staticmethod
    def of(genotypes: Genotypes) -> "Store":
        return _InMemory(genotypes)

    @abstractmethod
    def take(self, span: slice) -> Genotypes: ...

    @property
    def num_people(self) -> int:
        return len(self.samples)

    @cached_property
    def is_haplotypes(self) -> bool:
        """Whether the calls are complete, phased and, for each person, of one ploidy throughout."""
        return self.take(slice(None)).why_not_haplotypes() is None

    @cached_property
    def diploid(self) -> Bool[np.ndarray, " people"]:
        """Who has two alleles at some locus."""
        return self.take(slice(None)).diploid

    @cached_property
    def has_phase_sets(self) -> bool:
        return self.take(slice(0, 1)).phase_sets is not None


class _InMemory(Store):
    def __init__(self, genotypes: Genotypes):
        loci = genotypes.loci
        self.contig_names, self.contig, self.position = loci.contig_names, loci.contig, loci.position
        self.has_ref, self.samples, self._genotypes = loci.has_ref, genotypes.samples, genotypes

    def take(self, span: slice) -> Genotypes:
        return self._genotypes.take(span)

    def take_loci(self, span: slice) -> Loci:
        return self._genotypes.loci.take(span)


@contextmanager
def spooled(pieces: Iterable[Genotypes]) -> Iterator[Store]:
    """A store of consecutive stretches of one map."""
    yield Store.of(Genotypes.joined(list(pieces)))
