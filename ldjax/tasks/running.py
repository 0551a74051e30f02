"""Where a task runs, and where it keeps what it has finished."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from ldjax.engine.runner import Runner
from ldjax.io.output import PathLike
from ldjax.progress import Progress, silent


@contextmanager
def running(
    output: PathLike | None = None,
    *,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Iterator[Runner]:
    """Surround a task's work and the writing of its output."""
    with closing(Runner(progress)) as runner:
        yield runner
