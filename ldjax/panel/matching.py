"""Matching the sites of people's genotypes to a model's loci."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ldjax.checks import check_number
from ldjax.errors import InputError
from ldjax.notices import notice
from ldjax.panel.contigs import find_contig
from ldjax.panel.genotypes import Genotypes
from ldjax.panel.layout import Typed
from ldjax.panel.loci import UNNAMED_CONTIG, Loci
from ldjax.panel.locus_map import LocusMap
from ldjax.panel.verdicts import (
    AMBIGUOUS,
    FLIPPED,
    OTHER_ALLELES,
    REPEATED,
    SAME,
    SHARED,
    UNKNOWN,
    USABLE,
    VERDICTS,
    compare,
    compare_unordered,
    fits_other_strand,
)
from ldjax.shapes import Bool, Int

MIN_OVERLAP = 0.25
_STRETCH = 2**15
"""Sites, and loci, whose alleles are held at once."""


class _Held(LocusMap):
    def __init__(self, loci: Loci):
        self.contig_names, self.contig, self.position = loci.contig_names, loci.contig, loci.position
        self.has_ref, self._loci = loci.has_ref, loci

    def take_loci(self, span: slice) -> Loci:
        return self._loci.take(span)


class _Contig(NamedTuple):
    """One that both sides have."""

    number: int
    """The model's."""
    sites: slice
    loci: slice
    low: int
    high: int
    """The positions `low:high` are those that both cover."""


class Pairs(NamedTuple):
    sites: Int[np.ndarray, " matched"]
    """The target's sites that are used..."""
    loci: Int[np.ndarray, " matched"]
    """...and the model's locus for each, in increasing order."""


class Matched(NamedTuple):
    genotypes: Genotypes
    """On all of the model's loci, in its allele codes, and missing where the target has no site."""
    sites: Int[np.ndarray, " matched"]
    loci: Int[np.ndarray, " matched"]


class _Claims(NamedTuple):
    """Sites that will be used, unless the strand is in doubt and they fit the other one."""

    site: Int[np.ndarray, " claims"]
    locus: Int[np.ndarray, " claims"]
    verdict: Int[np.ndarray, " claims"]
    either_strand: Bool[np.ndarray, " claims"]


def match(target: Genotypes, loci: Loci, min_overlap: float = MIN_OVERLAP) -> Matched:
    """`pair`, and the calls laid on the loci, for what fits in memory."""
    if target.loci is loci:
        check_overlap(min_overlap)
        return Matched(target, np.arange(len(loci)), np.arange(len(loci)))
    sites, used = pair(_Held(target.loci), _Held(loci), min_overlap)
    typed = Typed(target.take(sites), used, loci.contig[used], loci.position[used], target.diploid)
    return Matched(typed.laid_on(loci), sites, used)


def check_overlap(min_overlap: float) -> None:
    check_number("min_overlap", min_overlap, 0, 1)


def pair(target: LocusMap, loci: LocusMap, min_overlap: float = MIN_OVERLAP) -> Pairs:
    """Match sites to loci by contig, position and alleles, and give the tally. No strand is guessed."""
    check_overlap(min_overlap)
    by_name = not (target.has_positions and loci.has_positions)
    if by_name:
        (sites, used), tally = _pair_by_name(target.take_loci(slice(None)), loci.take_loci(slice(None)))
    else:
        contigs = _shared_contigs(target, loci)
        (sites, used), tally = _pair_by_place(target, loci, contigs)

    report = f"matched {len(used):,} of {len(target):,} sites to the model's {len(loci):,} loci"
    if tally[SAME] < len(target):
        report += ": " + "; ".join(
            f"{'used' if verdict in USABLE else 'left out'} {tally[verdict]:,} {verdict}"
            for verdict in (*VERDICTS, REPEATED, UNKNOWN)
            if tally[verdict]
        )
    if by_name or not len(used):
        overlap = len(used) / min(len(target), len(loci))
    else:
        overlap = _overlap(target, loci, contigs, used)
    if not len(used) or overlap < min_overlap:
        check = "names of the variables and their categories" if by_name else "genome build and the strand"
        remedy = ", or lower --min-overlap" if len(used) else ""
        raise InputError(f"too little overlap; {report}. Check the {check}{remedy}")
    notice(report)
    return Pairs(sites, used)


