"""The usual names of a contig: 20 and chr20; X, chrX and PLINK's 23."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import Literal

Kind = Literal["X", "Y", "PAR", "MT"]
"""The contigs whose ploidy or naming is special. PAR is the pseudoautosomal part of X, in X's coordinates."""

_SYNONYMS: dict[Kind, tuple[str, ...]] = {
    "X": ("X", "23"),
    "Y": ("Y", "24"),
    "PAR": ("XY", "25"),
    "MT": ("MT", "M", "26"),
}
_KINDS: dict[str, Kind] = {name: kind for kind, names in _SYNONYMS.items() for name in names}
_REFSEQ: dict[str, Kind] = {"NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"}
"""The human accessions, which are followed by a dot and a version."""
_PREFIXES = ("", "chr", "Chr", "CHR")


def contig_kind(name: str) -> Kind | None:
    """Which special human contig a name stands for, in any of its spellings. None for an autosome."""
    stem = _without_chr(name).upper()
    return "PAR" if stem in ("PAR1", "PAR2") else _KINDS.get(stem) or _REFSEQ.get(stem.partition(".")[0])


def is_numbered(name: str) -> bool:
    """Whether a contig is named by a number. PLINK's codes 23 to 26 are autosomes in many other species."""
    return _without_chr(name).isdigit()


def find_contig(name: str, contigs: Collection[str]) -> str | None:
    """The first of the contig's usual names that is among `contigs`."""
    return next((other for other in usual_names(name) if other in contigs), None)


def usual_names(name: str) -> list[str]:
    """The name itself, then with or without `chr`, then PLINK's code or the letters that it stands for."""
    stem = _without_chr(name)
    synonyms = _SYNONYMS[_KINDS[stem.upper()]] if stem.upper() in _KINDS else ()
    stems = (stem, *synonyms, *map(str.lower, synonyms))
    return list(dict.fromkeys([name, *(prefix + own for own in stems for prefix in _PREFIXES)]))


def same_contigs(ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of contigs, one from each list, that may hold the same sites.

    One side may keep the pseudoautosomal parts in X and the other apart, so those can have several partners.
    """
    exact = set(theirs)
    # Another name is used only for a contig that we do not also have under its exact name.
    free = exact.difference(ours)
    our_codes, their_codes = _plink_codes(ours, theirs), _plink_codes(theirs, ours)

    def can_pair(name: str, other: str) -> bool:
        if is_numbered(name) and is_numbered(other):
            return _without_chr(name) == _without_chr(other)
        return (not is_numbered(name) or name in our_codes) and (
            not is_numbered(other) or other in their_codes
        )

    pairs = []
    their_x = [other for other in theirs if contig_kind(other) in ("X", "PAR")]
    for name in ours:
        aliases = (other for other in usual_names(name) if other in free and can_pair(name, other))
        found = [name] if name in exact else list(islice(aliases, 1))
        if (kind := contig_kind(name)) in ("X", "PAR"):
            found += [own for own in their_x if "PAR" in (kind, contig_kind(own)) and can_pair(name, own)]
        pairs += [(name, other) for other in dict.fromkeys(found)]
    return pairs


def _plink_codes(names: Sequence[str], others: Sequence[str]) -> set[str]:
    """The numbers among `names` that can be PLINK's codes, and not the autosomes of another species."""
    stems, other_stems = ({_without_chr(name).upper() for name in own} for own in (names, others))
    if not stems.isdisjoint(("X", "27")):
        return set()
    return {name for name in names if contig_kind(name) and _without_chr(name) not in other_stems}


def _without_chr(name: str) -> str:
    return name[3:] if name[:3].lower() == "chr" else name
