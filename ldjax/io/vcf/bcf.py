"""BCF records, decoded with NumPy a block at a time (VCF specification, section 6).

A record has a head of fixed size and then typed vectors: the ID, each allele, FILTER, and a key and a vector
for each INFO and FORMAT field. Where a vector starts depends on those before it, so the decoder takes one
step along all the records of a block at once.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from typing import IO, TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldjax.io.source import InputFile
from ldjax.io.vcf.block import POLYPLOID, Block, Calls, SampleColumns
from ldjax.panel import ABSENT, MISSING, Loci
from ldjax.panel.variants.alleles import Alleles, with_lengths
from ldjax.panel.variants.loci import MAX_ALLELES
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, UInt8

type Column = Int[np.ndarray, " records"]
type Fields = Int[np.ndarray, "4 fields records"]
"""The key, type, size and start of the first, second, ... field of each record. The key of none is -1."""

_HEAD = np.dtype(
    {
        "names": ["shared", "individual", "contig", "position", "infos", "alleles", "samples"],
        "formats": ["<u4", "<u4", "<i4", "<u4", "<u2", "<u2", "<u4"],
        "offsets": [0, 4, 8, 12, 24, 26, 28],
    }
)
"""The highest byte of `samples` is the number of FORMAT fields."""
_TYPES = {1: np.dtype("i1"), 2: np.dtype("<i2"), 3: np.dtype("<i4"), 5: np.dtype("<f4"), 7: np.dtype("S1")}
_WIDTHS = np.array([_TYPES[code].itemsize if code in _TYPES else 0 for code in range(16)])
_LONG = 15
"""As a vector's size, says that the true size follows."""
_DEFINITION = re.compile(rb"##(contig|FILTER|INFO|FORMAT)=<(?:.*?,)??\s*ID=([^,>]+)")
_IDX = re.compile(rb",IDX=(\d+)(?=[,>])")


class Header(NamedTuple):
    """A BCF's header, and the numbers by which its records name contigs and fields."""

    lines: list[bytes]
    contigs: dict[int, str]
    keys: dict[bytes, int]
    leading_marks: bool
    """Whether the first allele of a call has a phase mark of its own, as from VCF 4.4 on."""


def read_header(stream: IO[bytes], name: str) -> Header:
    with _decoding(name):
        magic, length = struct.unpack("<4sxI", stream.read(9))
        if magic != b"BCF\2" or len(text := stream.read(length)) < length:
            raise ValueError
    lines = [line for line in map(bytes.rstrip, text.partition(b"\0")[0].splitlines()) if line]
    contigs: dict[bytes, int] = {}
    keys = {b"PASS": 0}
    for found in filter(None, map(_DEFINITION.match, lines)):
        numbers, given = contigs if found[1] == b"contig" else keys, _IDX.findall(found.string)
        numbers.setdefault(found[2], int(given[-1]) if given else len(numbers))
    names = {number: contig.decode(errors="replace") for contig, number in contigs.items()}
    marks = re.match(rb"##fileformat=VCFv4\.[4-9]", text) is not None
    return Header([_IDX.sub(b"", line) for line in lines], names, keys, marks)


def blocks(pieces: Iterable[bytes], header: Header, columns: SampleColumns) -> Iterator[BcfBlock]:
    """The records in consecutive pieces of a file's contents."""
    lengths = struct.Struct("<II").unpack_from
    parts: list[bytes] = []
    held, needed = 0, _HEAD.itemsize
    for piece in pieces:
        parts.append(piece)
        if (held := held + len(piece)) < needed:
            continue
        # The padding lets a number at the very end be read as four bytes.
        data, starts, at, last = b"".join([*parts, bytes(4)]), [], 0, held - _HEAD.itemsize
        while at <= last:
            shared, individual = lengths(data, at)
            starts.append(at)
            at += shared + individual + 8
        needed = _HEAD.itemsize
        if at > held:
            needed, at = at - starts[-1], starts.pop()
        parts, held = [data[at:held]], held - at
        if starts:
            with _decoding(columns.file_name):
                yield _decode(data, np.array(starts), header, columns)
    if held:
        raise InputError(f"{columns.file_name} is truncated: it stops in the middle of a record")


