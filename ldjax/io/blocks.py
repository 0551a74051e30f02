"""Blocks in the two layouts that PLINK writes."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from ldjax.io.output import PathLike, write_text
from ldjax.panel import Loci


def block_paths(prefix: PathLike) -> tuple[str, str]:
    return f"{prefix}.blocks", f"{prefix}.blocks.det"


def write_blocks(prefix: PathLike, loci: Loci, blocks: Sequence[Int[np.ndarray, " members"]]) -> None:
    # Both files part names by white space, and one by bars.
    names = [["_".join(loci.labels[v].replace("|", "_").split()) for v in block] for block in blocks]
    listed, detailed = block_paths(prefix)
    write_text(listed, (" ".join(["*", *members]) for members in names))
    write_text(detailed, _details(loci, blocks, names))


def _details(loci: Loci, blocks: Sequence[np.ndarray], names: list[list[str]]) -> Iterator[str]:
    layout = "{:>4} {:>12} {:>12} {:>12} {:>6} {}"
    yield layout.format("CHR", "BP1", "BP2", "KB", "NSNPS", "SNPS")
    for block, members in zip(blocks, names, strict=True):
        contig, (first, last) = (
            loci.contig_names[loci.contig[block[0]]],
            loci.position[block[[0, -1]]].tolist(),
        )
        yield layout.format(
            contig, first, last, f"{(last - first + 1) / 1000:g}", len(block), "|".join(members)
        )
