"""The usual names of a contig."""

from collections.abc import Collection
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
_PREFIXES = ("", "chr", "Chr", "CHR")


def contig_kind(name: str) -> Kind | None:
    """What a name stands for in humans, with or without `chr` and in any case. None for an autosome."""
    stem = _without_chr(name).upper()
    return "PAR" if stem in ("PAR1", "PAR2") else _KINDS.get(stem)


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


def _without_chr(name: str) -> str:
    return name[3:] if name[:3].lower() == "chr" else name
