"""Where a task runs, and where it keeps what it has finished."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ldjax.io.checkpoints import Checkpoints, open_checkpoints
from ldjax.io.output import PathLike, is_out_of_room
from ldjax.runtime.checks import check_choice, check_whole
from ldjax.runtime.devices import selection
from ldjax.runtime.devices.placement import computing_at
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from ldjax.runtime.jobs.cluster import Cluster

MAX_WORKERS = 256

_NESTED = ContextVar("nested", default=False)


@contextmanager
def running(
    output: PathLike | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Iterator[Runner]:
    """Choose a task's devices, open its checkpoints and cluster, and give the `Runner` for its jobs.

    It surrounds the work and the writing of the output. Only the outermost run names the device.
    """
    _check(device, workers, scheduler)
    with ExitStack() as stack:
        on_cluster = workers is not None or scheduler is not None
        if device == "gpu" and workers:
            selection.gpus(needed=True)
        # The GPUs are left to the workers.
        stack.enter_context(computing_at(selection.choose("cpu" if on_cluster else device)))
        checkpoints = stack.enter_context(_kept_on_failure(open_checkpoints(output, checkpoint)))
        cluster = _cluster(stack, workers, scheduler, device) if on_cluster else None
        runner = stack.enter_context(closing(Runner(progress, checkpoints, cluster)))
        runner.device_named = _NESTED.get()
        stack.callback(_NESTED.reset, _NESTED.set(True))
        yield runner
        runner.name_device()


def _check(device: str, workers: int | None, scheduler: str | None) -> None:
    check_choice("device", device, selection.DEVICES)
    if workers is not None:
        check_whole("workers", workers, 1, MAX_WORKERS)
    if scheduler is not None and (not isinstance(scheduler, str) or not scheduler.strip()):
        raise InputError(f"scheduler must be an address such as tls://host:8786, not {scheduler!r}")
    if workers is not None and scheduler is not None:
        raise InputError("give workers, to start a cluster, or scheduler, to join one, but not both")


def _cluster(stack: ExitStack, workers: int | None, scheduler: str | None, device: str) -> Cluster:
    if not find_spec("distributed") or (workers and not find_spec("cryptography")):
        raise InputError("workers and schedulers need Dask; install ldjax[dask]")
    from ldjax.runtime.jobs.cluster import open_cluster

    return stack.enter_context(open_cluster(workers, scheduler, device))


@contextmanager
def _kept_on_failure(checkpoints: Checkpoints | None) -> Iterator[Checkpoints | None]:
    """Remove the checkpoints if the run succeeds, and otherwise say that they are kept."""
    try:
        yield checkpoints
    except BaseException as error:
        if checkpoints and (kept := checkpoints.keep()):
            if is_out_of_room(error):
                raise InputError(f"{error}; {kept} once there is room") from error
            notice(kept)
        raise
    if checkpoints:
        checkpoints.remove()
