"""The commands that query a model: `score`, `freq`, `simulate`, `impute` and `phase`."""

from typing import Annotated, Any

import typer
from typer import Option

import ldjax
from ldjax.cli import options
from ldjax.cli.options import FILTERS, LONG_RUN, call, command
from ldjax.cli.terminal import print_summary
from ldjax.runtime.notices import notice

commands = typer.Typer()


@command(commands, *FILTERS, "min_overlap", "window", "device")
def score(
    context: typer.Context,
    model: options.ModelPath,
    data: options.Input,
    output: options.OptionalOutput = None,
    as_json: options.Json = False,
) -> None:
    """Give the log-likelihood of new haplotypes or genotypes.

    The table has a line for each person. The mean, in nats per haplotype, follows it.
    """
    scores = call(ldjax.score, context)
    summary: dict[str, Any] = {
        "mean_log_likelihood": scores.mean_log_likelihood,
        "people": len(scores.samples),
        "haplotypes": int(scores.ploidy.sum()),
        "loci": scores.num_loci,
    }
    if as_json:
        summary["log_likelihood"] = dict(zip(scores.samples, scores.log_likelihood.tolist(), strict=True))
    elif output is None:
        scores.write()
        print()
    print_summary(summary, as_json)


@command(commands, "region", "samples")
def freq(
    context: typer.Context,
    model: options.ModelPath,
    snps: Annotated[
        str | None,
        Option(metavar="A,B|FILE", help="IDs or CONTIG:POS: a list, or a file with one on each line."),
    ] = None,
    top: Annotated[int, Option(help="How many haplotypes to list.")] = 20,
    data: Annotated[
        str | None, Option(metavar="INPUT", help="Count each haplotype in this file too.")
    ] = None,
    output: options.OptionalOutput = None,
    as_json: options.Json = False,
) -> None:
    """List the commonest haplotypes over a region or some SNPs."""
    found = ldjax.freq(**options.given(context))
    if as_json:
        summary = {
            "snps": found.snps,
            "haplotypes": found.spelt(),
            "frequency": found.frequency.tolist(),
            "log_frequency": found.log_frequency.tolist(),
            "remainder": found.remainder,
        }
        if found.observed is not None:
            summary |= {"observed": found.observed.tolist(), "num_observed": found.num_observed}
        print_summary(summary, as_json)
    elif output is None:
        found.write()


@command(commands, "region", "seed")
def simulate(
    context: typer.Context,
    model: options.ModelPath,
    people: Annotated[int, Option("--people", "-n", help="How many people.")],
    output: options.Output,
) -> None:
    """Draw new people, as a phased VCF."""
    call(ldjax.simulate, context)
    notice(f"wrote {output}: {people:,} people")


@command(commands, *FILTERS, "min_overlap", *LONG_RUN)
def impute(
    context: typer.Context, model: options.ModelPath, data: options.Input, output: options.Output
) -> None:
    """Write genotypes and dosages at every locus of the model."""
    _announce(call(ldjax.impute, context), output)


@command(commands, *FILTERS, "min_overlap", "seed", *LONG_RUN)
def phase(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="Use this model, rather than learn one from INPUT."),
    ] = None,
    effort: Annotated[str, options.effort("How long to learn, without --model.")] = "default",
) -> None:
    """Phase genotypes, with a model or from the cohort alone."""
    _announce(call(ldjax.phase, context), output)


def _announce(written: Any, output: str) -> None:
    notice(f"wrote {output}: {written.num_people:,} people, {written.num_loci:,} loci")
