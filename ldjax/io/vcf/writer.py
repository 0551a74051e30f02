"""Writing VCF as a stream, with formatting and compression spread over threads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.inference.imputed import alt_starts
from ldjax.io import bgzf
from ldjax.io.output import PathLike, check_output, replacing
from ldjax.io.vcf.cells import format_cells
from ldjax.io.vcf.records import FIXED_COLUMNS
from ldjax.panel import Genotypes, Loci
from ldjax.panel.variants.alleles import length_fields, without_lengths
from ldjax.panel.variants.locus_map import LocusMap
from ldjax.runtime.devices import stream
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

Piece = Callable[[], bytes]
"""Makes some whole lines of the file, in whichever thread calls it."""

CALLS_PER_PIECE = 2**18
_LINES_PER_PIECE = 2**13
_MAX_THREADS = 8
GT_LINE = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
PS_LINE = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'
_LENGTH_LINES = (
    '##INFO=<ID=END,Number=1,Type=Integer,Description="Last position of a symbolic allele">',
    '##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="Length of each symbolic allele">',
)
_IMPUTATION_LINES = (
    '##INFO=<ID=DR2,Number=A,Type=Float,Description="Estimated squared correlation of DS and the true dose">',
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Estimated ALT allele frequencies in these samples">',
    '##INFO=<ID=IMP,Number=0,Type=Flag,Description="Imputed marker">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Estimated dose of each ALT allele">',
)


class Dosages(NamedTuple):
    """What imputation adds to calls. Each locus in turn has one row for each of its ALT alleles."""

    dosage: Float[np.ndarray, "alts people"]
    frequency: Float[np.ndarray, " alts"]
    r2: Float[np.ndarray, " alts"]
    typed: Bool[np.ndarray, " loci"]


def check_vcf_output(path: PathLike | None, *inputs: object) -> None:
    if path is not None and Path(path).suffix.lower() == ".bcf":
        raise InputError(f"cannot write {path}: name it .vcf.gz, or pipe `-o -` into `bcftools view -Ob`")
    check_output(path, *inputs)


def is_compressed(path: PathLike) -> bool:
    """Whether a file's name asks for BGZF, rather than plain text."""
    return Path(path).suffix.lower() in (".gz", ".bgz")


def meta_lines(loci: Loci | LocusMap, *, phase_sets: bool = False, dosages: bool = False) -> list[bytes]:
    contigs = [f"##contig=<ID={name}>" for name in loci.contig_names]
    more = [PS_LINE] * phase_sets + [*_IMPUTATION_LINES] * dosages + [*_LENGTH_LINES]
    return [line.encode() for line in ("##fileformat=VCFv4.2", "##source=ldjax", *contigs, GT_LINE, *more)]


def write_genotypes(path: PathLike, genotypes: Genotypes, dosages: Dosages | None = None) -> None:
    meta = meta_lines(genotypes.loci, phase_sets=genotypes.phase_sets is not None, dosages=bool(dosages))
    write_lines(path, meta, genotypes.samples, pieces_of(genotypes, dosages))


def write_stream(
    path: PathLike,
    meta: list[bytes],
    samples: Sequence[str],
    blocks: Iterable[Genotypes],
    num_loci: int,
    progress: Progress = silent,
) -> None:
    """Write consecutive blocks of loci as they come."""

    def reported() -> Iterator[Piece]:
        done = 0
        for block in blocks:
            yield from pieces_of(block)
            done += len(block.loci)
            progress("writing", done / num_loci)

    write_lines(path, meta, samples, reported())


def write_lines(
    path: PathLike, meta: Iterable[bytes], samples: Sequence[str], pieces: Iterable[Piece]
) -> None:
    write_encoded(path, meta, samples, encoded(pieces, is_compressed(path)))


def write_encoded(
    path: PathLike, meta: Iterable[bytes], samples: Sequence[str], body: Iterable[bytes]
) -> None:
    """Write a header, and then records that are already compressed if the file is."""
    compressed = is_compressed(path)
    header = b"\n".join([*meta, "\t".join([*FIXED_COLUMNS, *samples]).encode(), b""])
    with replacing(path) as aside, aside.open("ab") as file:
        file.writelines(chain([encode(header, compressed)], body, [bgzf.END_MARKER] * compressed))


