"""Data from users' arrays, in which rows are haplotypes or people and columns are loci."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes, is_loci_first
from ldjax.panel.store import block_loci
from ldjax.panel.variants.loci import MAX_ALLELES, Loci
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int8

FEWEST_COLUMNS = 64
"""Columns converted at a time, at least: fewer would waste most of each cache line."""


def from_haplotypes(
    haplotypes: ArrayLike, *, loci: Loci | None = None, positions: ArrayLike | None = None
) -> Genotypes:
    """Make genotypes from an array of haplotypes, each of which counts as one haploid person.

    Args:
        haplotypes: Haplotypes x loci. Alleles are 0, 1, 2, ...; -1, NaN or a masked entry is missing.
        loci: What the columns are, such as a model's `loci`.
        positions: In place of `loci`, the columns' positions on one contig. The default is 1, 2, ...

    Returns:
        Genotypes, which every function that reads data takes.

    Examples:
        >>> genotypes = ldjax.from_haplotypes([[0, 1, 1], [0, 0, -1]], positions=[100, 250, 900])
        >>> genotypes.num_people, genotypes.loci.position.tolist()
        (2, [100, 250, 900])
    """
    return Genotypes.joined(list(haplotype_pieces(haplotypes, loci, positions)))


def haplotype_pieces(
    haplotypes: ArrayLike, loci: Loci | None = None, positions: ArrayLike | None = None
) -> Iterator[Genotypes]:
    """As `from_haplotypes`, a few columns at a time, so that the array is never copied whole."""
    array = _numbers(haplotypes, ("haplotypes", "loci"))
    rows, columns = array.shape
    places, samples, threes, highest = _places(loci, positions, columns), _names(None, rows), 0, 0
    step = max(block_loci(rows), FEWEST_COLUMNS)
    for start in range(0, columns, step):
        alleles = np.ascontiguousarray(_allele_codes(array[:, start : start + step], MISSING, start).T)
        calls = np.stack([alleles, np.full_like(alleles, ABSENT)], axis=2)
        tops = alleles.max(axis=1)
        threes, highest = threes + int(np.count_nonzero(tops == 2)), max(highest, tops.max())
        yield Genotypes(_loci_of(tops, places, start), samples, calls, np.ones(alleles.shape, bool))
    if loci is None and highest == 2 and threes > columns / 4:
        notice("taking 0, 1 and 2 for three alleles; if they are dosages, use ldjax.from_genotypes")


def from_genotypes(
    calls: ArrayLike,
    *,
    phased: ArrayLike = False,
    loci: Loci | None = None,
    positions: ArrayLike | None = None,
    samples: Sequence[str] | None = None,
) -> Genotypes:
    """Make genotypes from an array of calls, with a row for each person.

    Args:
        calls: People x loci x 2. Alleles are 0, 1, 2, ...; -1, NaN or a masked entry is missing, and the
            second slot of a haploid call is -2. `Genotypes.calls` has loci first, so pass it, or any array
            made from it, as `calls.transpose(1, 0, 2)`.
        phased: Whether the order of the two slots is known: one flag, or an array of people x loci.
        loci: What the columns are, such as a model's `loci`.
        positions: In place of `loci`, the columns' positions on one contig. The default is 1, 2, ...
        samples: The people's names. The default is "0", "1", ...

    Returns:
        Genotypes, which every function that reads data takes.

    Examples:
        >>> genotypes = ldjax.from_genotypes([[[0, 1], [1, 1], [1, 0]]], phased=True, samples=["ann"])
        >>> genotypes.to_panel().alleles.T.tolist()
        [[0, 1, 1], [1, 1, 0]]
    """
    if isinstance(calls, np.ndarray) and is_loci_first(calls):
        raise InputError(
            "Genotypes.calls is loci x people x 2, but from_genotypes takes people x loci x 2; "
            "pass calls.transpose(1, 0, 2)"
        )
    codes = _allele_codes(_numbers(calls, ("people", "loci", "2")), ABSENT)
    if codes.shape[2] != 2 or (codes[:, :, 0] == ABSENT).any():
        raise InputError("a call must have two slots, and only the second may be -2 (haploid)")
    flags = np.asarray(phased)
    if flags.dtype != bool or flags.shape not in ((), codes.shape[:2]):
        raise InputError("phased must be True, False or a Boolean array of people x loci")
    own = _loci_of(codes.max(axis=(0, 2)), _places(loci, positions, codes.shape[1]))
    flags = np.broadcast_to(flags, codes.shape[:2]).T.copy()
    return Genotypes(own, _names(samples, len(codes)), codes.transpose(1, 0, 2).copy(), flags)


def _numbers(values: ArrayLike, axes: tuple[str, ...]) -> np.ma.MaskedArray:
    """The values as a masked array of numbers with these axes."""
    try:
        # Each slice of a masked memmap would make a mask for all of it.
        values = np.asarray(values) if isinstance(values, np.memmap) else values
        masked: np.ma.MaskedArray = np.ma.masked_array(values, subok=False)
    except ValueError as error:
        raise InputError("the rows of the array differ in length") from error
    if masked.dtype.kind not in "biuf":
        raise InputError(f"alleles must be numbers, not {masked.dtype}")
    if masked.ndim != len(axes) or masked.size == 0:
        raise InputError(f"expected an array of {' x '.join(axes)}, not one of shape {masked.shape}")
    return masked


def _allele_codes(masked: np.ma.MaskedArray, lowest: int, first_column: int = 0) -> Int8[np.ndarray, "..."]:
    """The checked alleles, none below `lowest`, with `MISSING` for NaN and masked entries."""
    array = np.ascontiguousarray(masked.data)
    if (
        array.dtype.kind != "f"
        and not np.ma.is_masked(masked)
        and lowest <= array.min() <= array.max() < MAX_ALLELES
    ):
        return array.astype(np.int8)
    missing = np.ma.getmaskarray(masked) | np.isnan(array)
    array = np.where(missing, 0, array)
    wrong = (array < lowest) | (array >= MAX_ALLELES)
    if array.dtype.kind == "f":
        wrong |= array != np.floor(array)
    if wrong.any():
        where = np.argwhere(wrong)[0]
        where[1] += first_column
        raise InputError(
            f"alleles must be whole numbers from 0 to {MAX_ALLELES - 1}, or -1 for missing, "
            f"but the array holds {array[wrong][0]} at {where.tolist()}"
        )
    return np.where(missing, np.int8(MISSING), array.astype(np.int8))


def _places(loci: Loci | None, positions: ArrayLike | None, columns: int) -> Loci | np.ndarray:
    """The loci of the columns, or else their positions."""
    if loci is None:
        return _positions(positions, columns)
    if positions is not None:
        raise InputError("give loci or positions, not both")
    if len(loci) != columns:
        raise InputError(f"the array has {columns:,} columns, but there are {len(loci):,} loci")
    return loci


def _loci_of(highest: Int8[np.ndarray, " columns"], places: Loci | np.ndarray, start: int = 0) -> Loci:
    """The loci of the columns from `start` on, given the highest allele in each."""
    span = slice(start, start + len(highest))
    if not isinstance(places, Loci):
        # A column of zeros is still a site at which another haplotype may differ.
        return Loci.numbered(np.maximum(highest + 1, 2).tolist(), places[span])
    loci = places.take(span)
    if len(over := np.flatnonzero(highest >= loci.num_alleles)):
        raise InputError(f"column {start + over[0]} holds allele {highest[over[0]]}, which its locus lacks")
    return loci


def _names(samples: Sequence[str] | None, count: int) -> tuple[str, ...]:
    names = tuple(map(str, range(count) if samples is None else samples))
    if not len(names) == len(set(names)) == count or not all(name.isprintable() for name in names):
        raise InputError(f"samples must be {count:,} different, printable names")
    return names


def _positions(positions: ArrayLike | None, num_loci: int) -> np.ndarray:
    given = np.arange(1, num_loci + 1) if positions is None else np.asarray(positions)
    if given.shape == (num_loci,) and given.dtype.kind in "iuf" and np.isfinite(given).all():
        whole = given.astype(np.int64)
        if (whole == given).all() and (np.diff(whole, prepend=0) >= 0).all():
            return whole
    raise InputError(f"positions must be {num_loci:,} whole numbers that start at 0 or more and never fall")
