"""Taking phase that was found in a model's terms back to the genotypes as they were given."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.loci import Loci
from ldjax.panel.scratch import Shelf
from ldjax.panel.store import Store, block_loci
from ldjax.shapes import Bool, Int, UInt8

Marks = UInt8[np.ndarray, "sites 2 bytes"]
"""Packed along the people: which calls the model saw, and which of them it turned."""


def marks_of(called: Bool[np.ndarray, "sites people"], turned: Bool[np.ndarray, "sites people"]) -> Marks:
    return np.stack([np.packbits(called, axis=1), np.packbits(turned & called, axis=1)], axis=1)


def set_keys(genotypes: Genotypes, chosen: Bool[np.ndarray, "loci people"]) -> Int[np.ndarray, " chosen"]:
    """The phase set of each chosen call: its contig and person in the high 32 bits, and then its number."""
    locus, person = np.nonzero(chosen)
    names = 0 if genotypes.phase_sets is None else genotypes.phase_sets[locus, person].view(np.uint32)
    return (genotypes.loci.contig[locus].astype(np.int64) * genotypes.num_people + person) << 32 | names


def two_alleles(genotypes: Genotypes) -> Bool[np.ndarray, "loci people"]:
    """The calls whose order means something."""
    first, second = genotypes.calls[:, :, 0], genotypes.calls[:, :, 1]
    return (first != second) & (second != ABSENT)


@contextmanager
def rephased(target: Store, sites: Int[np.ndarray, " sites"], marks: Iterable[Marks]) -> Iterator[Store]:
    """The target with its calls turned as `marks` say, whose rows are its `sites`.

    Those calls form phase set 0. Any other heterozygote with known phase follows its own set: into set 0
    if a call of that set was ordered, and otherwise into a set apart.
    """
    with closing(Shelf[Marks]()) as shelf:
        step = block_loci(target.num_people)
        for window in marks:
            for block in np.split(window, range(step, len(window), step)) if len(window) else ():
                shelf.add(block, len(block))
        yield _Rephased(target, sites, shelf)


class _Rephased(Store):
    def __init__(self, target: Store, sites: Int[np.ndarray, " sites"], shelf: Shelf[Marks]):
        self.contig_names, self.contig, self.position = target.contig_names, target.contig, target.position
        self.has_ref, self.samples, self._target, self._shelf = target.has_ref, target.samples, target, shelf
        self._row = np.full(len(target), -1)
        self._row[sites] = np.arange(len(sites))

        # The sets that have calls left over, and what becomes of each.
        found, unused = [], 1
        for piece, seen, _ in self._marked():
            found.append(np.unique(set_keys(piece, two_alleles(piece) & ~seen & piece.phased)))
            unused = max(unused, 1 if piece.phase_sets is None else int(piece.phase_sets.max()) + 1)
        self._sets = np.unique(np.concatenate(found))
        self._turned, anchored, beside = np.zeros((3, len(self._sets)), bool)
        for piece, seen, turned in self._marked() if len(self._sets) else ():
            ordered = two_alleles(piece) & seen
            anchors, was_turned = set_keys(piece, ordered & piece.phased), turned[ordered & piece.phased]
            place = np.minimum(np.searchsorted(self._sets, anchors), len(self._sets) - 1)
            hit = self._sets[place] == anchors
            anchored[place[hit]], self._turned[place[hit]] = True, was_turned[hit]
            zeros = np.unique(set_keys(piece, ordered) >> 32 << 32)
            place = np.minimum(np.searchsorted(self._sets, zeros), len(self._sets) - 1)
            beside[place[self._sets[place] == zeros]] = True
        # Set 0 needs a new number only beside calls that the model ordered.
        self._number = np.where(anchored, 0, np.where(beside, unused, self._sets.astype(np.int32)))
        self.has_phase_sets = bool(self._number.any())

    def take_loci(self, span: slice) -> Loci:
        return self._target.take_loci(span)

    def take(self, span: slice, people: slice = slice(None)) -> Genotypes:
        target, seen, turned = self._with_marks(span)
        differ = two_alleles(target)
        left_over = differ & ~seen & target.phased
        which = np.searchsorted(self._sets, set_keys(target, left_over))
        turned[left_over] = self._turned[which]
        phase_sets = None
        if self.has_phase_sets:
            phase_sets = np.zeros(differ.shape, np.int32)
            phase_sets[left_over] = self._number[which]
        change = (target.calls[:, :, 0] ^ target.calls[:, :, 1]) * (turned & differ)
        calls = np.stack([target.calls[:, :, slot] ^ change for slot in (0, 1)], axis=2)
        result = replace(target, calls=calls, phased=seen | target.phased, phase_sets=phase_sets)
        return result if people == slice(None) else result.take_people(people)

    def _marked(self) -> Iterator[tuple[Genotypes, np.ndarray, np.ndarray]]:
        return map(self._with_marks, self.spans(block_loci(self.num_people)))

    def _with_marks(self, span: slice) -> tuple[Genotypes, np.ndarray, np.ndarray]:
        """The target's calls, which of them are seen, and which of those are turned."""
        target, row = self._target.take(span), self._row[span]
        matched = np.flatnonzero(row >= 0)
        marks = np.zeros((len(row), 2, -(-self.num_people // 8)), np.uint8)
        for block, inside, where in self._shelf.fetch(row[matched]):
            marks[matched[where]] = block[inside]
        called, turned = np.unpackbits(marks, axis=2, count=self.num_people).view(bool).swapaxes(0, 1)
        first, second = target.calls[:, :, 0], target.calls[:, :, 1]
        return target, called | (row >= 0)[:, None] & (first == second) & (first != MISSING), turned