def as_text(file: InputFile, region: Region | None) -> Iterator[bytes]:
    """The records that may lie in a region as lines of VCF, for copying. htslib prints every field."""
    from cyvcf2 import VCF, cyvcf2

    cyvcf2.set_htslib_log_level(0)
    try:
        with closing(VCF(str(file.path))) as records:
            for record in records:
                # `start` counts from 0, and unlike `POS` it does not wrap around at 2**31.
                if region is None or region.overlapping or region.holds(record.CHROM, record.start + 1, ()):
                    yield str(record).encode()
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise InputError(f"{file.name} is truncated or damaged: {error}") from error


@dataclass(frozen=True)
class BcfBlock(Block):
    """Records as bytes, with the places of their fields."""

    header: Header
    data: UInt8[np.ndarray, " bytes"]
    info_start: Column
    info_count: Column
    formats: Fields

    def take(self, rows: Int[np.ndarray, " kept"]) -> Self:
        start, count, formats = self.info_start[rows], self.info_count[rows], self.formats[:, :, rows]
        return replace(self, loci=self.loci.take(rows), info_start=start, info_count=count, formats=formats)

    def has(self, key: bytes) -> Bool[np.ndarray, " records"]:
        return self._matches(self.formats, key).any(axis=0)

    def has_flag(self, key: bytes) -> bool:
        with _decoding(self.columns.file_name):
            return bool(self._matches(self._info(), key).any())

    def calls(self) -> Calls:
        """An allele is stored as (allele + 1) * 2 + phased, and a short call is padded with a negative."""
        alleles = np.empty((len(self), len(self.columns.chosen), 2), np.int8)
        phased = np.empty(alleles.shape[:2], bool)
        for rows, codes in self._arrays(b"GT"):
            if codes.dtype.kind != "i":
                raise InputError(f"{self.columns.file_name} is damaged: GT does not hold whole numbers")
            if codes.shape[2] > 2 and (extra := (codes[:, :, 2] >= 0).any(axis=1)).any():
                place = self.place(rows[extra.argmax()])
                raise InputError(f"{self.columns.file_name} at {place}: a call {POLYPLOID}")
            if codes.shape[2] != 2:
                codes = np.dstack([codes, -np.ones_like(codes)])[:, :, :2].copy()
            alleles[rows], phased[rows] = _calls(codes, self.header.leading_marks)
        return alleles, phased

    def values(self, row: int, key: bytes) -> list[bytes]:
        keys, *places = self.formats[:, :, row].tolist()
        code, size, start = (each[keys.index(self.header.keys[key])] for each in places)
        values = _read(self.data, np.array([start]), code, size, self.columns.total)
        return _texts(self.columns.select(values)[0])

    def is_zero(self, key: bytes) -> Bool[np.ndarray, "records people"]:
        zero = np.zeros((len(self), len(self.columns.chosen)), bool)
        for rows, values in self._arrays(key):
            zero[rows] = _strings(values) == b"0" if values.dtype.kind == "S" else values[:, :, 0] == 0
        return zero

    def lengths(self) -> list[bytes]:
        """Each record's END and SVLEN, as in the INFO column of a VCF."""
        texts, info = [b""] * len(self), self._info()
        for key in b"END", b"SVLEN":
            for rows, values in self._gathered(info, key, 1):
                each = _texts(
                    values.reshape(len(rows), -1) if values.dtype.kind == "S" else values.reshape(-1, 1)
                )
                size = len(each) // len(rows)
                for i, row in enumerate(rows.tolist()):
                    texts[row] += b";%b=%b" % (key, b",".join(each[i * size : (i + 1) * size]))
        return texts

    def _info(self) -> Fields:
        return _fields(self.data, self.info_start, self.info_count, 1)[0]

    def _matches(self, fields: Fields, key: bytes) -> Bool[np.ndarray, "fields records"]:
        return fields[0] == self.header.keys.get(key, -2)

    def _arrays(self, key: bytes) -> Iterator[tuple[Column, np.ndarray]]:
        """A FORMAT field as records x chosen people x values, for each set of records that store it alike."""
        for rows, values in self._gathered(self.formats, key, self.columns.total):
            yield rows, self.columns.select(values)

    def _gathered(self, fields: Fields, key: bytes, copies: int) -> Iterator[tuple[Column, np.ndarray]]:
        rows, nth = np.nonzero(self._matches(fields, key).T)
        _, types, sizes, starts = fields[:, nth, rows]
        layouts = sizes * 16 + types
        for layout in set(layouts.tolist()):
            alike = layouts == layout
            yield rows[alike], _read(self.data, starts[alike], layout % 16, layout // 16, copies)


def _read(data: UInt8[np.ndarray, " bytes"], starts: Column, code: int, size: int, copies: int) -> np.ndarray:
    """Vectors of one type and size, as records x copies x values. An empty vector is one missing value."""
    if not size or code not in _TYPES:
        return np.full((len(starts), copies, 1), -128, np.int8)
    width = copies * size * _TYPES[code].itemsize
    at_each_byte = np.ndarray((len(data) - width + 1, width), np.uint8, data, strides=(1, 1))
    return at_each_byte[starts].view(_TYPES[code]).reshape(len(starts), copies, size)


def _calls(codes: Int[np.ndarray, "records people 2"], leading_marks: bool) -> Calls:
    # A pair as one number is several times faster than a stride.
    marks = codes.astype(np.int8, copy=False).view("<u2")[:, :, 0]
    phased = marks & (0x0101 if leading_marks else 0x0100) != 0
    alleles = (codes >> 1) - 1
    if codes.itemsize > 1 or codes.min() < 0:
        alleles = alleles.clip(ABSENT, MAX_ALLELES).astype(np.int8, copy=False)
        np.maximum(alleles[:, :, 0], MISSING, out=alleles[:, :, 0])
        phased &= alleles[:, :, 1] != ABSENT
    return alleles, phased


def _strings(characters: np.ndarray) -> np.ndarray:
    return characters.view(f"S{characters.shape[-1]}")[..., 0]


def _texts(values: np.ndarray) -> list[bytes]:
    """Each row's string or first number as VCF writes it. The lowest integers, and NaN, stand for none."""
    if values.dtype.kind == "S":
        return [text or b"." for text in _strings(values).tolist()]
    return list(map(_number_text, values[:, 0].tolist(), repeat(8 - 2 ** (8 * values.itemsize - 1))))


@lru_cache(maxsize=2**16)
def _number_text(number: float, lowest: int) -> bytes:
    return b"%.10g" % number if number >= lowest else b"."


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, struct.error) as error:
        raise InputError(f"{name} is truncated or damaged: it breaks the rules of BCF 2") from error


