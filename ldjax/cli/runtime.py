"""Settings of the whole process, which the program may change and the library must not."""

import gc
import glob
import os
import re
import signal
import stat
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ldjax.runtime.notices import notice

_ENVIRONMENT = {
    # Many small compilations add up to more than a short search takes.
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
}


def prepare_process() -> None:
    """Set up the compile cache, output encoding and signals, before JAX is imported.

    Whatever the user has set in the environment stays.
    """
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := private_cache()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        warnings.showwarning = partial(_mend_cache, folder, warnings.showwarning)
    # Results are UTF-8, as in a file, whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    # Importing and tracing make many objects and little garbage.
    gc.set_threshold(500_000, 10, 10)
    for number in signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def keep_off_gpus(device: str) -> str:
    """Hide the GPUs for `--device cpu`. JAX would otherwise open them all."""
    if device == "cpu" and "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"
    return device


def _stop(number: int, frame: object) -> None:
    """Unwind the stack, which removes unfinished files, on Ctrl-C or at a scheduler's time limit."""
    stop = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)

    # Some libraries swallow any exception while they are imported, so it is raised until it takes.
    def again(*_: object) -> None:
        if sys.exception() is None:
            raise stop

    # Python swallows it too, in a finaliser, and would print it.
    sys.unraisablehook = lambda lost: None if lost.exc_value is stop else sys.__unraisablehook__(lost)
    signal.signal(signal.SIGALRM, again)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    raise stop


def private_cache() -> Path | None:
    """A folder for compiled code. JAX runs what it finds there, so nobody else may write to it."""
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (base if base.is_absolute() else Path.home() / ".cache") / "ldjax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat() if folder.parent.stat().st_mode & stat.S_IWOTH else folder.stat()
    except OSError, RuntimeError:
        return None
    if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        notice(f"ldjax: not keeping compiled code in {folder}, because other users can write there")
        return None
    return folder / "jax" if os.access(folder, os.W_OK) else None


def _mend_cache(folder: Path, show: Callable[..., None], message: Warning | str, *details: object) -> None:
    """Delete a cache entry that JAX warns it cannot read, and show any other warning.

    JAX writes entries in place and never replaces one, so a killed run would slow all later ones.
    """
    trouble = re.match(r"Error \w+ persistent compilation cache entry for '([^/']+)'", str(message))
    if trouble is None:
        show(message, *details)
        return
    for entry in folder.glob(f"{glob.escape(trouble[1])}-*"):
        entry.unlink(missing_ok=True)
