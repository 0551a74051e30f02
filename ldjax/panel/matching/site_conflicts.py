"""Which sites call which loci, where several of either lie close together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count
from operator import eq, itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING
from ldjax.panel.matching.site_match import Coding, Match, Verdict, match_site
from ldjax.panel.variants.alleles import MAX_PADDING, Alleles, reach
from ldjax.panel.variants.loci import Loci

if TYPE_CHECKING:
    from jaxtyping import Bool, Int


class Claim(NamedTuple):
    """A site that calls a locus, unless another site at its position has the better claim."""

    site: int
    locus: int
    coding: Coding
    match: Match

    @property
    def alts(self) -> list[tuple[int, int]]:
        """The locus with each of its ALT alleles that the site has."""
        return [(self.locus, code) for code in self.coding.codes if code > 0]


class Claims(NamedTuple):
    """What some sites call."""

    verdict: Int[np.ndarray, " sites"]
    either_strand: Bool[np.ndarray, " sites"]
    site: Int[np.ndarray, " links"]
    locus: Int[np.ndarray, " links"]
    coding: Int[np.ndarray, " links"]
    """Index into `codings`."""
    codings: list[Coding]


def site_claims(
    target: Loci, site_key: Int[np.ndarray, " sites"], loci: Loci, locus_key: Int[np.ndarray, " loci"]
) -> Claims:
    """Judge each site against the loci within its reach."""
    locus_end = np.maximum.accumulate(locus_key + _reach(loci))
    first, after = (
        np.searchsorted(locus_end, site_key),
        np.searchsorted(locus_key, site_key + _reach(target), "right"),
    )
    verdict, either_strand = np.full(len(target), Verdict.UNKNOWN, np.int8), np.zeros(len(target), bool)

    # Most sites have one plain partner, and their few pairs of alleles are each judged once.
    site, locus = _partners(target, site_key, loci, locus_key, after - first == 1)
    numbers: dict[tuple[Alleles, Alleles], int] = defaultdict(count().__next__)
    pairs = zip(_alleles_at(target, site), _alleles_at(loci, locus), strict=True)
    number = np.fromiter(map(numbers.__getitem__, pairs), np.intp, len(site))
    matches = [match_site(ours, ((0, theirs),), target.has_ref, loci.has_ref) for ours, theirs in numbers]
    plain = np.array([len(own.readings) <= 1 for own in matches], bool)[number]
    site, locus, number = site[plain], locus[plain], number[plain]
    verdict[site] = np.array([own.verdict for own in matches], np.int8)[number]
    either_strand[site] = np.array([own.either_strand for own in matches], bool)[number]
    after[site] = first[site]
    reads = np.array([bool(own.readings) for own in matches], bool)
    codings = [own.readings[0][0] for own in matches if own.readings]
    links = np.stack([site, locus, np.cumsum(reads)[number] - 1])[:, reads[number]]

    crowded = np.flatnonzero(after > first)
    verdicts, claims = _contest(target, loci, np.stack([crowded, first[crowded], after[crowded]]))
    verdict[list(verdicts)] = list(verdicts.values())
    either_strand[[own.site for own in claims]] = [own.match.either_strand for own in claims]
    more = np.array([(own.site, own.locus, len(codings) + i) for i, own in enumerate(claims)], np.intp)
    site, locus, coding = np.concatenate([links, more.reshape(-1, 3).T], axis=1)
    return Claims(verdict, either_strand, site, locus, coding, codings + [own.coding for own in claims])


def _reach(loci: Loci) -> Int[np.ndarray, " loci"]:
    """At most how many bases after each position a change starts. An insertion's is past its REF."""
    return np.fromiter(map(len, map(itemgetter(0), loci.alleles)), np.intp, len(loci)).clip(0, MAX_PADDING)


def _alleles_at(loci: Loci, index: Int[np.ndarray, " chosen"]) -> Iterator[Alleles]:
    return map(loci.alleles.__getitem__, index.tolist())


def _partners(
    target: Loci,
    site_key: Int[np.ndarray, " sites"],
    loci: Loci,
    locus_key: Int[np.ndarray, " loci"],
    one_in_reach: Bool[np.ndarray, " sites"],
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]]:
    """Sites and loci that are alone at their position, or where both sides list the very same records."""
    start, stop = np.searchsorted(site_key, site_key), np.searchsorted(site_key, site_key, "right")
    low, high = np.searchsorted(locus_key, site_key), np.searchsorted(locus_key, site_key, "right")
    alone = stop - start == 1
    site = np.flatnonzero((stop - start == high - low) & (alone | (target.has_ref and loci.has_ref)))
    locus = low[site] + site - start[site]
    same = np.fromiter(map(eq, _alleles_at(target, site), _alleles_at(loci, locus)), bool, len(site))
    kept = ~np.isin(start[site], start[site[~same]]) | (alone & one_in_reach)[site]
    return site[kept], locus[kept]


