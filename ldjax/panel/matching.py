"""Matching the sites of people's genotypes to a model's loci."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ldjax.checks import check_number
from ldjax.errors import InputError, listed
from ldjax.notices import notice
from ldjax.panel.alleles import MAX_PADDING, block_length, reach
from ldjax.panel.contigs import same_contigs
from ldjax.panel.genotypes import MISSING, Genotypes
from ldjax.panel.layout import Typed
from ldjax.panel.loci import UNNAMED_CONTIG, Loci
from ldjax.panel.locus_map import LocusMap
from ldjax.panel.matched_calls import Links, MatchedCalls
from ldjax.panel.region import Region
from ldjax.panel.store import Store
from ldjax.panel.target_ploidy import target_ploidy
from ldjax.panel.verdicts import TALLY_LINES, Coding, Match, Verdict, block_coding, match_site
from ldjax.shapes import Bool, Int

MIN_OVERLAP = 0.25
_STRETCH = 2**15
"""Sites, and loci, whose alleles are held at once."""
_MOST_OTHER_REF = 0.1
"""Past this share of sites that disagree on REF, a gVCF block's REF is not taken for the model's."""
_POSITION_BITS = 37


class _Held(LocusMap):
    def __init__(self, loci: Loci):
        self.contig_names, self.contig, self.position = loci.contig_names, loci.contig, loci.position
        self.has_ref, self._loci = loci.has_ref, loci

    def take_loci(self, span: slice) -> Loci:
        return self._loci.take(span)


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


class _Claim(NamedTuple):
    """A site that calls a locus, unless another site at its position has the better claim."""

    site: int
    locus: int
    coding: Coding
    match: Match


def match(target: Genotypes, loci: Loci, min_overlap: float = MIN_OVERLAP) -> Matched:
    """`link`, and the calls laid on the loci, for what fits in memory."""
    if target.loci is loci:
        check_overlap(min_overlap)
        return Matched(target, np.arange(len(loci)), np.arange(len(loci)))
    store, held = Store.of(target), _Held(loci)
    calls = MatchedCalls(store, held, link(store, held, min_overlap))
    typed = Typed(
        calls.take(slice(None)), calls.locus, target_ploidy(store, held, (), calls.site, calls.locus)
    )
    return Matched(typed.laid_on(loci), calls.site, calls.locus)


def pair(target: LocusMap, loci: LocusMap) -> Pairs:
    """`link`, with one site for each locus."""
    links = link(target, loci)
    used, first = np.unique(links.locus, return_index=True)
    return Pairs(links.site[first], used)


def identity_links(loci: Loci) -> Links:
    """For data whose sites are these very loci."""
    found, rows = _Found(len(loci)), np.arange(len(loci))
    codings = {alleles: Coding(alleles, tuple(range(len(alleles)))) for alleles in set(loci.alleles)}
    found.add(rows, rows, map(codings.__getitem__, loci.alleles), loci, 0)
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
        places = _Places(target, loci, region)
        _link_by_place(places, found)
        links, verdicts = found.links(), found.verdicts[places.counted | found.used]
        overlap = places.overlap(np.unique(links.locus), len(verdicts))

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

    def judge(self, sites: Int[np.ndarray, " sites"], verdicts: Iterable[int]) -> None:
        np.minimum.at(self.verdicts, sites, np.fromiter(verdicts, np.int8))

    def add(
        self, sites: np.ndarray, rows: np.ndarray, codings: Iterable[Coding], loci: Loci, start: int
    ) -> None:
        """Link each site to one of `loci`, the first of which is the model's locus `start`."""
        numbers = np.fromiter(
            (self._codings.setdefault(own, len(self._codings)) for own in codings), np.int64
        )
        self._columns.append(np.stack([sites, start + rows, loci.contig[rows], loci.position[rows], numbers]))

    def links(self) -> Links:
        columns = np.concatenate(self._columns, axis=1)
        kept = np.flatnonzero(self.used[columns[0]])
        site, locus, contig, position, coding = columns[:, kept[np.argsort(columns[1, kept], kind="stable")]]
        return Links(site, locus, contig.astype(np.int32), position, coding, list(self._codings))


def _keys(contig: np.ndarray, position: np.ndarray) -> Int[np.ndarray, " places"]:
    """One number for each place, in map order. Those of two contigs are far apart."""
    return contig.astype(np.int64) << _POSITION_BITS | np.minimum(position, 2 ** (_POSITION_BITS - 1))


