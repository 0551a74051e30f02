"""The records of a VCF or BCF file, as lines of text.

htslib decodes BCF and follows indexes. Plain reading of VCF does without it: that is several times
faster, keeps each field exactly as it was written, and notices every truncated or ragged line.
"""

import codecs
import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, compress, repeat
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from isal import igzip

from ldjax.io.bgzf import END_MARKER, is_bgzf
from ldjax.io.source import InputFile
from ldjax.panel.filters import find_samples
from ldjax.panel.variants.alleles import with_lengths
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError, listed

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_CONTIG_LINE = re.compile(rb"##contig=<(?:.*?,)??ID=([^,>]+)")

BATCH_BYTES = 2**20
"""Small enough for the arrays of a batch to stay in the processor's cache."""
_HASH, _QUOTE = b'#"'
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


class Batch(NamedTuple):
    """Consecutive records, column by column, which spares making an object for each."""

    contig: Sequence[str]
    position: Sequence[int]
    alleles: Sequence[tuple[str, ...]]
    ids: Sequence[str]
    formats: Sequence[bytes]
    cells: Sequence[bytes]
    lines: Sequence[bytes]

    def record(self, row: int) -> Record:
        *fixed, keys, cells = self.lines[row].split(b"\t", 9)
        site = self.contig[row], self.position[row], self.alleles[row], self.ids[row]
        return Record(*site, fixed, keys.split(b":"), cells)

    def only(self, kept: Sequence[bool]) -> Batch:
        return self if all(kept) else Batch(*(list(compress(column, kept)) for column in self))  # type: ignore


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
        self.samples = tuple(everyone[column] for column in self.columns.tolist())

    @property
    def declared_contigs(self) -> list[str]:
        found = filter(None, map(_CONTIG_LINE.match, self.meta))
        return list(dict.fromkeys(match[1].decode(errors="replace") for match in found))

    def region(self, text: str | None) -> Region | None:
        if text is None:
            return None
        if self._indexed:
            from ldjax.io.vcf.htslib import indexed_contigs

            return Region.parse(text, indexed_contigs(self.file))
        names = (line[: line.find(b"\t")] for line in chain.from_iterable(self._body(self._lines())))
        return Region.parse(text, [name.decode(errors="replace") for name in dict.fromkeys(names)])

    def records(self, region: Region | None = None, *, verbatim: bool = False) -> Iterator[Record]:
        for batch in self.batches(region, verbatim=verbatim):
            yield from map(batch.record, range(len(batch.cells)))

    def batches(self, region: Region | None = None, *, verbatim: bool = False) -> Iterator[Batch]:
        """In file order. `verbatim` forgoes the index, because htslib writes numbers in its own way."""
        given = Counter[str]()
        if region is not None and self._indexed and not verbatim:
            from ldjax.io.vcf.htslib import HtslibError, htslib_lines

            # htslib refuses some valid files, such as those with VCF 4.4's leading phase marks. Plain reading
            # then goes on where it stopped, and reports any real damage.
            with suppress(HtslibError):
                for batch in self._batches(_grouped(htslib_lines(self.file, region)), region):
                    given.update(batch.contig)
                    yield batch
                return
        for batch in self._batches(self._lines(), region):
            if given.total():
                batch = batch.only([not _take_one(given, contig) for contig in batch.contig])
            if batch.cells:
                yield batch

    def _batches(self, groups: Iterable[list[bytes]], region: Region | None) -> Iterator[Batch]:
        for batch in map(self._split, self._body(groups)):
            # An index also gives deletions that start before the region and reach into it.
            if region is not None:
                batch = batch.only(
                    list(map(region.holds, batch.contig, batch.position, batch.alleles, strict=True))
                )
            if batch.cells:
                yield batch

    def _body(self, groups: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
        for lines in groups:
            if _HASH in _first_bytes(lines):
                # Joined files repeat the header, and theirs might list other samples.
                if any(line.startswith(b"#CHROM") and line != self._column_line for line in lines):
                    raise InputError(
                        f"{self.file.name} has a second #CHROM line, which differs from the first"
                    )
                lines = [line for line in lines if line[0] != _HASH]
            if lines:
                yield lines

    def _lines(self) -> Iterator[list[bytes]]:
        """A batch at a time, without blank ones or line ends."""
        with self.file.reading(), (igzip.open if self._gzipped else open)(self.file.path, "rb") as stream:
            start = stream.read(4)
            if start.startswith(b"BCF"):
                from ldjax.io.vcf.htslib import htslib_lines

                yield from _grouped(htslib_lines(self.file))
            elif start.removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"#", b'"', b""):
                stream.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
                with closing(_read_ahead(stream)) as groups:
                    yield from _unquoted(groups)

    def _header(self) -> tuple[list[bytes], list[str]]:
        meta: list[bytes] = []
        with closing(self._lines()) as groups:  # type: ignore[type-var]
            for line in chain.from_iterable(groups):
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
            raise InputError(f"{self.file.name} names these samples more than once: {listed(repeated)}")
        return columns[9:]

    def _split(self, lines: list[bytes]) -> Batch:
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
            return Batch(_decoded(contig), positions, alleles, ids, formats, cells, lines)
        except ValueError as error:
            # The first line that fails alone gives the message.
            for line in lines if len(lines) > 1 else ():
                self._split([line])
            raise InputError(
                f"{self.file.name} is truncated or malformed at {lines[0][:40].decode(errors='replace')!r}: "
                "a record is UTF-8 text, with tabs between columns, a whole number in POS, and samples"
            ) from error


def _take_one(left: Counter[str], name: str) -> bool:
    if found := left[name] > 0:
        left[name] -= 1
    return found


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


def _read_ahead(stream: IO[bytes]) -> Generator[list[bytes]]:
    """Another thread decompresses the next batch while this one is parsed."""
    with ThreadPoolExecutor(1) as thread:

        def read() -> tuple[bytes, bytes]:
            return stream.read(BATCH_BYTES), stream.readline()

        text, rest = read()
        while text:
            coming = thread.submit(read)
            lines = io.BytesIO(text).readlines()
            if text.endswith(b"\n"):
                lines.append(rest)
            else:
                lines[-1] += rest
            yield list(filter(None, map(bytes.rstrip, lines)))
            text, rest = coming.result()


def _grouped(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    group, size = [], 0
    for line in filter(None, lines):
        group.append(line)
        if (size := size + len(line)) >= BATCH_BYTES:
            yield group
            group, size = [], 0
    yield group


def _unquoted(groups: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
    """A spreadsheet quotes each cell that holds a comma or a quote, and the header always has some."""
    quoted = False
    for lines in groups:
        if quoted or _QUOTE in _first_bytes(lines):
            for row, line in enumerate(lines):
                quoted = quoted or line.startswith(b'"#')
                if quoted and _QUOTE in line:
                    lines[row] = _QUOTED_CELL.sub(lambda cell: cell[1].replace(b'""', b'"'), line).rstrip()
            lines = list(filter(None, lines))
        yield lines


def _has_current_index(path: Path) -> bool:
    """An index older than its file may point to the wrong records, and reading all of it is always right."""
    indexes = [index for suffix in (".csi", ".tbi") if (index := Path(f"{path}{suffix}")).is_file()]
    written = int(path.stat().st_mtime)
    return bool(indexes) and all(index.stat().st_mtime >= written for index in indexes)
