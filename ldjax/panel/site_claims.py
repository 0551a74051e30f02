"""Which sites call which loci, where several of either lie close together."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np

from ldjax.panel.alleles import reach
from ldjax.panel.genotypes import MISSING
from ldjax.panel.loci import Loci
from ldjax.panel.site_match import Coding, Match, Verdict, match_site
from ldjax.shapes import Int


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


def site_claims(
    target: Loci, site_key: Int[np.ndarray, " sites"], loci: Loci, locus_key: Int[np.ndarray, " loci"]
) -> tuple[dict[int, Verdict], list[Claim]]:
    """The verdict on each site that has loci within reach, and the loci that it calls."""
    site_end = site_key + np.fromiter(map(reach, target.alleles), int, len(target))
    locus_end = np.maximum.accumulate(locus_key + np.fromiter(map(reach, loci.alleles), int, len(loci)))
    first, after = np.searchsorted(locus_end, site_key), np.searchsorted(locus_key, site_end, "right")
    shared, places = np.flatnonzero(after > first), loci.position.tolist()
    columns = (own.tolist() for own in (shared, target.position[shared], first[shared], after[shared]))
    verdicts, claims, choices = {}, [], []
    for site, position, low, high in zip(*columns, strict=True):
        near = tuple([(places[v] - position, loci.alleles[v]) for v in range(low, high)])
        found = match_site(target.alleles[site], near, target.has_ref, loci.has_ref)
        verdicts[site] = found.verdict
        if len(found.readings) == 1:
            claims += [Claim(site, low + i, coding, found) for i, coding in found.readings[0].items()]
        elif found.readings:
            choices.append([[Claim(site, low + i, own[i], found) for i in own] for own in found.readings])
    if not choices and len({claim.locus for claim in claims}) == len(claims):
        return verdicts, claims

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
        if claim.match.verdict == Verdict.SAME and set(target.alleles[claim.site]) == set(
            claim.coding.alleles
        ):
            identical[claim.site].append(claim.locus)
    kept = []
    for locus, rivals in by_locus.items():
        twins = [claim.site for claim in rivals if locus in identical.get(claim.site, ())]
        if twins:
            # Records that both sides have go to their own loci, and repeated ones pair off in order.
            copies = identical[twins[0]]
            twins = [twins[copies.index(locus)]] if len(copies) == len(twins) else twins
            rivals = [claim for claim in rivals if claim.site in twins or claim.site not in identical]
        for claim in rivals:
            alike = [own.site for own in rivals if set(own.coding.codes) == set(claim.coding.codes)]
            variants = {(target.alleles[site], target.has_ref or _id_or_row(target, site)) for site in alike}
            in_doubt = claim.match.assumed and len(variants) > 1
            if not in_doubt or _same_id(target, claim.site, loci, locus):
                kept.append(claim)
    return kept


def _id_or_row(target: Loci, site: int) -> str | int:
    return site if target.ids[site] == "." else target.ids[site]


def _same_id(target: Loci, site: int, loci: Loci, locus: int) -> bool:
    return bool(set(target.ids[site].split(";")).intersection(loci.ids[locus].split(";")) - {"."})
