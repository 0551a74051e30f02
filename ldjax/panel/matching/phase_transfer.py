"""Taking phase that was found at a model's loci back to the target's own sites.

Phasing only ever swaps the two alleles of a call. So its result is kept as two bits a call, the *marks*:
whether the model saw the call, and whether it swapped it. The target's records are then read again with those
swaps, and keep their own alleles, including any that the model lacks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.genotypes import MISSING, Genotypes
from ldjax.panel.matching.matched_calls import MatchedCalls
from ldjax.panel.store import Store, block_loci
from ldjax.panel.variants.loci import MAX_ALLELES, Loci
from ldjax.runtime.scratch import ScratchBlocks

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, UInt8

type Marks = UInt8[np.ndarray, "sites 2 bytes"]
"""Packed along the people: which calls the model saw, and which of them it swapped."""


def marks_of(called: Bool[np.ndarray, "sites people"], swapped: Bool[np.ndarray, "sites people"]) -> Marks:
    """Pack which calls the model saw, and which it swapped."""
    return np.stack([np.packbits(called, axis=1), np.packbits(swapped & called, axis=1)], axis=1)


def marks_of_links(calls: MatchedCalls, marks: Iterable[Marks]) -> Iterator[Marks]:
    """Turn marks for the loci of `calls` into marks for each link, that is, for each site of each locus.

    A site's call is put in the order that agrees best with that of its locus. If both agree as well, as where
    the locus has neither of its alleles, the model has not seen it.
    """
    start = 0
    for block in _blocks(marks, calls.num_people):
        first = calls.first_link[start : start + len(block) + 1]
        own = calls.linked_calls(slice(first[0], first[-1])).calls
        row = np.repeat(np.arange(len(block)), np.diff(first))
        joint = own if len(row) == len(block) else calls.take(slice(start, start + len(block))).calls[row]
        called, swapped = _unpacked(block[row], calls.num_people)
        straight, crossed = ((own == other).view(np.int8) for other in (joint, joint[:, :, ::-1]))
        gain = crossed[:, :, 0] + crossed[:, :, 1] - straight[:, :, 0] - straight[:, :, 1]
        yield marks_of(
            called & (gain != 0) & (np.maximum(own[:, :, 0], own[:, :, 1]) >= 0), swapped ^ (gain > 0)
        )
        start += len(block)


def _blocks(marks: Iterable[Marks], people: int) -> Iterator[Marks]:
    step = block_loci(people)
    return (window[start : start + step] for window in marks for start in range(0, len(window), step))


def _unpacked(marks: Marks, people: int) -> Bool[np.ndarray, "2 sites people"]:
    return np.unpackbits(marks, axis=2, count=people).view(bool).swapaxes(0, 1)


def set_keys(genotypes: Genotypes, chosen: Bool[np.ndarray, "loci people"]) -> Int[np.ndarray, " chosen"]:
    """A key for the phase set of each chosen call: contig and person in the high 32 bits, then PS."""
    locus, person = np.nonzero(chosen)
    names = 0 if genotypes.phase_sets is None else genotypes.phase_sets[locus, person].view(np.uint32)
    return (genotypes.loci.contig[locus].astype(np.int64) * genotypes.num_people + person) << 32 | names


@contextmanager
def rephased(target: Store, sites: Int[np.ndarray, " sites"], marks: Iterable[Marks]) -> Iterator[Store]:
    """The target with its calls swapped as `marks` say, whose rows are its `sites`.

    Where a site has several rows, each call follows the first that saw it.

    Those calls form phase set 0. Any other heterozygote with known phase follows its own set: into set 0
    if a call of that set was ordered, and otherwise into a set apart.
    """
    with closing(ScratchBlocks[Marks]()) as shelf:
        for block in _blocks(marks, target.num_people):
            shelf.add(block, len(block))
        yield _Rephased(target, sites, shelf)


class _Rephased(Store):
    """A view of the target that applies the marks to each segment as it is fetched."""

    def __init__(self, target: Store, sites: Int[np.ndarray, " sites"], shelf: ScratchBlocks[Marks]):
        self.contig_names, self.contig, self.position = target.contig_names, target.contig, target.position
        self.has_ref, self.samples, self._target, self._shelf = target.has_ref, target.samples, target, shelf
        self._rows = np.argsort(sites, kind="stable")
        self._sites = sites[self._rows]

        # The target's phase sets with calls that the model did not see, and what becomes of each.
        found, unused = [], 1
        for piece, seen, _ in self._marked():
            found.append(np.unique(set_keys(piece, piece.ordered & ~seen & piece.phased)))
            unused = max(unused, 1 if piece.phase_sets is None else int(piece.phase_sets.max()) + 1)
        self._sets = np.unique(np.concatenate(found))
        self._swapped, anchored, beside = np.zeros((3, len(self._sets)), bool)
        for piece, seen, swapped in self._marked() if len(self._sets) else ():
            ordered = piece.ordered & seen
            anchors, was_swapped = set_keys(piece, ordered & piece.phased), swapped[ordered & piece.phased]
            place, hit = self._find_sets(anchors)
            anchored[place], self._swapped[place] = True, was_swapped[hit]
            place, _ = self._find_sets(np.unique(set_keys(piece, ordered) >> 32 << 32))
            beside[place] = True
        # Set 0 needs a new number only beside calls that the model ordered.
        self._number = np.where(anchored, 0, np.where(beside, unused, self._sets.astype(np.int32)))
        self.has_phase_sets = bool(self._number.any())

    def take_loci(self, span: slice) -> Loci:
        return self._target.take_loci(span)

    def take(self, span: slice, people: slice = slice(None)) -> Genotypes:
        target, seen, swapped = self._with_marks(span)
        differ = target.ordered
        left_over = differ & ~seen & target.phased
        which = np.searchsorted(self._sets, set_keys(target, left_over))
        swapped[left_over] = self._swapped[which]
        phase_sets = None
        if self.has_phase_sets:
            phase_sets = np.zeros(differ.shape, np.int32)
            phase_sets[left_over] = self._number[which]
        change = (target.calls[:, :, 0] ^ target.calls[:, :, 1]) * (swapped & differ)
        calls = np.stack([target.calls[:, :, slot] ^ change for slot in (0, 1)], axis=2)
        result = replace(target, calls=calls, phased=seen | target.phased, phase_sets=phase_sets)
        return result if people == slice(None) else result.take_people(people)

    def _find_sets(self, keys: np.ndarray) -> tuple[Int[np.ndarray, " found"], Bool[np.ndarray, " keys"]]:
        """The indices in `_sets` of those keys that are there, and which keys those are."""
        place = np.minimum(np.searchsorted(self._sets, keys), len(self._sets) - 1)
        hit = self._sets[place] == keys
        return place[hit], hit

    def _marked(self) -> Iterator[tuple[Genotypes, np.ndarray, np.ndarray]]:
        return map(self._with_marks, self.spans(block_loci(self.num_people)))

    def _with_marks(self, span: slice) -> tuple[Genotypes, np.ndarray, np.ndarray]:
        """The target's calls, which of them are seen, and which of those are swapped."""
        target, (start, stop) = self._target.take(span), self.bounds(span)
        first_row = np.searchsorted(self._sites, np.arange(start, stop + 1))
        count = np.diff(first_row)
        marks = np.zeros((len(count), 2, -(-self.num_people // 8)), np.uint8)
        # Only a gVCF block has more rows than alleles, and its calls have no order.
        for rank in range(min(count.max(initial=0), MAX_ALLELES)):
            sites = np.flatnonzero(count > rank)
            for block, inside, where in self._shelf.fetch(self._rows[first_row[sites] + rank]):
                marks[sites[where]] |= block[inside] & ~marks[sites[where], :1]
        called, swapped = _unpacked(marks, self.num_people)
        first, second = target.calls[:, :, 0], target.calls[:, :, 1]
        return target, called | (count > 0)[:, None] & (first == second) & (first != MISSING), swapped
