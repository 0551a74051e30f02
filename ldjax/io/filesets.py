"""Formats that spread one data set over several files with a common stem."""

import os
from pathlib import Path

from ldjax.runtime.errors import InputError

_COMPRESSED = (".gz", ".bgz", ".zst")
_HAPS = (".haps", ".hap")
CALLS_FOR = {
    ".bim": (".bed", ".pgen"),
    ".fam": (".bed", ".pgen"),
    ".pvar": (".pgen",),
    ".psam": (".pgen",),
    ".map": (".ped",),
    ".info": (".ped", *_HAPS),
    ".legend": _HAPS,
    ".sample": _HAPS,
    ".samples": _HAPS,
}
"""For each file that describes sites or people, the kinds of file that may hold its calls."""
CALLS = (".pgen", ".bed", ".ped", *_HAPS)


def split_name(path: Path) -> tuple[str, str]:
    """The stem, and the suffix in lower case, past any that marks compression."""
    bare = path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path
    return bare.stem, bare.suffix.lower()


def beside(path: Path, *suffixes: str) -> Path | None:
    """The file that shares the stem of `path` and has the earliest of `suffixes`."""
    return next(iter(_with_stem(path.parent, split_name(path)[0], suffixes)), None)


def calls_file(path: Path) -> Path:
    """The file with the calls, given any file of a set or their common stem."""
    stem, suffix = split_name(path)
    if not os.path.lexists(path):
        found = _with_stem(path.parent, path.name, CALLS)
    elif suffix in CALLS_FOR:
        if not (found := _with_stem(path.parent, stem, CALLS_FOR[suffix])):
            wanted = " or ".join(stem + ending for ending in CALLS_FOR[suffix])
            raise InputError(f"{path} holds no calls, and there is no {wanted} beside it")
    else:
        return path
    if len(found) > 1:
        raise InputError(f"{path} could mean {' or '.join(map(str, found))}; name one of them")
    return found[0] if found else path


def members(path: Path) -> list[Path]:
    """Every file that may be read when `path` is an input."""
    stem, suffix = split_name(path)
    if not os.path.lexists(path):
        stem = path.name
    elif suffix not in (*CALLS, *CALLS_FOR):
        return [path]
    return [path, *_with_stem(path.parent, stem, (*CALLS, *CALLS_FOR))]


def _with_stem(folder: Path, stem: str, suffixes: tuple[str, ...]) -> list[Path]:
    """At most one file for each suffix."""
    found = []
    for suffix in suffixes:
        names = (stem + ending + more for ending in (suffix, suffix.upper()) for more in ("", *_COMPRESSED))
        # Unlike Path.is_file, this takes a name that is too long to be a file's.
        found += [folder / name for name in names if os.path.isfile(folder / name)][:1]  # noqa: PTH113
    return found
