"""Long tables as text. Python's own formatting would take longer than finding the numbers.

Each cell is made of a few phrases, which are spelt once and then copied into place by array indexing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float, Int, UInt8


_SPILL = 16
"""The most bytes that are read or written past the end of a phrase."""
_HEADS = 4000
"""The heads of one exponent: three digits, either sign, and with or without more to come."""


class Phrases(NamedTuple):
    """A column of strings, held as slices of one array of bytes."""

    text: UInt8[np.ndarray, " bytes"]
    start: Int[np.ndarray, " phrases"]
    length: Int[np.ndarray, " phrases"]

    @staticmethod
    def of(phrases: Iterable[str]) -> Phrases:
        parts = [phrase.encode() for phrase in phrases]
        length = np.fromiter(map(len, parts), np.intp)
        return Phrases(
            np.frombuffer(b"".join(parts) + bytes(_SPILL), np.uint8), length.cumsum() - length, length
        )

    def take(self, index: Int[np.ndarray, " rows"]) -> Phrases:
        return Phrases(self.text, self.start.take(index), self.length.take(index))


def lines(fields: Sequence[Phrases]) -> UInt8[np.ndarray, " bytes"]:
    """Join the fields of each row, and all the rows, into one text. There must be a row."""
    total = sum((field.length for field in fields[1:]), fields[0].length)
    ends = total.cumsum()
    out, begins = np.empty(ends[-1] + _SPILL, np.uint8), ends - total
    # To copy all of a field's phrases at one width is quicker. What spills is overwritten by later fields,
    # or lands in the first field of the next row, which comes last.
    at, spill = begins + fields[0].length, min(fields[0].length.min(), _SPILL)
    for field in fields[1:]:
        _copy(field, out, at, spill)
        at += field.length
    _copy(fields[0], out, begins, 0)
    return out[:-_SPILL]


def _copy(field: Phrases, out: UInt8[np.ndarray, " bytes"], at: Int[np.ndarray, " rows"], spill: int) -> None:
    """Copy each phrase to its place in `out`, overrunning its end by at most `spill` bytes."""

    def slices(text: np.ndarray, width: int) -> np.ndarray:
        return np.ndarray(len(text) - width + 1, f"V{width}", text, strides=(1,))

    widest, narrowest = field.length.max(), field.length.min()
    if widest - narrowest <= spill:
        if widest:
            slices(out, widest)[at] = slices(field.text, widest)[field.start]
        return
    for half in (short := field.length <= (widest + narrowest) // 2), ~short:
        _copy(field.take(rows := np.flatnonzero(half)), out, at[rows], spill)


def general(
    values: Float[np.ndarray, " rows"], digits: int, nan: str, end: str, width: int = 0
) -> list[Phrases]:
    """Fields that spell `%{width}.{digits}g` and then `end`, for 3 to 6 digits."""
    ordinary = (size := abs(values)) > 0
    size = np.where(ordinary, size, 1.0)
    # Shifted so that what rounds up to a power of ten has that power's exponent.
    exponent = np.floor(np.log10(size / (1 - 0.5 / 10**digits))).astype(np.intp)
    lowest, highest = int(exponent.min()), int(exponent.max())
    heads, tails, scales = _tables(lowest, highest, digits, nan, end)
    exponent -= lowest
    leading = np.rint(size * scales.take(exponent)).clip(10 ** (digits - 1), 10**digits - 1).astype(np.intp)
    leading *= ordinary * 10 ** (6 - digits)
    high = leading // 1000
    low = leading - 1000 * high
    head = heads.take(_HEADS * exponent + 4 * (high + np.isnan(values)) + 2 * (values < 0) + (low > 0))
    fields = [head, tails.take(1000 * exponent + low)]
    if width:
        blanks = (width + len(end) - head.length - fields[1].length).clip(0)
        fields.insert(0, Phrases(Phrases.of([" " * width]).text, np.zeros_like(blanks), blanks))
    return fields


@lru_cache(64)
def _tables(
    lowest: int, highest: int, digits: int, nan: str, end: str
) -> tuple[Phrases, Phrases, np.ndarray]:
    """The heads and tails of numbers with these exponents, and what scales each to whole digits."""
    exponents = range(lowest, highest + 1)
    heads, tails = zip(*(_spelt(exponent, nan, digits) for exponent in exponents), strict=True)
    return (
        Phrases.of(head for some in heads for head in some),
        Phrases.of(tail + end for some in tails for tail in some),
        10.0 ** (digits - 1 - np.array(exponents)),
    )


@cache
def _spelt(exponent: int, nan: str, digits: int) -> tuple[list[str], list[str]]:
    """The text up to the third digit, in the order of `_HEADS`, and the rest, by the last three digits.

    No number has first digits under 100, so 000 stands for zero and 001 for NaN.
    """

    def spell(leading: int) -> str:
        return f"{float(f'{leading}e{exponent - 5}'):.{digits}g}"

    cut = spell(123100).index("3") + 1
    heads = ["0"] * 4 + [nan] * 396
    for high in range(100, 1000):
        whole, begun = spell(1000 * high), spell(1000 * high + 100)[:cut]
        heads += whole, begun, f"-{whole}", f"-{begun}"
    return heads, ["", *(spell(111000 + low)[cut:] for low in range(1, 1000))]
