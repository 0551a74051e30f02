"""PLINK's binary files, bed and pgen, through pgenlib."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pgenlib

from ldjax.io.filesets import split_name
from ldjax.io.readers.people import People, Person
from ldjax.io.readers.sites import ChosenSites, Site, choose_sites
from ldjax.io.readers.symbols import check_allele_counts, drop_alleles
from ldjax.io.source import InputFile
from ldjax.io.text import Line, as_rows, parse_position, position_in, read_lines
from ldjax.panel import MISSING, Genotypes, Loci
from ldjax.panel.store import Spool, block_loci
from ldjax.panel.variants.alleles import with_lengths
from ldjax.panel.variants.contigs import contig_kind, is_numbered
from ldjax.panel.variants.loci import MAX_ALLELES
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool, Int8, UInt

_MAGIC = b"\x6c\x1b"
_NO_ALLELE = frozenset({"0", "."})
_PROVISIONAL = re.compile(r"(?:^|;)PR(?:;|$)")


class _Header(NamedTuple):
    """What the first bytes of a bed or pgen file tell, which pgenlib does not pass on."""

    has_ref: bool | None
    """None leaves it to the pvar file."""
    may_hold_dosages: bool


def read_plink(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a bed or pgen file, with the sites and people in the files beside it."""
    header = _read_header(file)
    order = 1 if split_name(file.path)[1] == ".pgen" else -1
    site_file = file.companion(*(".pvar", ".bim")[::order])
    people_file = file.companion(*(".psam", ".fam")[::order])
    everyone = _read_people(people_file)
    people = People.choose(everyone, samples, people_file)
    provisional: list[bool] = []
    with choose_sites(_read_sites(site_file, provisional), region, site_file) as sites:
        sites.has_ref = not provisional if header.has_ref is None else header.has_ref
        offsets = np.cumsum(np.concatenate([[0], *sites.listed_alleles]), dtype=np.uintp)
        try:
            with pgenlib.PgenReader(
                os.fsencode(file.path),
                raw_sample_ct=len(everyone),
                variant_ct=sites.total,
                sample_subset=people.index.astype(np.uint32),
                allele_idx_offsets=offsets if offsets[-1] > 2 * sites.total else None,
            ) as reader:
                pieces = _read_blocks(reader, sites, people, file, site_file, header.may_hold_dosages)
                people.fill(into, pieces, sites.human_codes)
        except RuntimeError as error:
            raise InputError(
                f"{file.name} is truncated or damaged, or does not go with the {sites.total:,} sites of "
                f"{site_file.name} and the {len(everyone):,} people of {people_file.name}: {_cause(error)}"
            ) from error


def _read_header(file: InputFile) -> _Header:
    """Read the first bytes of a bed or pgen file. See "Header" in the PLINK 2 File Format Specification."""
    start = file.ends(12)[0].ljust(12, b"\0")
    mode = start[2]
    if not start.startswith(_MAGIC):
        raise InputError(f"{file.name} is not an uncompressed PLINK bed or pgen file of genotypes")
    if mode == 0:
        raise InputError(
            f"{file.name} is an old bed file, ordered by person; rewrite it with plink --make-bed"
        )
    if mode == 1:
        return _Header(False, False)
    if mode in (0x20, 0x21):
        start = file.companion(".pgen.pgi").ends(12)[0].ljust(12, b"\0")
    has_ref = (None, True, False, False)[start[11] >> 6]
    return _Header(has_ref, mode in (3, 4) or start[11] & 15 >= 4)


def _read_blocks(
    reader: pgenlib.PgenReader,
    sites: ChosenSites,
    people: People,
    file: InputFile,
    site_file: InputFile,
    dosages: bool,
) -> Iterator[Genotypes]:
    """The calls of the chosen sites and people, a block at a time."""
    any_phase, rounded = reader.hardcall_phase_present(), 0
    step = block_loci(len(people.index))
    buffer = np.empty((step, 2 * len(people.index)), np.int32)
    for span in sites.spans(step):
        loci = sites.take_loci(span)
        check_allele_counts(loci.num_alleles, lambda v: f"site {loci.ids[v]} of {site_file.name}")  # noqa: B023
        phased = np.empty((len(loci), len(people.index)), bool)
        reader.read_alleles_and_phasepresent_list(sites.arrival[span], buffer, phased)
        if (buffer[: len(loci)].max(axis=1) >= loci.num_alleles).any():
            raise InputError(f"{file.name} calls an allele that {site_file.name} does not list")
        calls = buffer[: len(loci)].astype(np.int8).clip(MISSING, MAX_ALLELES).reshape(len(loci), -1, 2)
        if dosages and calls.min() == MISSING:
            # Halfway between a male's two alleles is doubt, and not a heterozygote.
            kinds = [
                contig_kind(name) if sites.human_codes or not is_numbered(name) else None
                for name in loci.contig_names
            ]
            haploid = np.isin(np.array(kinds, str), ("X", "Y"))[loci.contig, None] & people.male
            rounded += _round_dosages(reader, sites.arrival[span], loci, calls, phased, haploid)
        loci = _without_placeholders(loci, calls)
        yield people.genotypes(loci, calls, phased if any_phase or rounded else False)
    if rounded:
        share = rounded / (len(sites) * len(people.index))
        notice(
            f"{rounded:,} calls of {file.name} ({share:.0%}) have only a dosage; taking the nearest "
            "genotype. To leave doubtful ones missing, use plink2 --hard-call-threshold with --make-bed"
        )


