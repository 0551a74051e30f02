"""VCF records as lines of text, parsed a block at a time.

This is several times faster than htslib, keeps each field exactly as it was written, and notices every
truncated or ragged line.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.io.readers.sites import as_loci
from ldjax.io.vcf.block import POLYPLOID, Block, Calls, SampleColumns
from ldjax.panel import ABSENT, MISSING
from ldjax.panel.variants.alleles import with_lengths
from ldjax.panel.variants.loci import MAX_ALLELES
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8, UInt8, UInt16, UInt32

# VCF 4.4 allows a phase mark before the first allele too. If either allele is phased, so is the other.
_CALL = re.compile(rb"([|/])?(\d+|\.)(?:([|/])(\d+|\.))?")
_TAB, _COLON, _BAR, _SLASH, _DOT, _ZERO = b"\t:|/.0"
_PLAIN, _PLAIN_MASK = np.frombuffer(b"0|0\t\xfe\xff\xfe\xff", "<u4")
_HASH, _QUOTE = b'#"'
_QUOTED_CELL = re.compile(rb'(?<![^\t])"((?:[^"\t]|"")*)"(?![^\t])')


class Record(NamedTuple):
    """One line, for copying."""

    contig: str
    position: int
    num_alleles: int
    fixed: list[bytes]
    """The eight columns from CHROM to INFO."""
    keys: list[bytes]
    """The FORMAT column."""
    cells: bytes
    """The columns of all the file's samples."""


@dataclass(frozen=True)
class TextBlock(Block):
    """Lines, with the FORMAT column and the joined sample columns of each."""

    formats: Sequence[bytes]
    cells: Sequence[bytes]
    lines: Sequence[bytes]

    def take(self, rows: Int[np.ndarray, " kept"]) -> TextBlock:
        parts = (
            list(map(part.__getitem__, rows.tolist())) for part in (self.formats, self.cells, self.lines)
        )
        return TextBlock(self.columns, self.loci.take(rows), *parts)

    def records(self) -> Iterator[Record]:
        for site, alleles, line in zip(self.sites(), self.loci.alleles, self.lines, strict=True):
            *fixed, keys, cells = line.split(b"\t", 9)
            yield Record(*site, len(alleles), fixed, keys.split(b":"), cells)

    def has(self, key: bytes) -> Bool[np.ndarray, " records"]:
        return self._having({text for text, keys in self._keys.items() if key in keys})

    def has_flag(self, key: bytes) -> bool:
        return any(key in line.split(b"\t", 8)[7].split(b";") for line in self.lines)

    def calls(self) -> Calls:
        """Four bytes decide nearly every call. Those are read as arrays, and the rest one by one."""
        words, plain = self._leading_bytes()
        # A cast to bytes keeps the low half of each pair, and is several times faster than a stride.
        halves = words.view("<u2").reshape(*words.shape, 2)
        if plain:
            alleles = (halves.astype(np.uint8) & 1).view(np.int8)
            phased, unusual = np.broadcast_to(True, words.shape), np.zeros((len(words), 1), bool)
        else:
            alleles, phased, unusual = _short_calls(halves)
        if moved := {text for text, keys in self._keys.items() if keys[0] != b"GT"}:
            unusual = np.broadcast_to(unusual | self._having(moved)[:, None], words.shape)
            phased = phased.copy()
        for row in np.flatnonzero(unusual.any(axis=1)).tolist():
            texts = self.values(row, b"GT")
            for person in np.flatnonzero(unusual[row]).tolist():
                try:
                    alleles[row, person], phased[row, person] = _parse_call(texts[person])
                except ValueError as error:
                    raise InputError(f"{self.columns.file_name} at {self.place(row)}: {error}") from error
        return alleles, phased

    def values(self, row: int, key: bytes) -> list[bytes]:
        """A cell may leave out its last fields."""
        at = self._keys[self.formats[row]].index(key)
        cells = (cell.split(b":", at + 1) for cell in chosen_cells(self.cells[row], self.columns))
        return [fields[at] or b"." if at < len(fields) else b"." for fields in cells]

    def is_zero(self, key: bytes) -> Bool[np.ndarray, "records people"]:
        zero = np.zeros((len(self), len(self.columns.chosen)), bool)
        for row in np.flatnonzero(self.has(key)).tolist():
            if b":0" in self.cells[row]:
                zero[row] = [value == b"0" for value in self.values(row, key)]
        return zero

    @cached_property
    def _keys(self) -> dict[bytes, list[bytes]]:
        """Each distinct FORMAT column, split."""
        return {text: text.split(b":") for text in set(self.formats)}

    def _having(self, formats: set[bytes]) -> Bool[np.ndarray, " records"]:
        if len(formats) in (0, len(self._keys)):
            return np.full(len(self), bool(formats))
        return np.array([text in formats for text in self.formats])

    def _leading_bytes(self) -> tuple[UInt32[np.ndarray, "records people"], bool]:
        """The first four bytes from where each chosen cell starts, and whether all cells are like 0|1."""
        shape = len(self.cells), self.columns.total
        text = np.frombuffer(b"\t".join([*self.cells, b"\t\t\t"]), np.uint8)
        lengths = np.fromiter(map(len, self.cells), int, shape[0]) + 1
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
                    f"{self.columns.file_name} is truncated or malformed: {self.place(ragged[0])} has "
                    f"{counts[ragged[0]]:,} sample columns, and the header {shape[1]:,}"
                )
            at_each_byte = np.ndarray((len(text) - 3,), "<u4", text, strides=(1,))
            words = at_each_byte[np.concatenate([[0], ends[:-1] + 1])]
        return self.columns.select(words.reshape(shape)), bool(plain)