def encode(text: bytes, compressed: bool) -> bytes:
    return bgzf.compress(text) if compressed else text


def encoded(pieces: Iterable[Piece], compressed: bool) -> Iterator[bytes]:
    """Format and compress the pieces in several threads, and give them in order."""
    return stream(lambda make: encode(make(), compressed), pieces, _MAX_THREADS)


def pieces_of(genotypes: Genotypes, dosages: Dosages | None = None) -> Iterator[Piece]:
    """Functions that each format some consecutive records."""

    def lines(index: np.ndarray) -> bytes:
        starts = line_starts(genotypes.loci, index, genotypes.phase_sets is not None, dosages, alt_start)
        cells = _cells(genotypes, None if dosages is None else dosages.dosage, alt_start, index)
        return b"".join(part for pair in zip(starts, cells, strict=True) for part in (*pair, b"\n"))

    alt_start = alt_starts(genotypes.loci)
    return (partial(lines, index) for index in _piece_loci(genotypes))


def encoded_cells(
    genotypes: Genotypes, dosage: Float[np.ndarray, "alts people"], compressed: bool
) -> list[bytes]:
    """Each locus's cells on their own, to stand in its line beside those of other people."""

    def rows(index: np.ndarray) -> list[bytes]:
        return [encode(text, compressed) for text in _cells(genotypes, dosage, alt_start, index)]

    alt_start = alt_starts(genotypes.loci)
    return list(chain.from_iterable(stream(rows, _piece_loci(genotypes), _MAX_THREADS)))


def line_starts(
    loci: Loci, index: np.ndarray, phase_sets: bool, dosages: Dosages | None, alt_start: np.ndarray
) -> Iterator[bytes]:
    """The columns from CHROM to FORMAT."""
    keys = "GT" + ":DS" * bool(dosages) + ":PS" * phase_sets
    columns = (
        array.tolist() for array in (index, loci.contig[index], loci.position[index], alt_start[index])
    )
    for v, contig, position, alt in zip(*columns, strict=True):
        alleles, info = loci.alleles[v], []
        if ":SVLEN=" in "".join(alleles):
            alleles, info = without_lengths(alleles), length_fields(alleles, position)
        ref, *others = alleles
        site = f"{loci.contig_names[contig]}\t{position}\t{loci.ids[v]}\t{ref}\t{','.join(others) or '.'}"
        if dosages is not None:
            info += _imputation_fields(dosages, v, slice(alt, alt + len(others)))
        yield f"{site}\t.\tPASS\t{';'.join(info) or '.'}\t{keys}".encode()


def _piece_loci(genotypes: Genotypes) -> list[np.ndarray]:
    count, step = len(genotypes.loci), min(_LINES_PER_PIECE, max(1, CALLS_PER_PIECE // genotypes.num_people))
    return [np.arange(start, min(start + step, count)) for start in range(0, count, step)]


def _cells(
    genotypes: Genotypes, dosage: np.ndarray | None, alt_start: np.ndarray, index: np.ndarray
) -> list[bytes]:
    sets, num_alleles = genotypes.phase_sets, genotypes.loci.num_alleles[index]
    cells: dict[int, bytes] = {}
    # Loci with equally many alleles have cells of one shape.
    for count in np.unique(num_alleles):
        rows = index[num_alleles == count]
        texts = format_cells(
            genotypes.calls[rows],
            genotypes.phased[rows],
            None if dosage is None else dosage[alt_start[rows, None] + np.arange(count - 1)],
            None if sets is None else sets[rows],
        )
        cells.update(zip(rows.tolist(), texts, strict=True))
    return [cells[v] for v in index.tolist()]


def _imputation_fields(dosages: Dosages, locus: int, alts: slice) -> list[str]:
    fields = []
    if alts.stop > alts.start:
        fields.append("DR2=" + ",".join([f"{value:.2f}" for value in dosages.r2[alts].tolist()]))
        fields.append("AF=" + ",".join([f"{value:.4g}" for value in dosages.frequency[alts].tolist()]))
    if not dosages.typed[locus]:
        fields.append("IMP")
    return fields
