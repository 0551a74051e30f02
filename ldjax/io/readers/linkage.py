"""Formats with a line for each person or haplotype: ped, with a map or info file, and Haploview's haps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.filesets import split_name
from ldjax.io.readers.people import People, Person
from ldjax.io.readers.sites import ChosenSites, Site, choose_sites, contig_of
from ldjax.io.readers.symbols import Symbols, drop_missing_codes, number_alleles
from ldjax.io.source import InputFile
from ldjax.io.text import as_rows, parse_position, position_in, read_lines
from ldjax.panel import MISSING, Loci
from ldjax.panel.store import Spool
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int8, UInt

MAX_ALLELES_HELD = 500_000_000
"""The limit on these files, which are read whole since every line has a part in every locus."""
_UNCALLED = {"0", "00", "000", "N", "n", "NN", ".", "?", "NA", "na", "N/A", "#N/A", "NaN", "nan", "-9", "-1"}
_UNPHASED = "h"
_BASES = {"1": "A", "2": "C", "3": "G", "4": "T"}


def read_ped(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a ped file: six columns about a person, and then two alleles for each site."""
    site_file = file.companion(".map", ".info")
    haploview = split_name(site_file.path)[1] == ".info"
    loci, sites = _chosen((_read_info if haploview else _read_map)(site_file), region, site_file)
    slots = (2 * sites.arrival.astype(int)[:, None] + np.arange(2)).ravel()
    symbols, everyone, rows, compound = Symbols(), [], [], None
    why = f"{site_file.name}, with {sites.total:,} sites,"
    for line in read_lines(file):
        fields, text = line.split(6, "family, ID, father, mother, sex, phenotype and alleles")
        if fields[4].lower() in ("sex", "gender"):  # headings, as a spreadsheet invites
            continue
        everyone.append(Person(*fields[:5]))
        if (row := _split_compound(text, 2 * sites.total)) is None:
            row = symbols.parse_exactly(text, 2 * sites.total, line, why)
        else:
            compound = compound or line
        if compound and any(len(name) > 1 and name not in _UNCALLED for name in islice(symbols, 128, None)):
            raise compound.error(f"found fewer values than {why} calls for; is a file truncated?")
        rows.append(row.take(slots))
        _check_size(rows, file)
    people = People.choose(everyone, samples, file)
    codes = np.stack([row[slot::2] for row in rows for slot in range(2)]).T
    loci, calls = _number_alleles(codes, symbols, loci, file, haploview)
    people.fill(into, [people.genotypes(loci, people.pick(calls), False)], sites.human_codes)


def read_haploview_haps(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a file with two lines for each person, where h stands for a heterozygote of unknown phase."""
    site_file = file.companion(".info")
    loci, sites = _chosen(_read_info(site_file), region, site_file)
    symbols, owners, rows = Symbols(), list[Person](), []
    why = f"{site_file.name}, with {sites.total:,} sites,"
    for line in read_lines(file):
        fields, text = line.split(2, "family, ID and alleles")
        owners.append(Person(*fields))
        if len(owners) % 2 == 0 and owners[-1] != owners[-2]:
            raise line.error(f"expected the second haplotype of {owners[-2].id}; each person has two lines")
        rows.append(symbols.parse_exactly(text, sites.total, line, why).take(sites.arrival))
        _check_size(rows, file)
    if len(owners) % 2:
        raise InputError(f"{file.name} is truncated: {owners[-1].id} has one line, and each person needs two")
    people = People.choose(owners[::2], samples, file)
    codes = np.ascontiguousarray(np.stack(rows).T)
    unphased = codes == symbols[_UNPHASED]
    codes[unphased] = symbols["0"]
    unphased = unphased[:, ::2] | unphased[:, 1::2]
    loci, calls = _number_alleles(codes, symbols, loci, file, True)
    known = unphased & (loci.num_alleles == 2)[:, None]
    calls[unphased], calls[known] = MISSING, (0, 1)
    if lost := np.count_nonzero(unphased & ~known):
        notice(f"{lost:,} calls of {_UNPHASED} count as missing, as their sites do not show two alleles")
    people.fill(into, [people.genotypes(loci, people.pick(calls), people.pick(~unphased))], sites.human_codes)


def _chosen(listed: Iterator[Site], region: str | None, site_file: InputFile) -> tuple[Loci, ChosenSites]:
    """The sites to be read, in memory, and where they lie in the file."""
    with choose_sites(listed, region, site_file) as sites:
        return sites.take_loci(slice(None)), sites


def _split_compound(text: str, count: int) -> UInt[np.ndarray, " count"] | None:
    """The `count` alleles of a line that joins them, as in `AC GG`. None for any other line."""
    # Alleles that stand apart take a longer line, which spares most lines the split.
    if len(text) >= 2 * count - 1 and text[1:2].isspace() and text[-2:-1].isspace():
        return None
    fields = text.split()
    if len(fields) >= count:
        return None
    joined = "".join(["00" if len(field) > 1 and field in _UNCALLED else field for field in fields])
    return np.frombuffer(joined.encode(), np.uint8) if len(joined) == count and joined.isascii() else None


def _check_size(rows: list[np.ndarray], file: InputFile) -> None:
    if len(rows) * len(rows[0]) > MAX_ALLELES_HELD:
        raise InputError(
            f"{file.name} has over {MAX_ALLELES_HELD:,} alleles, the limit for a file with a line for each "
            "person; choose a region, or convert it to VCF or PLINK's bed, which have no such limit"
        )


def _number_alleles(
    codes: UInt[np.ndarray, "loci slots"], symbols: Symbols, loci: Loci, file: InputFile, haploview: bool
) -> tuple[Loci, Int8[np.ndarray, "loci people 2"]]:
    """The loci with the alleles that their calls show, and the calls as numbers."""
    calls, alleles = number_alleles(
        np.ascontiguousarray(codes), symbols, _UNCALLED, lambda v: f"site {loci.ids[v]} of {file.name}"
    )
    alleles = drop_missing_codes(calls, alleles)
    # A file with only 1 and 2 numbers each site's two alleles, and does not mean A and C.
    if haploview and {"3", "4"} & (names := set().union(*alleles)) and names <= {*_BASES, "N"}:
        alleles = tuple(tuple([_BASES.get(name, name) for name in own]) for own in alleles)
    return replace(loci, alleles=alleles), calls.reshape(len(loci), -1, 2)


def _read_map(file: InputFile) -> Iterator[Site]:
    for line, row in as_rows(read_lines(file), 3, "contig, ID, centimorgans and position"):
        position = parse_position(row[-1], line) if len(row) < 5 else position_in(row, 3, line)
        yield row[0], position, (), row[1]


def _read_info(file: InputFile) -> Iterator[Site]:
    contig = contig_of(file)
    for line in read_lines(file):
        fields, note = line.split(2, "an ID and a position")
        yield contig, position_in(fields + note.split(), 1, line), (), fields[0]
