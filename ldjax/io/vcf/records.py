"""An open VCF or BCF file: its header, and the records of a region."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from itertools import batched, chain
from typing import IO

import numpy as np
from isal import igzip

from ldjax.io.bgzf import END_MARKER, is_bgzf
from ldjax.io.source import InputFile
from ldjax.io.vcf import bcf, text
from ldjax.io.vcf.block import Block, SampleColumns
from ldjax.io.vcf.index import Index, read_index
from ldjax.panel.filters import find_samples
from ldjax.panel.store import block_loci
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError, listed

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_CONTIG_LINE = re.compile(rb"##contig=<(?:.*?,)??ID=([^,>]+)")

BLOCK_BYTES = 2**20
"""Small enough for the arrays of a block to stay in the processor's cache."""
_PEEK_BYTES = 2**12
"""Read at a time where only the header or one record is wanted."""


class VcfFile:
    """A VCF or BCF file, of which the people in `samples`, or else all, are to be read."""

    def __init__(self, file: InputFile, samples: Iterable[str] | None = None):
        head, tail = file.ends(len(END_MARKER))
        self.file, self._gzipped, self._blocked = file, file.is_gzip(), is_bgzf(head)
        self.ends_in_mid_line = not self._gzipped and head.startswith(b"#") and not tail.endswith(b"\n")
        self._bcf: bcf.Header | None = None
        start = file.start(4)
        is_text = start.removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"#", b'"', b"")
        with self._stream(0) as stream:
            if start.startswith(b"BCF"):
                self._bcf = bcf.read_header(stream, file.name)
            elif start.startswith(codecs.BOM_UTF8):
                stream.read(len(codecs.BOM_UTF8))
            self._skipped = stream.tell()
            """The bytes of a BCF's header, or of a byte order mark."""
            pieces = iter(lambda: stream.read(_PEEK_BYTES), b"") if is_text else ()
            lines = self._bcf.lines if self._bcf else chain.from_iterable(text.read_lines(pieces))
            self.meta, self._column_line = self._header(lines)
        everyone = self._sample_names(self._column_line)
        chosen = np.arange(len(everyone)) if samples is None else find_samples(samples, everyone)
        self.columns = SampleColumns(file.name, len(everyone), chosen)
        self.samples = tuple(everyone[column] for column in chosen.tolist())

    @property
    def declared_contigs(self) -> list[str]:
        found = filter(None, map(_CONTIG_LINE.match, self.meta))
        return list(dict.fromkeys(match[1].decode(errors="replace") for match in found))

    def region(self, wanted: str | None) -> Region | None:
        """The region that a user's text names, among the contigs that have records."""
        if wanted is None:
            return None
        if self._index:
            return Region.parse(wanted, self._index.contigs)
        if self._bcf:
            contigs = (name for block in self.blocks() for name in block.loci.contig_names)
            return Region.parse(wanted, dict.fromkeys(contigs))
        lines = chain.from_iterable(self._lines(self._pieces(0, BLOCK_BYTES)))
        names = dict.fromkeys(line[: line.find(b"\t")] for line in lines)
        return Region.parse(wanted, [name.decode(errors="replace") for name in names])

    def blocks(self, region: Region | None = None) -> Iterator[Block]:
        """The records of a region, in file order. An index changes only where reading starts and stops."""
        if region is None or not (starts := self._starts(region)):
            yield from filter(len, (_inside(block, region) for block in self._blocks(0, BLOCK_BYTES)))
            return
        for offset, contig in starts:
            for block in self._blocks(offset, BLOCK_BYTES):
                loci = block.loci
                past_end = loci.position[-1] > region.end or loci.contig_names[loci.contig[-1]] != contig
                if past_end or loci.position[0] < region.start:
                    block = _inside(block, replace(region, contig=contig, also=()))
                if block:
                    yield block
                if past_end:
                    break

    def records(self, region: Region | None = None) -> Iterator[text.Record]:
        """The records of `blocks`, one by one and as text."""
        blocks = self.blocks(region)
        if self._bcf:
            lines = map(bytes.rstrip, bcf.as_text(self.file, region))
            groups = map(list, batched(lines, block_loci(self.columns.total), strict=False))
            blocks = (_inside(text.parse_lines(group, self.columns), region) for group in groups)
        return chain.from_iterable(block.records() for block in blocks)  # type: ignore[attr-defined]

    @cached_property
    def _index(self) -> Index | None:
        return read_index(self.file.path, self._bcf.contigs if self._bcf else {}) if self._blocked else None

    def _starts(self, region: Region) -> list[tuple[int, str]] | None:
        """Where to read each of the region's contigs from, if there is an index and it fits the file."""
        if self._index:
            with suppress(LookupError, ValueError, StopIteration, InputError):
                starts = sorted((self._index.offset(name, region.start), name) for name in region.contigs)
                found = (next(self._blocks(offset, _PEEK_BYTES)).loci for offset, _ in starts)
                if [loci.contig_names[loci.contig[0]] for loci in found] == [name for _, name in starts]:
                    return starts
        return None

    def _blocks(self, offset: int, size: int) -> Iterator[Block]:
        pieces = self._pieces(offset, size)
        if self._bcf:
            return bcf.blocks(pieces, self._bcf, self.columns)
        return (text.parse_lines(lines, self.columns) for lines in self._lines(pieces))

    def _lines(self, pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
        return text.without_header(text.read_lines(pieces), self._column_line, self.file.name)

    def _pieces(self, offset: int, size: int) -> Generator[bytes]:
        """The contents from an index's offset on. Another thread decompresses while this one parses."""
        with self._stream(offset) as stream, ThreadPoolExecutor(1) as thread:
            stream.read(0 if offset else self._skipped)
            piece = stream.read(size)
            while piece:
                coming = thread.submit(stream.read, size)
                yield piece
                piece = coming.result()

    @contextmanager
    def _stream(self, offset: int) -> Iterator[IO[bytes]]:
        with self.file.reading(), self.file.path.open("rb") as raw:
            raw.seek(offset >> 16)
            with igzip.open(raw, "rb") if self._gzipped else nullcontext(raw) as stream:
                stream.read(offset & 0xFFFF)
                yield stream

    def _header(self, lines: Iterable[bytes]) -> tuple[list[bytes], bytes]:
        """The ## lines and the #CHROM line."""
        meta: list[bytes] = []
        for line in lines:
            if line.startswith(b"#CHROM"):
                return meta, line
            if not line.startswith(b"#"):
                break
            if line.startswith(b"##"):
                meta.append(line)
        if meta:
            raise InputError(
                f"{self.file.name} is truncated or malformed: its header needs lines that start with ## "
                "and end in LF or CRLF, and then a #CHROM line"
            )
        raise InputError(
            f"{self.file.name} is not a VCF or BCF file (a VCF is UTF-8 text that starts with ##) or a "
            "HapMap file, and its name does not end in .bed, .pgen, .ped, .haps, .hap, .csv or .tsv"
        )

    def _sample_names(self, line: bytes) -> list[str]:
        try:
            columns = line.decode().split("\t")
        except UnicodeDecodeError as error:
            raise InputError(f"{self.file.name} has sample names that are not UTF-8 text") from error
        if tuple(columns[:9]) not in (FIXED_COLUMNS, FIXED_COLUMNS[:8]):
            raise InputError(
                f"{self.file.name} needs the columns {' '.join(FIXED_COLUMNS)}, separated by tabs"
            )
        if len(columns) < 10:
            raise InputError(f"{self.file.name} has no samples")
        if b"\0" in line:
            raise InputError(f"{self.file.name} has a NUL character in its sample names")
        if repeated := [name for name, count in Counter(columns[9:]).items() if count > 1]:
            raise InputError(f"{self.file.name} names these samples more than once: {listed(repeated)}")
        return columns[9:]


def _inside(block: Block, region: Region | None) -> Block:
    if region is None:
        return block
    loci = block.loci
    on_contig = np.array([name in region.contigs for name in loci.contig_names])[loci.contig]
    kept = on_contig & (loci.position >= region.start) & (loci.position <= region.end)
    for row in np.flatnonzero(on_contig & ~kept).tolist() if region.overlapping else ():
        kept[row] = region.holds(region.contig, loci.position.item(row), loci.alleles[row])
    return block.only(kept)
