"""Which of a model's loci one site of the data calls, and in what allele codes."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ldjax.panel.genotypes import MISSING
from ldjax.panel.variants.alleles import (
    Alleles,
    Variant,
    is_symbolic,
    is_unspecified,
    single_bases,
    split_length,
    upper,
    variant,
    without_lengths,
)

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


class Verdict(IntEnum):
    """What becomes of a site. The lowest of its verdicts counts, and up to BLOCK it is used."""

    SAME = 0
    SHARED = 1
    SWAPPED = 2
    BLOCK = 3
    EITHER_LOCUS = 4
    EITHER_STRAND = 5
    SWAPPED_INDEL = 6
    FLIPPED = 7
    DOUBTFUL_BLOCK = 8
    OTHER_ALLELES = 9
    UNKNOWN = 10


TALLY_LINES = {
    Verdict.SAME: "used {:,} with the same alleles",
    Verdict.SHARED: "used {:,} with some alleles in common",
    Verdict.SWAPPED: "used {:,} with REF and ALT swapped (recoded)",
    Verdict.BLOCK: "used {:,} reference blocks",
    Verdict.EITHER_LOCUS: "left out {:,} that could be either of two variants",
    Verdict.EITHER_STRAND: "left out {:,} A/T or C/G of unknown strand",
    Verdict.SWAPPED_INDEL: "left out {:,} indels with REF and ALT swapped",
    Verdict.FLIPPED: "left out {:,} on the other strand",
    Verdict.DOUBTFUL_BLOCK: "left out {:,} reference blocks, as the model's REF may not be the data's",
    Verdict.OTHER_ALLELES: "left out {:,} with other alleles",
    Verdict.UNKNOWN: "left out {:,} not in the model",
}

Near = tuple[tuple[int, Alleles], ...]
"""Some loci, each with its position less the site's."""


class Coding(NamedTuple):
    """How to read a site's calls as those of a locus."""

    alleles: Alleles
    """The locus's."""
    codes: tuple[int, ...]
    """The locus's allele for each of the site's."""


Reading = dict[int, Coding]
"""The loci that a site calls, by their place in `Near`."""


class Match(NamedTuple):
    verdict: Verdict
    readings: tuple[Reading, ...] = ()
    """More than one if the alleles cannot tell which variant the site is."""
    either_strand: bool = False
    """Whether the alleles would fit on the other strand too."""
    assumed: bool = False
    """Whether another variant could be spelt the same: an indel without REF, or an SV without a length."""


@lru_cache(maxsize=2**12)
def match_site(site: Alleles, near: Near, site_has_ref: bool, loci_have_ref: bool) -> Match:
    """Match by the variants that the alleles describe, or failing that by their names at one position."""
    with_ref, site = site_has_ref and loci_have_ref, upper(site)
    loci = {i: (offset, upper(alleles)) for i, (offset, alleles) in enumerate(near)}
    here = {i: alleles for i, (offset, alleles) in loci.items() if offset == 0}
    if site in here.values():
        loci = {i: (0, alleles) for i, alleles in here.items()}
    if len(loci) == 1 and site in here.values():
        found = [{i: tuple(range(len(site))) for i in loci}]
    elif with_ref:
        found = [_by_variant(site, site[0], loci, True)]
    else:
        found = _by_any_ref(site, here, loci) if loci_have_ref else []
    if any(found):
        same = any(_is_same(site, here.get(i, ()), with_ref) for codes in found for i in codes)
        verdict = Verdict.SAME if same else Verdict.SHARED
    else:
        verdict, found = _by_name(site, here, site_has_ref, loci_have_ref)

    listed = tuple(allele for allele in site if not is_unspecified(allele))
    used = [loci[i][1] for codes in found for i in codes]
    unsized = any(_lacks_length(allele) for alleles in (site, *used) for allele in alleles)
    assumed = unsized or (not with_ref and any(len(set(map(len, alleles))) > 1 for alleles in used))
    if assumed:
        found = [own for codes in found for own in _one_locus_each(codes, loci)]
    return Match(
        verdict,
        tuple({i: Coding(near[i][1], own) for i, own in codes.items()} for codes in found),
        any(_fits_other_strand(listed, alleles) for alleles in used),
        assumed,
    )


def block_coding(block: Alleles, locus: Alleles) -> Coding | None:
    """For a locus inside a gVCF block. Callers of small variants do not look for structural ones."""
    return None if _is_structural(locus) else Coding(locus, (0, *[MISSING] * (len(block) - 1)))


_Codes = dict[int, tuple[int, ...]]


def _by_variant(site: Alleles, ref: str, loci: dict[int, tuple[int, Alleles]], has_ref: bool) -> _Codes:
    """The loci that share a variant with the site. As in a split record, another ALT counts as REF."""
    loci = {i: (offset, own) for i, (offset, own) in loci.items() if _same_reference(ref, offset, own[0])}
    variants = {i: [variant(own[0], alt, offset) for alt in own[1:]] for i, (offset, own) in loci.items()}
    known = {change for own in variants.values() for change in own}
    carried = [set() if allele == ref else _carried(variant(ref, allele), known) for allele in site]
    # A record with no ALT, or with <NON_REF>, also speaks of the alleles that it does not list.
    speaks_of_all = has_ref and (len(site) == 1 or any(map(is_unspecified, site)))
    others = [MISSING if is_unspecified(allele) else 0 for allele in site]
    found = {}
    for i, (offset, locus) in loci.items():
        hits = [[code for code, change in enumerate(variants[i], 1) if change in own] for own in carried]
        codes = [
            MISSING if own[1:] else own[0] if own else other for own, other in zip(hits, others, strict=True)
        ]
        shared = {locus[code] for code in codes if code > 0} - {"*"}
        if offset == 0 and site == locus and ref == site[0]:
            found[i] = tuple(range(len(site)))
        elif shared or (locus[1:] == ("*",) and 1 in codes):
            found[i] = tuple(codes)
        elif offset == 0 and site[1:] == ("*",) and "*" in locus:
            # Not having the overlapping deletion says nothing of the locus's own variants.
            found[i] = (MISSING, codes[1])
        elif offset == 0 and speaks_of_all and not _is_structural(locus):
            found[i] = tuple(codes)
    return found