class _Places:
    """The data's sites and the model's loci in one order, with the model's numbers for contigs."""

    def __init__(self, target: LocusMap, loci: LocusMap, region: Region | None):
        self.target, self.loci = target, loci
        number = {name: i for i, name in enumerate(loci.contig_names)}
        runs = {target.contig_names[target.contig[run.start]]: run for run in target.contig_slices()}
        shared = [
            (np.arange(runs[ours].start, runs[ours].stop), number[theirs])
            for ours, theirs in _shared_contigs(list(runs), loci.contig_names, region)
        ]
        sites = np.concatenate([own for own, _ in shared])
        contig = np.repeat([theirs for _, theirs in shared], [len(own) for own, _ in shared])
        key = _keys(contig, target.position[sites])
        order = np.argsort(key, kind="stable")
        self.sites, self.site_key = sites[order], key[order]
        """A site comes once for each of the model's contigs that it may be on."""

        self.counted = np.full(len(target), region is None)
        """The sites that the tally is of, besides those that are used."""
        self.within = slice(0, len(loci))
        if region is not None:
            self.within = region.span(loci)
            self.counted[sites] = (target.position[sites] >= region.start) & (
                target.position[sites] <= region.end
            )
        # Bisection, so that a query on a region does not read all the model's positions.
        self.start, stop = (
            self.first_from(self.site_key[0] - MAX_PADDING),
            self.first_from(self.site_key[-1] + MAX_PADDING + 1),
        )
        self.locus_key = _keys(*loci.places(slice(self.start, stop)))
        """Of the loci from `start` on, as far as the sites go."""

    def first_from(self, key: int) -> int:
        """The first locus at or past a place, of those that are wanted."""
        locus = self.loci.first_from(*divmod(int(key), 2**_POSITION_BITS))
        return min(max(locus, self.within.start), self.within.stop)

    def stretches(self) -> Iterator[tuple[slice, slice]]:
        """Runs of `sites`, each with the rows of `locus_key` that they may match, a few of each at a time."""
        cuts = np.union1d(self.site_key[::_STRETCH], self.locus_key[::_STRETCH])
        for low, high in pairwise([*np.searchsorted(self.site_key, cuts).tolist(), len(self.sites)]):
            if low < high:
                ends = [self.site_key[low] - MAX_PADDING, self.site_key[high - 1] + MAX_PADDING + 1]
                start, stop = np.searchsorted(self.locus_key, ends).tolist()
                if start < stop:
                    yield slice(low, high), slice(start, stop)

    def overlap(self, used: Int[np.ndarray, " used"], num_sites: int) -> float:
        """The share matched of what could match: the sparser side's sites in the stretch that both cover.

        Data that lies mostly elsewhere, and only touches the model, is judged on all of its sites.
        """
        if not len(used):
            return 0.0
        contigs = np.unique(self.site_key >> _POSITION_BITS)
        bounds = np.stack([contigs, contigs + 1]) << _POSITION_BITS
        # Only the two outer contigs can have loci beyond those in `locus_key`.
        loci = self.start + np.searchsorted(self.locus_key, bounds)
        loci[0, 0], loci[1, -1] = (
            self.loci.first_from(int(contigs[0])),
            self.loci.first_from(int(contigs[-1]) + 1),
        )
        has_loci = loci[0] < loci[1]
        bounds, loci = bounds[:, has_loci], loci[:, has_loci]
        sites = np.searchsorted(self.site_key, bounds)
        low = np.maximum(self.site_key[sites[0]], self._key_of(loci[0]))
        high = np.minimum(self.site_key[sites[1] - 1], self._key_of(loci[1] - 1)) + 1
        counts = [
            np.searchsorted(own, high) - np.searchsorted(own, low) for own in (self.site_key, self.locus_key)
        ]
        possible = np.minimum(*counts).clip(0).sum()
        first, after = np.searchsorted(used, loci)
        extents = used[after - 1] - used[first.clip(0, len(used) - 1)] + 1
        spanned = (extents / (loci[1] - loci[0])).sum(where=first < after)
        return len(used) / max(int(possible) if spanned >= 0.1 else num_sites, 1)

    def _key_of(self, loci: Int[np.ndarray, " contigs"]) -> Int[np.ndarray, " contigs"]:
        """For one locus on each contig. Only the first and the last can lie beyond `locus_key`."""
        keys = np.append(self.locus_key, 0).take(loci - self.start, mode="clip")
        outer = np.array([self.loci.place(int(locus)) for locus in loci[[0, -1]]])
        keys[[0, -1]] = _keys(*outer.T)
        return keys


def _shared_contigs(ours: list[str], theirs: tuple[str, ...], region: Region | None) -> list[tuple[str, str]]:
    unnamed = UNNAMED_CONTIG in (*ours, *theirs)
    pairs = (
        [(ours[0], theirs[0])] if unnamed and len(ours) == len(theirs) == 1 else same_contigs(ours, theirs)
    )
    pairs = [pair for pair in pairs if region is None or pair[1] == region.contig]
    if not pairs:
        remedy = "; name it with --region" if unnamed else ""
        raise InputError(
            f"the data ({listed(ours)}) and the model ({listed(theirs)}) share no contig{remedy}"
        )
    # Where both sides keep X and its pseudoautosomal parts apart, nothing needs telling.
    in_both = set(ours).intersection(theirs)
    if aliases := [f"{name} for {other}" for name, other in pairs if not {name, other} <= in_both]:
        notice(f"taking the data's contig {listed(aliases)} of the model")
    return pairs