def _shared_contigs(target: LocusMap, loci: LocusMap) -> list[_Contig]:
    numbers = {name: i for i, name in enumerate(loci.contig_names)}
    # An alias is used only for a contig that the target does not also have under its exact name.
    free = numbers.keys() - set(target.contig_names)
    found = [name if name in numbers else find_contig(name, free) for name in target.contig_names]
    if len(found) == len(numbers) == 1 and UNNAMED_CONTIG in (*target.contig_names, *numbers):
        found = list(numbers)
    if not any(found):
        ours = ", ".join(target.contig_names)
        remedy = "; name it with --region" if UNNAMED_CONTIG in (*target.contig_names, *numbers) else ""
        raise InputError(f"the data ({ours}) and the model ({', '.join(numbers)}) share no contig{remedy}")
    pairs = zip(target.contig_names, found, strict=True)
    if aliases := [f"{name} for {theirs}" for name, theirs in pairs if theirs not in (name, None)]:
        notice(f"taking the data's contig {', '.join(aliases)} of the model")
    shared = []
    for sites in target.contig_slices():
        if (name := found[target.contig[sites.start]]) is None:
            continue
        # Bisection, so that a query on a region does not read all the model's positions.
        start, stop = loci.first_from(numbers[name]), loci.first_from(numbers[name] + 1)
        if start < stop:
            low = max(target.place(sites.start)[1], loci.place(start)[1])
            high = min(target.place(sites.stop - 1)[1], loci.place(stop - 1)[1]) + 1
            shared.append(_Contig(numbers[name], sites, slice(start, stop), low, max(low, high)))
    return shared


def _cuts(
    target: LocusMap, loci: LocusMap, contig: _Contig, positions: list[int]
) -> tuple[list[int], list[int]]:
    """The first site and the first locus at or past each position."""
    sites = contig.sites.start + np.searchsorted(target.position[contig.sites], positions)
    return sites.tolist(), [loci.first_from(contig.number, position) for position in positions]


def _stretches(target: LocusMap, loci: LocusMap, contigs: list[_Contig]) -> Iterator[tuple[slice, slice]]:
    """Sites and loci at the same positions, a few of each at a time."""
    for contig in contigs:
        cuts = {contig.low, contig.high}
        for side, (start, stop) in zip(
            (target, loci), _cuts(target, loci, contig, [contig.low, contig.high]), strict=True
        ):
            cuts.update(side.place(v)[1] for v in range(start + _STRETCH, stop, _STRETCH))
        ours, theirs = _cuts(target, loci, contig, sorted(cuts))
        for (a, b), (c, d) in zip(pairwise(ours), pairwise(theirs), strict=True):
            if a < b and c < d:
                yield slice(a, b), slice(c, d)


def _pair_by_place(target: LocusMap, loci: LocusMap, contigs: list[_Contig]) -> tuple[Pairs, Counter[str]]:
    """The pairs, and how many sites met each fate."""
    with_ref, tally = target.has_ref and loci.has_ref, Counter[str]()
    found = [_Claims(*(np.zeros(0, kind) for kind in (np.intp, np.intp, np.int8, bool)))]
    for ours, theirs in _stretches(target, loci, contigs):
        own = _claims(
            target.take_loci(ours), loci.take_loci(theirs), compare if with_ref else compare_unordered, tally
        )
        found.append(own._replace(site=own.site + ours.start, locus=own.locus + theirs.start))
    site, locus, verdict, either_strand = map(np.concatenate, zip(*found, strict=True))
    # Without a REF to go by, only sites that are not A/T or C/G can show the strand.
    if tally[FLIPPED] or (not with_ref and either_strand.all()):
        verdict[either_strand] = VERDICTS.index(AMBIGUOUS)
    tally.update(dict(zip(VERDICTS, np.bincount(verdict).tolist(), strict=False)))
    tally[UNKNOWN] = len(target) - tally.total()
    kept = np.flatnonzero(verdict < len(USABLE))
    kept = kept[np.argsort(locus[kept], kind="stable")]
    return Pairs(site[kept], locus[kept]), tally


