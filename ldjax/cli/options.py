"""Arguments and options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ldjax.cli.config import apply_config
from ldjax.cli.runtime import keep_off_gpus
from ldjax.cli.terminal import progress_bar
from ldjax.io.output import check_output


def given(context: typer.Context) -> dict[str, Any]:
    """A command's options as keywords of its public function, whose parameters have the same names."""
    values = {name: value for name, value in context.params.items() if name not in ("config", "as_json")}
    if "penalty" in values:
        with suppress(TypeError, ValueError):  # It is a name, then.
            values["penalty"] = float(values["penalty"])
    return values


def call[Result](function: Callable[..., Result], context: typer.Context, **changed: Any) -> Result:
    """Call a public function with the command's options, under a progress bar."""
    with progress_bar() as progress:
        return function(**given(context) | changed, progress=progress)


def _not_the_config(context: typer.Context, output: str | None) -> str | None:
    """Refuse an output that is the config file, which the public functions never see. `-` is stdout."""
    if output == "-":
        return "/dev/stdout"
    if output is not None and (config := context.params.get("config")) and Path(output).is_file():
        check_output(output, config)
    return output


def _output(help: str) -> Any:
    return Option("--output", "-o", metavar="FILE", callback=_not_the_config, help=help)


def effort(help: str) -> Any:
    """The option `--effort`, with a command's own help."""
    return Option(metavar="fast|default|thorough", help=help)


_FORMATS = "VCF, BCF, PLINK bed, pgen or ped, haps, hap, HapMap, CSV or TSV; or - for standard input."
Input = Annotated[str, Argument(metavar="INPUT", help=_FORMATS)]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[str, _output("Where to write the result.")]
OptionalOutput = Annotated[str | None, _output("Where to write the result.  [default: standard output]")]
Effort = Annotated[str, effort("How long to search.")]
Penalty = Annotated[str, Option(metavar="bic|aic|NUMBER", help="The price of a parameter.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _shared_options(
    *,
    region: Annotated[str | None, Option(metavar="CONTIG[:START-END]", help="Use only this region.")] = None,
    samples: Annotated[
        str | None,
        Option(
            metavar="A,B|FILE",
            help="Use these people: a list, a file with one on each line, or `all` for children too.",
        ),
    ] = None,
    maf: Annotated[float, Option(help="Leave out sites with a lower minor allele frequency.")] = 0.0,
    min_overlap: Annotated[
        float, Option(help="Stop if a smaller share of sites matches the model's loci.")
    ] = 0.25,
    ignore_phase: Annotated[bool, Option("--ignore-phase", help="Treat every call as unphased.")] = False,
    max_kb: Annotated[float, Option(help="Compare only loci within this many kilobases.")] = 500.0,
    seed: Annotated[int, Option(help="The same seed repeats a run exactly.")] = 0,
    window: Annotated[
        int | None, Option(metavar="LOCI", help="Work on this many loci at a time.  [default: from the data]")
    ] = None,
    device: Annotated[
        str, Option(metavar="auto|cpu|gpu", callback=keep_off_gpus, help="Where to compute.")
    ] = "auto",
    workers: Annotated[
        int | None, Option(metavar="N", help="Share the windows among N local processes; needs ldjax[dask].")
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Share the windows among the workers of this Dask scheduler."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        Option(
            metavar="FOLDER", help="Keep finished windows here until the end.  [default: beside the output]"
        ),
    ] = None,
    config: Annotated[
        Path | None,
        Option(
            metavar="FILE.toml", callback=apply_config, is_eager=True, help="Take options from this file."
        ),
    ] = None,
) -> None:
    """Never called: its signature declares, as typer reads them, the options that `command` hands out."""


_SHARED = signature(_shared_options).parameters
FILTERS = "region", "samples", "maf"
PAIRS = "ignore_phase", "max_kb"
LONG_RUN = "window", "device", "workers", "scheduler", "checkpoint"


def command(group: typer.Typer, *shared: str) -> Callable[[Callable[..., None]], None]:
    """Add a command to `group`, with its own options, then these `shared` ones and `--config`.

    The function passes them all on with `call` or `given`.
    """

    def register(function: Callable[..., None]) -> None:
        own = signature(function).parameters

        @wraps(function)
        def with_shared(**values: Any) -> None:
            function(**{name: values[name] for name in own})

        added = (_SHARED[name] for name in (*shared, "config"))
        with_shared.__signature__ = Signature([*own.values(), *added])  # type: ignore[attr-defined]
        group.command()(with_shared)

    return register
