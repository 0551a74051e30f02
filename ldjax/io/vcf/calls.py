"""The GT, PS and PSL fields of many records at once."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.io.vcf.records import Batch, Record, VcfFile
from ldjax.panel import ABSENT, MISSING
from ldjax.panel.variants.loci import MAX_ALLELES
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Bool, Int8, Int32, UInt8, UInt16, UInt32

# VCF 4.4 allows a phase mark before the first allele too. If either allele is phased, so is the other.
_CALL = re.compile(rb"([|/])?(\d+|\.)(?:([|/])(\d+|\.))?")
_TAB, _COLON, _BAR, _SLASH, _DOT, _ZERO = b"\t:|/.0"
_PLAIN, _PLAIN_MASK = np.frombuffer(b"0|0\t\xfe\xff\xfe\xff", "<u4")

NamedHaplotypes = dict[tuple[int, bytes], tuple[int, bool]]
"""For a person and a name in PSL: the number of its phase set, and whether it is that set's second slot."""


class Calls(NamedTuple):
    alleles: Int8[np.ndarray, "records people 2"]
    phased: Bool[np.ndarray, "records people"]


def parse_calls(batch: Batch, vcf: VcfFile) -> Calls:
    """The chosen people's calls.

    Nearly every call is one or two single characters, which four bytes decide. Those are read as
    arrays, and the rest one by one.
    """
    words, plain = _leading_bytes(batch, vcf)
    # A cast to bytes keeps the low half of each pair, and is several times faster than a stride.
    halves = words.view("<u2").reshape(*words.shape, 2)
    if plain:
        alleles = (halves.astype(np.uint8) & 1).view(np.int8)
        phased, unusual = np.broadcast_to(True, words.shape), np.zeros((len(words), 1), bool)
    else:
        alleles, phased, unusual = _short_calls(halves)
    if moved := {keys for keys in set(batch.formats) if keys.split(b":")[0] != b"GT"}:
        unusual = unusual | np.array([[keys in moved] for keys in batch.formats])
        unusual, phased = np.broadcast_to(unusual, words.shape), phased.copy()
    for row in np.flatnonzero(unusual.any(axis=1)).tolist():
        record = batch.record(row)
        texts = field_values(record, b"GT", vcf)
        for person in np.flatnonzero(unusual[row]).tolist():
            try:
                alleles[row, person], phased[row, person] = _parse_call(texts[person])
            except ValueError as error:
                raise InputError(f"{vcf.file.name} at {record.place}: {error}") from error

    counts = np.fromiter(map(len, batch.alleles), int, len(words))
    if alleles.max() >= counts.min() and (beyond := alleles.max(axis=(1, 2)) >= counts).any():
        place = batch.record(int(beyond.argmax())).place
        raise InputError(f"{vcf.file.name} calls an allele at {place} that ALT does not list")
    return Calls(alleles, phased)


def parse_phase_sets(record: Record, vcf: VcfFile, numbers: dict[bytes, int]) -> Int32[np.ndarray, " people"]:
    """Number the sets as they turn up, since PS may be any text. `numbers` must give 0 for `.`."""
    names = field_values(record, b"PS", vcf)
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


def parse_phase_set_list(
    record: Record, vcf: VcfFile, numbers: dict[bytes, int], haplotypes: NamedHaplotypes
) -> tuple[Int32[np.ndarray, " people"], Bool[np.ndarray, " people"]]:
    """Each call's phase set or 0, and whether it is written in the opposite order to its set.

    PSL names the haplotype of each allele, so two names that one call joins are the two sides of one set.
    """
    sets, turned = np.zeros(len(vcf.samples), np.int32), np.zeros(len(vcf.samples), bool)
    for person, text in enumerate(field_values(record, b"PSL", vcf)):
        slots = zip((False, True), text.split(b","), strict=False)
        if not (named := [(slot, (person, name)) for slot, name in slots if name not in (b"", b".")]):
            continue
        slot, key = next((pair for pair in named if pair[1] in haplotypes), named[0])
        if key not in haplotypes:
            # The colon keeps these apart from the names in PS, which cannot hold one.
            haplotypes[key] = numbers.setdefault(b":" + key[1], len(numbers)), slot
        number, side = haplotypes[key]
        sets[person], turned[person] = number, side != slot
        for other, name in named:
            haplotypes.setdefault(name, (number, other ^ side ^ slot))
    return sets, turned


