"""Matching the sites of people's genotypes to a model's loci."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING, Genotypes
from ldjax.panel.matching.layout import Typed
from ldjax.panel.matching.matched_calls import Links, MatchedCalls
from ldjax.panel.matching.shared_map import SharedMap, place_keys
from ldjax.panel.matching.site_conflicts import site_claims
from ldjax.panel.matching.site_match import TALLY_LINES, Coding, Verdict, block_coding
from ldjax.panel.matching.target_ploidy import target_ploidy
from ldjax.panel.store import Store
from ldjax.panel.variants.alleles import block_length
from ldjax.panel.variants.loci import Loci
from ldjax.panel.variants.locus_map import LociInMemory, LocusMap
from ldjax.panel.variants.region import Region
from ldjax.runtime.checks import check_number
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

MIN_OVERLAP = 0.25
_STRETCH = 2**15
"""Sites, and loci, whose alleles are held at once."""
_MOST_OTHER_REF = 0.1
"""Past this share of sites that disagree on REF, a gVCF block's REF is not taken for the model's."""


class Pairs(NamedTuple):
    sites: Int[np.ndarray, " matched"]
    """The target's first site for each..."""
    loci: Int[np.ndarray, " matched"]
    """...of the model's loci that it calls, which are in increasing order."""


class Matched(NamedTuple):
    genotypes: Genotypes
    """On all of the model's loci, in its allele codes, and missing where the target has no site."""
    sites: Int[np.ndarray, " matched"]
    loci: Int[np.ndarray, " matched"]


def match(target: Genotypes, loci: Loci, min_overlap: float = MIN_OVERLAP) -> Matched:
    """`link`, and the calls laid on the loci, for what fits in memory."""
    if target.loci is loci:
        check_overlap(min_overlap)
        return Matched(target, np.arange(len(loci)), np.arange(len(loci)))
    store, held = Store.of(target), LociInMemory(loci)
    calls = MatchedCalls(store, held, link(store, held, min_overlap))
    typed = Typed(
        calls.take(slice(None)), calls.locus, target_ploidy(store, held, (), calls.site, calls.locus)
    )
    return Matched(typed.laid_on(loci), calls.site, calls.locus)


def pair(target: LocusMap, loci: LocusMap) -> Pairs:
    """`link`, with one site for each locus."""
    links = link(target, loci)
    first = links.starts[:-1]
    return Pairs(links.site[first], links.locus[first])


def identity_links(loci: Loci) -> Links:
    """For data whose sites are these very loci."""
    found, rows = _Found(len(loci)), np.arange(len(loci))
    codings = {alleles: Coding(alleles, tuple(range(len(alleles)))) for alleles in set(loci.alleles)}
    found.add(rows, rows, found.numbers(map(codings.__getitem__, loci.alleles)), loci, 0)
    found.verdicts[:] = Verdict.SAME
    return found.links()


def check_overlap(min_overlap: float) -> None:
    check_number("min_overlap", min_overlap, 0, 1)


def link(
    target: LocusMap, loci: LocusMap, min_overlap: float = MIN_OVERLAP, region: Region | None = None
) -> Links:
    """Match sites to the loci of a region, or all, by place and alleles, and give the tally.

    No strand is guessed.
    """
    check_overlap(min_overlap)
    by_name, found = not (target.has_positions and loci.has_positions), _Found(len(target))
    if by_name:
        _link_by_name(target.take_loci(slice(None)), loci.take_loci(slice(None)), found)
        links, verdicts = found.links(), found.verdicts
        overlap = len(links.locus) / min(len(target), len(loci))
    else:
        places = SharedMap(target, loci, region)
        _link_by_place(places, found)
        links, verdicts = found.links(), found.verdicts[places.counted | found.used]
        overlap = places.overlap(links.locus[links.starts[:-1]], len(verdicts))

    tally = Counter(dict(enumerate(np.bincount(verdicts).tolist())))
    report = f"matched {found.used.sum():,} of {len(verdicts):,} sites to the model's {len(loci):,} loci"
    if tally[Verdict.SAME] < len(verdicts):
        report += ": " + "; ".join(line.format(tally[own]) for own, line in TALLY_LINES.items() if tally[own])
    if not len(links.locus) or overlap < min_overlap:
        check = "names of the variables and their categories" if by_name else "genome build and the strand"
        remedy = ", or lower --min-overlap" if len(links.locus) else ""
        raise InputError(f"too little overlap; {report}. Check the {check}{remedy}")
    notice(report)
    return links


