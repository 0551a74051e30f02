"""Turning the alleles that a text file spells out into numbers within each locus.

Each spelling first gets a code, its *symbol*, that holds for the whole file, so that lines become arrays of
bytes. `number_alleles` then counts the symbols at each locus and numbers those that occur there.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.text import Line
from ldjax.panel import MISSING
from ldjax.panel.variants.loci import MAX_ALLELES, natural_key
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int8, UInt

_BLANKS = bytes(range(33))
_BLOCK_CELLS = 2**17
_BLOCK_LOCI = 256
_ALLELE_OR_MISSING = frozenset({"-", "--", "*", "_", "X", "x"})


class Symbols(dict[str, int]):
    """A number for each spelling, given as it turns up. An ASCII character has its own code."""

    def __init__(self) -> None:
        super().__init__((chr(code), code) for code in range(128))

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]

    def encode(self, fields: Sequence[str]) -> UInt[np.ndarray, " fields"]:
        codes = np.fromiter(map(self.__getitem__, fields), np.uint32, len(fields))
        return codes.astype(np.min_scalar_type(len(self)))

    def parse(self, text: str) -> UInt[np.ndarray, " fields"]:
        """The symbols of fields parted by white space. Fields of one character need no look-up."""
        if text.isascii():
            raw = text.encode()
            solid = np.frombuffer(raw, np.uint8) > ord(" ")
            if not (solid[1:] & solid[:-1]).any():
                return np.frombuffer(raw.translate(None, _BLANKS), np.uint8)
        return self.encode(text.split())

    def parse_exactly(self, text: str, count: int, line: Line, why: str) -> UInt[np.ndarray, " count"]:
        """As `parse`, but an error unless there are `count` fields, as `why` calls for."""
        codes = self.parse(text)
        if len(codes) != count:
            raise line.error(
                f"found {len(codes):,} values, but {why} calls for {count:,}; is a file truncated?"
            )
        return codes

    def used(self, codes: UInt[np.ndarray, "loci ..."]) -> set[str]:
        """The spellings that occur among `codes`."""
        seen = np.zeros(len(self), bool)
        step = max(1, _BLOCK_CELLS // codes[0].size)
        for start in range(0, len(codes), step):
            seen[codes[start : start + step]] = True
        return {name for name, code in self.items() if seen[code]}


def number_alleles(
    codes: UInt[np.ndarray, "loci slots"],
    symbols: Symbols,
    missing: Collection[str],
    describe: Callable[[int], str],
    declared: Sequence[Sequence[str]] | None = None,
    commonest_first: bool = True,
) -> tuple[Int8[np.ndarray, "loci slots"], tuple[tuple[str, ...], ...]]:
    """The calls as numbers, and each locus's alleles: those `declared`, then the rest by count or name."""
    listed = [[symbols[name] for name in names] for names in declared or ()]
    names = list(symbols)
    calls = np.empty(codes.shape, np.int8)
    alleles: list[tuple[str, ...]] = []
    local = np.zeros(len(names), np.intp)
    step = int(np.clip(_BLOCK_CELLS // codes.shape[1], 1, _BLOCK_LOCI))
    for start in range(0, len(codes), step):
        block, first = codes[start : start + step], listed[start : start + step]
        seen = set(np.flatnonzero(np.bincount(block.ravel())).tolist()).union(*first)
        used = sorted(seen, key=lambda code: natural_key(names[code]))
        local[used] = np.arange(len(used))
        cells = local.take(block) + len(used) * np.arange(len(block))[:, None]
        weight = np.bincount(cells.ravel(), minlength=len(block) * len(used)).reshape(len(block), -1)
        if not commonest_first:
            weight = np.minimum(weight, 1)
        for row, own in enumerate(first):
            for place, code in enumerate(own):
                weight[row, local[code]] = 2**62 - place
        weight[:, [names[code] in missing for code in used]] = 0
        counts = np.count_nonzero(weight, axis=1)
        check_allele_counts(counts, lambda row: describe(start + row))  # noqa: B023
        order = np.argsort(-weight, axis=1, kind="stable")
        calls[start : start + step] = (
            np.where(weight, order.argsort(axis=1), MISSING).astype(np.int8).take(cells)
        )
        spelt = [names[code] for code in used]
        for ranked, count in zip(order[:, : counts.max()].tolist(), counts.tolist(), strict=True):
            alleles.append(tuple([spelt[column] for column in ranked[:count]]) or ("N",))
    return calls, tuple(alleles)


def drop_missing_codes(
    calls: Int8[np.ndarray, "loci slots"],
    alleles: Sequence[tuple[str, ...]],
    declared: Sequence[Sequence[str]] | None = None,
) -> tuple[tuple[str, ...], ...]:
    """Tell a dash that marks a missing call from one that is a deletion. The calls change in place.

    It is a missing code if it comes mostly in pairs at sites that have two other alleles. It then stays
    an allele only where it is `declared`, or is paired with a site's one other allele.
    """
    alleles = list(alleles)
    for code in sorted(_ALLELE_OR_MISSING & set().union(*set(alleles))):
        sites = [v for v, own in enumerate(alleles) if code in own and not (declared and code in declared[v])]
        marked = calls[sites] == np.array([alleles[v].index(code) for v in sites], np.int8)[:, None]
        double = np.count_nonzero(marked[:, ::2] & marked[:, 1::2], axis=1)
        single = np.count_nonzero(marked, axis=1) - 2 * double
        third = np.array([len(alleles[v]) > 2 for v in sites], bool)
        if double[third].sum() > single[third].sum():
            dropped = third | (single == 0)
            for v in np.compress(dropped, sites).tolist():
                alleles[v] = drop_alleles(calls[v], alleles[v], {code})
            notice(f"reading {code} as missing, not as an allele, at {np.count_nonzero(dropped):,} sites")
    return tuple(alleles)


def drop_alleles(
    calls: Int8[np.ndarray, "..."], alleles: tuple[str, ...], dropped: Collection[str]
) -> tuple[str, ...]:
    """A locus's alleles without repeats and those `dropped`. Its calls are renumbered in place."""
    kept = list(dict.fromkeys(name for name in alleles if name not in dropped))
    codes = [kept.index(name) if name in kept else MISSING for name in alleles]
    calls[...] = np.array([*codes, MISSING], np.int8)[calls]
    return tuple(kept) or ("N",)


def check_allele_counts(counts: np.ndarray, describe: Callable[[int], str]) -> None:
    if len(over := np.flatnonzero(counts > MAX_ALLELES)):
        raise InputError(
            f"{describe(int(over[0]))} has {counts[over[0]]:,} alleles or categories, "
            f"and the limit is {MAX_ALLELES}; remove it or merge its rare ones"
        )
