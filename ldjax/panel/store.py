"""Stores of genotypes, from which any segment of loci can be fetched without holding the rest in memory."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.genotypes import ABSENT, Genotypes, PhaseCheck, why_not_haplotypes
from ldjax.panel.packed import PackedCalls
from ldjax.panel.variants.loci import Loci
from ldjax.panel.variants.locus_map import LociInMemory, LocusMap
from ldjax.panel.variants.spooled_loci import BLOCK_LOCI, SpooledLoci
from ldjax.runtime.scratch import ScratchBlocks

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

BLOCK_CALLS = 2**19
"""The most calls in a block, unless one locus has more."""


def block_loci(people: int) -> int:
    """How many loci to handle at a time."""
    return max(1, min(BLOCK_LOCI, BLOCK_CALLS // people))


class Store(LocusMap):
    """Genotypes in map order. Any thread may fetch them; what it gets may be shared, so must not change."""

    samples: tuple[str, ...]
    has_phase_sets: bool
    record_numbers: Int[np.ndarray, " loci"] | None = None
    """For a VCF, which of the region's records each locus came from, counted from 0."""

    @staticmethod
    def of(genotypes: Genotypes) -> Store:
        return _InMemory(genotypes)

    @abstractmethod
    def take(self, span: slice, people: slice = slice(None)) -> Genotypes:
        """The genotypes of consecutive people at consecutive loci."""

    def pieces(self, span: slice = slice(None)) -> Iterator[Genotypes]:
        """The loci of `span`, a few at a time."""
        return map(self.take, self.spans(block_loci(self.num_people), span))

    def written_ploidy(self, span: slice) -> int | None:
        """1 or 2 if all calls in `span` are written with so many alleles. None if they may differ."""
        return None

    def mend(self, span: slice, change: Callable[[Genotypes], None]) -> None:
        """Have `change` alter the calls of `span` in place, piece after piece, before anyone uses them."""
        raise NotImplementedError

    @property
    def num_people(self) -> int:
        return len(self.samples)

    @cached_property
    def is_haplotypes(self) -> bool:
        """Whether the calls are complete, phased and, for each person, of one ploidy throughout."""
        return why_not_haplotypes(self.pieces(), self.num_people) is None

    def in_phase(self) -> Bool[np.ndarray, " people"]:
        """Who has every heterozygote phased, in one phase set on each contig."""
        return reduce(PhaseCheck.add, self.pieces(), PhaseCheck(self.num_people)).in_phase

    @cached_property
    def diploid(self) -> Bool[np.ndarray, " people"]:
        """Who has two alleles at some locus."""
        first = self.take(slice(0, 1)).diploid
        return first if first.all() else reduce(np.logical_or, (piece.diploid for piece in self.pieces()))


class _InMemory(LociInMemory, Store):
    """A caller's genotypes, which are copied only if they must be mended."""

    def __init__(self, genotypes: Genotypes):
        super().__init__(genotypes.loci)
        self.samples, self._genotypes = genotypes.samples, genotypes
        self.has_phase_sets, self._borrowed = genotypes.phase_sets is not None, True

    def written_ploidy(self, span: slice) -> int | None:
        second = self._genotypes.calls[span, :, 1]
        return 2 if second.min(initial=0) > ABSENT else 1 if second.max() == ABSENT else None

    def mend(self, span: slice, change: Callable[[Genotypes], None]) -> None:
        if self._borrowed:
            given, self._borrowed = self._genotypes, False
            self._genotypes = replace(given, calls=given.calls.copy(), phased=given.phased.copy())
        for piece in self.pieces(span):
            change(piece)

    def take(self, span: slice, people: slice = slice(None)) -> Genotypes:
        return self._genotypes.take(span).take_people(people)


class Spool(SpooledLoci, Store):
    """Packed genotypes in a scratch file. A reader fills it, and then may sort, filter and mend it."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: ScratchBlocks[PackedCalls] = ScratchBlocks()
        self._plain, self.has_phase_sets = True, False
        self._ploidies = bytearray()
        """For each row of the shelf, the ploidy of all calls in its block, or 0."""

    def fill(self, pieces: Iterable[Genotypes]) -> None:
        """Pack and store all of the data, in the order in which it comes."""
        self.fill_loci(map(self._add_calls, pieces))
        self._rows = self.arrival.copy()

    def keep(self, index: Int[np.ndarray, " kept"]) -> None:
        super().keep(index)
        self._rows = self._rows[index]

    def mend(self, span: slice, change: Callable[[Genotypes], None]) -> None:
        first = len(self._calls)
        for piece in self.pieces(span):
            change(own := replace(piece, phased=piece.phased.copy()))
            self._add_calls(own)
        self._rows[span] = np.arange(first, len(self._calls))

    def written_ploidy(self, span: slice) -> int | None:
        found = np.frombuffer(self._ploidies, np.uint8)[self._rows[span]]
        return int(found[0]) or None if (found == found[0]).all() else None

    def take(self, span: slice, people: slice = slice(None)) -> Genotypes:
        rows = self._rows[span]
        blocks = list(self._calls.fetch(rows))
        samples = self.samples[people]
        shape = len(rows), len(samples)
        calls = np.empty((*shape, 2), np.int8)
        sets = np.empty(shape, np.int32) if self.has_phase_sets else None
        uniform = [flag for flag in (True, False) if all(block.phased is flag for block, _, _ in blocks)]
        phased = np.broadcast_to(uniform[0], shape) if uniform else np.empty(shape, bool)
        for block, inside, place in blocks:
            calls[place] = block.calls(inside, people)
            if not uniform:
                phased[place] = block.flags(inside, people)
            if sets is not None:
                sets[place] = block.phase_sets(inside, people)
        return Genotypes(self.take_loci(span), samples, calls, phased, sets)

    @cached_property
    def is_haplotypes(self) -> bool:
        return self._plain or super().is_haplotypes

    def close(self) -> None:
        super().close()
        self._calls.close()

    def _add_calls(self, piece: Genotypes) -> Loci:
        self.samples = piece.samples
        self.has_phase_sets |= piece.phase_sets is not None
        step = block_loci(piece.num_people)
        for start in range(0, len(piece.loci), step):
            block = PackedCalls.of(piece.take(slice(start, start + step)))
            self._plain &= block.is_plain
            self._calls.add(block, block.planes.shape[1])
            self._ploidies.extend(bytes([block.common_ploidy]) * block.planes.shape[1])
        return piece.loci


@contextmanager
def spooled(pieces: Iterable[Genotypes]) -> Iterator[Store]:
    """A store of consecutive segments of one map."""
    with closing(Spool()) as spool:
        spool.fill(pieces)
        yield spool