class _Found:
    """The links so far, and the verdict on each site."""

    def __init__(self, num_sites: int):
        self.verdicts = np.full(num_sites, Verdict.UNKNOWN, np.int8)
        self._columns = [np.zeros((5, 0), np.int64)]
        self._codings: dict[Coding, int] = {}

    @property
    def used(self) -> Bool[np.ndarray, " sites"]:
        return self.verdicts <= Verdict.BLOCK

    def judge(self, sites: Int[np.ndarray, " sites"], verdicts: np.ndarray | Verdict) -> None:
        np.minimum.at(self.verdicts, sites, np.asarray(verdicts, np.int8))

    def numbers(self, codings: Iterable[Coding]) -> Int[np.ndarray, " codings"]:
        return np.array([self._codings.setdefault(own, len(self._codings)) for own in codings], np.int64)

    def add(self, sites: np.ndarray, rows: np.ndarray, numbers: np.ndarray, loci: Loci, start: int) -> None:
        """Link each site to one of `loci`, which start at the model's locus `start`, by a numbered coding."""
        self._columns.append(np.stack([sites, start + rows, loci.contig[rows], loci.position[rows], numbers]))

    def spread(self, verdict: Verdict) -> None:
        """Leave out the other parts of a split site too, as REF in them may stand for the lost part's ALT."""
        site, locus = np.concatenate([columns[:2] for columns in self._columns], axis=1)
        self.verdicts[site[np.isin(locus, locus[self.verdicts[site] == verdict])]] = verdict

    def links(self) -> Links:
        columns = np.concatenate(self._columns, axis=1)
        kept = np.flatnonzero(self.used[columns[0]])
        site, locus, contig, position, coding = columns[:, kept[np.argsort(columns[1, kept], kind="stable")]]
        return Links(site, locus, contig.astype(np.int32), position, coding, list(self._codings))


def _link_by_place(places: SharedMap, found: _Found) -> None:
    with_ref = places.target.has_ref and places.loci.has_ref
    either_strand = np.zeros(len(places.target), bool)
    for ours, theirs in places.stretches(_STRETCH):
        sites, start = places.sites[ours], places.start + theirs.start
        target = places.target.loci_at(sites)
        loci = places.loci.take_loci(slice(start, places.start + theirs.stop))
        claims = site_claims(target, places.site_key[ours], loci, places.locus_key[theirs])
        found.judge(sites, claims.verdict)
        found.add(sites[claims.site], claims.locus, found.numbers(claims.codings)[claims.coding], loci, start)
        either_strand[sites[claims.either_strand]] = True
    # Without a REF to go by, only sites that are not A/T or C/G can show the strand.
    if (found.verdicts == Verdict.FLIPPED).any() or (not with_ref and either_strand[found.used].all()):
        found.verdicts[either_strand] = Verdict.EITHER_STRAND
    found.spread(Verdict.EITHER_STRAND)
    if places.target.has_ref and places.target.may_have_blocks:
        _link_blocks(places, found)


def _link_blocks(places: SharedMap, found: _Found) -> None:
    """Link each gVCF block to the loci after its first position."""
    target, loci = places.target, places.loci
    alleles = (target.take_loci(span).alleles for span in target.spans())
    lengths = np.concatenate([np.fromiter(map(block_length, own), np.int64) for own in alleles])[places.sites]
    if not len(rows := np.flatnonzero(lengths)):
        return
    sites, low = places.sites[rows], places.site_key[rows] + 1
    high = place_keys(places.site_contig[rows], target.position[sites] + lengths[rows]) + 1
    # Inside a block the bases are unknown, so only other sites can show that REF is the same on both sides.
    compared = found.verdicts[found.verdicts != Verdict.UNKNOWN]
    trusted = loci.has_ref and np.count_nonzero(compared > Verdict.SHARED) <= _MOST_OTHER_REF * len(compared)
    for span in loci.spans(_STRETCH, slice(places.first_from(low.min()), places.first_from(high.max()))):
        keys = place_keys(*loci.places(span))
        first, after = np.searchsorted(keys, low), np.searchsorted(keys, high)
        covering = np.flatnonzero(after > first)
        if not trusted:
            found.judge(sites[covering], Verdict.DOUBTFUL_BLOCK)
        elif len(covering):
            own, blocks = loci.take_loci(span), target.loci_at(sites[covering]).alleles
            inside = [
                (sites[block], v, coding)
                for block, block_alleles in zip(covering.tolist(), blocks, strict=True)
                for v in range(first[block], after[block])
                if (coding := block_coding(block_alleles, own.alleles[v]))
            ]
            linked, covered = np.array([row[:2] for row in inside], np.intp).reshape(-1, 2).T
            found.add(linked, covered, found.numbers(row[2] for row in inside), own, span.start)
            found.judge(linked, Verdict.BLOCK)


def _link_by_name(target: Loci, loci: Loci, found: _Found) -> None:
    """For a table. Its categories have no strand, and their case counts."""
    locus_of = {label: locus for locus, label in enumerate(loci.labels)}
    sites = [site for site, label in enumerate(target.labels) if label in locus_of]
    rows, codings = [locus_of[target.labels[site]] for site in sites], []
    for site, row in zip(sites, rows, strict=True):
        theirs = loci.alleles[row]
        codes = tuple(theirs.index(name) if name in theirs else MISSING for name in target.alleles[site])
        codings.append(Coding(theirs, codes))
        found.verdicts[site] = (
            Verdict.SAME if min(codes) >= 0 else Verdict.SHARED if max(codes) >= 0 else Verdict.OTHER_ALLELES
        )
    found.add(np.array(sites, np.intp), np.array(rows, np.intp), found.numbers(codings), loci, 0)
