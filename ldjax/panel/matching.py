"""Laying people's genotypes on a model's loci."""

from collections import Counter, defaultdict
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from ldjax.errors import InputError
from ldjax.notices import notice
from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.loci import UNNAMED_CONTIG, Loci
from ldjax.panel.region import find_contig

MIN_OVERLAP = 0.25

_SAME = "with the same alleles"
_SHARED = "with some alleles in common"
_SWAPPED = "with REF and ALT swapped (recoded)"
_ABSENT = "not in the model"
_OTHER_ALLELES = "with other alleles"
_FLIPPED = "on the other strand"
_AMBIGUOUS = "A/T or C/G of unknown strand"
_SWAPPED_INDEL = "indels with REF and ALT swapped"
_REPEATED = "repeating or splitting a model's locus"
_USABLE = _SAME, _SHARED, _SWAPPED
# Of several loci at one position, a site is taken for the one whose verdict comes first here.
_VERDICTS = (*_USABLE, _AMBIGUOUS, _SWAPPED_INDEL, _FLIPPED, _OTHER_ALLELES)
_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


class Matched(NamedTuple):
    genotypes: Genotypes
    """On all of the model's loci, in its allele codes, and missing where the target has no site."""
    sites: Int[np.ndarray, " matched"]
    """The target's sites that are used..."""
    loci: Int[np.ndarray, " matched"]
    """...and the model's locus for each, in increasing order."""


def match(target: Genotypes, loci: Loci, min_overlap: float = MIN_OVERLAP) -> Matched:
    """Match sites to loci by contig, position and alleles, and give the tally. No strand is guessed."""
    if not isinstance(min_overlap, Real) or not 0 <= min_overlap <= 1:
        raise InputError(f"min_overlap must be a number from 0 to 1, not {min_overlap!r}")
    if target.loci is loci:
        return Matched(target, np.arange(len(loci)), np.arange(len(loci)))
    by_name = not (target.loci.has_positions and loci.has_positions)
    if by_name:
        site_of, tally = _pair_by_name(target.loci, loci)
    else:
        contig = _model_contigs(target.loci, loci)
        site_of, tally = _pair(target.loci, contig, loci)
    used = np.array(sorted(site_of), np.intp)
    sites = np.array([site_of[locus] for locus in used.tolist()], np.intp)

    report = f"matched {len(used):,} of {len(target.loci):,} sites to the model's {len(loci):,} loci"
    if tally[_SAME] < len(target.loci):
        report += ": " + "; ".join(
            f"{'used' if verdict in _USABLE else 'left out'} {tally[verdict]:,} {verdict}"
            for verdict in (*_VERDICTS, _REPEATED, _ABSENT)
            if tally[verdict]
        )
    if by_name or not len(used):
        overlap = len(used) / min(len(target.loci), len(loci))
    else:
        overlap = _overlap(target.loci, contig, loci, used)
    if not len(used) or overlap < min_overlap:
        check = "names of the variables and their categories" if by_name else "genome build and the strand"
        remedy = ", or lower --min-overlap" if len(used) else ""
        raise InputError(f"too little overlap; {report}. Check the {check}{remedy}")
    notice(report)
    return Matched(_lay_out(target, loci, sites, used, by_name), sites, used)


def _model_contigs(target: Loci, loci: Loci) -> Int[np.ndarray, " sites"]:
    """The model's number for each site's contig, or -1."""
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
    return np.array([-1 if name is None else numbers[name] for name in found])[target.contig]


def _pair(target: Loci, contig: np.ndarray, loci: Loci) -> tuple[dict[int, int], Counter[str]]:
    """The site for each locus that has one, and how many sites met each fate."""
    at = defaultdict(list)
    for locus, place in enumerate(zip(loci.contig.tolist(), loci.position.tolist(), strict=True)):
        at[place].append(locus)
    compare = _compare if target.has_ref and loci.has_ref else _compare_unordered
    verdicts: dict[int, str] = {}
    claims: dict[int, list[int]] = defaultdict(list)
    for site, place in enumerate(zip(contig.tolist(), target.position.tolist(), strict=True)):
        if place in at:
            # Identical records pair off in order, as the least claimed locus wins a tie.
            rank, _, locus = min(
                (_VERDICTS.index(compare(target.alleles[site], loci.alleles[v])), len(claims[v]), v)
                for v in at[place]
            )
            verdicts[site] = _VERDICTS[rank]
            if verdicts[site] in _USABLE:
                claims[locus].append(site)

    # Without a REF to go by, only sites that are not A/T or C/G can show the strand.
    strand_in_doubt = _FLIPPED in verdicts.values() or (
        compare is _compare_unordered
        and all(_fits_other_strand(target.alleles[s], loci.alleles[v]) for v in claims for s in claims[v])
    )
    site_of = {}
    for locus, claimants in claims.items():
        # In a split multi-allelic site, 0 means "not this ALT" rather than REF, so no part of it will do.
        best = [site for site in claimants if len(claimants) == 1 or verdicts[site] == _SAME][:1]
        verdicts.update(dict.fromkeys(set(claimants) - set(best), _REPEATED))
        for site in best:
            if strand_in_doubt and _fits_other_strand(target.alleles[site], loci.alleles[locus]):
                verdicts[site] = _AMBIGUOUS
            else:
                site_of[locus] = site
    tally = Counter(verdicts.values())
    tally[_ABSENT] = len(target) - len(verdicts)
    return site_of, tally


