"""The GT and PS fields of many records at once."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int8, Int32, UInt8

from ldjax.errors import InputError
from ldjax.io.vcf_records import Record, VcfFile
from ldjax.panel import ABSENT, MISSING
from ldjax.panel.loci import MAX_ALLELES

# VCF 4.4 allows a phase mark before the first allele too.
_CALL = re.compile(rb"[|/]?(\d+|\.)(?:([|/])(\d+|\.))?")
_TAB, _COLON, _BAR, _SLASH, _DOT, _ZERO = b"\t:|/.0"


class Calls(NamedTuple):
    alleles: Int8[np.ndarray, "records people 2"]
    phased: Bool[np.ndarray, "records people"]


def parse_calls(records: Sequence[Record], vcf: VcfFile) -> Calls:
    """The chosen people's calls.

    Nearly every call is one or two single characters, which four bytes decide. Those are read as
    arrays, and the rest one by one.
    """
    first, mark, second, end = _leading_bytes(records, vcf)
    first_allele, first_valid = _allele(first)
    second_allele, second_valid = _allele(second)
    phased = mark == _BAR
    diploid = (phased | (mark == _SLASH)) & second_valid & ((end == _TAB) | (end == _COLON))
    haploid = (mark == _TAB) | (mark == _COLON)
    second_allele[haploid] = ABSENT
    alleles = np.stack([first_allele, second_allele], axis=2)

    unusual = ~(first_valid & (diploid | haploid))
    unusual[[record.keys[0] != b"GT" for record in records]] = True
    for row in np.flatnonzero(unusual.any(axis=1)).tolist():
        texts = field_values(records[row], b"GT", vcf)
        for person in np.flatnonzero(unusual[row]).tolist():
            try:
                alleles[row, person], phased[row, person] = _parse_call(texts[person])
            except ValueError as error:
                raise InputError(f"{vcf.file.name} at {records[row].place}: {error}") from error

    beyond = alleles.max(axis=(1, 2)) >= [len(record.alleles) for record in records]
    if beyond.any():
        place = records[int(beyond.argmax())].place
        raise InputError(f"{vcf.file.name} calls an allele at {place} that ALT does not list")
    return Calls(alleles, phased)


def parse_phase_sets(record: Record, vcf: VcfFile, numbers: dict[bytes, int]) -> Int32[np.ndarray, " people"]:
    """Number the sets as they turn up, since PS may be any text. `numbers` must give 0 for `.`."""
    names = field_values(record, b"PS", vcf)
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


def chosen_cells(record: Record, vcf: VcfFile) -> list[bytes]:
    cells = record.cells.split(b"\t")
    return cells if len(vcf.columns) == len(cells) else [cells[column] for column in vcf.columns.tolist()]


def field_values(record: Record, key: bytes, vcf: VcfFile) -> list[bytes]:
    """One field of the chosen people. A cell may leave out its last fields."""
    at = record.keys.index(key)
    cells = (cell.split(b":", at + 1) for cell in chosen_cells(record, vcf))
    return [fields[at] or b"." if at < len(fields) else b"." for fields in cells]


def _leading_bytes(records: Sequence[Record], vcf: VcfFile) -> UInt8[np.ndarray, "4 records people"]:
    """The first four bytes from where each chosen cell starts."""
    shape = len(records), vcf.num_columns
    text = np.frombuffer(b"\t".join([*(record.cells for record in records), b"\t\t\t"]), np.uint8)
    lengths = np.array([len(record.cells) + 1 for record in records])
    tabs = text[:-3] == _TAB
    if (lengths == 4 * shape[1]).all() and tabs[3::4].all() and np.count_nonzero(tabs) == len(tabs) // 4:
        words = text[:-3].view(np.uint32)
    else:
        ends = np.flatnonzero(tabs)
        counts = np.diff(np.searchsorted(ends, np.cumsum(lengths)), prepend=0)
        if ragged := np.flatnonzero(counts != shape[1]).tolist():
            raise InputError(
                f"{vcf.file.name} is truncated or malformed: {records[ragged[0]].place} has "
                f"{counts[ragged[0]]:,} sample columns, and the header {shape[1]:,}"
            )
        at_each_byte = np.ndarray((len(text) - 3,), np.uint32, text, strides=(1,))
        words = at_each_byte[np.concatenate([[0], ends[:-1] + 1])]
    words = words.reshape(shape)
    if len(vcf.columns) < vcf.num_columns:
        words = words.take(vcf.columns, axis=1)
    return np.ascontiguousarray(words[:, :, None].view(np.uint8).transpose(2, 0, 1))


def _allele(character: UInt8[np.ndarray, "..."]) -> tuple[Int8[np.ndarray, "..."], Bool[np.ndarray, "..."]]:
    """The allele that a character stands for, and whether it stands for one."""
    digit = character - np.uint8(_ZERO)
    return np.maximum(digit.view(np.int8), MISSING), (digit < 10) | (character == _DOT)


@lru_cache(maxsize=2**16)
def _parse_call(text: bytes) -> tuple[tuple[int, int], bool]:
    if not (call := _CALL.fullmatch(text)):
        shown = text[:20].decode(errors="replace")
        if len(re.findall(rb"\d+|\.", text)) > 2:
            raise ValueError(f"{shown} has more than two alleles; calls must be haploid or diploid")
        raise ValueError(f"{shown!r} is not a call such as 0|1, 0/1 or 1; is the file truncated?")
    first, second = (
        ABSENT if allele is None else MISSING if allele == b"." else min(int(allele), MAX_ALLELES)
        for allele in call.group(1, 3)
    )
    return (first, second), call[2] == b"|"