def _round_dosages(
    reader: pgenlib.PgenReader,
    records: UInt[np.ndarray, " loci"],
    loci: Loci,
    calls: Int8[np.ndarray, "loci people 2"],
    phased: Bool[np.ndarray, "loci people"],
    haploid: Bool[np.ndarray, "loci people"],
) -> int:
    """Fill missing calls with the genotype nearest to their dosage, in place, and count them."""
    missing = calls[:, :, 0] == MISSING
    rows = np.flatnonzero(missing.any(axis=1) & (loci.num_alleles == 2))
    halves = np.empty((len(rows), 2 * calls.shape[1]), np.float32)
    reader.read_phased_dosages_list(records[rows], halves)
    row, person = np.nonzero(missing[rows])
    left, right = halves[row, 2 * person], halves[row, 2 * person + 1]
    row, count = rows[row], np.rint(left + right)
    known = (left >= 0) & (np.abs(left + right - count) < 0.5) & ~(haploid[row, person] & (count == 1))
    first = (count == 2) | ((count == 1) & (left > right))
    at = row[known], person[known]
    calls[at] = np.column_stack([first, count - first])[known]
    phased[at] = (np.abs(left - right) > 0.5)[known]
    return int(np.count_nonzero(known))


def _read_people(file: InputFile) -> list[Person]:
    """The people of a psam file, or of a fam file, which is one without headings."""
    lines = list(read_lines(file, ("#FID", "#IID")))
    columns = lines[0].text.removeprefix("#").upper().split()
    if "IID" not in columns[:2]:
        return [Person(*fields[:5]) for _, fields in as_rows(lines, 5, "family, ID, father, mother and sex")]
    # Between tabs, a name or a phenotype may hold a space or be empty.
    cells = [line.text.split("\t") for line in lines[1:]]
    if any(len(fields) != len(columns) for fields in cells):
        cells = [fields for _, fields in as_rows(lines[1:], len(columns), ", ".join(columns[:6]))]
    rows = [dict(zip(columns, map(str.strip, fields), strict=False)) for fields in cells]
    if "SID" in columns and len({(row.get("FID"), row["IID"]) for row in rows}) < len(rows):
        rows = [row | {"IID": f"{row['IID']}_{row['SID']}"} for row in rows]
    return [
        Person(row.get("FID", ""), row["IID"], *(row.get(name, "0") for name in ("PAT", "MAT", "SEX")))
        for row in rows
    ]


def _read_sites(file: InputFile, provisional: list[bool]) -> Iterator[Site]:
    """The sites of a pvar or bim file. `provisional` gains an entry if any site's REF is only a guess.

    pgenlib's own reader would take the position 1,200 for 1.
    """
    lines = read_lines(file, ("#CHROM",))
    first = next(lines)
    if first.text.startswith("#"):
        return _read_pvar(first, lines, provisional)
    provisional.append(True)
    return _read_bim(chain([first], lines))


def _read_bim(lines: Iterable[Line]) -> Iterator[Site]:
    """The sites of a bim file. The last allele comes first, as it does in PLINK 2."""
    for line, row in as_rows(lines, 5, "contig, ID, centimorgans, position and two alleles"):
        at = 2 if len(row) == 5 else 3
        position = position_in(row, at, line) if len(row) > 6 else parse_position(row[at], line)
        yield row[0], position, (row[at + 2], row[at + 1]), row[1]


def _read_pvar(header: Line, lines: Iterable[Line], provisional: list[bool]) -> Iterator[Site]:
    columns, needed = header.text[1:].upper().split(), ("CHROM", "POS", "ID", "REF", "ALT")
    if not set(needed) <= set(columns):
        raise header.error(f"expected the columns {', '.join(needed)}")
    places = [columns.index(name) for name in needed]
    pick, leading, layout = itemgetter(*places), max(places) + 1, ", ".join(needed)
    info = columns.index("INFO") if "INFO" in columns else None
    # INFO may hold spaces, so only without it must the lines be equally wide.
    rows = (
        as_rows(lines, leading, layout)
        if info is None
        else ((line, line.split(max(leading, info + 1), layout)[0]) for line in lines)
    )
    for line, row in rows:
        contig, position, name, ref, alt = pick(row)
        if len(position) <= 3 and len(line.text.split()) > len(columns):
            position_in(row, places[1], line)
        at, alleles = parse_position(position, line), (ref, *alt.split(",")) if "," in alt else (ref, alt)
        if info is not None:
            if not provisional and "PR" in row[info] and _PROVISIONAL.search(row[info]):
                provisional.append(True)
            alleles = with_lengths(alleles, at, row[info].encode()) if "<" in alt else alleles
        yield contig, at, alleles, name


def _cause(error: Exception) -> str:
    """The text of pgenlib's error, which mostly comes as bytes and wrapped into lines."""
    text = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    return " ".join(text.split())


def _without_placeholders(loci: Loci, calls: np.ndarray) -> Loci:
    """Drop the 0 or . that PLINK lists for an unseen allele, and renumber the calls in place."""
    odd = {names for names in set(loci.alleles) if not _NO_ALLELE.isdisjoint(names) or names[0] == names[1]}
    alleles = list(loci.alleles)
    for v, names in enumerate(loci.alleles if odd else ()):
        # A file that codes its alleles 0 and 1 has calls of 0, which a placeholder never has.
        may_be_called = "0" in names and not _NO_ALLELE.issuperset(names)
        if names in odd and not (may_be_called and (calls[v] == names.index("0")).any()):
            alleles[v] = drop_alleles(calls[v], names, _NO_ALLELE)
    return replace(loci, alleles=tuple(alleles))
