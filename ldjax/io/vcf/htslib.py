"""BCF files and index look-ups, through cyvcf2."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, takewhile

import cyvcf2
from cyvcf2.cyvcf2 import set_htslib_log_level
from isal import igzip

from ldjax.io.source import InputFile
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError


class HtslibError(InputError):
    """htslib could not read a file, or not through its index."""


def htslib_lines(file: InputFile, region: Region | None = None) -> Iterator[bytes]:
    """The file as lines of VCF. A region needs an index."""
    with _reader(file) as reader:
        yield from reader.raw_header.encode().splitlines()
        if region is not None and region.start == 0 and file.start(3) == b"BCF":
            numbers = [reader.seqnames.index(name) for name in region.contigs]
            if any(_first_position(file, number) == 0 for number in numbers):
                raise HtslibError("the index of a BCF file cannot find a record at position 0")
        parts = [reader] if region is None else (_in_region(reader, name, region) for name in region.contigs)
        for record in chain.from_iterable(parts):
            yield str(record).encode().rstrip()


def _in_region(reader: cyvcf2.VCF, contig: str, region: Region) -> Iterator[cyvcf2.Variant]:
    """A query ends silently at a damaged block. So it only finds the start, and plain reading goes on."""
    # Braces set off a name that holds a colon.
    query = reader(f"{{{contig}}}:{max(region.start, 1)}-{region.end}")
    with warnings.catch_warnings(action="ignore"):  # of an empty region, which the caller reports
        first = next(query, None)
    if first is not None:
        yield first
        # `start` counts from 0, and unlike `POS` it does not wrap around at 2**31.
        yield from takewhile(lambda record: contig == record.CHROM and record.start < region.end, reader)


def _first_position(file: InputFile, contig: int) -> int | None:
    """The POS of a contig's first record in a BCF file, found through its CSI index (CSIv1 specification)."""
    with igzip.open(f"{file.path}.csi", "rb") as stream:
        index = stream.read()
    at = 20 + struct.unpack_from("<i", index, 12)[0]
    offsets: list[int] = []
    for _ in range(contig + 1):
        (bins,), at, offsets = struct.unpack_from("<i", index, at), at + 4, []
        for _ in range(bins):
            chunks, start = struct.unpack_from("<iQ", index, at + 12)
            offsets.append(start)
            at += 16 + 16 * chunks
    if not offsets:
        return None
    block, inside = divmod(min(offsets), 2**16)
    with file.path.open("rb") as raw:
        raw.seek(block)
        with igzip.open(raw, "rb") as stream:
            return struct.unpack_from("<i", stream.read(inside + 16), inside + 12)[0] + 1


def indexed_contigs(file: InputFile) -> list[str]:
    with _reader(file) as reader:
        return list(reader.seqnames)


@contextmanager
def _reader(file: InputFile) -> Iterator[cyvcf2.VCF]:
    set_htslib_log_level(0)
    try:
        with closing(cyvcf2.VCF(str(file.path))) as reader:
            yield reader
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise HtslibError(f"{file.name} or its index is truncated or damaged: {error}") from error