def _decode(raw: bytes, starts: Column, header: Header, columns: SampleColumns) -> BcfBlock:
    """The block of the records that start at these places. Raises if their parts do not fit together."""
    data = np.frombuffer(raw, np.uint8)
    heads = sliding_window_view(data, _HEAD.itemsize)[starts].view(_HEAD)[:, 0]
    shared_end = starts + 8 + heads["shared"]
    _, id_size, id_start = _vector(data, starts + _HEAD.itemsize)
    allele_start = id_start + id_size
    allele_end = allele_start.copy()
    for rows in _rows_by_step(heads["alleles"]):
        _, size, start = _vector(data, allele_end[rows])
        allele_end[rows] = start + size
    code, size, start = _vector(data, allele_end)
    info_start = start + size * _WIDTHS[code]
    formats, end = _fields(data, shared_end, num_formats := heads["samples"] >> 24, columns.total)
    wrong = (heads["samples"] & 0xFFFFFF != columns.total) & (num_formats > 0)
    if (wrong | (info_start > shared_end) | (end != shared_end + heads["individual"])).any():
        raise ValueError

    ids = [raw[a:b].decode() or "." for a, b in zip(id_start.tolist(), allele_start.tolist(), strict=True)]
    alleles = [_alleles(raw[a:b]) for a, b in zip(allele_start.tolist(), allele_end.tolist(), strict=True)]
    numbers, contig = np.unique(heads["contig"], return_inverse=True)
    names = tuple(header.contigs[number] for number in numbers.tolist())
    # POS counts from 0 here, so that a telomere's 0 is stored as -1.
    position = (heads["position"] + np.uint32(1)).astype(np.int64)
    loci = Loci(names, contig.astype(np.int32), position, tuple(ids), tuple(alleles))
    block = BcfBlock(columns, loci, header, data, info_start, heads["infos"], formats)
    if sized := {own for own in set(alleles) if len(own) == 1 or "<" in "".join(own[1:])}:
        rows = np.flatnonzero([own in sized for own in alleles])
        for row, info in zip(rows.tolist(), block.take(rows).lengths(), strict=True):
            alleles[row] = with_lengths(alleles[row], position.item(row), info)
        block = replace(block, loci=replace(loci, alleles=tuple(alleles)))
    return block


