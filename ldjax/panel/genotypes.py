"""Genotypes as users hold them: partly phased, incomplete, of mixed ploidy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int, Int8, Int32

from ldjax.errors import InputError
from ldjax.panel.haplotypes import Panel
from ldjax.panel.loci import Loci

MISSING = -1
"""An allele that was not called."""
ABSENT = -2
"""The second slot of a haploid call."""


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Calls of one or two alleles for each person and locus."""

    loci: Loci
    samples: tuple[str, ...]
    calls: Int8[np.ndarray, "loci people 2"]
    """Index into the locus's declared alleles, `MISSING` or `ABSENT`."""
    phased: Bool[np.ndarray, "loci people"]
    """Whether the order of a call's slots is known. It matters only where they differ."""
    phase_sets: Int32[np.ndarray, "loci people"] | None = None
    """A person's phased calls are in phase with those of the same contig and the same number here.

    Phased calls that name no set share the number 0. `None` stands for all zeros.
    """

    @property
    def num_people(self) -> int:
        return self.calls.shape[1]

    @property
    def diploid(self) -> Bool[np.ndarray, " people"]:
        """Who has two alleles at some locus."""
        return (self.calls[:, :, 1] != ABSENT).any(axis=0)

    def take(self, index: Int[np.ndarray, " kept"] | slice) -> "Genotypes":
        """The same people at some of the loci."""
        sets = None if self.phase_sets is None else self.phase_sets[index]
        return Genotypes(self.loci.take(index), self.samples, self.calls[index], self.phased[index], sets)

    @classmethod
    def joined(cls, pieces: Sequence["Genotypes"]) -> "Genotypes":
        """The same people at consecutive stretches of one map."""
        sets = None
        if any(piece.phase_sets is not None for piece in pieces):
            sets = np.concatenate(
                [np.zeros(p.phased.shape, np.int32) if p.phase_sets is None else p.phase_sets for p in pieces]
            )
        calls, phased = np.concatenate([p.calls for p in pieces]), np.concatenate([p.phased for p in pieces])
        return cls(Loci.joined([piece.loci for piece in pieces]), pieces[0].samples, calls, phased, sets)

    def take_people(self, index: Int[np.ndarray, " kept"] | slice) -> "Genotypes":
        """Some of the people, at the same loci."""
        sets = None if self.phase_sets is None else self.phase_sets[:, index]
        samples = tuple(self.samples[i] for i in np.arange(self.num_people)[index])
        return Genotypes(self.loci, samples, self.calls[:, index], self.phased[:, index], sets)

    def why_not_haplotypes(self) -> str | None:
        """What keeps these calls from being complete, phased haplotypes; `None` if nothing does."""
        first, second = self.calls[:, :, 0], self.calls[:, :, 1]
        ordered = first != second
        if self.calls.min(initial=0) < 0:
            if missing := np.count_nonzero(self.calls == MISSING):
                return f"{missing:,} missing alleles"
            haploid = second == ABSENT
            if mixed := np.count_nonzero(haploid.any(axis=0) & ~haploid.all(axis=0)):
                return f"{mixed:,} people who are haploid at some loci and diploid at others"
            ordered &= ~haploid
        if unphased := np.count_nonzero(ordered & ~self.phased):
            return f"{unphased:,} unphased heterozygotes"
        if self.phase_sets is not None:
            split = np.zeros(self.num_people, bool)
            for span in self.loci.contig_slices():
                sets, counted = self.phase_sets[span], ordered[span]
                low = sets.min(axis=0, where=counted, initial=np.iinfo(np.int32).max)
                split |= low < sets.max(axis=0, where=counted, initial=np.iinfo(np.int32).min)
            if split.any():
                return f"{np.count_nonzero(split):,} people with more than one phase set on a contig"
        return None

    def to_panel(self) -> Panel:
        """The haplotypes, person by person: two for a diploid and one for a haploid."""
        if reason := self.why_not_haplotypes():
            raise InputError(f"complete, phased haplotypes are needed, but the data has {reason}")
        slots = self.calls.reshape(len(self.loci), -1)
        present = slots[0] != ABSENT
        return Panel(self.loci, slots if present.all() else np.compress(present, slots, axis=1))
