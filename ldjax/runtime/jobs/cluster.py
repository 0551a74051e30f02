"""Jobs on the workers of a Dask scheduler."""

import os
import pickle
import secrets
import time
from collections.abc import Callable, Iterator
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
from ldjax.runtime.jobs.local_cluster import Workers, local_cluster
from ldjax.runtime.jobs.worker_pool import Outcome
from ldjax.runtime.notices import notice

CONNECT, FIRST_WORKER, START_WORKERS, NO_WORKER = 10, 20, 300, 900
"""Seconds to wait: for the scheduler, its first worker, our own workers, and one after all have left."""
_POLL = 0.25


class Cluster:
    def __init__(self, client: Client, name: str, device: str, own: Workers | None):
        self._client, self._name, self._device, self._own = client, name, device, own
        self.is_local = own is not None
        self._lock, self._threads = Lock(), dict[str, int]()
        self._looked, self._manned = 0.0, time.monotonic()

    def __str__(self) -> str:
        count = self._own.count if self._own else len(self._threads)
        return f"{self.platform.upper()}, on {count} Dask worker{'' if count == 1 else 's'}"

    @cached_property
    def platform(self) -> str:
        """What every job runs on, so that a result does not depend on which worker takes it."""
        deadline = time.monotonic() + (START_WORKERS if self._own else FIRST_WORKER)
        while True:
            if self._workers() and (found := self._greet()):
                return "gpu" if found == {"gpu"} else "cpu"
            if time.monotonic() > deadline:
                raise InputError(f"{self._name} has no workers; start some, and run again")
            time.sleep(_POLL / 4)

    def capacity(self) -> int:
        """How many jobs the workers take at once."""
        threads = sum(self._workers().values())
        return self._own.count if self._own else max(threads, 1)

    def run(self, work: Callable[..., Any], job: tuple[Any, ...], memory: int, stop: Event) -> Outcome:
        # The job is part of the task, and not scattered, so the scheduler still has it if a worker dies.
        arguments = source_fingerprint(), self.platform, memory, pickle.dumps((work, job), 5)
        with self._connected():
            future = self._client.submit(worker.serve, *arguments, key=f"ldjax-{secrets.token_hex(16)}")
            del arguments
            finished = Event()
            future.add_done_callback(lambda _: finished.set())
            try:
                while not finished.wait(_POLL):
                    if stop.is_set():
                        raise CancelledError
                    if not self._workers() and time.monotonic() > self._manned + NO_WORKER:
                        raise InputError(f"{self._name} has had no workers for {NO_WORKER // 60} minutes")
                # A worker can still die before its result is fetched.
                while True:
                    try:
                        return pickle.loads(future.result(timeout=60))
                    except TimeoutError:
                        self._workers()
            except KilledWorker as error:
                raise InputError(
                    "one window keeps killing its worker; if memory is short, make it smaller"
                ) from error
            finally:
                future.release()

    def _workers(self) -> dict[str, int]:
        """The threads of each, as of a moment ago."""
        with self._lock, self._connected():
            if not self._threads or time.monotonic() > self._looked + _POLL:
                if self._own:
                    self._own.tend()
                had, self._threads = self._threads, self._client.nthreads()
                self._looked = time.monotonic()
                if self._threads:
                    self._manned = self._looked
                elif had and not self._own:
                    notice(f"all workers have left {self._name}; waiting for more")
            return self._threads

    def _greet(self) -> set[str]:
        """The platforms of the workers. The first two calls need nothing but Python there."""
        with self._connected():
            try:
                self._client.run_on_scheduler(resolve_name, "ldjax.runtime.jobs.worker:greet")
                answers = self._client.run(resolve_name, "ldjax.runtime.jobs.worker:greet", on_error="return")
                _alive(answers)
            except (ImportError, AttributeError) as error:
                raise InputError(
                    f"{self._name} and its workers need this version of ldjax: {error}"
                ) from error
            return _alive(
                self._client.run(worker.greet, source_fingerprint(), self._device, on_error="return")
            )

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            lost = isinstance(error, ConnectionError) or self._client.status != "running"
            if isinstance(error, InputError) or not (lost or _is_dasks(error)):
                raise
            raise InputError(f"lost the connection to {self._name}") from error


def _is_dasks(error: Exception) -> bool:
    return isinstance(error, CancelledError | OSError) and type(error).__module__.startswith("distributed")


def _alive(answers: dict[str, Any]) -> set[Any]:
    """What the workers said, without those that died meanwhile."""
    for answer in answers.values():
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise answer
    return {answer for answer in answers.values() if not isinstance(answer, OSError)}


@cache
def _lasting_loop(process: int) -> LoopRunner:
    """A client's own loop stops as it closes, and a thread that is then in a call would wait for ever."""
    runner = LoopRunner()
    runner.start()
    return runner


@contextmanager
def open_cluster(workers: int | None, scheduler: str | None, device: str) -> Iterator[Cluster]:
    """Start `workers` processes, or join `scheduler` with the keys that Dask's own configuration names."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}))
        own = stack.enter_context(local_cluster(workers, device)) if workers else None
        address, name = (
            (own.address, "the local cluster") if own else (str(scheduler), f"the scheduler at {scheduler}")
        )
        try:
            security, loop = own and own.security, _lasting_loop(os.getpid()).loop
            client = Client(address, timeout=CONNECT, set_as_default=False, security=security, loop=loop)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach {name}: {error.__cause__ or error}") from error
        stack.callback(client.close)
        cluster = Cluster(client, name, device, own)
        if not own:
            reached = client.scheduler.address
            if reached.startswith("tcp") and get_address_host(reached) not in (
                "127.0.0.1",
                "::1",
                "localhost",
            ):
                notice(f"genotypes travel to {scheduler} unencrypted; a tls:// scheduler would protect them")
            # So that any refusal comes before the input is read. Our own workers start while it is read.
            _ = cluster.platform
        yield cluster
