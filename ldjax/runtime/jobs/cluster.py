"""Jobs on the workers of a Dask scheduler."""

import os
import pickle
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from pkgutil import resolve_name
from threading import Event, Lock
from typing import Any

import dask
from distributed import Client, KilledWorker
from distributed.comm import get_address_host
from distributed.utils import LoopRunner

from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs import worker
from ldjax.runtime.jobs.fingerprints import source_fingerprint
from ldjax.runtime.jobs.local_cluster import LocalWorkers, local_cluster
from ldjax.runtime.jobs.worker_pool import Job, JobResult
from ldjax.runtime.notices import notice

CONNECT, FIRST_WORKER, START_WORKERS, NO_WORKER = 10, 20, 300, 900
"""Seconds to wait: for the scheduler, its first worker, our own workers, and one after all have left."""
_POLL = 0.25
_LOOPBACK = "127.0.0.1", "::1", "localhost"


class Cluster:
    """A connection to a Dask scheduler, with its `local` workers if this run started them."""

    def __init__(self, client: Client, name: str, device: str, local: LocalWorkers | None):
        self._client, self._name, self._device, self._local = client, name, device, local
        self.is_local = local is not None
        self._lock, self._threads = Lock(), dict[str, int]()
        self._asked_at, self._had_workers_at = 0.0, time.monotonic()

    def __str__(self) -> str:
        count = self._local.count if self._local else len(self._threads)
        return f"{self.platform.upper()}, on {count} Dask worker{'' if count == 1 else 's'}"

    @cached_property
    def platform(self) -> str:
        """`gpu` if every worker has one, else `cpu`: a result must not depend on which worker takes it."""
        deadline = time.monotonic() + (START_WORKERS if self._local else FIRST_WORKER)
        while True:
            if self._worker_threads() and (found := self._platforms()):
                return "gpu" if found == {"gpu"} else "cpu"
            if time.monotonic() > deadline:
                raise InputError(f"{self._name} has no workers; start some, and run again")
            time.sleep(_POLL / 4)

    def capacity(self) -> int:
        """How many jobs the workers take at once."""
        threads = sum(self._worker_threads().values())
        return self._local.count if self._local else max(threads, 1)

    def run(self, job: Job, memory: int, stop: Event) -> JobResult:
        """Run `job` on a worker and wait for it, unless `stop` is set meanwhile."""
        # The job is part of the task, and not scattered, so the scheduler still has it if a worker dies.
        message = source_fingerprint(), self.platform, memory, pickle.dumps(job, 5)
        with self._connected():
            future = self._client.submit(worker.run_job, *message, key=f"ldjax-{secrets.token_hex(16)}")
            del message
            finished = Event()
            future.add_done_callback(lambda _: finished.set())
            try:
                while not finished.wait(_POLL):
                    if stop.is_set():
                        raise CancelledError
                    if not self._worker_threads() and time.monotonic() > self._had_workers_at + NO_WORKER:
                        raise InputError(f"{self._name} has had no workers for {NO_WORKER // 60} minutes")
                # A worker can still die before its result is fetched.
                while True:
                    try:
                        return pickle.loads(future.result(timeout=60))
                    except TimeoutError:
                        self._worker_threads()
            except KilledWorker as error:
                raise InputError(
                    "one window keeps killing its worker; if memory is short, make it smaller"
                ) from error
            finally:
                future.release()

    def _worker_threads(self) -> dict[str, int]:
        """The number of threads at each worker's address, as of a moment ago."""
        with self._lock, self._connected():
            if not self._threads or time.monotonic() > self._asked_at + _POLL:
                if self._local:
                    self._local.keep_running()
                had, self._threads = self._threads, self._client.nthreads()
                self._asked_at = time.monotonic()
                if self._threads:
                    self._had_workers_at = self._asked_at
                elif had and not self._local:
                    notice(f"all workers have left {self._name}; waiting for more")
            return self._threads

    def _platforms(self) -> set[str]:
        """The platforms of the workers. The first two calls need nothing but Python there."""
        name = f"{worker.__name__}:check_worker"
        with self._connected():
            try:
                self._client.run_on_scheduler(resolve_name, name)
                _living_answers(self._client.run(resolve_name, name, on_error="return"))
            except (ImportError, AttributeError) as error:
                raise InputError(
                    f"{self._name} and its workers need this version of ldjax: {error}"
                ) from error
            return _living_answers(
                self._client.run(worker.check_worker, source_fingerprint(), self._device, on_error="return")
            )

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Turn a failure of the connection into one message for the user."""
        try:
            yield
        except Exception as error:
            lost = isinstance(error, ConnectionError) or self._client.status != "running"
            if isinstance(error, InputError) or not (lost or _is_dask_failure(error)):
                raise
            raise InputError(f"lost the connection to {self._name}") from error


def _is_dask_failure(error: Exception) -> bool:
    return isinstance(error, CancelledError | OSError) and type(error).__module__.startswith("distributed")


def _living_answers(answers: dict[str, Any]) -> set[Any]:
    """What the workers said, without those that died meanwhile."""
    for answer in answers.values():
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise answer
    return {answer for answer in answers.values() if not isinstance(answer, OSError)}


@cache
def _lasting_loop(process: int) -> LoopRunner:
    """An event loop that lasts as long as the process.

    A client's own loop stops as it closes, and a thread that is then in a call would wait for ever.
    """
    runner = LoopRunner()
    runner.start()
    return runner


@contextmanager
def open_cluster(workers: int | None, scheduler: str | None, device: str) -> Iterator[Cluster]:
    """Start `workers` processes, or join `scheduler` with the keys that Dask's own configuration names."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}))
        local = stack.enter_context(local_cluster(workers, device)) if workers else None
        address = local.address if local else str(scheduler)
        name = "the local cluster" if local else f"the scheduler at {scheduler}"
        try:
            security, loop = local and local.security, _lasting_loop(os.getpid()).loop
            client = Client(address, timeout=CONNECT, set_as_default=False, security=security, loop=loop)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach {name}: {error.__cause__ or error}") from error
        stack.callback(client.close)
        cluster = Cluster(client, name, device, local)
        if not local:
            reached = client.scheduler.address
            if reached.startswith("tcp") and get_address_host(reached) not in _LOOPBACK:
                notice(f"genotypes travel to {scheduler} unencrypted; a tls:// scheduler would protect them")
            # So that any refusal comes before the input is read. Our own workers start while it is read.
            _ = cluster.platform
        yield cluster
