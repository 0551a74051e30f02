"""Choosing people and sites."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ldjax.runtime.checks import check_number
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

EVERYONE = "all"
"""The list of samples that means all of them, unless somebody has that name."""


def find_samples(
    wanted: Iterable[str], available: Sequence[str], pedigree: Sequence[tuple[str, str]] = ()
) -> Int[np.ndarray, " kept"]:
    """The indices of the wanted people, in the data's own order.

    Each of `wanted` is a name, or else a line of a file for PLINK's `--keep`: a heading, a comment, or a
    family and an individual ID. `pedigree` has those two IDs for each of `available`, if the data does.
    """
    lines = dict.fromkeys(wanted)
    by_name = {name: place for place, name in enumerate(available)}
    if list(lines) == [EVERYONE] and EVERYONE not in by_name:
        return np.arange(len(available))
    by_ids = {ids: place for place, ids in enumerate(pedigree)}
    columns, absent, kept = ["FID", "IID"], [], np.zeros(len(available), bool)
    for line in lines:
        if line in by_name:
            kept[by_name[line]] = True
            continue
        text = str(line)
        fields = re.split(
            r"[\s,;]+" if len(text.split()) < 2 or ", " in text else r"\s+", text.strip(",; \t")
        )
        if fields[0].upper().removeprefix("#") in ("FID", "IID"):
            columns = [name.upper().removeprefix("#") for name in fields]
        elif not text.startswith("#"):
            row = dict(zip(columns, fields, strict=False))
            found = _places_of(row, by_name, by_ids) if isinstance(line, str) else []
            kept[found[:1]] = True
            absent += [] if found else [" ".join(fields[:2])]
    if absent:
        raise InputError(f"these samples are not in the data: {', '.join(absent)}")
    if not kept.any():
        raise InputError("the list of samples is empty")
    return np.flatnonzero(kept)


def _places_of(row: dict[str, str], by_name: dict[str, int], by_ids: dict[tuple[str, str], int]) -> list[int]:
    """The people whom a row of FID, IID and SID may mean, the likeliest first."""
    family, own = (row.get("FID", "0"), row["IID"]) if "IID" in row else ("0", row["FID"])
    places = []
    for name in [f"{own}_{row['SID']}", own] if "SID" in row else [own]:
        # Data without families has an empty one, 0, or the individual ID over again.
        places += [by_ids.get((label, name)) for label in (family, "", "0", name)]
        if not by_ids or family in ("0", own):
            places += [by_name.get(f"{family}_{name}"), by_name.get(name)]
    return [place for place in places if place is not None]


def check_maf(maf: float) -> None:
    check_number("maf", maf, 0, 0.5)


def is_common(alleles: Int[np.ndarray, "loci ..."], maf: float) -> Bool[np.ndarray, " loci"]:
    """Whether all but the commonest allele make up at least `maf` of those called."""
    if maf == 0:
        return np.ones(len(alleles), bool)
    flat = alleles.reshape(len(alleles), -1)
    counts = np.stack([(flat == allele).sum(axis=1) for allele in range(max(flat.max(), 0) + 1)])
    called = counts.sum(axis=0)
    return (called - counts.max(axis=0)) / np.maximum(called, 1) >= maf


def report_losses(kept: int, lost: Counter[str], empty: str, what: str = "sites") -> None:
    """Say how many sites were left out and why. With none kept, that is an error opening with `empty`."""
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in lost.items() if count)
    if not kept:
        raise InputError(f"{empty}: left out {reasons}" if reasons else empty)
    if reasons:
        notice(f"kept {kept:,} {what}; left out {reasons}")
