"""Loci as two-allele markers, and the two-locus haplotype counts of their pairs.

Each locus is its commonest allele against the rest ("minor"), with one bit for each haplotype. The haplotypes
that have both minor alleles of a pair are then the set bits of an AND. Unphased people count too: their
genotypes settle both haplotypes unless they are heterozygous at both loci. Those double heterozygotes are
counted apart, for `statistics.estimate` to share out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel import ABSENT, MISSING, Genotypes, Loci
from ldjax.panel.genotypes import PhaseCheck
from ldjax.runtime.devices import stream
from ldjax.scores.packed import count_shared, packed_words

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8, UInt64

type Index = Int[np.ndarray, " chosen"]
Rows = slice | Index
type Words = UInt64[np.ndarray, "loci words"]
_TILE = 128


class Counts(NamedTuple):
    """Two-locus counts among the haplotypes called at both loci of each pair. The arrays broadcast."""

    total: np.ndarray
    first: np.ndarray
    """With a minor allele at the first locus."""
    second: np.ndarray
    both: np.ndarray
    """Known to have both minor alleles."""
    unresolved: np.ndarray
    """People who are heterozygous at both loci, in unknown phase."""

    def at(self, index: object) -> Counts:
        """Keep the pairs that a NumPy index picks."""
        shape = self.both.shape
        return Counts(*((x if x.shape == shape else np.broadcast_to(x, shape))[index] for x in self))  # type: ignore[call-overload]

    def of_pairs(self, row: Int[np.ndarray, " pairs"], column: Int[np.ndarray, " pairs"]) -> Counts:
        """As `at`, from a rectangle of pairs. It is quicker where a count is the same along an axis."""

        def picked(x: np.ndarray) -> np.ndarray:
            if x.size == 1:
                return np.broadcast_to(x.reshape(()), row.shape)
            return x.take(column if len(x) == 1 else row if x.shape[1] == 1 else row * x.shape[1] + column)

        return Counts(*map(picked, self))

    def relabelled(self, first: np.ndarray, second: np.ndarray) -> Counts:
        """Count the commonest allele in place of the minor ones, at the loci that are marked."""
        total, x, y, both, h = self
        x, both = np.where(first, total - x, x), np.where(first, y - both - h, both)
        y, both = np.where(second, total - y, y), np.where(second, x - both - h, both)
        return Counts(total, x, y, both, h)

    def may_reach(self, r2: float) -> Bool[np.ndarray, "..."]:
        """Mark the pairs whose r2 could reach this value under some phasing. It is a cheap bound."""
        total, x, y, both, h = self
        share = 1 / np.maximum(total, 1)
        # The small terms cover the rounding of float32.
        most = abs(both + h / 2 - x * share * y) + (h / 2 + 1e-6 * total)
        return most * most >= (0.999 * r2 * x * (total - x) * share) * (y * (total - y) * share)

    def cells(self) -> Float[np.ndarray, "4 ..."]:
        """Count the resolved haplotypes with both minor alleles, only the first, only the second, neither."""
        taken = self.both + self.unresolved
        neither = self.total - self.first - self.second + self.both
        return np.array([self.both, self.first - taken, self.second - taken, neither], float)


@dataclass(frozen=True, eq=False)
class Markers:
    """Loci packed into bits, each as its commonest allele against the rest.

    A locus has a bit for each haplotype of known phase, and then two for each person whose phase is not all
    known.
    """

    loci: Loci
    major: Int8[np.ndarray, " loci"]
    counted: Int8[np.ndarray, " loci"]
    """The allele that signs refer to: the later of two that are seen, or else the commonest."""
    maf: Float[np.ndarray, " loci"]
    minor: Words
    """For those people, one run of words says who has any minor allele, and the next who has two."""
    called: Words
    mixed: Words
    """Which of those people are heterozygous."""
    phase: Int[np.ndarray, "loci people"] | None = None
    """For a phased heterozygote, the number of its set from 1, negative if the minor allele is second."""

    def __len__(self) -> int:
        return len(self.loci)

    @cached_property
    def counts_major(self) -> Bool[np.ndarray, " loci"]:
        """Whether each locus's counted allele is its commonest."""
        return self.counted == self.major

    def take(self, index: Int[np.ndarray, " kept"]) -> Markers:
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "loci"}
        kept = {name: array[index] for name, array in arrays.items() if array is not None}
        return replace(self, loci=self.loci.take(index), **kept)

    def count(self, rows: Rows, columns: Rows) -> Counts:
        """Count every pair of a locus in `rows` and one in `columns`."""
        x, y = self.minor[rows], self.minor[columns]
        x_called, y_called = self.called[rows], self.called[columns]
        unresolved = np.zeros((), np.float32)
        if run := self.mixed.shape[1]:
            unresolved = count_shared(self.mixed[rows], self.mixed[columns])
            # A person surely has both on one haplotype for each locus that has two while the other has any.
            y = np.concatenate([y[:, : -2 * run], y[:, -run:], y[:, -2 * run : -run]], axis=1)
        both = count_shared(x, y)
        if self.phase is not None:
            u, v = _by_phase_set(self.phase[rows], self.phase[columns])
            resolved = abs(u) @ abs(v).T
            both, unresolved = both + (resolved + u @ v.T) / 2, unresolved - resolved
        if (x_called == (usual := x_called[:1])).all() and (y_called == usual).all():
            x_called = y_called = usual  # The margins then broadcast, and cost next to nothing.
        first, second = count_shared(x, y_called), count_shared(x_called, y)
        return Counts(count_shared(x_called, y_called), first, second, both, unresolved)

    def window[Result](
        self,
        work: Callable[[np.ndarray, np.ndarray, Counts], Result],
        max_bp: float,
        count: int | None = None,
        r2: float = 0,
    ) -> Iterator[Result]:
        """Map `work` over batches of the pairs within `max_bp` that start at the first `count` loci.

        It gets their loci and their counts. Most of the pairs that fall short of `r2` are left out.
        """
        stops, count = window_stops(self.loci, max_bp), count or len(self)

        def tile(rows: np.ndarray) -> Result:
            return work(*self.pairs(rows, np.arange(rows[0], stops[rows[-1]]), stops, r2))

        return stream(tile, tiles(count))

    def pairs(self, rows: Index, columns: Index, stops: Index, r2: float) -> tuple[Index, Index, Counts]:
        """Count the pairs that may reach `r2`, and whose second locus lies between the first and its stop."""
        counts = self.count(rows, columns)
        inside = (rows[:, None] < columns) & (columns < stops[rows, None])
        chosen = np.flatnonzero(inside & counts.may_reach(r2) if r2 else inside)
        row = chosen // len(columns)
        column = chosen - row * len(columns)
        return rows.take(row), columns.take(column), counts.of_pairs(row, column)

    def rarity(self, some: Index) -> Float[np.ndarray, "2 chosen"]:
        """Bound each locus's |log odds| from both sides, over the calls shared with any other of `some`."""
        called = self.called[some]
        minor = np.bitwise_count(self.minor[some]).sum(axis=1, dtype=float)
        total = np.bitwise_count(called).sum(axis=1, dtype=float)
        lost = np.bitwise_count(np.bitwise_or.reduce(called)).sum() - total.min()
        # A pair has no r2 unless each allele is seen at least once.
        counts = np.array([minor, total - minor])
        low, high = np.log(np.maximum(counts - lost, 1) / np.maximum(counts[::-1], 1)) * [[1], [-1]]
        return np.array([np.maximum(low, -high).clip(0), np.maximum(high, -low)])


