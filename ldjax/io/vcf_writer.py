"""Writing VCF as a stream, with formatting and compression spread over threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ldjax.errors import InputError
from ldjax.io import bgzf
from ldjax.io.output import PathLike, check_output, replacing
from ldjax.io.vcf_cells import format_cells
from ldjax.io.vcf_records import FIXED_COLUMNS
from ldjax.panel import Genotypes, Loci
from ldjax.progress import Progress, silent

Piece = Callable[[], bytes]
"""Makes some whole lines of the file, in whichever thread calls it."""

CALLS_PER_PIECE = 2**18
GT_LINE = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
PS_LINE = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'
_IMPUTATION_LINES = (
    '##INFO=<ID=DR2,Number=A,Type=Float,Description="Estimated squared correlation of DS and the true dose">',
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Estimated ALT allele frequencies in these samples">',
    '##INFO=<ID=IMP,Number=0,Type=Flag,Description="Imputed marker">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Estimated dose of each ALT allele">',
)
_MAX_THREADS = 8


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


def write_genotypes(
    path: PathLike, genotypes: Genotypes, dosages: Dosages | None = None, progress: Progress = silent
) -> None:
    meta = [*([] if genotypes.phase_sets is None else [PS_LINE]), *(_IMPUTATION_LINES if dosages else [])]
    _write(path, genotypes.loci, genotypes.samples, meta, _pieces(genotypes, dosages), progress)


def write_stream(
    path: PathLike, loci: Loci, samples: Sequence[str], blocks: Iterable[Genotypes], progress: Progress
) -> None:
    """Write consecutive blocks of `loci` as they come."""
    _write(path, loci, samples, [], (piece for block in blocks for piece in _pieces(block, None)), progress)


def write_pieces(
    path: PathLike, meta: Iterable[bytes], samples: Sequence[str], pieces: Iterable[Piece]
) -> None:
    """Write a header and the pieces in order: as BGZF if the name ends in .gz or .bgz, else as text."""
    compressed = Path(path).suffix.lower() in (".gz", ".bgz")
    encode = bgzf.compress if compressed else bytes
    header = b"\n".join([*meta, "\t".join([*FIXED_COLUMNS, *samples]).encode(), b""])
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    waiting: deque[Future[bytes]] = deque()
    with replacing(path) as aside, aside.open("ab") as stream, ThreadPoolExecutor(threads) as pool:
        stream.write(encode(header))
        for piece in pieces:
            waiting.append(pool.submit(lambda make: encode(make()), piece))
            if len(waiting) > 4 * threads:
                stream.write(waiting.popleft().result())
        stream.writelines(future.result() for future in waiting)
        if compressed:
            stream.write(bgzf.END_MARKER)


def _write(
    path: PathLike,
    loci: Loci,
    samples: Sequence[str],
    more_meta: list[str],
    pieces: Iterable[tuple[int, Piece]],
    progress: Progress,
) -> None:
    contigs = [f"##contig=<ID={name}>" for name in loci.contig_names]
    meta = ["##fileformat=VCFv4.2", "##source=ldjax", *contigs, GT_LINE, *more_meta]

    def reported() -> Iterator[Piece]:
        done = 0
        for num_loci, piece in pieces:
            yield piece
            done += num_loci
            progress("writing", done / len(loci))

    write_pieces(path, map(str.encode, meta), samples, reported())


def _pieces(genotypes: Genotypes, dosages: Dosages | None) -> Iterator[tuple[int, Piece]]:
    """Each with the number of loci in it."""
    num_alts = genotypes.loci.num_alleles - 1
    first_alt = np.cumsum(num_alts) - num_alts
    step = max(1, CALLS_PER_PIECE // genotypes.num_people)
    for start in range(0, len(num_alts), step):
        index = np.arange(start, min(start + step, len(num_alts)))
        yield len(index), partial(_lines, genotypes, dosages, index, first_alt[index])


def _lines(genotypes: Genotypes, dosages: Dosages | None, index: np.ndarray, first_alt: np.ndarray) -> bytes:
    loci, sets = genotypes.loci, genotypes.phase_sets
    keys = "GT" + ("" if dosages is None else ":DS") + ("" if sets is None else ":PS")
    lines = {}
    # Loci with equally many alleles have cells of one shape.
    for count in np.unique(loci.num_alleles[index]):
        alike = loci.num_alleles[index] == count
        rows, alts = index[alike], first_alt[alike, None] + np.arange(count - 1)
        cells = format_cells(
            genotypes.calls[rows],
            genotypes.phased[rows],
            None if dosages is None else dosages.dosage[alts],
            None if sets is None else sets[rows],
        )
        for v, own_alts, text in zip(rows.tolist(), alts, cells, strict=True):
            ref, *others = loci.alleles[v]
            site = f"{loci.contig_names[loci.contig[v]]}\t{loci.position[v]}\t{loci.ids[v]}\t{ref}"
            info = "." if dosages is None else _info(dosages, v, own_alts)
            lines[v] = f"{site}\t{','.join(others) or '.'}\t.\tPASS\t{info}\t{keys}".encode(), text, b"\n"
    return b"".join(part for v in index.tolist() for part in lines[v])


def _info(dosages: Dosages, locus: int, alts: np.ndarray) -> str:
    fields = []
    if len(alts):
        fields.append("DR2=" + ",".join(f"{value:.2f}" for value in dosages.r2[alts].tolist()))
        fields.append("AF=" + ",".join(f"{value:.4g}" for value in dosages.frequency[alts].tolist()))
    if not dosages.typed[locus]:
        fields.append("IMP")
    return ";".join(fields) or "."