def chosen_cells(record: Record, vcf: VcfFile) -> list[bytes]:
    cells = record.cells.split(b"\t")
    return cells if len(vcf.columns) == len(cells) else [cells[column] for column in vcf.columns.tolist()]


def field_values(record: Record, key: bytes, vcf: VcfFile) -> list[bytes]:
    """One field of the chosen people. A cell may leave out its last fields."""
    at = record.keys.index(key)
    cells = (cell.split(b":", at + 1) for cell in chosen_cells(record, vcf))
    return [fields[at] or b"." if at < len(fields) else b"." for fields in cells]


def _leading_bytes(batch: Batch, vcf: VcfFile) -> tuple[UInt32[np.ndarray, "records people"], bool]:
    """The first four bytes from where each chosen cell starts, and whether all cells are like 0|1."""
    shape = len(batch.cells), vcf.num_columns
    text = np.frombuffer(b"\t".join([*batch.cells, b"\t\t\t"]), np.uint8)
    lengths = np.fromiter(map(len, batch.cells), int, shape[0]) + 1
    even = plain = False
    if (lengths == 4 * shape[1]).all():
        words = text[:-3].view("<u4")
        # The bits that all words have, and those that any has.
        common, joint = np.bitwise_and.reduce(words), np.bitwise_or.reduce(words)
        plain = common & _PLAIN_MASK == joint & _PLAIN_MASK == _PLAIN
        even = plain or (
            common >> 24 == joint >> 24 == _TAB and np.count_nonzero(text[:-3] == _TAB) == len(words)
        )
    if not even:
        ends = np.flatnonzero(text[:-3] == _TAB)
        counts = np.diff(np.searchsorted(ends, np.cumsum(lengths)), prepend=0)
        if ragged := np.flatnonzero(counts != shape[1]).tolist():
            raise InputError(
                f"{vcf.file.name} is truncated or malformed: {batch.record(ragged[0]).place} has "
                f"{counts[ragged[0]]:,} sample columns, and the header {shape[1]:,}"
            )
        at_each_byte = np.ndarray((len(text) - 3,), "<u4", text, strides=(1,))
        words = at_each_byte[np.concatenate([[0], ends[:-1] + 1])]
    words = words.reshape(shape)
    return words.take(vcf.columns, axis=1) if len(vcf.columns) < vcf.num_columns else words, bool(plain)


def _short_calls(
    halves: UInt16[np.ndarray, "records people 2"],
) -> tuple[
    Int8[np.ndarray, "records people 2"],
    Bool[np.ndarray, "records people"],
    Bool[np.ndarray, "records people"],
]:
    """Alleles, phase, and which cells start with something else. A half is a character and the next."""
    characters = halves.astype(np.uint8)
    digits = characters - np.uint8(_ZERO)
    first_valid, second_valid = _parted(((digits < 10) | (characters == _DOT)).view(np.uint8))
    mark, end = _parted((halves >> 8).astype(np.uint8))
    phased = mark == _BAR
    diploid = (phased | (mark == _SLASH)) & second_valid.view(bool) & ((end == _TAB) | (end == _COLON))
    haploid = (mark == _TAB) | (mark == _COLON)
    alleles = digits.view(np.int8).clip(MISSING, MAX_ALLELES)
    if haploid.any():
        alleles[:, :, 1][haploid] = ABSENT
    return alleles, phased, ~(first_valid.view(bool) & (diploid | haploid))


def _parted(pairs: UInt8[np.ndarray, "... 2"]) -> tuple[UInt8[np.ndarray, "..."], UInt8[np.ndarray, "..."]]:
    both = pairs.view("<u2")[..., 0]
    return both.astype(np.uint8), (both >> 8).astype(np.uint8)


@lru_cache(maxsize=2**16)
def _parse_call(text: bytes) -> tuple[tuple[int, int], bool]:
    if not (call := _CALL.fullmatch(text)):
        shown = text[:20].decode(errors="replace")
        if len(re.findall(rb"\d+|\.", text)) > 2:
            raise ValueError(f"{shown} has more than two alleles; calls must be haploid or diploid")
        raise ValueError(f"{shown!r} is not a call such as 0|1, 0/1 or 1; is the file truncated?")
    first, second = (
        ABSENT if allele is None else MISSING if allele == b"." else min(int(allele), MAX_ALLELES)
        for allele in call.group(2, 4)
    )
    return (first, second), call[3] is not None and b"|" in call.group(1, 3)
