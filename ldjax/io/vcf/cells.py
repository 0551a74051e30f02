"""The sample columns of many records at once, as text.

Each field of a cell is looked up in a table of equally wide strings, padded with NUL where they differ.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel import ABSENT, MISSING

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8


def format_cells(
    calls: Int8[np.ndarray, "loci people 2"],
    phased: Bool[np.ndarray, "loci people"],
    dosage: Float[np.ndarray, "loci alts people"] | None = None,
    phase_sets: Int[np.ndarray, "loci people"] | None = None,
) -> list[bytes]:
    """For each locus, every person's GT, GT:DS, GT:PS or GT:DS:PS, each after a tab."""
    fields = [_call_texts(calls, phased)]
    if dosage is not None:
        # NaN becomes the last of the texts.
        hundredths = np.fmin(dosage * np.float32(100) + np.float32(0.5), np.float32(201)).astype(np.intp)
        if not dosage.shape[1]:
            fields.append(np.full(phased.shape, b":."))
        for alt in range(dosage.shape[1]):
            fields.append(np.full((1, 1), b"," if alt else b":"))
            fields.append(_DOSAGE_TEXTS.take(hundredths[:, alt], mode="clip"))
    if phase_sets is not None:
        numbers, index = np.unique(np.where(phased, phase_sets, 0), return_inverse=True)
        fields.append(np.array([f":{number or '.'}" for number in numbers], "S")[index])
    cells = np.empty(phased.shape, [(str(i), field.dtype) for i, field in enumerate(fields)])
    for i, field in enumerate(fields):
        cells[str(i)] = field
    return [row.tobytes().replace(b"\0", b"") for row in cells.view(np.uint8)]


def _call_texts(
    calls: Int8[np.ndarray, "loci people 2"], phased: Bool[np.ndarray, "loci people"]
) -> np.ndarray:
    """Each call as a string of bytes, after a tab."""
    if 0 <= calls.min() <= calls.max() < 10:
        # Adding to the bytes of a template is several times faster than looking them up.
        digits = calls.astype("<u2", order="C").view("<u4")[:, :, 0] << 8
        return (digits + _UNPHASED + phased * (_PHASED - _UNPHASED)).view("S4")
    symbols = max(int(calls.max()), 0) + 1 - ABSENT
    first, second = (calls[:, :, slot].astype(np.uint16) - np.uint16(ABSENT % 2**16) for slot in range(2))
    return _call_table(symbols).take((first * np.uint16(symbols) + second) * np.uint16(2) + phased)


_UNPHASED, _PHASED = np.frombuffer(b"\t0/0\t0|0", "<u4")
_DOSAGE_TEXTS = np.array([*(f"{hundredths / 100:.2f}" for hundredths in range(201)), "."], "S")


@cache
def _call_table(symbols: int) -> np.ndarray:
    """The text of each call, by first allele, second allele and phase. Alleles count from `ABSENT`."""
    names = ["." if allele <= MISSING else str(allele) for allele in range(ABSENT, ABSENT + symbols)]
    return np.array(
        [
            f"\t{first}{mark}{second}" if slot else f"\t{first}"
            for first in names
            for slot, second in enumerate(names)
            for mark in "/|"
        ],
        "S",
    )
