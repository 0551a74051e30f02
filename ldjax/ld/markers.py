"""Loci as two-allele markers, and the haplotype counts of their pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ldjax.panel import ABSENT, MISSING, Genotypes, Loci
from ldjax.shapes import Bool, Float, Int, Int8, UInt8

Rows = slice | Int[np.ndarray, " chosen"]
_TILE = 128


class Counts(NamedTuple):
    """Of the haplotypes called at both loci of each pair. The arrays broadcast against each other."""

    total: np.ndarray
    first: np.ndarray
    """With a minor allele at the first locus."""
    second: np.ndarray
    both: np.ndarray
    """Known to have both minor alleles."""
    unresolved: np.ndarray
    """People who are heterozygous at both loci, in unknown phase."""

    def at(self, index: object) -> "Counts":
        shape = self.both.shape
        return Counts(*((x if x.shape == shape else np.broadcast_to(x, shape))[index] for x in self))  # type: ignore[call-overload]

    def relabelled(self, first: np.ndarray, second: np.ndarray) -> "Counts":
        """With the commonest allele in place of the minor ones, at the loci that are marked."""
        total, x, y, both, h = self
        x, both = np.where(first, total - x, x), np.where(first, y - both - h, both)
        y, both = np.where(second, total - y, y), np.where(second, x - both - h, both)
        return Counts(total, x, y, both, h)

    def may_reach(self, r2: float) -> Bool[np.ndarray, "..."]:
        """False only where r2 is surely lower, whatever the unresolved phases. It costs little."""
        total, x, y, both, h = self
        share = 1 / np.maximum(total, 1)
        # The small terms cover the rounding of float32.
        most = abs(both + h / 2 - x * share * y) + (h / 2 + 1e-6 * total)
        return most * most >= (0.999 * r2 * x * (total - x) * share) * (y * (total - y) * share)

    def cells(self) -> Float[np.ndarray, "4 ..."]:
        """Resolved haplotypes: both minor alleles, only the first, only the second, neither."""
        taken = self.both + self.unresolved
        neither = self.total - self.first - self.second + self.both
        return np.array([self.both, self.first - taken, self.second - taken, neither], float)


@dataclass(frozen=True, eq=False)
class Markers:
    """Each locus as its commonest allele against the rest.

    A column is a haplotype or, for a person whose phase is not all known, a pair of them.
    """

    loci: Loci
    major: Int8[np.ndarray, " loci"]
    counted: Int8[np.ndarray, " loci"]
    """The allele that signs refer to: the later of two that are seen, or else the commonest."""
    maf: Float[np.ndarray, " loci"]
    ploidy: Int8[np.ndarray, " columns"]
    bits: UInt8[np.ndarray, "loci planes bytes"]
    """Packed columns: has a minor allele; is called; and, if any are pairs, has two minor alleles."""
    phase: Int[np.ndarray, "loci pairs"] | None = None
    """For a phased heterozygote, the number of its set from 1, negative if the minor allele is second."""

    def __len__(self) -> int:
        return len(self.loci)

    @property
    def phased(self) -> bool:
        return bool((self.ploidy == 1).all())

    @cached_property
    def counts_major(self) -> Bool[np.ndarray, " loci"]:
        return self.counted == self.major

    def take(self, index: Int[np.ndarray, " kept"]) -> "Markers":
        arrays = {name: getattr(self, name) for name in ("major", "counted", "maf", "bits", "phase")}
        kept = {name: array[index] for name, array in arrays.items() if array is not None}
        return replace(self, loci=self.loci.take(index), **kept)

    def count(self, rows: Rows, columns: Rows) -> Counts:
        """Every pair of a locus in `rows` and one in `columns`, by products of small whole numbers."""
        (x, x_called, x_mixed), (y, y_called, y_mixed) = self._unpack(rows), self._unpack(columns)
        ploidy = self.ploidy.astype(np.float32)
        both, unresolved = (x / ploidy) @ y.T, np.zeros((), np.float32)
        if not self.phased:
            unresolved = x_mixed @ y_mixed.T
            both -= unresolved / 2
        if self.phase is not None:
            u, v = _by_phase_set(self.phase[rows], self.phase[columns])
            resolved = abs(u) @ abs(v).T
            both, unresolved = both + (resolved + u @ v.T) / 2, unresolved - resolved
        if x_called.all() and y_called.all():
            return Counts(ploidy.sum(), x.sum(1)[:, None], y.sum(1)[None], both, unresolved)  # type: ignore[arg-type]
        x_called, y_called = x_called.astype(np.float32), y_called.astype(np.float32)
        return Counts((x_called * ploidy) @ y_called.T, x @ y_called.T, x_called @ y.T, both, unresolved)  # type: ignore[arg-type]

    def _unpack(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Minor alleles, whether called, and whether heterozygous."""
        some, called, *two = np.unpackbits(self.bits[rows], axis=2, count=len(self.ploidy)).swapaxes(0, 1)
        if not two:
            return some.astype(np.float32), called, some[:, :0]
        mixed = np.compress(self.ploidy == 2, some - two[0], axis=1)
        return (some + two[0]).astype(np.float32), called, mixed.astype(np.float32)

    def window(
        self, max_bp: float, count: int | None = None, r2: float = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Counts]]:
        """Pairs within `max_bp` that start at the first `count` loci, in batches: their loci and counts.

        Most of those that fall short of `r2` are left out.
        """
        stops, count = window_stops(self.loci, max_bp), count or len(self)
        for start in range(0, count, _TILE):
            rows = np.arange(start, min(start + _TILE, count))
            columns = np.arange(start, stops[rows[-1]])
            counts, inside = (
                self.count(rows, columns),
                (rows[:, None] < columns) & (columns < stops[rows, None]),
            )
            row, column = np.nonzero(inside & counts.may_reach(r2) if r2 else inside)
            yield row + start, column + start, counts.at((row, column))