def _contest(
    target: Loci, loci: Loci, ranges: Int[np.ndarray, "3 sites"]
) -> tuple[dict[int, Verdict], list[Claim]]:
    """Verdicts and claims, where `ranges` gives sites and the start and stop of the loci near each."""
    verdicts, claims, choices = {}, [], []
    for site, start, stop in ranges.T.tolist():
        alleles, position = target.alleles[site], target.position.item(site)
        offsets = enumerate((loci.position[start:stop] - position).tolist(), start)
        near = {
            v: (at, loci.alleles[v]) for v, at in offsets if -reach(loci.alleles[v]) <= at <= reach(alleles)
        }
        found, rows = match_site(alleles, tuple(near.values()), target.has_ref, loci.has_ref), list(near)
        verdicts[site] = found.verdict
        readings = [[Claim(site, rows[i], own[i], found) for i in own] for own in found.readings]
        if len(readings) == 1:
            claims += readings[0]
        elif readings:
            choices.append(readings)

    taken = {allele for claim in claims for allele in claim.alts}
    chosen = [_choose(readings, taken, target, loci) for readings in choices]
    kept = _settled([*claims, *chain.from_iterable(chosen)], target, loci)
    claims += [claim for readings in choices for reading in readings for claim in reading]
    losers = {claim.site for claim in claims} - {claim.site for claim in kept}
    # Where a part of a split site is left out, REF in its other parts may stand for that part's ALT.
    unknown = {allele for claim in claims if claim.site in losers for allele in claim.alts}
    partial = {locus for locus, _ in unknown.difference(*(claim.alts for claim in kept))}
    for row, claim in enumerate(kept):
        if claim.locus in partial and loci.has_ref:
            codes = tuple(code or MISSING for code in claim.coding.codes)
            kept[row] = claim._replace(coding=claim.coding._replace(codes=codes))
    return verdicts | dict.fromkeys(losers, Verdict.EITHER_LOCUS), kept


def _choose(
    readings: list[list[Claim]], taken: set[tuple[int, int]], target: Loci, loci: Loci
) -> list[Claim]:
    """The one reading of a site that has its ID, or else the one whose ALT no other site has `taken`."""
    named = [own for own in readings if any(_same_id(target, claim.site, loci, claim.locus) for claim in own)]
    left = named or readings
    if len(left) > 1:
        left = [own for own in left if all(claim.alts and taken.isdisjoint(claim.alts) for claim in own)]
    return left[0] if len(left) == 1 else []


def _settled(claims: list[Claim], target: Loci, loci: Loci) -> list[Claim]:
    """The claims that stand where several sites call one locus."""
    by_locus: dict[int, list[Claim]] = defaultdict(list)
    identical: dict[int, list[int]] = defaultdict(list)
    for claim in claims:
        by_locus[claim.locus].append(claim)
        same_alleles = set(target.alleles[claim.site]) == set(claim.coding.alleles)
        if same_alleles and claim.match.verdict == Verdict.SAME:
            identical[claim.site].append(claim.locus)
    kept = []
    for locus, rivals in by_locus.items():
        twins = [claim.site for claim in rivals if locus in identical.get(claim.site, ())]
        if twins:
            # Records that both sides have go to their own loci, and repeated ones pair off in order.
            copies = identical[twins[0]]
            twins = [twins[copies.index(locus)]] if len(copies) == len(twins) else twins
            rivals = [claim for claim in rivals if claim.site in twins or claim.site not in identical]
        # Without REF, only an ID shows that two sites spelt alike are one variant.
        variants = defaultdict(set)
        for site, _, coding, _ in rivals:
            variants[frozenset(coding.codes)].add(
                (target.alleles[site], target.has_ref or _id_or_row(target, site))
            )
        for claim in rivals:
            in_doubt = claim.match.assumed and len(variants[frozenset(claim.coding.codes)]) > 1
            if not in_doubt or _same_id(target, claim.site, loci, locus):
                kept.append(claim)
    return kept


def _id_or_row(target: Loci, site: int) -> str | int:
    return site if target.ids[site] == "." else target.ids[site]


def _same_id(target: Loci, site: int, loci: Loci, locus: int) -> bool:
    return bool(set(target.ids[site].split(";")).intersection(loci.ids[locus].split(";")) - {"."})