def _carried(change: Variant, known: set[Variant]) -> set[Variant]:
    """The variants that a haplotype with this one has, as the model spells them."""
    offset, _, alt = change
    if is_unspecified(alt):
        return set()
    if change in known:
        return {change}
    if not is_symbolic(alt):
        return single_bases(change)
    name, length = split_length(alt)
    alike = {own for own in known if own[0] == offset and split_length(own[2])[0] == name}
    return {own for own in alike if length is None or own[2] == name}


def _by_any_ref(
    site: Alleles, here: dict[int, Alleles], loci: dict[int, tuple[int, Alleles]]
) -> list[_Codes]:
    """For a site without REF: the readings in which the loci account for the most of its alleles."""
    refs = [alleles[0] for alleles in here.values()]
    # Padded alleles come from splitting a record, whose REF the model is likely to show.
    padded = min(map(len, site)) > 1 and len({allele[-1] for allele in site}) == 1
    readings: list[tuple[tuple[int, bool], _Codes]] = []
    for ref in dict.fromkeys([*refs, *site]):
        if site == (ref,):
            readings += [((1, True), {i: (0,)}) for i, alleles in here.items() if alleles[0] == ref]
        elif found := _by_variant(site, ref, loci, False):
            count = sum(a == ref or any(own[i] > 0 for own in found.values()) for i, a in enumerate(site))
            readings.append(((count, ref in refs or not padded), found))
    most = max([(min(len(site), 2), False), *(merit for merit, _ in readings)])
    best = [found for merit, found in readings if merit == most]
    return [found for i, found in enumerate(best) if found not in best[:i]]


def _by_name(
    site: Alleles, here: dict[int, Alleles], site_has_ref: bool, loci_have_ref: bool
) -> tuple[Verdict, list[_Codes]]:
    site = site if loci_have_ref else without_lengths(site)
    listed = tuple(allele for allele in site if not is_unspecified(allele)) or site
    compare = _compare if site_has_ref and loci_have_ref else _compare_unordered
    verdicts = {i: compare(listed, locus) for i, locus in here.items()}
    best = min(verdicts.values(), default=Verdict.UNKNOWN)
    if best > Verdict.EITHER_STRAND:
        return best, []
    readings: dict[frozenset[str], _Codes] = {}
    for i, locus in here.items():
        if verdicts[i] == best:
            ref = locus.index(site[0]) if site_has_ref and site[0] in locus else MISSING
            codes = (locus.index(a) if a in locus else ref if a in listed else MISSING for a in site)
            # Loci that each hold a part of the site are that site, split.
            readings.setdefault(frozenset(locus).union(listed), {})[i] = tuple(codes)
    return best, list(readings.values())


def _one_locus_each(found: _Codes, loci: dict[int, tuple[int, Alleles]]) -> list[_Codes]:
    """Loci whose alleles are spelt alike are rivals for the site, and each is a reading of its own."""
    spellings = {frozenset(without_lengths(loci[i][1])) for i in found}
    return [{i: codes} for i, codes in found.items()] if len(spellings) < len(found) else [found]


def _compare(site: Alleles, locus: Alleles) -> Verdict:
    """For a site and a locus that share no variant."""
    if site[0] == locus[0]:
        return Verdict.OTHER_ALLELES
    flipped = _fits_other_strand(site, locus)
    if not set(site) <= set(locus):
        return Verdict.FLIPPED if flipped else Verdict.OTHER_ALLELES
    if flipped:
        return Verdict.EITHER_STRAND
    # A/AT is an insertion and AT/A a deletion: two variants, not one written both ways.
    return Verdict.SWAPPED if len(site[0]) == len(locus[0]) else Verdict.SWAPPED_INDEL


def _compare_unordered(site: Alleles, locus: Alleles) -> Verdict:
    """Where one side does not say which allele is REF, nothing can be swapped."""
    ours, theirs = set(site), set(locus)
    if ours == theirs:
        return Verdict.SAME
    if ours < theirs or theirs < ours or len(ours & theirs) > 1:
        return Verdict.SHARED
    return Verdict.FLIPPED if _fits_other_strand(site, locus) else Verdict.OTHER_ALLELES


def _is_same(site: Alleles, locus: Alleles, with_ref: bool) -> bool:
    return site == locus if with_ref else set(site) == set(locus)


def _same_reference(ref: str, offset: int, other: str) -> bool:
    """Whether two REFs agree where they overlap. `other` starts `offset` bases after `ref`."""
    pairs = zip(ref[max(offset, 0) :], other[max(-offset, 0) :], strict=False)
    return all(a == b or "N" in (a, b) for a, b in pairs)


def _fits_other_strand(site: Sequence[str], locus: Alleles) -> bool:
    return {_COMPLEMENT.get(allele) for allele in site} <= set(locus)


def _is_structural(alleles: Alleles) -> bool:
    return any(is_symbolic(allele) and not is_unspecified(allele) for allele in alleles)


def _lacks_length(allele: str) -> bool:
    return _is_structural((allele,)) and split_length(allele)[1] is None
