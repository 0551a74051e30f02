"""The records of a VCF or BCF file, as lines of text.

htslib decodes BCF and follows indexes. Plain reading of VCF does without it: that is several times
faster, keeps each field exactly as it was written, and notices every truncated or ragged line.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import igzip

from ldjax.errors import InputError
from ldjax.io.bgzf import END_MARKER, is_bgzf
from ldjax.io.source import InputFile
from ldjax.panel.filters import find_samples
from ldjax.panel.region import Region

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_CONTIG_LINE = re.compile(rb"##contig=<(?:.*?,)??ID=([^,>]+)")

_QUOTED_CELL = re.compile(rb'(?<![^\t])"((?:[^"\t]|"")*)"(?![^\t])')


class Record(NamedTuple):
    contig: str
    position: int
    alleles: tuple[str, ...]
    id: str
    fixed: list[bytes]
    """The eight columns from CHROM to INFO."""
    keys: list[bytes]
    """The FORMAT column."""
    cells: bytes
    """The columns of all the file's samples."""

    @property
    def place(self) -> str:
        return f"{self.contig}:{self.position}"


class VcfFile:
    """A file's header, and the records of a region."""

    def __init__(self, file: InputFile, samples: Iterable[str] | None = None):
        head, tail = file.ends(len(END_MARKER))
        self.file = file
        self._gzipped = file.is_gzip()
        self._indexed = is_bgzf(head) and _has_current_index(file.path)
        self.ends_in_mid_line = not self._gzipped and head.startswith(b"#") and not tail.endswith(b"\n")
        self.meta, everyone = self._header()
        self.num_columns = len(everyone)
        self.columns = np.arange(len(everyone)) if samples is None else find_samples(samples, everyone)
        self.samples = tuple(everyone[column] for column in self.columns)

    @property
    def declared_contigs(self) -> list[str]:
        found = filter(None, map(_CONTIG_LINE.match, self.meta))
        return list(dict.fromkeys(match[1].decode(errors="replace") for match in found))

    def region(self, text: str | None) -> Region | None:
        if text is None:
            return None
        if self._indexed:
            from ldjax.io.htslib import indexed_contigs

            return Region.parse(text, indexed_contigs(self.file))
        return Region.parse(text, dict.fromkeys(record.contig for record in self.records()))

    def records(self, region: Region | None = None, *, verbatim: bool = False) -> Iterator[Record]:
        """In file order. `verbatim` forgoes the index, because htslib writes numbers in its own way."""
        if region is not None and self._indexed and not verbatim:
            from ldjax.io.htslib import htslib_lines

            lines = htslib_lines(self.file, region)
        else:
            lines = self._lines()
        for line in lines:
            # Joined files repeat the header, and theirs might list other samples.
            if line.startswith(b"#CHROM") and line != self._column_line:
                raise InputError(f"{self.file.name} has a second #CHROM line, which differs from the first")
            if not line.startswith(b"#"):
                record = self._split(line)
                # An index also gives deletions that start before the region and reach into it.
                if region is None or region.holds(record.contig, record.position):
                    yield record

    def _lines(self) -> Iterator[bytes]:
        """Without blank ones or line ends."""
        with self.file.reading(), (igzip.open if self._gzipped else open)(self.file.path, "rb") as stream:
            start = stream.read(4)
            if start.startswith(b"BCF"):
                from ldjax.io.htslib import htslib_lines

                yield from htslib_lines(self.file)
            elif start.removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"#", b'"', b""):
                stream.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
                yield from _unquoted(filter(None, map(bytes.rstrip, stream)))

    def _header(self) -> tuple[list[bytes], list[str]]:
        meta: list[bytes] = []
        with closing(self._lines()) as lines:  # type: ignore[type-var]
            for line in lines:
                if line.startswith(b"#CHROM"):
                    self._column_line = line
                    return meta, self._sample_names(line)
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
            raise InputError(f"{self.file.name} names these samples more than once: {', '.join(repeated)}")
        return columns[9:]

    def _split(self, line: bytes) -> Record:
        try:
            *fixed, keys, cells = line.split(b"\t", 9)
            contig, position, name, ref, alt, _, _, _ = fixed
            if not (position.isdigit() and len(position) < 19 and contig and ref and alt):
                raise ValueError
            alleles = (ref.decode(),) if alt == b"." else (ref.decode(), *alt.decode().strip('"').split(","))
            return Record(
                contig.decode(), int(position), alleles, name.decode() or ".", fixed, keys.split(b":"), cells
            )
        except ValueError as error:
            raise InputError(
                f"{self.file.name} is truncated or malformed at {line[:40].decode(errors='replace')!r}: "
                "a record is UTF-8 text, with tabs between columns, a whole number in POS, and samples"
            ) from error


def _unquoted(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A spreadsheet quotes each cell that holds a comma or a quote, and the header always has some."""
    quoted = False
    for line in lines:
        quoted = quoted or line.startswith(b'"#')
        if quoted and b'"' in line:
            line = _QUOTED_CELL.sub(lambda cell: cell[1].replace(b'""', b'"'), line).rstrip()
        if line:
            yield line


def _has_current_index(path: Path) -> bool:
    """An index older than its file may point to the wrong records, and reading all of it is always right."""
    indexes = [index for suffix in (".csi", ".tbi") if (index := Path(f"{path}{suffix}")).is_file()]
    written = int(path.stat().st_mtime)
    return bool(indexes) and all(index.stat().st_mtime >= written for index in indexes)