def tiles(count: int, size: int = _TILE) -> Iterator[Index]:
    """Split the indices up to `count` into runs of `size`."""
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def window_stops(loci: Loci, max_bp: float) -> Int[np.ndarray, " loci"]:
    """For each locus, find the first that is more than `max_bp` after it or on a later contig."""
    contigs = ((part.start, loci.position[part]) for part in loci.contig_slices())
    return np.concatenate([start + np.searchsorted(bp, bp + max_bp, side="right") for start, bp in contigs])


def from_genotypes(genotypes: Genotypes, trusted: Bool[np.ndarray, " people"] | None = None) -> Markers:
    """Pack genotypes. For a segment of a longer map, `trusted` says who is `wholly_phased` on it all."""
    calls = genotypes.calls
    if genotypes.all_phased and genotypes.phase_sets is None and calls.min() >= 0:
        pieces = (calls[rows].reshape(len(rows), -1) for rows in tiles(len(calls)))
        return from_haplotypes(genotypes.loci, pieces)
    major, counted, maf = _alleles(calls.reshape(len(calls), -1))
    first, second = np.ascontiguousarray(np.moveaxis(calls, 2, 0))
    haploid, whole = second == ABSENT, (first >= 0) & (second >= 0)
    minor = first != major[:, None], second != major[:, None]
    mixed = whole & (minor[0] != minor[1])
    loose, sets = ~PhaseCheck(genotypes.num_people).add(genotypes, mixed).in_phase, genotypes.phase_sets
    # Half a call counts only where it is known which haplotype it belongs to.
    placed = ~haploid & (whole | genotypes.phased & (sets is None if trusted is None else trusted))
    haplotypes = [
        (~loose, minor[0], placed & (first != MISSING)),
        (~loose, minor[1], placed & (second != MISSING)),
        (True, minor[0], haploid & (first != MISSING)),
    ]
    bits, calleds = [], []
    for people, has_minor, called in haplotypes:
        kept = people & called.any(0)
        calleds.append(np.compress(kept, called, axis=1))
        bits.append(np.compress(kept, has_minor, axis=1) & calleds[-1])
    one, other, typed = (packed_words(np.compress(loose, each & whole, axis=1)) for each in (*minor, whole))
    words = np.hstack([packed_words(np.hstack(bits)), one | other, one & other])
    called = np.hstack([packed_words(np.hstack(calleds)), typed, typed])
    phase = None
    if (known := (mixed & genotypes.phased)[:, loose]).any():
        number = 1 if sets is None else 1 + np.unique(sets[:, loose], return_inverse=True)[1].astype(np.int32)
        phase = known * np.where(minor[0][:, loose], np.int8(1), np.int8(-1)) * number
    return Markers(genotypes.loci, major, counted, maf, words, called, one ^ other, phase)


