"""HapMap's phased files and genotype dumps, the latter also as TASSEL writes them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, starmap
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.readers.people import People, Person
from ldjax.io.readers.sites import Site, choose_sites, contig_of
from ldjax.io.readers.symbols import Symbols, drop_missing_codes, number_alleles
from ldjax.io.source import InputFile
from ldjax.io.text import Line, open_text, parse_position, read_lines
from ldjax.panel import ABSENT, Genotypes, Loci
from ldjax.panel.store import Spool, block_loci
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import UInt

_UNCALLED = {"N", "?", "."}
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-", "NA": "NN"}
_IUPAC |= dict.fromkeys(("00", "X", "XX"), "NN")
_CALL = re.compile(r"([ACGTNDI+?.-])/?([ACGTNDI+?.-])?")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def read_phased(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a phased file. NAME_A and NAME_B are one person; a lone NAME_A, as of a duo, is haploid."""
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
    pairs = np.array([(own[0], own[-1]) for own in slots.values()])[people.index]

    def site(line: Line) -> Site:
        (name, position), _ = line.split(2, layout)
        return contig, parse_position(position, line), (), name

    def decode(loci: Loci, lines: list[Line]) -> Genotypes:
        symbols, uncalled = Symbols(), {*_UNCALLED, "-", "0", "NA"}
        rows = [
            symbols.parse_exactly(line.split(2, layout)[1], len(columns), line, "the header")
            for line in lines
        ]
        haplotypes, alleles = number_alleles(np.stack(rows), symbols, uncalled, loci.ids.__getitem__)
        calls = haplotypes.take(pairs, axis=1)
        calls[:, pairs[:, 0] == pairs[:, 1], 1] = ABSENT
        return people.genotypes(replace(loci, alleles=alleles), calls, True)

    with choose_sites(map(site, _body(file)), region, file) as sites:
        batches = sites.with_lines(_body(file), block_loci(len(columns)))
        people.fill(into, starmap(decode, batches), sites.human_codes)


def read_dump(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a dump of unphased genotypes, and turn the alleles of sites on the - strand to the + strand."""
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

    turned = 0

    def listed() -> Iterator[Site]:
        trios = False
        for line in _body(file):
            fields = line.text.split(separator, leading)
            if len(fields) <= leading:
                raise line.error(f"found {len(fields)} of {len(columns):,} columns; is the file truncated?")
            name, spelt, contig, position = (field.strip() for field in fields[:4])
            pair = tuple(dict.fromkeys(a for a in spelt.upper().split("/") if len(a) == 1))
            yield contig, parse_position(position, line), pair, name
            trios |= "trios" in fields[9]
        if trios and not pedigree and samples is None:
            notice(
                f"{file.name} holds trios but no pedigree, so all are used; name the parents with --samples"
            )

    def decode(loci: Loci, lines: list[Line]) -> Genotypes:
        nonlocal turned
        cells, symbols, rows, reverse = Symbols(), Symbols(), [], []
        for line in lines:
            fields = line.text.split(separator, leading)
            rows.append(cells.parse_exactly(fields[-1], len(everyone), line, "the header"))
            reverse.append(fields[4].strip() in ("-", "\N{EN DASH}", "\N{MINUS SIGN}"))
        codes = _split_calls(np.stack(rows), cells, symbols, header)
        calls, alleles = number_alleles(codes, symbols, _UNCALLED, loci.ids.__getitem__, loci.alleles)
        alleles = drop_missing_codes(calls, alleles, loci.alleles)
        turned += sum(reverse)
        alleles = tuple(
            tuple(name.translate(_COMPLEMENT) for name in own) if turn else own
            for own, turn in zip(alleles, reverse, strict=True)
        )
        loci = replace(loci, alleles=alleles)
        return people.genotypes(loci, people.pick(calls.reshape(len(loci), -1, 2)), False)

    with choose_sites(listed(), region, file) as sites:
        batches = sites.with_lines(_body(file), block_loci(len(everyone)))
        people.fill(into, starmap(decode, batches), sites.human_codes)
    if turned:
        notice(f"turned the alleles of {turned:,} sites from the - strand to the + strand")


def _body(file: InputFile) -> Iterator[Line]:
    return islice(read_lines(file), 1, None)


def _pedigree(file: InputFile) -> dict[str, Person]:
    """The people in the head of a dump, where Haploview allows lines of a ped file after #@."""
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
    """Split each call, which is two letters or one IUPAC code, into the symbols of its two alleles."""
    pairs = np.zeros((len(cells), 2), np.uint8)
    for cell in sorted(cells.used(codes)):
        if not (call := _CALL.fullmatch(_IUPAC.get(cell.upper(), cell.upper()))):
            raise header.error(f"a sample's column holds {cell[:20]!r}, not a call such as AG, R or NN")
        pairs[cells[cell]] = symbols[call[1]], symbols[call[2] or call[1]]
    return pairs.view(np.uint16)[:, 0][codes].view(np.uint8)
