"""Which of a model's loci one site of the target calls, and in what allele codes.

The same variant can be written in many ways: alone or in a multi-allelic record, and padded with more or
fewer reference bases. So each ALT is first trimmed to the change that it makes, and a site calls the nearby
loci with which it shares a change. A site that does not say which allele is REF is tried with each. Failing
that, alleles are compared by name with the loci at the very position, which finds swapped alleles and
flipped strands.
"""

from collections.abc import Iterable, Sequence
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


class Outcome(IntEnum):
    """What becomes of a site, from best to worst. Up to BLOCK it is used. `TALLY_LINES` describes each."""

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
    Outcome.SAME: "used {:,} with the same alleles",
    Outcome.SHARED: "used {:,} with some alleles in common",
    Outcome.SWAPPED: "used {:,} with REF and ALT swapped (recoded)",
    Outcome.BLOCK: "used {:,} reference blocks",
    Outcome.EITHER_LOCUS: "left out {:,} that could be either of two variants",
    Outcome.EITHER_STRAND: "left out {:,} A/T or C/G of unknown strand",
    Outcome.SWAPPED_INDEL: "left out {:,} indels with REF and ALT swapped",
    Outcome.FLIPPED: "left out {:,} on the other strand",
    Outcome.DOUBTFUL_BLOCK: "left out {:,} reference blocks, as the model's REF may not be the data's",
    Outcome.OTHER_ALLELES: "left out {:,} with other alleles",
    Outcome.UNKNOWN: "left out {:,} not in the model",
}

NearbyLoci = tuple[tuple[int, Alleles], ...]
"""The loci near a site: for each, its position minus the site's, and its alleles."""


class Coding(NamedTuple):
    """How to read a site's calls as those of a locus."""

    alleles: Alleles
    """The alleles of the locus."""
    codes: tuple[int, ...]
    """For each allele of the site, its index in `alleles`, or MISSING."""
    is_part: bool = False
    """Whether the site is one base of the locus, a substitution of several bases."""


Reading = dict[int, Coding]
"""One way to understand a site: the loci that it then calls, by their index in `NearbyLoci`."""


class SiteMatch(NamedTuple):
    """What the alleles say about one site, before other sites are considered."""

    outcome: Outcome
    readings: tuple[Reading, ...]
    """More than one if the alleles cannot tell which variant the site is."""
    either_strand: bool
    """Whether the alleles would fit on the other strand too."""
    spelling_ambiguous: bool
    """Whether another variant could be spelt the same: an indel without REF, or an SV without a length."""


@lru_cache(maxsize=2**12)
def match_site(site: Alleles, near: NearbyLoci, site_has_ref: bool, loci_have_ref: bool) -> SiteMatch:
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
        called = [here.get(i, ()) for codes in found for i in codes]
        same = site in called if with_ref else set(site) in map(set, called)
        outcome = Outcome.SAME if same else Outcome.SHARED
    else:
        outcome, found = _by_name(site, here, site_has_ref, loci_have_ref)

    listed = tuple(allele for allele in site if not is_unspecified(allele))
    used = [loci[i][1] for codes in found for i in codes]
    unsized = any(_lacks_length(allele) for alleles in (site, *used) for allele in alleles)
    spelling_ambiguous = unsized or (
        not with_ref and any(len(set(map(len, alleles))) > 1 for alleles in used)
    )
    if spelling_ambiguous:
        found = [own for codes in found for own in _one_locus_each(codes, loci)]
    return SiteMatch(
        outcome,
        tuple({i: Coding(near[i][1], own) for i, own in codes.items()} for codes in found),
        any(_fits_other_strand(listed, alleles) for alleles in used),
        spelling_ambiguous,
    )


def block_coding(block: Alleles, locus: Alleles) -> Coding | None:
    """Read a gVCF block as REF at a locus inside it. Not at an SV, which the caller did not look for."""
    return None if _is_structural(locus) else Coding(locus, (0, *[MISSING] * (len(block) - 1)))


_Codes = dict[int, tuple[int, ...]]
"""A `Reading` with only the codes of each coding."""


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
    """The readings of a site without REF in which the loci account for the most of its alleles."""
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
) -> tuple[Outcome, list[_Codes]]:
    """Compare the names of a site's alleles with those of the loci at its position."""
    site = site if loci_have_ref else without_lengths(site)
    listed = tuple(allele for allele in site if not is_unspecified(allele)) or site
    with_ref = site_has_ref and loci_have_ref
    outcomes = {
        i: _compare(listed, locus, here.values()) if with_ref else _compare_unordered(listed, locus)
        for i, locus in here.items()
    }
    best = min(outcomes.values(), default=Outcome.UNKNOWN)
    if best > Outcome.EITHER_STRAND:
        return best, []
    readings: dict[frozenset[str], _Codes] = {}
    for i, locus in here.items():
        if outcomes[i] == best:
            # As in a split record, an allele that the locus lacks counts as REF, if REF is known.
            ref = 0 if with_ref else locus.index(site[0]) if site_has_ref and site[0] in locus else MISSING
            codes = (locus.index(a) if a in locus else ref if a in listed else MISSING for a in site)
            # Loci that each hold a part of the site are that site, split.
            readings.setdefault(frozenset(locus).union(listed), {})[i] = tuple(codes)
    return best, list(readings.values())


def _one_locus_each(found: _Codes, loci: dict[int, tuple[int, Alleles]]) -> list[_Codes]:
    """Split a reading into one for each locus if some of its loci are spelt alike, and so are rivals."""
    spellings = {frozenset(without_lengths(loci[i][1])) for i in found}
    return [{i: codes} for i, codes in found.items()] if len(spellings) < len(found) else [found]


def _compare(site: Alleles, locus: Alleles, here: Iterable[Alleles]) -> Outcome:
    """The outcome for a site and a locus that both have a REF, and share no variant."""
    if site[0] == locus[0]:
        return Outcome.OTHER_ALLELES
    flipped = _fits_other_strand(site, locus)
    if not set(site) <= set(locus):
        if locus[0] not in site or set(site).isdisjoint(locus[1:]):
            return Outcome.FLIPPED if flipped else Outcome.OTHER_ALLELES
        # The site has more alleles than the locus. All parts of a split locus together may show the strand.
        known = {allele for part in here if part[0] == locus[0] for allele in part}
        flipped = len(known.intersection(map(_COMPLEMENT.get, site))) >= len(known.intersection(site))
    if flipped:
        return Outcome.EITHER_STRAND
    # A/AT is an insertion and AT/A a deletion: two variants, not one written both ways.
    return Outcome.SWAPPED if len(site[0]) == len(locus[0]) else Outcome.SWAPPED_INDEL


def _compare_unordered(site: Alleles, locus: Alleles) -> Outcome:
    """The outcome where one side does not say which allele is REF, so that nothing can be swapped."""
    ours, theirs = set(site), set(locus)
    if ours == theirs:
        return Outcome.SAME
    if ours < theirs or theirs < ours or len(ours & theirs) > 1:
        return Outcome.SHARED
    return Outcome.FLIPPED if _fits_other_strand(site, locus) else Outcome.OTHER_ALLELES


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
