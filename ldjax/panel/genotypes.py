"""Genotypes as users hold them: partly phased, incomplete, of mixed ploidy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from ldjax.panel.haplotypes import Panel
from ldjax.panel.variants.loci import Loci
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8, Int32

MISSING = -1
"""An allele that was not called."""
ABSENT = -2
"""The second slot of a haploid call. While calls are filled in, both slots of a woman's Y."""

_CALL_ARRAYS: WeakValueDictionary[tuple[int, tuple[int, ...], bool], np.ndarray] = WeakValueDictionary()
"""The memory of each live `Genotypes.calls`, so that `from_genotypes` can refuse it untransposed."""


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """Some people's calls at some loci: one or two alleles each, phased or not, and perhaps missing.

    Attributes:
        loci: The sites, in map order.
        samples: The people's names.
        calls: Loci x people x 2. Each is an index into the locus's alleles, or -1 for missing. The second
            slot of a haploid call is -2. `from_genotypes` takes people first: `calls.transpose(1, 0, 2)`.
        phased: Loci x people: whether the order of a call's slots is known. It matters only if they differ.
        phase_sets: Loci x people. A person's phased calls are in phase with those of the same contig and
            the same number here. Calls that name no set share the number 0, and `None` stands for all zeros.

    Examples:
        >>> genotypes = ldjax.from_genotypes([[[0, 1], [1, 1]], [[0, 0], [-1, -1]]], samples=["ann", "bob"])
        >>> genotypes.calls[:, 0].tolist()
        [[0, 1], [1, 1]]
        >>> genotypes.why_not_haplotypes()
        '2 missing alleles'
    """

    loci: Loci
    samples: tuple[str, ...]
    calls: Int8[np.ndarray, "loci people 2"]
    phased: Bool[np.ndarray, "loci people"]
    phase_sets: Int32[np.ndarray, "loci people"] | None = None

    def __post_init__(self) -> None:
        _CALL_ARRAYS[_layout(self.calls)] = _memory_of(self.calls)

    def __repr__(self) -> str:
        names = ", ".join([*(str(name)[:30] for name in self.samples[:3]), *["..."] * (self.num_people > 3)])
        reason = self.why_not_haplotypes() if len(self.loci) else None
        return (
            f"Genotypes of {self.num_people:,} {'person' if self.num_people == 1 else 'people'}: {names}\n"
            f"  {repr(self.loci).splitlines()[0]}\n"
            f"  {f'Not haplotypes: {reason}' if reason else 'Complete and phased'}"
        )

    @property
    def num_people(self) -> int:
        return self.calls.shape[1]

    @property
    def all_phased(self) -> bool:
        """Whether every call is flagged as phased. `PhaseCheck` says whose phase is in fact known."""
        # One flag may stand for all, as a view without strides.
        return bool((self.phased if any(self.phased.strides) else self.phased[:1, :1]).all())

    @property
    def ordered(self) -> Bool[np.ndarray, "loci people"]:
        """The calls whose order means something: heterozygotes and half calls."""
        first, second = self.calls[:, :, 0], self.calls[:, :, 1]
        return (first != second) & (second != ABSENT)

    @property
    def diploid(self) -> Bool[np.ndarray, " people"]:
        """Who has two alleles at some locus."""
        return (self.calls[:, :, 1] != ABSENT).any(axis=0)

    def take(self, index: Int[np.ndarray, " kept"] | slice) -> Genotypes:
        """The same people at some of the loci."""
        sets = None if self.phase_sets is None else self.phase_sets[index]
        return Genotypes(self.loci.take(index), self.samples, self.calls[index], self.phased[index], sets)

    @classmethod
    def joined(cls, pieces: Sequence[Genotypes]) -> Genotypes:
        """The same people at consecutive segments of one map."""
        sets = None
        if any(piece.phase_sets is not None for piece in pieces):
            sets = np.concatenate(
                [np.zeros(p.phased.shape, np.int32) if p.phase_sets is None else p.phase_sets for p in pieces]
            )
        calls, phased = np.concatenate([p.calls for p in pieces]), np.concatenate([p.phased for p in pieces])
        return cls(Loci.joined([piece.loci for piece in pieces]), pieces[0].samples, calls, phased, sets)

    def take_people(self, index: Int[np.ndarray, " kept"] | slice) -> Genotypes:
        """Some of the people, at the same loci."""
        sets = None if self.phase_sets is None else self.phase_sets[:, index]
        samples = (
            self.samples[index]
            if isinstance(index, slice)
            else tuple(self.samples[i] for i in np.arange(self.num_people)[index])
        )
        return Genotypes(self.loci, samples, self.calls[:, index], self.phased[:, index], sets)

    def why_not_haplotypes(self) -> str | None:
        """What keeps these calls from being complete, phased haplotypes; `None` if nothing does."""
        return why_not_haplotypes([self], self.num_people)

    def to_panel(self) -> Panel:
        """The haplotypes, person by person: two for a diploid and one for a haploid."""
        if reason := self.why_not_haplotypes():
            raise InputError(f"complete, phased haplotypes are needed, but the data has {reason}")
        slots = self.calls.reshape(len(self.loci), -1)
        present = slots[0] != ABSENT
        return Panel(self.loci, slots if present.all() else np.compress(present, slots, axis=1))


