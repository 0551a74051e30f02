"""PLINK's binary files, bed and pgen, through pgenlib."""

import os
from array import array
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pgenlib

from ldjax.errors import InputError
from ldjax.io.filesets import split_name
from ldjax.io.people import People, Person
from ldjax.io.sites import ChosenSites, Site, choose_sites
from ldjax.io.source import InputFile
from ldjax.io.symbols import check_allele_counts
from ldjax.io.text import parse_position, read_lines, read_rows
from ldjax.panel import MISSING, Genotypes, Loci
from ldjax.panel.loci import MAX_ALLELES
from ldjax.panel.store import Spool, block_loci

_MAGIC = b"\x6c\x1b"
_NO_ALLELE = frozenset({"0", "."})


def read_plink(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    if file.ends(len(_MAGIC))[0] != _MAGIC:
        raise InputError(f"{file.name} is not an uncompressed PLINK bed or pgen file of genotypes")
    order = 1 if split_name(file.path)[1] == ".pgen" else -1
    site_file = file.companion(*(".pvar", ".bim")[::order])
    people_file = file.companion(*(".psam", ".fam")[::order])
    everyone = _read_people(people_file)
    people = People.choose(everyone, samples, people_file)
    offsets = array("Q", [0])

    def counted() -> Iterator[Site]:
        for site in (_read_bim if split_name(site_file.path)[1] == ".bim" else _read_pvar)(site_file):
            offsets.append(offsets[-1] + len(site.alleles))
            yield site

    with choose_sites(counted(), region, site_file) as sites:
        try:
            with pgenlib.PgenReader(
                os.fsencode(file.path),
                raw_sample_ct=len(everyone),
                variant_ct=sites.total,
                sample_subset=people.index.astype(np.uint32),
                allele_idx_offsets=np.asarray(offsets, np.uintp) if offsets[-1] > 2 * sites.total else None,
            ) as reader:
                people.fill(into, _pieces(reader, sites, people, file, site_file))
        except RuntimeError as error:
            raise InputError(
                f"{file.name} is truncated or damaged, or does not go with the {sites.total:,} sites of "
                f"{site_file.name} and the {len(everyone):,} people of {people_file.name}: {_cause(error)}"
            ) from error


def _pieces(
    reader: pgenlib.PgenReader, sites: ChosenSites, people: People, file: InputFile, site_file: InputFile
) -> Iterator[Genotypes]:
    any_phase = reader.hardcall_phase_present()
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
        yield people.genotypes(_without_placeholders(loci, calls), calls, phased if any_phase else False)


def _read_people(file: InputFile) -> list[Person]:
    lines = list(read_lines(file, "##"))
    if not lines[0].text.upper().startswith(("#FID", "#IID")):
        layout = "family, ID, father, mother, sex and phenotype"
        return [Person(*fields[:5]) for _, fields in read_rows(file, (5, 6), layout)]
    columns = lines[0].text[1:].upper().split()
    people = []
    for line in lines[1:]:
        fields = line.text.split("\t" if line.text.count("\t") == len(columns) - 1 else None)
        if len(fields) != len(columns) or "IID" not in columns:
            raise line.error(f"expected IID among {len(columns)} columns, but found {len(fields)} columns")
        row = {name: field.strip() for name, field in zip(columns, fields, strict=True)}
        parents = row.get("PAT", "0"), row.get("MAT", "0")
        people.append(Person(row.get("FID", ""), row["IID"], *parents, row.get("SEX", "0")))
    return people


def _read_bim(file: InputFile) -> Iterator[Site]:
    """The last allele counts as REF, as it does in PLINK 2."""
    rows = read_rows(file, (5, 6), "contig, ID, centimorgans, position and two alleles")
    return (Site(row[0], parse_position(row[-3], line), (row[-1], row[-2]), row[1]) for line, row in rows)


def _read_pvar(file: InputFile) -> Iterator[Site]:
    """pgenlib would read the position 1,200 as 1, so it gets only the files that no editor opens."""
    if file.path.suffix.lower() == ".zst":
        yield from _read_zstd_pvar(file)
        return
    lines = read_lines(file, "##")
    header = next(lines)
    if not header.text.startswith("#"):
        yield from _read_bim(file)
        return
    columns, needed = header.text[1:].upper().split(), ("CHROM", "POS", "ID", "REF", "ALT")
    if not set(needed) <= set(columns):
        raise header.error(f"expected the columns {', '.join(needed)}")
    places = [columns.index(name) for name in needed]
    pick, leading, layout = itemgetter(*places), max(places) + 1, ", ".join(needed)
    for line in lines:
        contig, position, name, ref, alt = pick(line.split(leading, layout)[0])
        if "INFO" not in columns and len(line.text.split()) != len(columns):
            raise line.error(f"expected {len(columns)} columns; no field may hold a space")
        yield Site(contig, parse_position(position, line), (ref, *alt.split(",")), name)


def _read_zstd_pvar(file: InputFile) -> Iterator[Site]:
    try:
        with pgenlib.PvarReader(os.fsencode(file.path)) as pvar:
            for v in range(pvar.get_variant_ct()):
                yield Site(
                    pvar.get_variant_chrom(v).decode(),
                    pvar.get_variant_pos(v),
                    tuple([pvar.get_allele_code(v, a).decode() for a in range(pvar.get_allele_ct(v))]),
                    pvar.get_variant_id(v).decode(),
                )
    except (RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"{file.name} is not a pvar file as PLINK writes it: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """pgenlib gives most of its messages as bytes, wrapped into lines."""
    text = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    return " ".join(text.split())


def _without_placeholders(loci: Loci, calls: np.ndarray) -> Loci:
    """PLINK lists two alleles even where it knows fewer. The calls are renumbered in place."""
    alleles = list(loci.alleles)
    for v, names in enumerate(loci.alleles):
        if not _NO_ALLELE.isdisjoint(names):
            real = [name for name in names if name not in _NO_ALLELE]
            codes = [real.index(name) if name in real else MISSING for name in names]
            # A file that codes its alleles 0 and 1 has calls of 0, which a placeholder never has.
            if "0" in names and real and (calls[v] == names.index("0")).any():
                continue
            calls[v] = np.array([*codes, MISSING], np.int8)[calls[v]]
            alleles[v] = tuple(real) or ("N",)
    return replace(loci, alleles=tuple(alleles))
