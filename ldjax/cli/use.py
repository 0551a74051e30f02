"""Commands that use a model."""

from typing import Annotated, Any

import typer
from typer import Option

import ldjax
from ldjax.cli import options
from ldjax.cli.terminal import print_summary, progress_bar
from ldjax.runtime.notices import notice

commands = typer.Typer()

MinOverlap = Annotated[float, Option(help="Stop if a smaller share of sites matches the model's loci.")]


@commands.command()
def score(
    context: typer.Context,
    model: options.ModelPath,
    data: options.Input,
    output: options.OptionalOutput = None,
    as_json: options.Json = False,
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    min_overlap: MinOverlap = 0.25,
    window: options.Window = None,
    device: options.Device = "auto",
    config: options.Config = None,
) -> None:
    """Give the log-likelihood of new haplotypes or genotypes.

    The table has a line for each person. The mean, in nats per haplotype, follows it.
    """
    with progress_bar() as progress:
        scores = ldjax.score(**options.given(context), progress=progress)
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


@commands.command()
def freq(
    context: typer.Context,
    model: options.ModelPath,
    region: options.Region = None,
    snps: Annotated[
        str | None,
        Option(metavar="A,B|FILE", help="IDs or CONTIG:POS: a list, or a file with one on each line."),
    ] = None,
    top: Annotated[int, Option(help="How many haplotypes to list.")] = 20,
    data: Annotated[
        str | None, Option(metavar="INPUT", help="Count each haplotype in this file too.")
    ] = None,
    samples: options.Samples = None,
    output: options.OptionalOutput = None,
    as_json: options.Json = False,
    config: options.Config = None,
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


@commands.command()
def simulate(
    context: typer.Context,
    model: options.ModelPath,
    people: Annotated[int, Option("--people", "-n", help="How many people.")],
    output: options.Output,
    region: options.Region = None,
    seed: options.Seed = 0,
    config: options.Config = None,
) -> None:
    """Draw new people, as a phased VCF."""
    with progress_bar() as progress:
        ldjax.simulate(**options.given(context), progress=progress)
    notice(f"wrote {output}: {people:,} people")


@commands.command()
def impute(
    context: typer.Context,
    model: options.ModelPath,
    data: options.Input,
    output: options.Output,
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    min_overlap: MinOverlap = 0.25,
    window: options.Window = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    checkpoint: options.Checkpoint = None,
    config: options.Config = None,
) -> None:
    """Write genotypes and dosages at every locus of the model."""
    with progress_bar() as progress:
        result = ldjax.impute(**options.given(context), progress=progress)
    _announce(result, output)


@commands.command()
def phase(
    context: typer.Context,
    data: options.Input,
    output: options.Output,
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="Use this model, rather than learn one from INPUT."),
    ] = None,
    region: options.Region = None,
    samples: options.Samples = None,
    maf: options.Maf = 0.0,
    min_overlap: MinOverlap = 0.25,
    effort: Annotated[str, options.effort("How long to learn, without --model.")] = "default",
    seed: options.Seed = 0,
    window: options.Window = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    checkpoint: options.Checkpoint = None,
    config: options.Config = None,
) -> None:
    """Phase genotypes, with a model or from the cohort alone."""
    with progress_bar() as progress:
        result = ldjax.phase(**options.given(context), progress=progress)
    _announce(result, output)


def _announce(written: Any, output: str) -> None:
    notice(f"wrote {output}: {written.num_people:,} people, {written.num_loci:,} loci")
