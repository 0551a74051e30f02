"""Commands that make a model or describe one."""

from typing import Annotated

import typer
from typer import Option

import ldjax
from ldjax.cli import options
from ldjax.cli.options import FILTERS, LONG_RUN, call, command
from ldjax.cli.terminal import print_summary, progress_bar
from ldjax.runtime.notices import notice

commands = typer.Typer()


@command(commands, "seed", "device")
def demo(
    context: typer.Context,
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = "ldjax-demo",
) -> None:
    """Fit a small 1000 Genomes example and draw its graph."""
    given = options.given(context)
    with progress_bar() as progress:
        report = ldjax.demo(given.pop("output"), **given, progress=progress)
    print(report)


@command(commands, *FILTERS, "seed", *LONG_RUN)
def fit(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    graph: Annotated[
        str, Option(metavar="CLASS", help="decomposable, interval or constrained.")
    ] = "decomposable",
    method: Annotated[
        str, Option(metavar="anneal|exact", help="Exact is for constrained graphs of short reach.")
    ] = "anneal",
    effort: options.Effort = "default",
    penalty: options.Penalty = "bic",
    reach: Annotated[int | None, Option(help="How many loci apart an edge's ends may be.")] = None,
    max_clique: Annotated[int | None, Option(help="The most loci in a clique.")] = None,
    chains: Annotated[int | None, Option(help="Independent annealing chains.")] = None,
    sweeps: Annotated[int | None, Option(help="The length of a chain, in moves for each locus.")] = None,
    temperature: Annotated[float | None, Option(help="Where annealing starts.")] = None,
) -> None:
    """Fit a model of LD to haplotypes or genotypes.

    Search options that are left out come from the data and the effort.
    """
    announce(call(ldjax.fit, context), output)


@command(commands, *FILTERS, "seed", "device", "checkpoint")
def baseline(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    order: Annotated[int, Option(help="How many earlier loci each depends on; 0 for equilibrium.")] = 1,
) -> None:
    """Fit a Markov chain, or linkage equilibrium."""
    announce(call(ldjax.baseline, context), output)


@command(commands)
def info(model: options.ModelPath, as_json: options.Json = False) -> None:
    """Describe a model: its score, size and settings."""
    print_summary(ldjax.info(model), as_json)


@command(commands)
def export(
    model: options.ModelPath,
    format: Annotated[str, Option(metavar="NAME", help="edges, dot, graphml, bif or ld.par.")] = "edges",
    output: options.OptionalOutput = None,
) -> None:
    """Write a model's graph for other tools."""
    ldjax.export(model, output, format=format)


def announce(model: ldjax.Model, output: str) -> None:
    """Say that a model was saved, and how large it is."""
    loci, haplotypes, edges, score = model.summary
    notice(f"wrote {output}: {loci:,} loci, {haplotypes:,} haplotypes, {edges:,} edges, score {score:,.1f}")