def _claims(target: Loci, loci: Loci, judge: Callable[..., str], tally: Counter[str]) -> _Claims:
    """Within one contig. Sites that are left out are added to the tally."""
    first, after = (np.searchsorted(loci.position, target.position, side) for side in ("left", "right"))
    shared = np.flatnonzero(after > first)
    ranks: dict[int, int] = {}
    claims: dict[int, list[int]] = defaultdict(list)
    for site, locus, end in zip(shared.tolist(), first[shared].tolist(), after[shared].tolist(), strict=True):
        alleles = target.alleles[site]
        if end - locus == 1:
            rank = VERDICTS.index(judge(alleles, loci.alleles[locus]))
        else:
            # Identical records pair off in order, as the least claimed locus wins a tie.
            rank, _, locus = min(
                (VERDICTS.index(judge(alleles, loci.alleles[v])), len(claims[v]), v)
                for v in range(locus, end)
            )
        if rank < len(USABLE):
            ranks[site] = rank
            claims[locus].append(site)
        else:
            tally[VERDICTS[rank]] += 1
    rows = []
    for locus, sites in claims.items():
        # In a split multi-allelic site, 0 means "not this ALT" rather than REF, so no part of it will do.
        for site in sites if len(sites) == 1 else [s for s in sites if VERDICTS[ranks[s]] == SAME][:1]:
            rows.append(
                (site, locus, ranks[site], fits_other_strand(target.alleles[site], loci.alleles[locus]))
            )
    tally[REPEATED] += len(ranks) - len(rows)
    columns = np.array(rows, np.intp).reshape(-1, 4).T
    return _Claims(columns[0], columns[1], columns[2].astype(np.int8), columns[3].astype(bool))


def _pair_by_name(target: Loci, loci: Loci) -> tuple[Pairs, Counter[str]]:
    """For a table. Its categories have no strand, and their case counts."""
    locus_of = {label: locus for locus, label in enumerate(loci.labels)}
    site_of, tally = {}, Counter[str]()
    for site, label in enumerate(target.labels):
        if (locus := locus_of.get(label)) is None:
            tally[UNKNOWN] += 1
            continue
        ours, theirs = set(target.alleles[site]), set(loci.alleles[locus])
        tally[SAME if ours <= theirs else SHARED if ours & theirs else OTHER_ALLELES] += 1
        if ours & theirs:
            site_of[locus] = site
    used = sorted(site_of)
    return Pairs(np.array([site_of[locus] for locus in used], np.intp), np.array(used, np.intp)), tally


def _overlap(target: LocusMap, loci: LocusMap, contigs: list[_Contig], used: np.ndarray) -> float:
    """The share matched of what could match: the sparser side's sites in the stretch that both cover.

    Data that lies mostly elsewhere, and only touches the model, is judged on all of its sites.
    """
    possible = spanned = 0
    for contig in contigs:
        possible += min(
            stop - start for start, stop in _cuts(target, loci, contig, [contig.low, contig.high])
        )
        span = contig.loci
        if len(here := used[slice(*np.searchsorted(used, [span.start, span.stop]))]):
            spanned += (here[-1] - here[0] + 1) / (span.stop - span.start)
    return len(used) / (possible if spanned >= 0.1 else len(target))