def window_stops(loci: Loci, max_bp: float) -> Int[np.ndarray, " loci"]:
    """For each locus, the first that is more than `max_bp` after it or on a later contig."""
    return np.concatenate(
        [
            part.start + np.searchsorted(loci.position[part], loci.position[part] + max_bp, side="right")
            for part in loci.contig_slices()
        ]
    )


def from_genotypes(genotypes: Genotypes, trusted: Bool[np.ndarray, " people"] | None = None) -> Markers:
    """For a stretch of a longer map, `trusted` says who is `wholly_phased` along all of that."""
    calls = genotypes.calls
    major, counted, maf = _alleles(calls.reshape(len(calls), -1))
    first, second = np.ascontiguousarray(np.moveaxis(calls, 2, 0))
    haploid, whole = second == ABSENT, (first >= 0) & (second >= 0)
    minor = first != major[:, None], second != major[:, None]
    mixed = whole & (minor[0] != minor[1])
    loose = (mixed & ~genotypes.phased).any(0)
    sets = genotypes.phase_sets
    if sets is not None:
        loose |= ((sets != sets[mixed.argmax(0), np.arange(len(loose))]) & mixed).any(0)
    # Half a call counts only where it is known which haplotype it belongs to.
    placed = ~haploid & (whole | genotypes.phased & (sets is None if trusted is None else trusted))
    groups = [
        (1, ~loose, minor[0], placed & (first != MISSING)),
        (1, ~loose, minor[1], placed & (second != MISSING)),
        (1, True, minor[0], haploid & (first != MISSING)),
        (2, loose, minor[0].view(np.int8) + minor[1], whole),
    ]
    doses, calleds, ploidy = [], [], []
    for copies, people, dose, called in groups:
        kept = people & called.any(0)
        calleds.append(np.compress(kept, called, axis=1))
        doses.append(np.compress(kept, dose, axis=1) * calleds[-1])
        ploidy += [copies] * int(kept.sum())
    dose, called = np.concatenate(doses, axis=1), np.concatenate(calleds, axis=1)
    bits = _pack(dose > 0, called, *([dose > 1] if loose.any() else []))
    phase = None
    if (known := (mixed & genotypes.phased)[:, loose]).any():
        number = 1 if sets is None else 1 + np.unique(sets[:, loose], return_inverse=True)[1].astype(np.int32)
        phase = known * np.where(minor[0][:, loose], np.int8(1), np.int8(-1)) * number
    return Markers(genotypes.loci, major, counted, maf, np.array(ploidy, np.int8), bits, phase)


def has_half_calls(genotypes: Genotypes) -> bool:
    """Whether some phased call has one allele and lacks the other."""
    if genotypes.calls.min() >= 0:
        return False
    first, second = np.moveaxis(genotypes.calls, 2, 0)
    return bool((((first < 0) != (second < 0)) & (second != ABSENT) & genotypes.phased).any())


def wholly_phased(genotypes: Genotypes) -> Bool[np.ndarray, " people"]:
    """Whose half calls count: those with no unphased heterozygote, in data that has no phase sets."""
    calls = genotypes.calls
    minor = calls != _alleles(calls.reshape(len(calls), -1))[0][:, None, None]
    mixed = (calls[:, :, 0] >= 0) & (calls[:, :, 1] >= 0) & (minor[:, :, 0] != minor[:, :, 1])
    return ~(mixed & ~genotypes.phased).any(0) & (genotypes.phase_sets is None)


def from_haplotypes(loci: Loci, pieces: Iterable[Int8[np.ndarray, "some haplotypes"]]) -> Markers:
    """From complete haplotypes that come a few loci at a time."""
    parts = []
    for piece in pieces:
        major, counted, maf = _alleles(piece)
        parts.append((major, counted, maf, _pack(piece != major[:, None], piece >= 0)))
    major, counted, maf, bits = map(np.concatenate, zip(*parts, strict=True))
    return Markers(loci, major, counted, maf, np.ones(piece.shape[1], np.int8), bits)


def _alleles(calls: Int8[np.ndarray, "loci slots"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each locus's commonest allele, its counted allele and its MAF."""
    counts = np.zeros((len(calls), max(calls.max(), 1) + 1), int)
    highest = calls.max(axis=1)
    for allele in range(counts.shape[1]):
        rows = highest >= allele
        counts[rows, allele] = (calls[rows] == allele).sum(axis=1, dtype=np.int32)
    major, called = counts.argmax(axis=1).astype(np.int8), counts.sum(axis=1)
    counted = np.where((counts > 0).sum(axis=1) == 2, highest, major)
    return major, counted, (called - counts.max(axis=1)) / np.maximum(called, 1)


def _pack(*planes: Bool[np.ndarray, "loci columns"]) -> UInt8[np.ndarray, "loci planes bytes"]:
    return np.stack([np.packbits(plane, axis=1) for plane in planes], axis=1)


def _by_phase_set(*sides: Int[np.ndarray, "_ pairs"]) -> list[Float[np.ndarray, "_ sets"]]:
    """The signs, with a column for each set of each person, so that products skip calls of different sets."""
    phase = np.concatenate(sides)
    row, person = np.nonzero(phase)
    signed = phase[row, person].astype(np.int64)
    sets, column = np.unique(abs(signed) * phase.shape[1] + person, return_inverse=True)
    signs = np.zeros((len(phase), len(sets)), np.float32)
    signs[row, column] = np.sign(signed)
    return np.split(signs, [len(sides[0])])
