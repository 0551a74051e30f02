"""Blocks of linkage disequilibrium."""

from dataclasses import dataclass
from itertools import chain
from typing import Literal

from ldjax.genome.block_windows import haplotypes_of, in_windows
from ldjax.genome.ld_source import max_bp, open_input
from ldjax.genome.queries.blocks import find_blocks
from ldjax.io.export.blocks import BlockBatch, block_paths, write_blocks
from ldjax.io.inputs import Names, Source
from ldjax.io.output import PathLike, check_outputs
from ldjax.ld.block_selection import Members
from ldjax.ld.haplotypes import Haplotypes
from ldjax.ld.rules import RULES
from ldjax.model.model import Model
from ldjax.network.settings import Effort, Settings, check_quantile
from ldjax.panel import Loci
from ldjax.runtime.checks import check_choice, check_window
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

Rule = Literal["gabriel", "spine", "four-gamete", "network"]


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks of LD, as `blocks` gives them.

    Attributes:
        num_loci: How many loci were searched.
        members: The loci of each block, as indices in map order.
        loci: All the loci, or `None` if the blocks were streamed to files.
        haplotypes: Each block's haplotypes, commonest first, or likewise `None`.

    Examples:
        >>> ldjax.blocks("segment.vcf.gz", rule="spine")
        Blocks(... blocks hold ... of 48 loci)
    """

    num_loci: int
    members: Members
    loci: Loci | None = None
    haplotypes: list[Haplotypes] | None = None

    def __repr__(self) -> str:
        inside = sum(map(len, self.members))
        return f"Blocks({len(self.members):,} blocks hold {inside:,} of {self.num_loci:,} loci)"


def blocks(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    rule: Rule = "gabriel",
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    ignore_phase: bool = False,
    max_kb: float = 500.0,
    prune: float | None = None,
    effort: Effort = "default",
    seed: int = 0,
    window: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Blocks:
    """Find blocks of LD and their haplotypes.

    The network rule learns a network, unless `data` is one already, and cuts where the D' that it implies
    is weak. The other rules give the same blocks whatever the `window`.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, `Genotypes`, a `Model`, or a model file.
        output: The prefix of the files to stream the blocks to.
        rule: `gabriel`, `spine`, `four-gamete` or `network`.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        ignore_phase: Treat every call as unphased.
        max_kb: Compare only loci within this many kilobases.
        prune: With the network rule, give Villanueva and Maciel's association blocks instead, after dropping
            the edges below this quantile of strength.
        effort: How long to search for a network: `fast`, `default` or `thorough`.
        seed: The same seed repeats a run exactly.
        window: How many loci to work on at a time; by default it comes from the data.
        device: `auto`, `cpu` or `gpu`.
        workers: Share the windows among this many local Dask workers.
        scheduler: Share the windows among the workers of the Dask scheduler at this address.
        checkpoint: The folder that keeps finished windows until the end; by default beside `output`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The blocks, and without `output` their loci and haplotypes too.

    Examples:
        >>> found = ldjax.blocks("segment.vcf.gz", rule="spine")
        >>> min(len(block) for block in found.members) >= 2
        True
    """
    check_choice("rule", rule, [*RULES, "network"])
    span, settings = max_bp(max_kb), Settings(effort=effort, seed=seed)
    check_window(window)
    if prune is not None:
        check_quantile(prune)
        if rule != "network":
            raise InputError("prune applies to the network rule only")
    paths = [] if output is None else block_paths(output)
    check_outputs(paths, data, samples)

    progress("reading", 0.0)
    with (
        running(paths[0] if paths else None, device, workers, scheduler, checkpoint, progress) as runner,
        open_input(data, region, samples, maf, ignore_phase) as source,
    ):
        members = find_blocks(source, rule, span, settings, runner, window, prune)
        groups = in_windows(source, members, window)
        haplotypes = haplotypes_of(source, groups, seed, runner)
        if output is None:
            return Blocks(len(source), members, source.loci(), list(chain.from_iterable(haplotypes)))
        batches = (
            BlockBatch(source.loci(own), source.labels(own), [block - own.start for block in some], found)
            for (own, some), found in zip(groups, haplotypes, strict=True)
        )
        write_blocks(output, batches)
        return Blocks(len(source), members)
