"""Choosing people and sites."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ldjax.checks import check_number
from ldjax.errors import InputError
from ldjax.notices import notice
from ldjax.shapes import Bool, Int

EVERYONE = "all"
"""As a list of samples, unless somebody has that name."""


def find_samples(wanted: Iterable[str], available: Sequence[str]) -> Int[np.ndarray, " kept"]:
    """Where the wanted people stand, in the data's own order."""
    names = dict.fromkeys(wanted)
    if not names:
        raise InputError("the list of samples is empty")
    present = set(available)
    if list(names) == [EVERYONE] and EVERYONE not in present:
        return np.arange(len(available))
    if absent := [str(name) for name in names if name not in present]:
        raise InputError(f"these samples are not in the data: {', '.join(absent)}")
    return np.flatnonzero([name in names for name in available])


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
