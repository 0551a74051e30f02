"""How a site's alleles compare with those of a model's locus."""

from functools import lru_cache

SAME = "with the same alleles"
SHARED = "with some alleles in common"
SWAPPED = "with REF and ALT swapped (recoded)"
UNKNOWN = "not in the model"
OTHER_ALLELES = "with other alleles"
FLIPPED = "on the other strand"
AMBIGUOUS = "A/T or C/G of unknown strand"
SWAPPED_INDEL = "indels with REF and ALT swapped"
REPEATED = "repeating or splitting a model's locus"
USABLE = SAME, SHARED, SWAPPED
# Of several loci at one position, a site is taken for the one whose verdict comes first here.
VERDICTS = (*USABLE, AMBIGUOUS, SWAPPED_INDEL, FLIPPED, OTHER_ALLELES)
_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


@lru_cache(maxsize=2**12)
def compare_unordered(site: tuple[str, ...], locus: tuple[str, ...]) -> str:
    """Where one side does not say which allele is REF, nothing can be swapped."""
    ours, theirs = set(upper(site)), set(upper(locus))
    if ours == theirs:
        return SAME
    if ours < theirs or theirs < ours or len(ours & theirs) > 1:
        return SHARED
    return FLIPPED if fits_other_strand(site, locus) else OTHER_ALLELES


@lru_cache(maxsize=2**12)
def compare(site: tuple[str, ...], locus: tuple[str, ...]) -> str:
    ours, theirs = upper(site), upper(locus)
    if ours == theirs:
        return SAME
    if ours[0] == theirs[0] and (len(ours) == 1 or set(ours[1:]) & set(theirs[1:])):
        return SHARED
    flipped = fits_other_strand(ours, theirs)
    if set(ours) <= set(theirs):
        # A/AT is an insertion and AT/A a deletion: two variants, not one written both ways.
        return AMBIGUOUS if flipped else SWAPPED if len(ours[0]) == len(theirs[0]) else SWAPPED_INDEL
    return FLIPPED if flipped else OTHER_ALLELES


@lru_cache(maxsize=2**12)
def fits_other_strand(site: tuple[str, ...], locus: tuple[str, ...]) -> bool:
    return {_COMPLEMENT.get(allele) for allele in upper(site)} <= set(upper(locus))


@lru_cache(maxsize=2**12)
def upper(alleles: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(str.upper, alleles))