@lru_cache(maxsize=1024)
def _alleles(raw: bytes) -> Alleles:
    """REF and ALT from their typed strings."""
    alleles, at = [], 0
    while at < len(raw):
        size, at = raw[at] >> 4, at + 1
        if size == _LONG:
            width = _TYPES[raw[at] & 15].itemsize
            size, at = int.from_bytes(raw[at + 1 : at + 1 + width], "little"), at + 1 + width
        alleles.append(raw[at : (at := at + size)].decode() or ".")
    ref, *alts = alleles
    return (ref,) if alts == ["."] else (ref, *alts)


def _rows_by_step(counts: Column) -> Iterator[Column]:
    """The records with at least one item, those with at least two, and so on."""
    rows, step = np.arange(len(counts)), 0
    while len(rows := rows[counts[rows] > step]):
        yield rows
        step += 1


def _fields(
    data: UInt8[np.ndarray, " bytes"], at: Column, counts: Column, copies: int
) -> tuple[Fields, Column]:
    """Step through keys that each have `copies` vectors. Also gives where they end."""
    fields, at = np.full((4, counts.max(), len(at)), -1), at.copy()
    for step, rows in enumerate(_rows_by_step(counts)):
        key, after = _integer(data, at[rows])
        code, size, start = _vector(data, after)
        fields[:, step, rows] = key, code, size, start
        at[rows] = start + copies * size * _WIDTHS[code]
    if at.max() > len(data):
        raise ValueError
    return fields, at


def _integer(data: UInt8[np.ndarray, " bytes"], at: Column) -> tuple[Column, Column]:
    """The typed integers, none of them negative, that start at these places, and where they end."""
    width = _WIDTHS[data[at] & 15]
    at_each_byte = np.ndarray((len(data) - 3,), "<u4", data, strides=(1,))
    return at_each_byte[at + 1] & (1 << 8 * width) - 1, at + 1 + width


def _vector(data: UInt8[np.ndarray, " bytes"], at: Column) -> tuple[Column, Column, Column]:
    """The type and size of the vectors that start at these places, and where their values start."""
    first = data[at].astype(np.int64)
    size, start = first >> 4, at + 1
    if (long := size == _LONG).any():
        size[long], start[long] = _integer(data, start[long])
    return first & 15, size, start