def chosen_cells(cells: bytes, columns: SampleColumns) -> list[bytes]:
    """The chosen people's columns, from those of all samples."""
    each = cells.split(b"\t")
    return each if columns.everyone else [each[column] for column in columns.chosen.tolist()]


def read_lines(pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines in consecutive pieces of a file, without blank ones, line ends or a spreadsheet's quotes."""
    unfinished: list[bytes] = []
    quoted = False
    for piece in chain(pieces, [b"\n"]):
        lines = io.BytesIO(piece).readlines()
        rest = b"" if piece.endswith(b"\n") else lines.pop()
        if lines:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished.clear()
        unfinished.append(rest)
        lines = list(filter(None, map(bytes.rstrip, lines)))
        # A spreadsheet quotes each cell that holds a comma or a quote, and the header always has some.
        if quoted or _QUOTE in _first_bytes(lines):
            for row, line in enumerate(lines):
                quoted = quoted or line.startswith(b'"#')
                if quoted and _QUOTE in line:
                    lines[row] = _QUOTED_CELL.sub(lambda cell: cell[1].replace(b'""', b'"'), line).rstrip()
            lines = list(filter(None, lines))
        yield lines


def without_header(groups: Iterable[list[bytes]], column_line: bytes, name: str) -> Iterator[list[bytes]]:
    """Only the lines of records."""
    for lines in groups:
        if _HASH in _first_bytes(lines):
            # Joined files repeat the header, and theirs might list other samples.
            if any(line.startswith(b"#CHROM") and line != column_line for line in lines):
                raise InputError(f"{name} has a second #CHROM line, which differs from the first")
            lines = [line for line in lines if line[0] != _HASH]
        if lines:
            yield lines


def parse_lines(lines: list[bytes], columns: SampleColumns) -> TextBlock:
    """Split records into columns, and decode their sites."""
    try:
        # One flat list: a list for each line would keep the garbage collector busy.
        fields = list(chain.from_iterable(map(bytes.split, lines, repeat(b"\t"), repeat(9))))
        if len(fields) != 10 * len(lines):
            raise ValueError
        contig, position, names, ref, alt, formats, cells = (fields[i::10] for i in (0, 1, 2, 3, 4, 8, 9))
        if not (b"".join(position).isdigit() and max(map(len, position)) < 19 and all(contig)):
            raise ValueError
        ids = _decoded(names)
        ids = [name or "." for name in ids] if "" in ids else ids
        alleles = list(map(_alleles, ref, alt, strict=True))
        positions = list(map(int, position))
        if b"<" in b"".join(alt) or b"." in alt:
            for row, own in enumerate(alt):
                if b"<" in own or own == b".":
                    alleles[row] = with_lengths(alleles[row], positions[row], fields[10 * row + 7])
        return TextBlock(columns, as_loci(_decoded(contig), positions, alleles, ids), formats, cells, lines)
    except ValueError as error:
        # The first line that fails alone gives the message.
        for line in lines if len(lines) > 1 else ():
            parse_lines([line], columns)
        shown = lines[0][:40].decode(errors="replace")
        raise InputError(
            f"{columns.file_name} is truncated or malformed at {shown!r}: "
            "a record is UTF-8 text, with tabs between columns, a whole number in POS, and samples"
        ) from error


def _first_bytes(lines: list[bytes]) -> bytes:
    return bytes(map(itemgetter(0), lines))


def _decoded(column: Sequence[bytes]) -> list[str]:
    if column.count(column[0]) == len(column):
        return [column[0].decode()] * len(column)
    return b"\t".join(column).decode().split("\t")


@lru_cache(maxsize=1024)
def _alleles(ref: bytes, alt: bytes) -> tuple[str, ...]:
    if not (ref and alt):
        raise ValueError
    return (ref.decode(),) if alt == b"." else (ref.decode(), *alt.decode().strip('"').split(","))


def _short_calls(
    halves: UInt16[np.ndarray, "records people 2"],
) -> tuple[
    Int8[np.ndarray, "records people 2"],
    Bool[np.ndarray, "records people"],
    Bool[np.ndarray, "records people"],
]:
    """Alleles and phase from each cell's first four bytes, in two halves, and which cells need more."""
    characters = halves.astype(np.uint8)
    digits = characters - np.uint8(_ZERO)
    first_valid, second_valid = _low_and_high(((digits < 10) | (characters == _DOT)).view(np.uint8))
    mark, end = _low_and_high((halves >> 8).astype(np.uint8))
    phased = mark == _BAR
    diploid = (phased | (mark == _SLASH)) & second_valid.view(bool) & ((end == _TAB) | (end == _COLON))
    haploid = (mark == _TAB) | (mark == _COLON)
    alleles = digits.view(np.int8).clip(MISSING, MAX_ALLELES)
    if haploid.any():
        alleles[:, :, 1][haploid] = ABSENT
    return alleles, phased, ~(first_valid.view(bool) & (diploid | haploid))


def _low_and_high(
    pairs: UInt8[np.ndarray, "... 2"],
) -> tuple[UInt8[np.ndarray, "..."], UInt8[np.ndarray, "..."]]:
    both = pairs.view("<u2")[..., 0]
    return both.astype(np.uint8), (both >> 8).astype(np.uint8)


@lru_cache(maxsize=2**16)
def _parse_call(text: bytes) -> tuple[tuple[int, int], bool]:
    if not (call := _CALL.fullmatch(text)):
        shown = text[:20].decode(errors="replace")
        if len(re.findall(rb"\d+|\.", text)) > 2:
            raise ValueError(f"{shown} {POLYPLOID}")
        raise ValueError(f"{shown!r} is not a call such as 0|1, 0/1 or 1; is the file truncated?")
    first, second = (
        ABSENT if allele is None else MISSING if allele == b"." else min(int(allele), MAX_ALLELES)
        for allele in call.group(2, 4)
    )
    return (first, second), call[3] is not None and b"|" in call.group(1, 3)
