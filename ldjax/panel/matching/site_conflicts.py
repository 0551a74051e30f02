"""Linking the sites of one segment to loci, and deciding where several compete.

Most sites are alone at their position and face one locus. Each distinct pair of their allele lists is
compared once, and the result is spread by array indexing. The crowded rest, such as split multi-allelic
sites and indels that overlap, are taken one by one: each proposes links to the loci within its reach. A site
that could be either of two variants takes the one with its ID, or else the one that no other site calls. A
locus that several sites call keeps them all, unless they may be different variants that are spelt alike.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count
from operator import eq, itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING
from ldjax.panel.matching.link_table import LinkTable
from ldjax.panel.matching.shared_map import Segment
from ldjax.panel.matching.site_match import Coding, Outcome, SiteMatch, match_site
from ldjax.panel.variants.alleles import MAX_PADDING, Alleles, reach
from ldjax.panel.variants.loci import Loci

if TYPE_CHECKING:
    from jaxtyping import Bool, Int


class _Link(NamedTuple):
    """A link that a crowded site proposes. Sites and loci are counted within their segments."""

    site: int
    locus: int
    coding: Coding
    match: SiteMatch

    @property
    def alts(self) -> list[tuple[int, int]]:
        """The locus with each of its ALT alleles that the site has."""
        return [(self.locus, code) for code in self.coding.codes if code > 0]


def link_segment(sites: Segment, loci: Segment, table: LinkTable) -> Int[np.ndarray, "3 unlinked"]:
    """Add to `table` the links and outcomes of some sites, given all the loci that they may call.

    Returns the sites that share no variant with the loci near them, and the start and stop of those loci.
    """
    locus_end = np.maximum.accumulate(loci.key + _greatest_reach(loci.loci))
    first = np.searchsorted(locus_end, sites.key)
    after = np.searchsorted(loci.key, sites.key + _greatest_reach(sites.loci), "right")
    crowded = after > first
    crowded[_link_partners(sites, loci, after - first == 1, table)] = False

    ranges = np.stack([np.arange(len(first)), first, after])
    outcomes, links = _link_crowded(sites.loci, loci.loci, ranges[:, crowded])
    table.record(sites.number[list(outcomes)], np.array(list(outcomes.values())))
    table.either_strand[[sites.number[own.site] for own in links if own.match.either_strand]] = True
    table.add((sites.number[own.site], loci.number[own.locus], own.coding) for own in links)
    return ranges[:, (after > first) & (table.outcome[sites.number] >= Outcome.FLIPPED)]


def _greatest_reach(loci: Loci) -> Int[np.ndarray, " loci"]:
    """A quick upper bound on `reach`: the length of REF, just past which an insertion starts."""
    lengths = np.fromiter(map(len, map(itemgetter(0), loci.alleles)), np.intp, len(loci))
    return np.minimum(lengths, MAX_PADDING)


def _alleles_at(segment: Segment, rows: Int[np.ndarray, " chosen"]) -> Iterator[Alleles]:
    return map(segment.loci.alleles.__getitem__, rows.tolist())


def _partners(
    sites: Segment, loci: Segment, one_in_reach: Bool[np.ndarray, " sites"]
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]]:
    """Pairs of a site and a locus that are alone at their position, or among the very same records."""
    start, stop = np.searchsorted(sites.key, sites.key), np.searchsorted(sites.key, sites.key, "right")
    low, high = np.searchsorted(loci.key, sites.key), np.searchsorted(loci.key, sites.key, "right")
    alone, with_ref = stop - start == 1, sites.loci.has_ref and loci.loci.has_ref
    site = np.flatnonzero((stop - start == high - low) & (alone | with_ref))
    locus = low[site] + site - start[site]
    same = np.fromiter(map(eq, _alleles_at(sites, site), _alleles_at(loci, locus)), bool, len(site))
    kept = ~np.isin(start[site], start[site[~same]]) | (alone & one_in_reach)[site]
    return site[kept], locus[kept]


def _link_partners(
    sites: Segment, loci: Segment, one_in_reach: Bool[np.ndarray, " sites"], table: LinkTable
) -> Int[np.ndarray, " done"]:
    """Deal with the sites that have a partner and at most one reading, and return those sites."""
    site, locus = _partners(sites, loci, one_in_reach)
    distinct: dict[tuple[Alleles, Alleles], int] = defaultdict(count().__next__)
    pairs = zip(_alleles_at(sites, site), _alleles_at(loci, locus), strict=True)
    which = np.fromiter(map(distinct.__getitem__, pairs), np.intp, len(site))
    facts = []
    for ours, theirs in distinct:
        outcome, readings, strand, _ = match_site(ours, ((0, theirs),), sites.loci.has_ref, loci.loci.has_ref)
        facts.append((outcome, len(readings), strand, table.number(readings[0][0]) if readings else -1))
    outcomes, num_readings, either_strand, coding = np.array(facts, np.intp).reshape(-1, 4)[which].T

    done, index = num_readings <= 1, sites.number[site]
    table.record(index[done], outcomes[done])
    table.either_strand[index[done & (either_strand > 0)]] = True
    table.add_numbered(np.stack([index, loci.number[locus], coding])[:, num_readings == 1])
    return site[done]


def _link_crowded(
    target: Loci, loci: Loci, ranges: Int[np.ndarray, "3 sites"]
) -> tuple[dict[int, Outcome], list[_Link]]:
    """Outcomes by site, and links. `ranges` has the sites, and the start and stop of the loci near each."""
    outcomes, proposed, ambiguous = {}, [], []
    for site, start, stop in ranges.T.tolist():
        alleles, position = target.alleles[site], target.position.item(site)
        offsets = enumerate((loci.position[start:stop] - position).tolist(), start)
        near = {
            v: (at, loci.alleles[v]) for v, at in offsets if -reach(loci.alleles[v]) <= at <= reach(alleles)
        }
        found, rows = match_site(alleles, tuple(near.values()), target.has_ref, loci.has_ref), list(near)
        outcomes[site] = found.outcome
        readings = [[_Link(site, rows[i], own[i], found) for i in own] for own in found.readings]
        if len(readings) == 1:
            proposed += readings[0]
        elif readings:
            ambiguous.append(readings)

    called = {allele for link in proposed for allele in link.alts}
    chosen = [_choose_reading(readings, called, target, loci) for readings in ambiguous]
    kept = _without_rivals([*proposed, *chain.from_iterable(chosen)], target, loci)
    proposed += [link for readings in ambiguous for reading in readings for link in reading]
    left_out = {link.site for link in proposed} - {link.site for link in kept}
    # Where a part of a split site is left out, REF in its other parts may stand for that part's ALT.
    unknown = {allele for link in proposed if link.site in left_out for allele in link.alts}
    incomplete = {locus for locus, _ in unknown.difference(*(link.alts for link in kept))}
    for row, link in enumerate(kept):
        if link.locus in incomplete and loci.has_ref:
            codes = tuple(code or MISSING for code in link.coding.codes)
            kept[row] = link._replace(coding=link.coding._replace(codes=codes))
    return outcomes | dict.fromkeys(left_out, Outcome.EITHER_LOCUS), kept


def _choose_reading(
    readings: list[list[_Link]], called: set[tuple[int, int]], target: Loci, loci: Loci
) -> list[_Link]:
    """The one reading of a site that has its ID, or else the one whose ALT no other site has `called`."""
    left = [own for own in readings if any(_same_id(link, target, loci) for link in own)] or readings
    if len(left) > 1:
        left = [own for own in left if all(link.alts and called.isdisjoint(link.alts) for link in own)]
    return left[0] if len(left) == 1 else []


def _without_rivals(links: list[_Link], target: Loci, loci: Loci) -> list[_Link]:
    """The links that stand once the sites that call one locus have been compared with each other."""
    by_locus: dict[int, list[_Link]] = defaultdict(list)
    identical: dict[int, list[int]] = defaultdict(list)
    for link in links:
        by_locus[link.locus].append(link)
        if link.match.outcome == Outcome.SAME and set(target.alleles[link.site]) == set(link.coding.alleles):
            identical[link.site].append(link.locus)
    kept = []
    for locus, rivals in by_locus.items():
        if twins := [link.site for link in rivals if locus in identical.get(link.site, ())]:
            # Records that both sides have go to their own loci, and repeated ones pair off in order.
            copies = identical[twins[0]]
            twins = [twins[copies.index(locus)]] if len(copies) == len(twins) else twins
            rivals = [link for link in rivals if link.site in twins or link.site not in identical]
        variants = defaultdict(set)
        for link in rivals:
            variants[frozenset(link.coding.codes)].add(_variant_key(target, link.site))
        for link in rivals:
            in_doubt = link.match.spelling_ambiguous and len(variants[frozenset(link.coding.codes)]) > 1
            if not in_doubt or _same_id(link, target, loci):
                kept.append(link)
    return kept


def _variant_key(target: Loci, site: int) -> tuple[Alleles, str | int]:
    """Equal for sites that are surely one variant. Without REF, that takes an ID as well as the alleles."""
    name = site if target.ids[site] == "." else target.ids[site]
    return target.alleles[site], "" if target.has_ref else name


def _same_id(link: _Link, target: Loci, loci: Loci) -> bool:
    return bool(set(target.ids[link.site].split(";")).intersection(loci.ids[link.locus].split(";")) - {"."})
