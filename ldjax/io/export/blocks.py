"""Writing haplotype blocks in PLINK's two layouts, as a table and as BED, and their haplotypes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from operator import getitem
from typing import NamedTuple

import numpy as np

from ldjax.io.output import PathLike, replacing, table_lines, with_endings
from ldjax.ld.block_selection import Members
from ldjax.ld.haplotypes import Haplotypes
from ldjax.panel import Loci

_DETAILS = "{:>4} {:>12} {:>12} {:>12} {:>6} {}"
_HEADERS: tuple[list[str], ...] = (
    [],
    [_DETAILS.format("CHR", "BP1", "BP2", "KB", "NSNPS", "SNPS")],
    ["block\tcontig\tstart\tend\tloci\tids"],
    [],
    ["block\tfrequency\thaplotype"],
)


class BlockBatch(NamedTuple):
    """Consecutive blocks, whose members are indices into `loci`, a segment of the map."""

    loci: Loci
    labels: Sequence[str]
    members: Members
    haplotypes: Sequence[Haplotypes]


def block_paths(prefix: PathLike) -> list[str]:
    """The files that `write_blocks` writes."""
    return with_endings(prefix, *(f".blocks{end}" for end in ("", ".det", ".tsv", ".bed", ".haplotypes.tsv")))


def write_blocks(prefix: PathLike, batches: Iterable[BlockBatch]) -> None:
    """Write all five files. None takes the place of an older one until all are complete."""
    with ExitStack() as renaming, ExitStack() as closing:
        asides = [renaming.enter_context(replacing(path)) for path in block_paths(prefix)]
        streams = [closing.enter_context(path.open("a", encoding="utf-8", newline="")) for path in asides]

        def write(texts: Iterable[Iterable[str]]) -> None:
            for stream, lines in zip(streams, texts, strict=True):
                stream.writelines(f"{line}\n" for line in lines)

        write(_HEADERS)
        done = 0
        for batch in batches:
            write(_texts(batch, done))
            done += len(batch.members)


def _texts(batch: BlockBatch, done: int) -> Iterator[Iterable[str]]:
    """For each file, the lines of some blocks that follow `done` others."""
    loci, rows = batch.loci, []
    for number, block in enumerate(map(np.ndarray.tolist, batch.members), done + 1):
        # PLINK's files part names by white space, and one by bars.
        names = "|".join("_".join(batch.labels[v].replace("|", "_").split()) for v in block)
        start, end = int(loci.position[block[0]]), int(loci.position[block[-1]])
        rows.append((number, loci.contig_names[loci.contig[block[0]]], start, end, len(block), names))
    yield (f"* {names.replace('|', ' ')}" for *_, names in rows)
    yield (_DETAILS.format(name, a, b, f"{(b - a + 1) / 1000:g}", *rest) for _, name, a, b, *rest in rows)
    yield islice(table_lines([], rows), 1, None)
    yield (f"{name}\t{max(start - 1, 0)}\t{end}\tblock{at}" for at, name, start, end, *_ in rows)
    yield islice(table_lines([], _haplotype_rows(batch, done)), 1, None)


def _haplotype_rows(batch: BlockBatch, done: int) -> Iterator[tuple[int, str, str]]:
    for number, (block, found) in enumerate(zip(batch.members, batch.haplotypes, strict=True), done + 1):
        names = [batch.loci.alleles[v] for v in block.tolist()]
        for alleles, frequency in zip(found.alleles.tolist(), found.frequency.tolist(), strict=True):
            yield number, f"{frequency:.4g}", "|".join(map(getitem, names, alleles, strict=True))
