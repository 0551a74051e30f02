"""Commands for Bayesian networks."""

from typing import Annotated

import typer
from typer import Option

import ldjax
from ldjax.cli import options
from ldjax.cli.fit import announce
from ldjax.cli.options import FILTERS, LONG_RUN, call, command
from ldjax.network.settings import Settings
from ldjax.runtime.notices import notice

commands = typer.Typer()


@command(commands, *FILTERS, "seed", *LONG_RUN)
def network(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    search: Annotated[
        str,
        Option(metavar="NAME", help="auto (exact up to 20 loci, else anneal), anneal, exact, k2ga or k2."),
    ] = "auto",
    effort: options.Effort = "default",
    sample_size: Annotated[float, Option(help="BDe's equivalent sample size.")] = Settings.sample_size,
    max_parents: Annotated[
        int | None, Option(help="The most parents of a locus.  [default: 8; k2ga: all]")
    ] = None,
    reach: Annotated[int | None, Option(help="How many loci away a parent may be.  [anneal: 63]")] = None,
    chains: Annotated[int | None, Option(help="Independent runs of anneal or k2ga.")] = None,
    population: Annotated[int, Option(help="k2ga: orderings in a generation.")] = Settings.population,
    couples: Annotated[int, Option(help="k2ga: couples in the mating pool.")] = Settings.couples,
    crossover_rate: Annotated[
        float, Option(help="k2ga: share of couples crossed.")
    ] = Settings.crossover_rate,
    mutation_rate: Annotated[float, Option(help="k2ga: share of children mutated.")] = Settings.mutation_rate,
    replacements: Annotated[int, Option(help="k2ga: most replaced in a generation.")] = Settings.replacements,
    generations: Annotated[int, Option(help="k2ga: how many.")] = Settings.generations,
) -> None:
    """Learn a Bayesian network of LD under the BDe score."""
    announce(call(ldjax.fit_network, context), output)


@command(commands)
def pdag(
    context: typer.Context,
    model: options.ModelPath,
    output: options.OptionalOutput = None,
    show: Annotated[
        str, Option(metavar="VIEW", help="edges, pdags, pairs, blocks, tags, fitness or dot.")
    ] = "edges",
    classes: Annotated[
        str | None,
        Option(metavar="superimposed|markov", help="[default: superimposed for k2ga, else markov]"),
    ] = None,
    number: Annotated[int, Option(help="Which PDAG, as --show pdags lists them.")] = 1,
    prune: Annotated[float, Option(help="Drop the edges below this quantile of strength.")] = 0.0,
) -> None:
    """Show a network's PDAG, associations, blocks or tags."""
    structure = ldjax.pdag(**options.given(context))
    if output is None:
        structure.write(None, show)


@command(commands, *FILTERS, "device")
def network_figures(
    context: typer.Context,
    model: options.ModelPath,
    data: options.Input,
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where to write.")],
) -> None:
    """Draw a short network beside the D' of its data."""
    paths = call(ldjax.network_figures, context)
    notice(f"wrote {', '.join(map(str, paths))}")
