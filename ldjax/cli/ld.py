"""Commands for pair LD, blocks, tags and the locus figure."""

from typing import Annotated

import typer
from typer import Argument, Option

import ldjax
from ldjax.cli import options
from ldjax.cli.options import FILTERS, LONG_RUN, PAIRS, call, command
from ldjax.runtime.notices import notice

commands = typer.Typer()

Input = Annotated[str, Argument(metavar="INPUT", help="A file of genotypes or haplotypes, or a model file.")]
Effort = Annotated[str, options.effort("How long to search, if a model has to be fitted.")]


@command(commands, *FILTERS, *PAIRS, "seed", "device")
def ld(
    context: typer.Context,
    data: Input,
    output: options.OptionalOutput = None,
    min_r2: Annotated[float, Option(help="Leave out pairs with a lower r2.")] = 0.0,
    format: Annotated[str, Option(metavar="tsv|plink", help="The layout of the table.")] = "tsv",
) -> None:
    """Give D, D' with its interval, r and r2 for pairs of loci."""
    call(ldjax.pair_ld, context, output=output or "/dev/stdout")


@command(commands, *FILTERS, *PAIRS, "seed", *LONG_RUN)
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
) -> None:
    """Find blocks of LD and their haplotypes."""
    found = call(ldjax.blocks, context)
    notice(
        f"wrote {output}.blocks, with .det, .tsv, .bed and .haplotypes.tsv: {len(found.members):,} blocks"
        f" hold {sum(map(len, found.members)):,} of {found.num_loci:,} loci"
    )


@command(commands, *FILTERS, *PAIRS, "seed", "device")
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
) -> None:
    """Choose tag SNPs, and give the r2 that every SNP reaches."""
    found = call(ldjax.tags, context)
    if output is None:
        found.write()
    notice(found.summary())


@command(commands, *FILTERS, *PAIRS, "seed", "device")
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
) -> None:
    """Draw a locus's LD, blocks and model, as PNG, SVG or PDF."""
    call(ldjax.plot, context)
    notice(f"wrote {output}")
