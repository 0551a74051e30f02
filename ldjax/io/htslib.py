"""BCF files and index look-ups, through cyvcf2."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, takewhile

import cyvcf2
from cyvcf2.cyvcf2 import set_htslib_log_level

from ldjax.errors import InputError
from ldjax.io.source import InputFile
from ldjax.panel.region import Region


def htslib_lines(file: InputFile, region: Region | None = None) -> Iterator[bytes]:
    """The file as lines of VCF. A region needs an index."""
    with _reader(file) as reader:
        yield from reader.raw_header.encode().splitlines()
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
        raise InputError(f"{file.name} or its index is truncated or damaged: {error}") from error