def is_loci_first(array: np.ndarray) -> bool:
    """Whether an array is some `Genotypes.calls`, or a slice of it, that has not been transposed."""
    return _layout(array) in _CALL_ARRAYS and array.shape[:2] != (1, 1)


def _layout(array: np.ndarray) -> tuple[int, tuple[int, ...], bool]:
    # Transposing one person's or one locus's calls may leave the strides as they are.
    return id(_memory_of(array)), array.strides, array.shape[1:2] == (1,)


def _memory_of(array: np.ndarray) -> np.ndarray:
    return array.base if isinstance(array.base, np.ndarray) else array


class PhaseCheck:
    """Finds who is in phase: each of their heterozygotes is phased, and all on a contig share a phase set.

    `add` takes consecutive segments of one map, since no single segment can tell.
    """

    def __init__(self, num_people: int):
        self.unphased = np.zeros(num_people, np.int64)
        """Each person's number of unphased heterozygotes."""
        self.split = np.zeros(num_people, bool)
        """Who has more than one phase set on a contig."""
        self._contig = -1

    @property
    def in_phase(self) -> Bool[np.ndarray, " people"]:
        return (self.unphased == 0) & ~self.split

    def add(
        self, piece: Genotypes, heterozygous: Bool[np.ndarray, "loci people"] | None = None
    ) -> PhaseCheck:
        """Take in the next segment. `heterozygous` says which calls count, by default `piece.ordered`."""
        if piece.all_phased and piece.phase_sets is None:
            return self
        counted = piece.ordered if heterozygous is None else heterozygous
        self.unphased += (counted & ~piece.phased).sum(axis=0, dtype=np.int32)
        if piece.phase_sets is not None:
            limits = np.iinfo(np.int32)
            for span in piece.loci.contig_slices():
                if self._contig != (contig := piece.loci.contig[span.start]):
                    self._contig, self._low, self._high = contig, np.int32(limits.max), np.int32(limits.min)
                sets, where = piece.phase_sets[span], counted[span]
                self._low = np.minimum(self._low, sets.min(axis=0, where=where, initial=limits.max))
                self._high = np.maximum(self._high, sets.max(axis=0, where=where, initial=limits.min))
                self.split |= self._low < self._high
        return self


def why_not_haplotypes(pieces: Iterable[Genotypes], num_people: int) -> str | None:
    """What keeps consecutive segments from being complete, phased haplotypes, in the first that shows it."""
    lacked, phase = None, PhaseCheck(num_people)
    for piece in pieces:
        lacks = np.zeros((1, num_people, 2), bool)
        if piece.calls.min(initial=0) < 0:
            if missing := np.count_nonzero(piece.calls == MISSING):
                return f"{missing:,} missing alleles"
            lacks = piece.calls == ABSENT
        lacked = lacks[0] if lacked is None else lacked
        if mixed := np.count_nonzero((lacks != lacked).any(axis=0).any(axis=1)):
            return f"{mixed:,} people who are haploid at some loci and diploid at others"
        if unphased := phase.add(piece).unphased.sum():
            return f"{unphased:,} unphased heterozygotes"
        if split := np.count_nonzero(phase.split):
            return f"{split:,} people with more than one phase set on a contig"
    return None
