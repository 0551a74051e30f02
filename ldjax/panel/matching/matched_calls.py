"""People's calls at the loci of a model, however their file spreads them over sites.

A locus with one link takes that site's calls, recoded. A locus with several, as where a multi-allelic site is
split into a record for each ALT, takes for each person the ALT alleles that any of the records calls.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.matching.layout import gather
from ldjax.panel.matching.link_table import Links
from ldjax.panel.store import Store
from ldjax.panel.variants.loci import MAX_ALLELES, Loci
from ldjax.panel.variants.locus_map import LocusMap

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8, Int32


class MatchedCalls(Store):
    """A target's genotypes at each locus that it calls, with the model's places and allele codes."""

    def __init__(self, source: Store, loci: LocusMap, links: Links):
        self.source, self.links = source, links
        self.first_link = links.starts
        """Row `r` has the links from `first_link[r]` up to `first_link[r + 1]`."""
        first = self.first_link[:-1]
        self.locus, self.site = links.locus[first], links.site[first]
        """Each row's locus, and the first site that calls it."""
        contig, position = loci.places(slice(self.locus[0], self.locus[-1] + 1))
        self.contig, self.position = contig[self.locus - self.locus[0]], position[self.locus - self.locus[0]]
        self.contig_names, self.has_ref = loci.contig_names, loci.has_ref
        self.samples, self.has_phase_sets = source.samples, source.has_phase_sets
        self._recodes = np.array([own.codes != tuple(range(len(own.codes))) for own in links.codings])
        self._is_part = np.array([own.is_part for own in links.codings])

    def take_loci(self, span: slice) -> Loci:
        codings = self.links.coding[self.first_link[:-1][span]].tolist()
        alleles = tuple(self.links.codings[number].alleles for number in codings)
        ids = (".",) * len(alleles)
        return Loci(self.contig_names, self.contig[span], self.position[span], ids, alleles, self.has_ref)

    def take(self, span: slice, people: slice = slice(None)) -> Genotypes:
        start, stop = self.bounds(span)
        first = self.first_link[start : stop + 1]
        linked = self.linked_calls(slice(first[0], first[-1]), people)
        if len(linked.loci) == stop - start:
            return replace(linked, loci=self.take_loci(span))
        counts, rows = np.diff(first), first[:-1] - first[0]
        found = replace(linked.take(rows), loci=self.take_loci(span))
        for count in np.unique(counts[counts > 1]).tolist():
            which = np.flatnonzero(counts == count)
            own = rows[which, None] + np.arange(count)
            are_parts = self._is_part[self.links.coding[own[:, 0] + first[0]]]
            ref = np.array([self._common_allele(links) for links in own + first[0]], np.int8)
            # A substitution is absent where any of its parts is, so REF and ALT change roles.
            ref[are_parts] = 1
            sets = np.zeros(1, np.int32) if linked.phase_sets is None else linked.phase_sets[own]
            found.calls[which], found.phased[which], set_of = _join_records(
                linked.calls[own], linked.phased[own], sets, ref[:, None], are_parts[:, None]
            )
            if found.phase_sets is not None:
                found.phase_sets[which] = set_of
        return found

    def linked_calls(self, links: slice, people: slice = slice(None)) -> Genotypes:
        """For each link, its site's calls in its locus's allele codes."""
        sites, coding = self.links.site[links], self.links.coding[links]
        found = gather(self.source, sites, people)
        if len(rows := np.flatnonzero(self._recodes[coding])):
            calls = found.calls.copy()
            for row in rows.tolist():
                codes = self.links.codings[coding[row]].codes
                calls[row] = np.array([*codes, ABSENT, MISSING], np.int8)[calls[row]]
            found = replace(found, calls=calls)
        return found

    def _common_allele(self, links: Int[np.ndarray, " links"]) -> int:
        """The allele that all records of a split site list, which is their REF."""
        listed = [set(self.links.codings[own].codes) - {MISSING} for own in self.links.coding[links].tolist()]
        return min(set(range(MAX_ALLELES)).intersection(*(own for own in listed if len(own) > 1)), default=0)


def _join_records(
    calls: Int8[np.ndarray, "loci records people 2"],
    phased: Bool[np.ndarray, "loci records people"],
    sets: Int32[np.ndarray, "..."],
    ref: Int8[np.ndarray, "loci 1"],
    are_parts: Bool[np.ndarray, "loci 1"],
) -> tuple[
    Int8[np.ndarray, "loci people 2"], Bool[np.ndarray, "loci people"], Int32[np.ndarray, "loci people"]
]:
    """The call, phase and phase set that several split or repeated records of a locus give together.

    The call has as many copies of each ALT as any record gives, and REF in any other slot that is called.
    More ALT alleles than the person has haplotypes make it missing.
    """
    # REF becomes 0 and the others follow it, so that a maximum finds the ALT alleles.
    ranked = np.where(calls == ref[:, :, None, None], 0, np.where(calls < 0, MISSING, calls + 1))
    first, second = ranked[..., 0], ranked[..., 1]
    haploid = (calls[..., 1] == ABSENT).all(axis=1)
    high = ranked.max(axis=(1, 3))
    # Each record's allele besides `high`.
    rest = np.where(
        first == high[:, None], second, np.where(second == high[:, None], first, ranked.max(axis=3))
    )
    low = np.where((ranked >= 0).all(axis=3).any(axis=1), 0, MISSING).astype(np.int8)
    low = np.where(rest.max(axis=1) > 0, rest.max(axis=1), low)
    third = (ranked > 0) & (ranked != high[:, None, :, None]) & (ranked != low[:, None, :, None])
    low_twice = (first == second) & (first > 0) & (first != high[:, None])
    too_many = third.any(axis=(1, 3)) | low_twice.any(axis=1) | (haploid & (low > 0))

    # The order is known if the phased records of one phase set give the same two alleles.
    sets, ordered = np.broadcast_to(sets, phased.shape), phased & (first != second)
    set_of = np.take_along_axis(sets, ordered.argmax(axis=1)[:, None], axis=1)
    known_order = (first == second) | (ordered & (sets == set_of))
    slots = ranked.max(axis=1, where=known_order[..., None], initial=MISSING)
    agree = (slots.max(axis=2) == high) & (slots.min(axis=2) == low)
    # Parts of a substitution that lie on different haplotypes are no conflict: neither has it.
    in_phase = phased.any(axis=1) & (agree | are_parts & known_order.all(axis=1))
    slots = np.where(in_phase[..., None], slots, np.stack([low, high], axis=2))
    slots[haploid, 0] = high[haploid]
    slots[too_many] = MISSING
    result = np.where(slots == 0, ref[:, :, None], np.where(slots < 0, MISSING, slots - 1)).astype(np.int8)
    result[haploid, 1] = ABSENT
    return result, in_phase & ~too_many, set_of[:, 0]
