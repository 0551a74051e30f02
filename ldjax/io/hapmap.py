"""HapMap's phased files and genotype dumps, the latter also as TASSEL writes them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from jaxtyping import Int, UInt

from ldjax.io.people import People, Person
from ldjax.io.sites import Site, choose_sites, contig_of
from ldjax.io.source import InputFile
from ldjax.io.symbols import Symbols, number_alleles
from ldjax.io.text import Line, open_text, parse_position, read_lines
from ldjax.notices import notice
from ldjax.panel import ABSENT, Genotypes

_UNCALLED = {"N", "?", "."}
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-", "NA": "NN"}
_CALL = re.compile(r"([ACGTNDI+?.-])/?([ACGTNDI+?.-])?")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def read_phased(file: InputFile, region: str | None, samples: list[str] | None) -> Genotypes:
    """Columns NAME_A and NAME_B are one person. A lone NAME_A, as in files of duos, is a haploid one."""
    header = next(read_lines(file))
    columns = header.text.split()[2:]
    slots: dict[str, list[int]] = {}
    for column, name in enumerate(columns):
        own = slots.setdefault(name[:-2], [])
        if name[-2:] not in ("_A", "_B") or name in [columns[other] for other in own]:
            raise header.error(f"expected a new NAME_A or NAME_B in each column, but found {name!r}")
        own.append(column)
    people = People.choose([Person("", name) for name in slots], samples, file)
    contig, layout = contig_of(file), "ID, position and alleles"
    sites = []
    for number, line in enumerate(_body(file)):
        (name, position), _ = line.split(2, layout)
        sites.append(Site(contig, parse_position(position, line), (), name, number))
    loci, numbers = choose_sites(sites, region, file)

    symbols = Symbols()
    rows = {
        row: symbols.parse_exactly(line.split(2, layout)[1], len(columns), line, "the header")
        for row, line in _chosen(file, numbers)
    }
    codes = np.stack([rows.pop(row) for row in range(len(loci))])
    haplotypes, alleles = number_alleles(codes, symbols, {*_UNCALLED, "-", "0", "NA"}, loci.ids.__getitem__)
    pairs = np.array([(own[0], own[-1]) for own in slots.values()])[people.index]
    calls = haplotypes.take(pairs, axis=1)
    calls[:, pairs[:, 0] == pairs[:, 1], 1] = ABSENT
    return people.genotypes(replace(loci, alleles=alleles, has_ref=False), calls, True)


def read_dump(file: InputFile, region: str | None, samples: list[str] | None) -> Genotypes:
    header = next(read_lines(file))
    # With tabs between columns, a name may hold a space.
    separator = "\t" if header.text.count("\t") >= 10 else None
    columns = [name.strip() for name in header.text.split(separator)]
    leading = 11 if "".join(columns[10:11]).lower().replace("_", "") == "qccode" else 10
    if len(columns) < leading or not columns[9].lower().startswith("panel"):
        raise header.error(
            "expected the columns rs#, alleles, chrom, pos, strand, ..., panelLSID and samples"
        )
    pedigree = _pedigree(file)
    everyone = [pedigree.get(name, Person("", name)) for name in columns[leading:]]
    people = People.choose(everyone, samples, file)

    sites, reverse, trios = [], [], False
    for number, line in enumerate(_body(file)):
        fields = line.text.split(separator, leading)
        if len(fields) <= leading:
            raise line.error(f"found {len(fields)} of {len(columns):,} columns; is the file truncated?")
        name, listed, contig, position, strand = (field.strip() for field in fields[:5])
        pair = tuple(dict.fromkeys(a for a in listed.upper().split("/") if len(a) == 1))
        sites.append(Site(contig, parse_position(position, line), pair, name, number))
        reverse.append(strand in ("-", "\N{EN DASH}", "\N{MINUS SIGN}"))
        trios |= "trios" in fields[9]
    if trios and not pedigree and samples is None:
        notice(f"{file.name} holds trios but no pedigree, so all are used; name the parents with --samples")
    loci, numbers = choose_sites(sites, region, file)

    cells, symbols = Symbols(), Symbols()
    rows = {
        row: cells.parse_exactly(line.text.split(separator, leading)[-1], len(everyone), line, "the header")
        for row, line in _chosen(file, numbers)
    }
    codes = _split_calls(np.stack([rows.pop(row) for row in range(len(loci))]), cells, symbols, header)
    calls, alleles = number_alleles(codes, symbols, _UNCALLED, loci.ids.__getitem__, loci.alleles)
    if (flip := np.array(reverse)[numbers]).any():
        notice(f"turned the alleles of {np.count_nonzero(flip):,} sites from the - strand to the + strand")
        alleles = tuple(
            tuple(name.translate(_COMPLEMENT) for name in own) if turn else own
            for own, turn in zip(alleles, flip, strict=True)
        )
    loci = replace(loci, alleles=alleles, has_ref=False)
    return people.genotypes(loci, people.pick(calls.reshape(len(loci), -1, 2)), False)


def _body(file: InputFile) -> Iterator[Line]:
    return islice(read_lines(file), 1, None)


def _chosen(file: InputFile, numbers: Int[np.ndarray, " loci"]) -> Iterator[tuple[int, Line]]:
    """The line of each locus, in the file's order."""
    row_of = {number: row for row, number in enumerate(numbers.tolist())}
    return ((row_of[number], line) for number, line in enumerate(_body(file)) if number in row_of)


def _pedigree(file: InputFile) -> dict[str, Person]:
    """Haploview takes lines of a ped file, after #@, from the head of a dump."""
    people = {}
    with open_text(file) as stream:
        for text in stream:
            if text.strip() and not text.startswith("#"):
                break
            if text.startswith("#@") and len(fields := text[2:].split()) >= 5:
                people[fields[1]] = Person(*fields[:5])
    return people


def _split_calls(
    codes: UInt[np.ndarray, "loci people"], cells: Symbols, symbols: Symbols, header: Line
) -> UInt[np.ndarray, "loci slots"]:
    """Two alleles for each call, which is two letters or one letter of IUPAC's."""
    pairs = np.zeros((len(cells), 2), np.uint8)
    for cell in sorted(cells.used(codes)):
        if not (call := _CALL.fullmatch(_IUPAC.get(cell.upper(), cell.upper()))):
            raise header.error(f"a sample's column holds {cell[:20]!r}, not a call such as AG, R or NN")
        pairs[cells[cell]] = symbols[call[1]], symbols[call[2] or call[1]]
    return pairs.view(np.uint16)[:, 0][codes].view(np.uint8)
