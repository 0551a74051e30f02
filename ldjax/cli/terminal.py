"""What a command shows: results on standard output, progress and notices on standard error."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ldjax.io.output import write_text
from ldjax.runtime.notices import LOGGER
from ldjax.runtime.progress import Progress, silent


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a live progress bar stands in for the stream.
        print(f"ldjax: {record.getMessage()}", file=sys.stderr)


@contextmanager
def show_notices() -> Iterator[None]:
    """Print the library's notices to standard error, and nowhere else."""
    handler = _Notices()
    LOGGER.addHandler(handler)
    propagate, LOGGER.propagate = LOGGER.propagate, False
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.propagate = propagate


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for the current stage, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    # Results on a terminal must go above the bar; anywhere else they must not be diverted.
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        # The total is never quite reached, or the clock would stop at the end of the first stage.
        task = bar.add_task("starting", total=1.0001)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def print_summary(summary: Mapping[str, Any], as_json: bool = False) -> None:
    """Print names and values in two columns, or as one JSON object."""
    if as_json:
        write_text(None, [json.dumps(summary, indent=2)])
        return
    width = max(map(len, summary)) + 2
    lines = (f"{key.replace('_', ' '):<{width}}{_readable(value)}" for key, value in summary.items())
    write_text(None, lines)


def _readable(value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(
            f"{name}={item:g}" if isinstance(item, float) else f"{name}={item}"
            for name, item in value.items()
        )
    if isinstance(value, float):
        return f"{value:,.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
