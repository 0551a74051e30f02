"""The `ldjax` program."""

import os
import signal
import sys
from typing import Annotated

import typer

import ldjax
from ldjax.cli import fit, ld, mixing, network, use
from ldjax.cli.runtime import prepare_process
from ldjax.cli.terminal import show_notices
from ldjax.io.output import writing
from ldjax.runtime.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, genotypes among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in [fit, use, ld, network, mixing]:
    app.add_typer(group.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ldjax {ldjax.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learn graphical models of linkage disequilibrium, and use them."""


def run(arguments: list[str]) -> int:
    """Run one command and give its exit status. What the user can put right gets one message."""
    try:
        with show_notices():
            try:
                app(arguments, prog_name="ldjax")
            finally:
                with writing("standard output"):
                    sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:
        return 1
    except (InputError, OSError) as error:
        print(f"ldjax: error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):  # JAX's word for it
            raise
        print("ldjax: error: out of memory; try a smaller --window or --region", file=sys.stderr)
        return 1
    return 0


def main() -> None:
    """Run the command line's command, and end the process."""
    prepare_process()
    status = run(sys.argv[1:])
    signal.setitimer(signal.ITIMER_REAL, 0)  # A request to stop has been met.
    sys.stderr.flush()
    # Every output is closed by now. An orderly exit would spend a while freeing JAX's objects,
    # and after an interrupt it would wait for chains that are still running.
    os._exit(status)