def has_half_calls(genotypes: Genotypes) -> bool:
    """Whether some phased call has one allele and lacks the other."""
    if genotypes.calls.min() >= 0:
        return False
    first, second = np.moveaxis(genotypes.calls, 2, 0)
    return bool((((first < 0) != (second < 0)) & (second != ABSENT) & genotypes.phased).any())


def wholly_phased(genotypes: Genotypes) -> Bool[np.ndarray, " people"]:
    """Mark the people whose half calls count: no unphased heterozygote, and no phase sets in the data."""
    calls = genotypes.calls
    minor = calls != _alleles(calls.reshape(len(calls), -1))[0][:, None, None]
    mixed = (calls[:, :, 0] >= 0) & (calls[:, :, 1] >= 0) & (minor[:, :, 0] != minor[:, :, 1])
    return PhaseCheck(genotypes.num_people).add(genotypes, mixed).in_phase & (genotypes.phase_sets is None)


def from_haplotypes(loci: Loci, pieces: Iterable[Int8[np.ndarray, "some haplotypes"]]) -> Markers:
    """Pack complete haplotypes that come a few loci at a time."""
    parts = []
    for piece in pieces:
        major, counted, maf = _alleles(piece)
        parts.append((major, counted, maf, packed_words(piece != major[:, None])))
    major, counted, maf, minor = map(np.concatenate, zip(*parts, strict=True))
    called = np.broadcast_to(packed_words(piece[:1] >= 0), minor.shape)
    return Markers(loci, major, counted, maf, minor, called, minor[:, :0])


def _alleles(calls: Int8[np.ndarray, "loci slots"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each locus's commonest allele, its counted allele and its MAF."""
    counts = np.zeros((len(calls), max(calls.max(), 1) + 1), int)
    highest = calls.max(axis=1)
    for allele in range(counts.shape[1]):
        rows = slice(None) if allele < 2 else highest >= allele
        counts[rows, allele] = np.bitwise_count(packed_words(calls[rows] == allele)).sum(axis=1)
    major, called = counts.argmax(axis=1).astype(np.int8), counts.sum(axis=1)
    counted = np.where((counts > 0).sum(axis=1) == 2, highest, major)
    return major, counted, (called - counts.max(axis=1)) / np.maximum(called, 1)


def _by_phase_set(*sides: Int[np.ndarray, "_ pairs"]) -> list[Float[np.ndarray, "_ sets"]]:
    """Spread `Markers.phase` over a column per phase set, so that products pair only calls of one set."""
    phase = np.concatenate(sides)
    row, person = np.nonzero(phase)
    signed = phase[row, person].astype(np.int64)
    sets, column = np.unique(abs(signed) * phase.shape[1] + person, return_inverse=True)
    signs = np.zeros((len(phase), len(sets)), np.float32)
    signs[row, column] = np.sign(signed)
    return np.split(signs, [len(sides[0])])
