"""LD between pairs of loci."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ldjax.genome.ld_source import max_bp, open_input
from ldjax.genome.queries.pair_ld import PairScan, origin_of_counts
from ldjax.io.export.ld_tables import LAYOUTS
from ldjax.io.inputs import Names, Source
from ldjax.io.output import PathLike, check_output
from ldjax.model.model import Model
from ldjax.panel import Loci
from ldjax.runtime.checks import check_choice, check_number, check_seed
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running


@dataclass(frozen=True, eq=False)
class Pairs:
    """LD between pairs of loci in map order, as `pair_ld` gives it.

    Statistics are NaN where a locus does not vary.

    Attributes:
        loci: The loci that `first` and `second` index.
        counted: For each locus, the allele that the signs of `d` and `r` refer to.
        first: Each pair's earlier locus.
        second: Its later locus.
        haplotypes: How many haplotypes have both loci.
        d: The coefficient of disequilibrium.
        d_prime: |D'|.
        low: The lower end of the 90% interval of D'.
        high: Its upper end.
        r: The signed correlation.
        r2: Its square.
        lod: The log10 likelihood ratio against equilibrium.
        method: Where the haplotype frequencies are from: `counts`, `em` or `model`.

    Examples:
        >>> ldjax.pair_ld("segment.vcf.gz")
        Pairs(1,128 pairs of 48 loci, ... with r2 of at least 0.8)
    """

    loci: Loci
    counted: np.ndarray
    first: np.ndarray
    second: np.ndarray
    haplotypes: np.ndarray
    d: np.ndarray
    d_prime: np.ndarray
    low: np.ndarray
    high: np.ndarray
    r: np.ndarray
    r2: np.ndarray
    lod: np.ndarray
    method: np.ndarray

    def __repr__(self) -> str:
        strong = np.count_nonzero(self.r2 >= 0.8)
        return f"Pairs({len(self.r2):,} pairs of {len(self.loci):,} loci, {strong:,} with r2 of at least 0.8)"


def pair_ld(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    ignore_phase: bool = False,
    max_kb: float = 500.0,
    min_r2: float = 0.0,
    format: Literal["tsv", "plink"] = "tsv",
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Pairs | None:
    """Give D, D' with its 90% interval, r and r2 for the pairs of loci within `max_kb`.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, `Genotypes`, a `Model`, or a model file.
        output: A table to stream the pairs to.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        ignore_phase: Treat every call as unphased.
        max_kb: Compare only loci within this many kilobases.
        min_r2: Leave out pairs with a lower r2.
        format: The layout of the table: `tsv` or `plink`.
        seed: For the haplotypes that are drawn from a model.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The pairs, or `None` if they went to `output`.

    Examples:
        >>> pairs = ldjax.pair_ld("segment.vcf.gz", min_r2=0.8)
        >>> bool(pairs.r2.min() >= 0.8)
        True
    """
    span = max_bp(max_kb)
    check_number("min_r2", min_r2, 0, 1)
    check_choice("format", format, LAYOUTS)
    check_seed(seed)
    check_output(output, data, samples)
    progress("reading", 0.0)
    with running(device=device), open_input(data, region, samples, maf, ignore_phase) as source:
        notice(f"LD is from {origin_of_counts(source)}")
        scan = PairScan(source, span, min_r2, seed, progress)
        if output is None:
            return Pairs(source.loci(), **scan.columns())
        scan.write(output, format)
        return None
