"""Which reader a file needs. Each is imported only when it is the one."""

import re
from collections.abc import Callable
from itertools import islice

from ldjax.io.filesets import beside, split_name
from ldjax.io.source import InputFile
from ldjax.panel.store import Spool
from ldjax.runtime.errors import InputError

Reader = Callable[[InputFile, str | None, list[str] | None, Spool], None]
"""Takes a file, a region and the names of samples, and fills the spool in map order."""

_TABLES = (".csv", ".tsv", ".tab", ".txt")
_VCF_START = re.compile(rb"BCF|(\xef\xbb\xbf)?\s*(##fileformat=VCF|#CHROM)")
_DUMP_HEADING = re.compile(
    r'(^|[\r\n])[^\S\r\n]*"?rs#[\s",;]|alleles[\s",;]+chrom[\s",;]+pos[\s",;]+strand', re.I
)


def reader_for(file: InputFile) -> Reader | None:
    """`None` stands for VCF and BCF, whose reader also refuses whatever has no known format."""
    suffix = split_name(file.path)[1]
    if suffix in (".vcf", ".bcf"):
        return None
    if suffix in (".bed", ".pgen"):
        from ldjax.io.readers.plink import read_plink

        return read_plink
    if suffix == ".ped":
        from ldjax.io.readers.linkage import read_ped

        return read_ped
    if suffix in (".hap", ".haps"):
        return _haps_reader(file)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f'{file.name} is a workbook; save its sheet as "CSV UTF-8"')
    if _VCF_START.match(start := file.start(2**20)):
        return None
    # As text, so that white space means what it does to the readers.
    text = start.decode("utf-8-sig", "replace")
    if _DUMP_HEADING.search(text):
        from ldjax.io.readers.hapmap import read_dump

        return read_dump
    if re.match(r'[\s"]*rsID[\s",;]+(position|phys_position)', text, re.I):
        from ldjax.io.readers.hapmap import read_phased

        return read_phased
    if suffix in _TABLES:
        from ldjax.io.readers.table import read_table

        return read_table
    return None


def _haps_reader(file: InputFile) -> Reader:
    """Three formats share the suffix."""
    from ldjax.io.readers.linkage import read_haploview_haps
    from ldjax.io.readers.oxford import ALLELES, read_impute, read_shapeit
    from ldjax.io.text import read_lines

    rows = [line.text.split() for line in islice(read_lines(file), 2)]
    if set(rows[0]) <= ALLELES.keys() and not (
        beside(file.path, ".info") and not beside(file.path, ".legend")
    ):
        return read_impute
    # Where SHAPEIT has a position, Haploview has an allele; and its lines come in pairs.
    if rows[0][:2] == rows[-1][:2] and len(rows) > 1 and all(len(field) == 1 for field in rows[0][2:3]):
        return read_haploview_haps
    has_sample = beside(file.path, ".sample", ".samples")
    return read_haploview_haps if beside(file.path, ".info") and not has_sample else read_shapeit