def _pair_by_name(target: Loci, loci: Loci) -> tuple[dict[int, int], Counter[str]]:
    """As `_pair`, for a table. Its categories have no strand, and their case counts."""
    locus_of = {label: locus for locus, label in enumerate(loci.labels)}
    site_of, tally = {}, Counter[str]()
    for site, label in enumerate(target.labels):
        if (locus := locus_of.get(label)) is None:
            tally[_ABSENT] += 1
            continue
        ours, theirs = set(target.alleles[site]), set(loci.alleles[locus])
        tally[_SAME if ours <= theirs else _SHARED if ours & theirs else _OTHER_ALLELES] += 1
        if ours & theirs:
            site_of[locus] = site
    return site_of, tally


@lru_cache(maxsize=2**12)
def _compare_unordered(site: tuple[str, ...], locus: tuple[str, ...]) -> str:
    """Where one side does not say which allele is REF, nothing can be swapped."""
    ours, theirs = set(_upper(site)), set(_upper(locus))
    if ours == theirs:
        return _SAME
    if ours < theirs or theirs < ours or len(ours & theirs) > 1:
        return _SHARED
    return _FLIPPED if _fits_other_strand(site, locus) else _OTHER_ALLELES


@lru_cache(maxsize=2**12)
def _compare(site: tuple[str, ...], locus: tuple[str, ...]) -> str:
    ours, theirs = _upper(site), _upper(locus)
    if ours == theirs:
        return _SAME
    if ours[0] == theirs[0] and (len(ours) == 1 or set(ours[1:]) & set(theirs[1:])):
        return _SHARED
    flipped = _fits_other_strand(ours, theirs)
    if set(ours) <= set(theirs):
        # A/AT is an insertion and AT/A a deletion: two variants, not one written both ways.
        return _AMBIGUOUS if flipped else _SWAPPED if len(ours[0]) == len(theirs[0]) else _SWAPPED_INDEL
    return _FLIPPED if flipped else _OTHER_ALLELES


def _fits_other_strand(site: tuple[str, ...], locus: tuple[str, ...]) -> bool:
    return {_COMPLEMENT.get(allele) for allele in _upper(site)} <= set(_upper(locus))


@lru_cache(maxsize=2**12)
def _upper(alleles: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(str.upper, alleles))


def _overlap(target: Loci, contig: np.ndarray, loci: Loci, used: np.ndarray) -> float:
    """The share matched of what could match: the sparser side's sites in the stretch that both cover.

    Data that lies mostly elsewhere, and only touches the model, is judged on all of its sites.
    """
    possible = spanned = 0
    for span in loci.contig_slices():
        theirs, ours = loci.position[span], target.position[contig == loci.contig[span.start]]
        if len(ours):
            low, high = max(ours[0], theirs[0]), min(ours[-1], theirs[-1])
            possible += min(int(np.count_nonzero((side >= low) & (side <= high))) for side in (ours, theirs))
        if len(here := used[(used >= span.start) & (used < span.stop)]):
            spanned += (here[-1] - here[0] + 1) / (span.stop - span.start)
    return len(used) / (possible if spanned >= 0.1 else len(target))


def _lay_out(target: Genotypes, loci: Loci, sites: np.ndarray, used: np.ndarray, exact: bool) -> Genotypes:
    shape = len(loci), target.num_people
    calls, phased = np.full((*shape, 2), MISSING, np.int8), np.zeros(shape, bool)
    haploid = target.calls[:, :, 1] == ABSENT
    if haploid.any():
        # An untyped locus has the ploidy of the nearest typed one, as X changes ploidy along its length.
        for span in loci.contig_slices():
            here = (used >= span.start) & (used < span.stop)
            typed = loci.position[used[here]]
            nearest = np.searchsorted((typed[1:] + typed[:-1]) / 2, loci.position[span])
            absent = haploid[sites[here][nearest]] if here.any() else ~target.diploid
            calls[span, :, 1] = np.where(absent, np.int8(ABSENT), np.int8(MISSING))
    calls[used], phased[used] = target.calls[sites], target.phased[sites]
    for site, locus in zip(sites.tolist(), used.tolist(), strict=True):
        ours, theirs = target.loci.alleles[site], loci.alleles[locus]
        if not exact:
            ours, theirs = _upper(ours), _upper(theirs)
        if ours != theirs:
            codes = [theirs.index(allele) if allele in theirs else MISSING for allele in ours]
            calls[locus] = np.array([*codes, ABSENT, MISSING], np.int8)[calls[locus]]
    phase_sets = None
    if target.phase_sets is not None:
        phase_sets = np.zeros(shape, np.int32)
        phase_sets[used] = target.phase_sets[sites]
    return Genotypes(loci, target.samples, calls, phased, phase_sets)
