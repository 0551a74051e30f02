"""Which reader a file needs. Each is named as `module:function`, and imported only if it is the one."""

import re
from collections.abc import Callable
from itertools import islice
from pkgutil import resolve_name

from ldjax.io.filesets import beside, split_name
from ldjax.io.source import InputFile
from ldjax.io.text import read_lines
from ldjax.panel.store import Spool
from ldjax.runtime.errors import InputError

Reader = Callable[[InputFile, str | None, list[str] | None, Spool], None]
"""Takes a file, a region and the names of samples, and fills the spool in map order."""

BY_SUFFIX: dict[str, str | None] = {
    ".vcf": None,
    ".bcf": None,
    ".bed": "plink:read_plink",
    ".pgen": "plink:read_plink",
    ".ped": "linkage:read_ped",
}
BY_HEADING: dict[str, str | None] = {
    r"\A(BCF|\s*(##fileformat=VCF|#CHROM))": None,
    r'(?i)(^|[\r\n])[^\S\r\n]*"?rs#[\s",;]': "hapmap:read_dump",
    r'(?i)alleles[\s",;]+chrom[\s",;]+pos[\s",;]+strand': "hapmap:read_dump",
    r'(?i)\A[\s"]*rsID[\s",;]+(position|phys_position)': "hapmap:read_phased",
}
"""Patterns that are sought, in this order, in the start of a file with any other suffix."""
_TABLES = (".csv", ".tsv", ".tab", ".txt")


def reader_for(file: InputFile) -> Reader | None:
    """The reader of a file. `None` stands for VCF and BCF, whose reader also refuses unknown formats."""
    name = _reader_name(file)
    return resolve_name(f"ldjax.io.readers.{name}") if name else None


def _reader_name(file: InputFile) -> str | None:
    suffix = split_name(file.path)[1]
    if suffix in BY_SUFFIX:
        return BY_SUFFIX[suffix]
    if suffix in (".hap", ".haps"):
        return _haps_reader(file)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f'{file.name} is a workbook; save its sheet as "CSV UTF-8"')
    # As text, so that white space means what it does to the readers.
    start = file.start(2**20).decode("utf-8-sig", "replace")
    for heading, reader in BY_HEADING.items():
        if re.search(heading, start):
            return reader
    return "table:read_table" if suffix in _TABLES else None


def _haps_reader(file: InputFile) -> str:
    """Tell apart the files of IMPUTE, SHAPEIT and Haploview, which share a suffix."""
    from ldjax.io.readers.oxford import ALLELES

    rows = [line.text.split() for line in islice(read_lines(file), 2)]
    has_info = beside(file.path, ".info")
    if set(rows[0]) <= ALLELES.keys() and (not has_info or beside(file.path, ".legend")):
        return "oxford:read_impute"
    # Where SHAPEIT has a position, Haploview has an allele; and its lines come in pairs.
    if rows[0][:2] == rows[-1][:2] and len(rows) > 1 and all(len(field) == 1 for field in rows[0][2:3]):
        return "linkage:read_haploview_haps"
    has_sample = beside(file.path, ".sample", ".samples")
    return "linkage:read_haploview_haps" if has_info and not has_sample else "oxford:read_shapeit"