def _link_by_place(places: _Places, found: _Found) -> None:
    with_ref = places.target.has_ref and places.loci.has_ref
    either_strand = np.zeros(len(places.target), bool)
    for ours, theirs in places.stretches():
        sites, start = places.sites[ours], places.start + theirs.start
        target = places.target.loci_at(sites)
        loci = places.loci.take_loci(slice(start, places.start + theirs.stop))
        verdicts, claims = _claims(target, places.site_key[ours], loci, places.locus_key[theirs])
        found.judge(sites[list(verdicts)], verdicts.values())
        if claims:
            rows, locus, codings, matches = zip(*claims, strict=True)
            found.add(sites[list(rows)], np.array(locus), codings, loci, start)
            either_strand[sites[list(rows)]] = [own.either_strand for own in matches]
    # Without a REF to go by, only sites that are not A/T or C/G can show the strand.
    if (found.verdicts == Verdict.FLIPPED).any() or (not with_ref and either_strand[found.used].all()):
        found.verdicts[either_strand] = Verdict.EITHER_STRAND
    if places.target.has_ref and places.target.may_have_blocks:
        _link_blocks(places, found)


def _claims(
    target: Loci, site_key: Int[np.ndarray, " sites"], loci: Loci, locus_key: Int[np.ndarray, " loci"]
) -> tuple[dict[int, Verdict], list[_Claim]]:
    """The verdict on each site that has loci within reach, and the loci that it calls."""
    site_end = site_key + np.fromiter(map(reach, target.alleles), int, len(target))
    locus_end = np.maximum.accumulate(locus_key + np.fromiter(map(reach, loci.alleles), int, len(loci)))
    first, after = np.searchsorted(locus_end, site_key), np.searchsorted(locus_key, site_end, "right")
    shared, places = np.flatnonzero(after > first), loci.position.tolist()
    columns = (own.tolist() for own in (shared, target.position[shared], first[shared], after[shared]))
    verdicts, claims = {}, []
    for site, position, low, high in zip(*columns, strict=True):
        near = tuple([(places[v] - position, loci.alleles[v]) for v in range(low, high)])
        found = match_site(target.alleles[site], near, target.has_ref, loci.has_ref)
        readings = found.readings
        if len(readings) > 1:
            readings = tuple(
                own for own in readings if any(_same_id(target, site, loci, low + i) for i in own)
            )
        verdicts[site] = Verdict.EITHER_LOCUS if found.readings and len(readings) != 1 else found.verdict
        if len(readings) == 1:
            claims += [_Claim(site, low + i, coding, found) for i, coding in readings[0].items()]
    if len({claim.locus for claim in claims}) < len(claims):
        kept = _settled(claims, target, loci)
        losers = {claim.site for claim in claims} - {claim.site for claim in kept}
        return verdicts | dict.fromkeys(losers, Verdict.EITHER_LOCUS), kept
    return verdicts, claims


def _settled(claims: list[_Claim], target: Loci, loci: Loci) -> list[_Claim]:
    """The claims that stand where several sites call one locus."""
    by_locus: dict[int, list[_Claim]] = defaultdict(list)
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


def _link_blocks(places: _Places, found: _Found) -> None:
    """Link each gVCF block to the loci after its first position."""
    target, loci = places.target, places.loci
    alleles = (target.take_loci(span).alleles for span in target.spans())
    lengths = np.concatenate([np.fromiter(map(block_length, own), np.int64) for own in alleles])[places.sites]
    if not len(rows := np.flatnonzero(lengths)):
        return
    sites, low = places.sites[rows], places.site_key[rows] + 1
    high = _keys(low >> _POSITION_BITS, target.position[sites] + lengths[rows]) + 1
    # Inside a block the bases are unknown, so only other sites can show that REF is the same on both sides.
    compared = found.verdicts[found.verdicts != Verdict.UNKNOWN]
    trusted = loci.has_ref and np.count_nonzero(compared > Verdict.SHARED) <= _MOST_OTHER_REF * len(compared)
    for span in loci.spans(_STRETCH, slice(places.first_from(low.min()), places.first_from(high.max()))):
        keys = _keys(*loci.places(span))
        first, after = np.searchsorted(keys, low), np.searchsorted(keys, high)
        covering = np.flatnonzero(after > first)
        if not trusted:
            found.judge(sites[covering], [Verdict.DOUBTFUL_BLOCK] * len(covering))
        elif len(covering):
            own, blocks = loci.take_loci(span), target.loci_at(sites[covering]).alleles
            inside = [
                (sites[block], v, coding)
                for block, block_alleles in zip(covering.tolist(), blocks, strict=True)
                for v in range(first[block], after[block])
                if (coding := block_coding(block_alleles, own.alleles[v]))
            ]
            linked, covered = np.array([row[:2] for row in inside], np.intp).reshape(-1, 2).T
            found.add(linked, covered, (row[2] for row in inside), own, span.start)
            found.judge(linked, [Verdict.BLOCK] * len(linked))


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
    found.add(np.array(sites, np.intp), np.array(rows, np.intp), codings, loci, 0)
