"""Data from users' arrays, in which rows are haplotypes or people and columns are loci."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int8
from numpy.typing import ArrayLike

from ldjax.errors import InputError
from ldjax.notices import notice
from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.loci import MAX_ALLELES, Loci


def from_haplotypes(
    haplotypes: ArrayLike, *, loci: Loci | None = None, positions: ArrayLike | None = None
) -> Genotypes:
    """Wrap an array of haplotypes x loci. Each row counts as one haploid person.

    Alleles are 0, 1, 2, ...; -1, NaN or a masked entry is missing. Give the `loci` (a model's, say),
    or `positions` on one contig, or neither for positions 1, 2, ...
    """
    alleles = _allele_codes(haplotypes, ("haplotypes", "loci"), MISSING).T
    highest = alleles.max(axis=1)
    if loci is None and highest.max() == 2 and (highest == 2).mean() > 0.25:
        notice("taking 0, 1 and 2 for three alleles; if they are dosages, use ldjax.from_genotypes")
    calls = np.stack([alleles, np.full_like(alleles, ABSENT)], axis=2)
    return _wrap(calls, True, loci, positions, None)


def from_genotypes(
    calls: ArrayLike,
    *,
    phased: ArrayLike = False,
    loci: Loci | None = None,
    positions: ArrayLike | None = None,
    samples: Sequence[str] | None = None,
) -> Genotypes:
    """Wrap an array of people x loci x 2, coded as for `from_haplotypes`.

    The second slot of a haploid call is -2. `phased` is one flag, or an array of people x loci.
    """
    codes = _allele_codes(calls, ("people", "loci", "2"), ABSENT)
    if codes.shape[2] != 2 or (codes[:, :, 0] == ABSENT).any():
        raise InputError("a call must have two slots, and only the second may be -2 (haploid)")
    flags = np.asarray(phased)
    if flags.dtype != bool or flags.shape not in ((), codes.shape[:2]):
        raise InputError("phased must be True, False or a Boolean array of people x loci")
    return _wrap(codes.transpose(1, 0, 2), flags.T, loci, positions, samples)


def _allele_codes(values: ArrayLike, axes: tuple[str, ...], lowest: int) -> Int8[np.ndarray, "..."]:
    try:
        masked: np.ma.MaskedArray = np.ma.asarray(values)
    except ValueError as error:
        raise InputError("the rows of the array differ in length") from error
    if masked.dtype.kind not in "biuf":
        raise InputError(f"alleles must be numbers, not {masked.dtype}")
    if masked.ndim != len(axes) or masked.size == 0:
        raise InputError(f"expected an array of {' x '.join(axes)}, not one of shape {masked.shape}")
    array = np.asarray(masked.data)
    missing = np.ma.getmaskarray(masked) | np.isnan(array)
    array = np.where(missing, 0, array)
    wrong = (array < lowest) | (array >= MAX_ALLELES)
    if array.dtype.kind == "f":
        wrong |= array != np.floor(array)
    if wrong.any():
        raise InputError(
            f"alleles must be whole numbers from 0 to {MAX_ALLELES - 1}, or -1 for missing, "
            f"but the array holds {array[wrong][0]} at {np.argwhere(wrong)[0].tolist()}"
        )
    return np.where(missing, np.int8(MISSING), array.astype(np.int8))


def _wrap(
    calls: Int8[np.ndarray, "loci people 2"],
    phased: ArrayLike,
    loci: Loci | None,
    positions: ArrayLike | None,
    samples: Sequence[str] | None,
) -> Genotypes:
    num_loci, num_people, _ = calls.shape
    calls = np.ascontiguousarray(calls)
    needed = calls.max(axis=(1, 2)).astype(int) + 1
    if loci is None:
        # A column of zeros is still a site at which another haplotype may differ.
        loci = Loci.numbered(np.maximum(needed, 2).tolist(), _positions(positions, num_loci))
    elif positions is not None:
        raise InputError("give loci or positions, not both")
    if len(loci) != num_loci:
        raise InputError(f"the array has {num_loci:,} columns, but there are {len(loci):,} loci")
    if len(over := np.flatnonzero(needed > loci.num_alleles)):
        raise InputError(f"column {over[0]} holds allele {needed[over[0]] - 1}, which its locus lacks")
    names = tuple(map(str, range(num_people) if samples is None else samples))
    if not len(names) == len(set(names)) == num_people or not all(name.isprintable() for name in names):
        raise InputError(f"samples must be {num_people:,} different, printable names")
    return Genotypes(loci, names, calls, np.broadcast_to(phased, calls.shape[:2]).copy())


def _positions(positions: ArrayLike | None, num_loci: int) -> np.ndarray:
    given = np.arange(1, num_loci + 1) if positions is None else np.asarray(positions)
    if given.shape == (num_loci,) and given.dtype.kind in "iuf" and np.isfinite(given).all():
        whole = given.astype(np.int64)
        if (whole == given).all() and (np.diff(whole, prepend=0) >= 0).all():
            return whole
    raise InputError(f"positions must be {num_loci:,} whole numbers that start at 0 or more and never fall")
