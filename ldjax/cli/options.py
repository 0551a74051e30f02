"""Arguments and options that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ldjax.cli.config import apply_config
from ldjax.cli.runtime import keep_off_gpus
from ldjax.io.output import check_output


def given(context: typer.Context) -> dict[str, Any]:
    """A command's options as keywords of its public function, whose parameters have the same names."""
    values = {name: value for name, value in context.params.items() if name not in ("config", "as_json")}
    if "penalty" in values:
        with suppress(TypeError, ValueError):  # It is a name, then.
            values["penalty"] = float(values["penalty"])
    return values


def _not_the_config(context: typer.Context, output: str | None) -> str | None:
    """Public functions guard their own inputs, but never see this one."""
    if output == "-":
        return "/dev/stdout"
    if output is not None and (config := context.params.get("config")) and Path(output).is_file():
        check_output(output, config)
    return output


def _output(help: str) -> Any:
    return Option("--output", "-o", metavar="FILE", callback=_not_the_config, help=help)


def effort(help: str) -> Any:
    return Option(metavar="fast|default|thorough", help=help)


_FORMATS = "VCF, BCF, PLINK bed, pgen or ped, haps, hap, HapMap, CSV or TSV; or - for standard input."
Input = Annotated[str, Argument(metavar="INPUT", help=_FORMATS)]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[str, _output("Where to write the result.")]
OptionalOutput = Annotated[str | None, _output("Where to write the result.  [default: standard output]")]
Region = Annotated[str | None, Option(metavar="CONTIG[:START-END]", help="Use only this region.")]
Samples = Annotated[
    str | None,
    Option(
        metavar="A,B|FILE",
        help="Use these people: a list, a file with one on each line, or `all` for children too.",
    ),
]
Maf = Annotated[float, Option(help="Leave out sites with a lower minor allele frequency.")]
Seed = Annotated[int, Option(help="The same seed repeats a run exactly.")]
Effort = Annotated[str, effort("How long to search.")]
Window = Annotated[
    int | None, Option(metavar="LOCI", help="Work on this many loci at a time.  [default: from the data]")
]
Device = Annotated[str, Option(metavar="auto|cpu|gpu", callback=keep_off_gpus, help="Where to compute.")]
Workers = Annotated[
    int | None, Option(metavar="N", help="Share the windows among N local processes; needs ldjax[dask].")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Share the windows among the workers of this Dask scheduler.")
]
Checkpoint = Annotated[
    str | None,
    Option(metavar="FOLDER", help="Keep finished windows here until the end.  [default: beside the output]"),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Config = Annotated[
    Path | None,
    Option(metavar="FILE.toml", callback=apply_config, is_eager=True, help="Take options from this file."),
]
