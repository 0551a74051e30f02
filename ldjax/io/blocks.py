"""Blocks in PLINK's two layouts, as a table and as BED, and their haplotypes."""

from collections.abc import Iterator, Sequence
from operator import getitem

import numpy as np
from jaxtyping import Int

from ldjax.io.output import PathLike, write_table, write_text
from ldjax.ld.haplotypes import Haplotypes
from ldjax.panel import Loci


def block_paths(prefix: PathLike) -> list[str]:
    return [f"{prefix}.blocks{end}" for end in ("", ".det", ".tsv", ".bed", ".haplotypes.tsv")]


def write_blocks(prefix: PathLike, loci: Loci, blocks: Sequence[Int[np.ndarray, " members"]]) -> None:
    # PLINK's files part names by white space, and one by bars.
    names = [["_".join(loci.labels[v].replace("|", "_").split()) for v in block.tolist()] for block in blocks]
    places = [
        (
            loci.contig_names[loci.contig[block[0]]],
            int(loci.position[block[0]]),
            int(loci.position[block[-1]]),
        )
        for block in blocks
    ]
    listed, detailed, table, bed, _ = block_paths(prefix)
    write_text(listed, (" ".join(["*", *members]) for members in names))
    write_text(detailed, _details(places, names))
    rows = [(at + 1, *places[at], len(members), "|".join(members)) for at, members in enumerate(names)]
    write_table(table, ["block", "contig", "start", "end", "loci", "ids"], rows)
    write_text(bed, (f"{name}\t{max(start - 1, 0)}\t{end}\tblock{at}" for at, name, start, end, *_ in rows))


def write_block_haplotypes(
    prefix: PathLike, loci: Loci, blocks: Sequence[np.ndarray], haplotypes: Sequence[Haplotypes]
) -> None:
    def rows() -> Iterator[tuple[int, str, str]]:
        for number, (block, found) in enumerate(zip(blocks, haplotypes, strict=True), 1):
            names = [loci.alleles[v] for v in block.tolist()]
            for alleles, frequency in zip(found.alleles.tolist(), found.frequency.tolist(), strict=True):
                yield number, f"{frequency:.4g}", "|".join(map(getitem, names, alleles))

    write_table(block_paths(prefix)[-1], ["block", "frequency", "haplotype"], rows())


def _details(places: list[tuple[str, int, int]], names: list[list[str]]) -> Iterator[str]:
    layout = "{:>4} {:>12} {:>12} {:>12} {:>6} {}"
    yield layout.format("CHR", "BP1", "BP2", "KB", "NSNPS", "SNPS")
    for (contig, first, last), members in zip(places, names, strict=True):
        yield layout.format(
            contig, first, last, f"{(last - first + 1) / 1000:g}", len(members), "|".join(members)
        )
