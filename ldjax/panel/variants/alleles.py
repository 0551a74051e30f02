"""What the spelling of an allele says about the variant.

A symbolic allele carries its length in its name, as in `<DEL:SVLEN=100>`. So two deletions at one position
are different loci, and the length goes wherever the allele does.
"""

import re
from functools import lru_cache

Alleles = tuple[str, ...]
"""The alleles of one site, REF first."""
Variant = tuple[int, str, str]
"""An offset from a position, the bases there, and what replaces them."""

MAX_PADDING = 1000
"""How far apart two records of one variant can start, in bases."""

_UNSPECIFIED = ("<NON_REF>", "<*>", "<X>")
_SIZED = re.compile(r"(<.+):SVLEN=([0-9]{1,18})>")
_BASES = re.compile(r"[ACGTN]+")
_END = re.compile(rb"(?:^|;)END=([0-9]{1,18})(?:;|$)")
_SVLEN = re.compile(rb"(?:^|;)SVLEN=([^;]*)")


def is_symbolic(allele: str) -> bool:
    return allele.startswith("<")


def is_unspecified(allele: str) -> bool:
    """Whether an allele stands for any that its record does not list, as a gVCF's <NON_REF> does."""
    return split_length(allele)[0] in _UNSPECIFIED


def split_length(allele: str) -> tuple[str, int | None]:
    """The allele as a VCF spells it, and its length if it carries one."""
    sized = _SIZED.fullmatch(allele)
    return (f"{sized[1]}>", int(sized[2])) if sized else (allele, None)


def without_lengths(alleles: Alleles) -> Alleles:
    return tuple(split_length(allele)[0] for allele in alleles)


def block_length(alleles: Alleles) -> int:
    """How many positions after its own a gVCF block covers; 0 for any other site."""
    if "<" not in "".join(alleles):
        return 0
    return max((split_length(allele)[1] or 0 for allele in alleles if is_unspecified(allele)), default=0)


def with_lengths(alleles: Alleles, position: int, info: bytes) -> Alleles:
    """Add to each symbolic allele the length that SVLEN, or else END, gives in a record's INFO."""
    end, svlen = _END.search(info), _SVLEN.search(info)
    span = int(end[1]) - position if end else 0
    # Some gVCFs write a block with no ALT.
    ref, *alts = (*alleles, "<*>") if len(alleles) == 1 and span >= len(alleles[0]) else alleles
    given = svlen[1].replace(b"-", b"").split(b",") if svlen else []
    given = given if len(given) == len(alts) else [b"".join(given) if len(given) == 1 else b""] * len(alts)
    for i, (alt, text) in enumerate(zip(alts, given, strict=True)):
        if is_unspecified(alt):
            length = span if span >= len(ref) else 0
        else:
            length = int(text) if text.isdigit() and len(text) < 19 else 0 if _is_insertion(alt) else span
        if is_symbolic(alt) and alt.endswith(">") and length > 0:
            alts[i] = f"{alt[:-1]}:SVLEN={length}>"
    return (ref, *alts)


def length_fields(alleles: Alleles, position: int) -> list[str]:
    """The INFO fields from which `with_lengths` gives these alleles again."""
    alts = [split_length(alt) for alt in alleles[1:]]
    if not any(length for _, length in alts):
        return []
    span = max(len(alleles[0]) - 1, *(0 if _is_insertion(alt) else length or 0 for alt, length in alts))
    lengths = ["." if length is None or is_unspecified(alt) else str(length) for alt, length in alts]
    return [f"END={position + span}", *[f"SVLEN={','.join(lengths)}"] * (set(lengths) != {"."})]


def variant(ref: str, alt: str, offset: int = 0) -> Variant:
    """The change from `ref` to `alt`, trimmed of shared bases, which vary with how a site is split."""
    if is_symbolic(alt) or alt == "*":
        return offset, "", alt
    if _BASES.fullmatch(ref) and _BASES.fullmatch(alt):
        after = _common_start(ref[::-1], alt[::-1])
        ref, alt = ref[: len(ref) - after], alt[: len(alt) - after]
        before = _common_start(ref, alt)
        return offset + before, ref[before:], alt[before:]
    return offset, ref, alt


def single_bases(change: Variant) -> set[Variant]:
    """The SNPs that make up a substitution of several bases. Any other variant is its only part."""
    offset, ref, alt = change
    if len(ref) != len(alt) or not _BASES.fullmatch(ref + alt):
        return {change}
    return {(offset + i, old, new) for i, (old, new) in enumerate(zip(ref, alt, strict=True)) if old != new}


@lru_cache(maxsize=2**12)
def reach(alleles: Alleles) -> int:
    """How many bases after a site's position the last of its changes starts."""
    ref, *alts = upper(alleles)
    offsets = (offset for alt in alts for offset, _, _ in single_bases(variant(ref, alt)))
    return min(max(offsets, default=0), MAX_PADDING)


@lru_cache(maxsize=2**12)
def upper(alleles: Alleles) -> Alleles:
    return tuple(map(str.upper, alleles))


def _is_insertion(allele: str) -> bool:
    return allele.startswith("<INS")


def _common_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))
