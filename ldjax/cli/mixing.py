"""Commands that study how chains mix."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import ldjax
from ldjax.cli import options
from ldjax.cli.options import FILTERS, call, command
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.runtime.notices import notice

commands = typer.Typer()

Folder = Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where to write the study.")]


@command(commands, *FILTERS, "seed", "device")
def mixing(
    context: typer.Context,
    data: options.Input,
    output: Folder,
    samplers: Annotated[
        str,
        Option(
            metavar="A,B",
            help="A class (decomposable, interval, constrained), its moves (paper, ldjax), or CLASS-MOVES.",
        ),
    ] = "all",
    chains: Annotated[int, Option(help="Independent chains of each sampler.")] = 4,
    proposals: Annotated[int | None, Option(help="The length of a chain.  [default: 100000]")] = None,
    seconds: Annotated[float | None, Option(help="Give each sampler this much time instead.")] = None,
    draws: Annotated[int, Option(help="About how many states of a chain to record.")] = 1000,
    edge_draws: Annotated[int, Option(help="How many of them give edge probabilities.")] = 100,
    temperature: Annotated[float, Option(help="The target is exp(score / temperature).")] = 1.0,
    anneal: Annotated[bool, Option(help="Cool from that temperature to 0.")] = False,
    penalty: options.Penalty = "bic",
    max_clique: Annotated[int, Option(help="The most loci in a clique.")] = SamplerSettings.max_clique,
    mean_length: Annotated[
        float, Option(help="The prior's mean length of an interval or arm, in spacings of the loci.")
    ] = SamplerSettings.mean_length,
    overlap: Annotated[
        float, Option(help="The least overlap that joins constrained intervals, likewise.")
    ] = SamplerSettings.overlap,
    positions: Annotated[
        str, Option(metavar="even|physical", help="Where the constrained class places the loci.")
    ] = SamplerSettings.positions,
    effort: Annotated[
        str, Option(metavar="none|fast|default|thorough", help="How long to search for the best scores.")
    ] = "default",
    part: Annotated[int, Option(help="This run's number, among runs for mixing-pool.")] = 0,
) -> None:
    """Compare how the samplers of each graph class mix."""
    # A length on the command line wins over a config's length of the other kind.
    lengths = {name: context.get_parameter_source(name) for name in ("proposals", "seconds")}
    typed = [name for name, source in lengths.items() if source and source.name == "COMMANDLINE"]
    dropped = {name: None for name in lengths if len(typed) == 1 and name not in typed}
    study = call(ldjax.mixing, context, **dropped)
    _print_study(study.summary, output)


@command(commands)
def mixing_pool(
    folders: Annotated[list[str], Argument(metavar="FOLDER...", help="Runs of mixing with different parts.")],
    output: Folder,
) -> None:
    """Join the chains of several mixing runs in one study."""
    _print_study(ldjax.pool_mixing(folders, output).summary, output)


def _print_study(summary: dict[str, Any], output: str) -> None:
    print(f"{'sampler':<19}{'best score':>14}{'gap':>12}{'new graph':>11}{'R-hat':>7}{'ESS/s':>9}  verdict")
    for name, each in summary["samplers"].items():
        rhat = "" if each["rhat"] is None else f"{each['rhat']:.3f}"
        speed = "" if each["ess"] is None else f"{each['ess_per_second']:,.1f}"
        print(
            f"{name:<19}{each['best_score']:>14,.1f}{each['best_gap']:>12,.1f}"
            f"{each['shares']['changed']:>11.2%}{rhat:>7}{speed:>9}  {each['verdict']}"
        )
    notice(f"wrote {output}: report.html, summary.json, summary.tsv, edges.tsv and traces.h5")
