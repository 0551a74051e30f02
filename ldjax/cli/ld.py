"""Commands for pair LD, blocks, tags and the locus figure."""

from typing import Annotated

import typer
from typer import Argument, Option

import ldjax
from ldjax.cli import options
from ldjax.cli.terminal import progress_bar
from ldjax.runtime.notices import notice

commands = typer.Typer()

Input = Annotated[str, Argument(metavar="INPUT", help="A file of genotypes or haplotypes, or a model file.")]
IgnorePhase = Annotated[bool, Option("--ignore-phase", help="Treat every call as unphased.")]
MaxKb = Annotated[float, Option(help="Compare only loci within this many kilobases.")]
Effort = Annotated[str, options.effort("How long to search, if a model has to be fitted.")]


@commands.command()
def ld(
    context: typer.Context,
    data: Input,
    output: options.OptionalOutput = None,
    min_r2: Annotated[float, Option(help="Leave out pairs with a lower r2.")] = 0.0,
    format: Annotated[str, Option(metavar="tsv|plink", help="The layout of the table.")] = "tsv",
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    ignore_phase: IgnorePhase = False,
    max_kb: MaxKb = 500.0,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    config: options.Config = None,
) -> None:
    """Give D, D' with its interval, r and r2 for pairs of loci."""
    given = options.given(context)
    given["output"] = output or "/dev/stdout"
    with progress_bar() as progress:
        ldjax.pair_ld(**given, progress=progress)


@commands.command()
def blocks(
    context: typer.Context,
    data: Input,
    output: Annotated[
        str, Option("--output", "-o", metavar="PREFIX", help="Write PREFIX.blocks and others.")
    ],
    rule: Annotated[str, Option(metavar="NAME", help="gabriel, spine, four-gamete or network.")] = "gabriel",
    prune: Annotated[
        float | None, Option(help="network: association blocks, without edges below this quantile.")
    ] = None,
    effort: Effort = "default",
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    ignore_phase: IgnorePhase = False,
    max_kb: MaxKb = 500.0,
    seed: options.Seed = 0,
    window: options.Window = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    checkpoint: options.Checkpoint = None,
    config: options.Config = None,
) -> None:
    """Find blocks of LD and their haplotypes."""
    with progress_bar() as progress:
        found = ldjax.blocks(**options.given(context), progress=progress)
    notice(
        f"wrote {output}.blocks, with .det, .tsv, .bed and .haplotypes.tsv: {len(found.members):,} blocks"
        f" hold {sum(map(len, found.members)):,} of {found.num_loci:,} loci"
    )


@commands.command()
def tags(
    context: typer.Context,
    data: Input,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PREFIX", help="Write PREFIX.tags and PREFIX.tags.tsv.")
    ] = None,
    method: Annotated[
        str, Option(metavar="pairwise|model", help="What a locus is predicted from.")
    ] = "pairwise",
    r2: Annotated[float | None, Option(help="The r2 that every locus should reach.  [default: 0.8]")] = None,
    budget: Annotated[int | None, Option(help="The most tags.")] = None,
    force: Annotated[str | None, Option(metavar="A,B|FILE", help="SNPs that must be tags.")] = None,
    exclude: Annotated[str | None, Option(metavar="A,B|FILE", help="SNPs that may not be tags.")] = None,
    test: Annotated[
        str | None, Option(metavar="INPUT", help="Impute these other people from the tags.")
    ] = None,
    effort: Effort = "default",
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    ignore_phase: IgnorePhase = False,
    max_kb: MaxKb = 500.0,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    config: options.Config = None,
) -> None:
    """Choose tag SNPs, and give the r2 that every SNP reaches."""
    with progress_bar() as progress:
        found = ldjax.tags(**options.given(context), progress=progress)
    if output is None:
        found.write()
    notice(found.summary())


@commands.command()
def plot(
    context: typer.Context,
    data: Input,
    output: options.Output,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Draw its intervals or edges.")
    ] = None,
    rule: Annotated[
        str | None, Option(metavar="A,B|none", help="Rules for blocks.  [default: gabriel]")
    ] = None,
    statistic: Annotated[str, Option(metavar="r2|dprime", help="What the colours show.")] = "r2",
    title: Annotated[str, Option(help="Text above the figure.")] = "",
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    ignore_phase: IgnorePhase = False,
    max_kb: MaxKb = 500.0,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    config: options.Config = None,
) -> None:
    """Draw a locus's LD, blocks and model, as PNG, SVG or PDF."""
    with progress_bar() as progress:
        ldjax.plot(**options.given(context), progress=progress)
    notice(f"wrote {output}")
