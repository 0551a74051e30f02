"""Commands that make a model or describe one."""

from typing import Annotated

import typer
from typer import Option

import ldjax
from ldjax.cli import options
from ldjax.cli.terminal import print_summary, progress_bar
from ldjax.runtime.notices import notice

commands = typer.Typer()


@commands.command()
def demo(
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = "ldjax-demo",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    config: options.Config = None,
) -> None:
    """Fit a small 1000 Genomes example and draw its graph."""
    with progress_bar() as progress:
        report = ldjax.demo(output, seed=seed, device=device, progress=progress)
    print(report)


@commands.command()
def fit(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    graph: Annotated[
        str, Option(metavar="CLASS", help="decomposable, interval or constrained.")
    ] = "decomposable",
    method: Annotated[
        str, Option(metavar="anneal|exact", help="Exact is for constrained graphs of short reach.")
    ] = "anneal",
    effort: options.Effort = "default",
    penalty: Annotated[str, Option(metavar="bic|aic|NUMBER", help="The price of a parameter.")] = "bic",
    reach: Annotated[int | None, Option(help="How many loci apart an edge's ends may be.")] = None,
    max_clique: Annotated[int | None, Option(help="The most loci in a clique.")] = None,
    chains: Annotated[int | None, Option(help="Independent annealing chains.")] = None,
    sweeps: Annotated[int | None, Option(help="The length of a chain, in moves for each locus.")] = None,
    temperature: Annotated[float | None, Option(help="Where annealing starts.")] = None,
    seed: options.Seed = 0,
    window: options.Window = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    checkpoint: options.Checkpoint = None,
    config: options.Config = None,
) -> None:
    """Fit a model of LD to haplotypes or genotypes.

    Search options that are left out come from the data and the effort.
    """
    with progress_bar() as progress:
        model = ldjax.fit(**options.given(context), progress=progress)
    announce(model, output)


@commands.command()
def baseline(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    order: Annotated[int, Option(help="How many earlier loci each depends on; 0 for equilibrium.")] = 1,
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    checkpoint: options.Checkpoint = None,
    config: options.Config = None,
) -> None:
    """Fit a Markov chain, or linkage equilibrium."""
    with progress_bar() as progress:
        model = ldjax.baseline(**options.given(context), progress=progress)
    announce(model, output)


@commands.command()
def info(model: options.ModelPath, as_json: options.Json = False, config: options.Config = None) -> None:
    """Describe a model: its score, size and settings."""
    print_summary(ldjax.info(model), as_json)


@commands.command()
def export(
    model: options.ModelPath,
    format: Annotated[str, Option(metavar="NAME", help="edges, dot, graphml, bif or ld.par.")] = "edges",
    output: options.OptionalOutput = None,
    config: options.Config = None,
) -> None:
    """Write a model's graph for other tools."""
    ldjax.export(model, output, format=format)


def announce(model: "ldjax.Model", output: str) -> None:
    loci, haplotypes, edges, score = model.summary
    notice(f"wrote {output}: {loci:,} loci, {haplotypes:,} haplotypes, {edges:,} edges, score {score:,.1f}")
