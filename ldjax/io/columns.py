"""Long columns of numbers as text. Python's own formatting would take longer than finding them.

A field is an array of equally wide strings, one for each row, in which NUL bytes stand for nothing.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ldjax.shapes import Float

_EXPONENTS = np.arange(-99, 100)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(8)], "<u8")
_TRIPLES = np.array([f"{number:03}" for number in range(1000)], "S8").view("<u8")
_ZEROS = np.array([3 - len(f"{number:03}".rstrip("0")) for number in range(1000)])
"""At the end of each triple of digits."""


def side_by_side(fields: Sequence[np.ndarray]) -> np.ndarray:
    """The bytes of fields that broadcast against each other, joined along the last axis."""
    shape = np.broadcast_shapes(*(field.shape for field in fields))
    cells = np.empty(shape, [(str(i), field.dtype) for i, field in enumerate(fields)])
    for i, field in enumerate(fields):
        cells[str(i)] = field
    return cells.view(np.uint8)


def general(values: Float[np.ndarray, " rows"], digits: int, nan: bytes, width: int = 0) -> list[np.ndarray]:
    """Fields that spell `%{width}.{digits}g`, for up to 6 digits and exponents of up to two."""
    size, missing = abs(values), np.isnan(values)
    size = np.where(size > 0, size, 1.0)
    heads, tails, scales, whole = _by_exponent(digits)
    # Shifted so that what rounds up to a power of ten has that power's exponent.
    at = np.floor(np.log10(size / (1 - 0.5 / 10**digits))).astype(np.intp) - _EXPONENTS[0]
    leading = np.rint(size * scales[at]).clip(10 ** (digits - 1), 10**digits - 1).astype(np.uint32)
    leading *= np.uint32(10 ** (6 - digits))
    high = leading // 1000
    low = leading - 1000 * high
    point, shown = whole[at], 6 - np.where(low, _ZEROS.take(low), 3 + _ZEROS.take(high))
    text = (_TRIPLES.take(high) | _TRIPLES.take(low) << 24) & _LOW_BYTES[np.maximum(shown, point)]
    before = _LOW_BYTES[point]
    pointed = text & before | (before + 1) * ord(".") | (text & ~before) << 8
    body = np.where((shown > point) & (point > 0), pointed, text).astype("<u8", copy=False).view("S8")
    body[values == 0], body[missing] = b"0", nan
    head = 2 * at + (values < 0)
    fields = [heads[head], body, tails[at]]
    if width:
        used = np.strings.str_len(heads)[head] + np.strings.str_len(body) + np.strings.str_len(tails)[at]
        fields.insert(0, np.array([b" " * count for count in range(width)])[(width - used).clip(0)])
    return fields


@cache
def _by_exponent(digits: int) -> tuple[np.ndarray, ...]:
    """What precedes the digits, by sign too; what follows them; their scale; how many precede the point."""
    plain = (_EXPONENTS >= -4) & (digits > _EXPONENTS)
    heads = [
        sign + ("0." + "0" * (-1 - e)) * (-4 <= e < 0) for e in _EXPONENTS.tolist() for sign in ("", "-")
    ]
    tails = np.where(plain, b"", np.array([f"e{e:+03}" for e in _EXPONENTS], "S"))
    whole = np.where(plain, (_EXPONENTS + 1).clip(0), 1)
    return np.array(heads, "S8"), tails, 10.0 ** (digits - 1 - _EXPONENTS), whole
