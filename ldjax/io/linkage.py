"""A line for each person or haplotype: ped, with a map or an info file, and Haploview's haps."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldjax.errors import InputError
from ldjax.io.filesets import split_name
from ldjax.io.people import People, Person
from ldjax.io.sites import Site, choose_sites, contig_of
from ldjax.io.source import InputFile
from ldjax.io.symbols import Symbols, number_alleles
from ldjax.io.text import parse_position, read_lines, read_rows
from ldjax.notices import notice
from ldjax.panel import MISSING, Loci
from ldjax.panel.store import Spool
from ldjax.shapes import Int, Int8, UInt

MAX_ALLELES_HELD = 500_000_000
"""These files are read whole, since their last line has a part in every locus."""
_UNCALLED = {"0", "N", ".", "?", "NA", "-9"}
_UNPHASED = "h"
_BASES = {"1": "A", "2": "C", "3": "G", "4": "T"}


def read_ped(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    site_file = file.companion(".map", ".info")
    haploview = split_name(site_file.path)[1] == ".info"
    loci, numbers, total = _chosen((_read_info if haploview else _read_map)(site_file), region, site_file)
    slots = (2 * numbers[:, None] + np.arange(2)).ravel()
    symbols, everyone, rows = Symbols(), [], []
    why = f"{site_file.name}, with {total:,} sites,"
    for line in read_lines(file):
        fields, text = line.split(6, "family, ID, father, mother, sex, phenotype and alleles")
        if fields[4].lower() in ("sex", "gender"):  # headings, as a spreadsheet invites
            continue
        everyone.append(Person(*fields[:5]))
        rows.append(symbols.parse_exactly(text, 2 * total, line, why).take(slots))
        _check_size(rows, file)
    people = People.choose(everyone, samples, file)
    codes = np.stack([row[slot::2] for row in rows for slot in range(2)]).T
    loci, calls = _number(codes, symbols, loci, file, haploview)
    people.fill(into, [people.genotypes(loci, people.pick(calls), False)])


def read_haploview_haps(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    site_file = file.companion(".info")
    loci, numbers, total = _chosen(_read_info(site_file), region, site_file)
    symbols, owners, rows = Symbols(), list[Person](), []
    why = f"{site_file.name}, with {total:,} sites,"
    for line in read_lines(file):
        fields, text = line.split(2, "family, ID and alleles")
        owners.append(Person(*fields))
        if len(owners) % 2 == 0 and owners[-1] != owners[-2]:
            raise line.error(f"expected the second haplotype of {owners[-2].id}; each person has two lines")
        rows.append(symbols.parse_exactly(text, total, line, why).take(numbers))
        _check_size(rows, file)
    if len(owners) % 2:
        raise InputError(f"{file.name} is truncated: {owners[-1].id} has one line, and each person needs two")
    people = People.choose(owners[::2], samples, file)
    codes = np.ascontiguousarray(np.stack(rows).T)
    unphased = codes == symbols[_UNPHASED]
    codes[unphased] = symbols["0"]
    unphased = unphased[:, ::2] | unphased[:, 1::2]
    loci, calls = _number(codes, symbols, loci, file, True)
    known = unphased & (loci.num_alleles == 2)[:, None]
    calls[unphased], calls[known] = MISSING, (0, 1)
    if lost := np.count_nonzero(unphased & ~known):
        notice(f"{lost:,} calls of {_UNPHASED} count as missing, as their sites do not show two alleles")
    people.fill(into, [people.genotypes(loci, people.pick(calls), people.pick(~unphased))])


def _chosen(
    listed: Iterator[Site], region: str | None, site_file: InputFile
) -> tuple[Loci, Int[np.ndarray, " loci"], int]:
    """The loci, the number of each in the file, and how many the file has."""
    with choose_sites(listed, region, site_file) as sites:
        return sites.take_loci(slice(None)), sites.arrival.astype(int), sites.total


def _check_size(rows: list[np.ndarray], file: InputFile) -> None:
    if len(rows) * len(rows[0]) > MAX_ALLELES_HELD:
        raise InputError(
            f"{file.name} has over {MAX_ALLELES_HELD:,} alleles, the limit for a file with a line for each "
            "person; choose a region, or convert it to VCF or PLINK's bed, which have no such limit"
        )


def _number(
    codes: UInt[np.ndarray, "loci slots"], symbols: Symbols, loci: Loci, file: InputFile, haploview: bool
) -> tuple[Loci, Int8[np.ndarray, "loci people 2"]]:
    calls, alleles = number_alleles(
        np.ascontiguousarray(codes), symbols, _UNCALLED, lambda v: f"site {loci.ids[v]} of {file.name}"
    )
    # A file with only 1 and 2 numbers each site's two alleles, and does not mean A and C.
    if haploview and {"3", "4"} & (names := set().union(*alleles)) and names <= {*_BASES, "N"}:
        alleles = tuple(tuple([_BASES.get(name, name) for name in own]) for own in alleles)
    return replace(loci, alleles=alleles, has_ref=False), calls.reshape(len(loci), -1, 2)


def _read_map(file: InputFile) -> Iterator[Site]:
    rows = read_rows(file, (3, 4), "contig, ID, centimorgans and position")
    return (Site(row[0], parse_position(row[-1], line), (), row[1]) for line, row in rows)


def _read_info(file: InputFile) -> Iterator[Site]:
    contig = contig_of(file)
    for line in read_lines(file):
        (name, position), note = line.split(2, "an ID and a position")
        if re.fullmatch(r"\d{1,3}( \d{3})+", " ".join([position, *note.split()])) and "\t" not in note:
            raise line.error(f"is the position {position} {note}? Write it without spaces")
        yield Site(contig, parse_position(position, line), (), name)
