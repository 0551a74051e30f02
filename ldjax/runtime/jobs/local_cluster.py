"""A Dask cluster of processes on this machine, which only this run can use.

A scheduler runs any code that it is sent, and other users share the loopback interface, so every connection
needs a key that is made for the run. The workers are plain subprocesses: Dask's own would import the user's
script again, and outlive a run that is killed.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

import dask
from distributed import Scheduler, Security, SpecCluster

from ldjax.runtime.devices import cores, selection
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.worker import NoWebPages
from ldjax.runtime.notices import notice
from ldjax.runtime.scratch import ScratchFolder, scratch_folder

_RESTARTS_PER_WORKER = 3


class _PrivateScheduler(NoWebPages, Scheduler):
    pass


class LocalWorkers:
    """The worker processes of a local cluster."""

    def __init__(self, count: int, device: str, address: str, security: Security, folder: ScratchFolder):
        keys = {name: getattr(security, name) for name in Security.__slots__}
        self.address, self.security, self.count = address, security, count
        self._folder = folder
        self._settings = [(address, keys, _cores(number, count)) for number in range(count)]
        self._environments = environments(count, 0 if device == "cpu" else len(selection.gpus()))
        self._processes: list[subprocess.Popen[bytes]] = []
        self._restarts, self._lock, self._open = _RESTARTS_PER_WORKER * count, Lock(), True

    def keep_running(self) -> None:
        """Start the workers, and later any that died. The scheduler hands out their jobs again."""
        with self._lock:
            while self._open and len(self._processes) < self.count:
                self._processes.append(self._start(len(self._processes)))
            for number, process in enumerate(self._processes):
                if self._open and process.poll() is not None:
                    if not self._restarts:
                        raise InputError(
                            "the workers keep dying; if memory is short, use fewer or a smaller window"
                        )
                    self._restarts -= 1
                    notice("a worker died; starting another")
                    _reap(process)
                    self._processes[number] = self._start(number)

    def close(self) -> None:
        with self._lock:
            self._open = False
        for process in self._processes:
            process.kill()
        for process in self._processes:
            _reap(process)

    def _start(self, number: int) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ldjax.runtime.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            # Dask puts the keys in a temporary file while it loads them.
            env=os.environ | self._environments[number] | {"TMPDIR": str(self._folder.path)},
            pass_fds=[self._folder.hold],
            start_new_session=True,  # Ctrl-C is for the run, which then ends its workers.
        )
        with suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(self._settings[number]))  # type: ignore[union-attr]
        return process


@contextmanager
def local_cluster(count: int, device: str) -> Iterator[LocalWorkers]:
    """Start a scheduler and `count` workers, and end them all on leaving."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        security = Security.temporary()
        options: dict[str, Any] = dict(host="127.0.0.1", port=0, protocol="tls", security=security)
        options |= dict(dashboard=False, dashboard_address="127.0.0.1:0")
        with dask.config.set(
            {"temporary-directory": str(folder.path), "distributed.scheduler.http.routes": []}
        ):
            cluster = SpecCluster(scheduler={"cls": _PrivateScheduler, "options": options}, security=security)
        stack.enter_context(cluster)
        workers = LocalWorkers(count, device, cluster.scheduler_address, security, folder)
        stack.callback(workers.close)
        workers.keep_running()
        yield workers


def environments(count: int, gpus: int) -> list[dict[str, str]]:
    """Environment variables that give each worker one GPU. Workers that share one divide its memory."""
    shared = {"PYTHONPATH": os.pathsep.join(path or os.curdir for path in sys.path)}
    # NumPy starts its threads before a worker has taken its share of the cores.
    shared["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", str(max(cores() // count, 1)))
    if not gpus:
        return [shared | {"JAX_PLATFORMS": "cpu"}] * count
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    if count > gpus:
        whole = float(os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", 0.75))
        shared["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{whole / -(-count // gpus):.3f}"
    return [shared | {"CUDA_VISIBLE_DEVICES": names[number % gpus].strip()} for number in range(count)]


def _cores(number: int, count: int) -> list[int]:
    """A worker's own cores. Each would otherwise start threads for them all."""
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return allowed[number::count] if count <= len(allowed) else allowed


def _reap(process: subprocess.Popen[bytes]) -> None:
    with process:  # This closes the pipe, and waits.
        pass
