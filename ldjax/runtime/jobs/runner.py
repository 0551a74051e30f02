"""Running the jobs of a long task, such as its windows."""

import inspect
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from ldjax.runtime.devices import cores
from ldjax.runtime.devices import selection as choice
from ldjax.runtime.devices.placement import at, here
from ldjax.runtime.devices.threaded import awaited
from ldjax.runtime.jobs.fingerprints import fingerprint, source_fingerprint
from ldjax.runtime.jobs.worker_pool import Crew, Outcome
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from ldjax.runtime.jobs.cluster import Cluster

Job = tuple[Any, ...]

_MOST_ON_CLUSTER = 4096
"""Jobs that are out at once. A thread waits for each."""


class Shelf(Protocol):
    """Where finished jobs are kept."""

    def load(self, key: str) -> Any | None: ...

    def save(self, key: str, value: Any) -> None: ...


class Runner:
    """Runs jobs on this process's cores and devices, or on a cluster.

    Jobs are taken from their iterables in the caller's thread, and the pool only runs them. So maps that
    feed each other share the pool and cannot block it.
    """

    def __init__(
        self, progress: Progress = silent, shelf: Shelf | None = None, cluster: "Cluster | None" = None
    ):
        self.progress, self._shelf, self._cluster = progress, shelf, cluster
        self._place, self._crew = here(), Crew()
        self._pool = ThreadPoolExecutor(_MOST_ON_CLUSTER if cluster else cores())
        self._said: set[str] = set()
        self._done: Counter[tuple[str, int]] = Counter()
        self._allocations = choice.allocations()
        self.device_named = False

    def map[Result](
        self,
        work: Callable[..., Result],
        jobs: Iterable[Job],
        *,
        stage: str,
        count: int,
        memory: int = 0,
        keep: bool = True,
    ) -> Iterator[Result]:
        """Yield `work(*job)` for each of `count` jobs, in order. `memory` is one job's peak, in bytes."""
        if count == 1 and self._cluster is None:
            told = {"progress": self.progress} if "progress" in inspect.signature(work).parameters else {}
            yield from (work(*job, **told) for job in jobs)
            return
        maker = self._maker if keep and count > 1 and self._shelf else None
        waiting: deque[Future[Outcome]] = deque()
        source = iter(jobs)
        self._advance(stage, count, 0)
        try:
            while True:
                width = self._width(count, memory)
                # Half as many again are queued, so that a slow job or a slow reader idles nobody.
                waiting.extend(
                    self._pool.submit(self._finish, work, job, width, memory, maker)
                    for job in islice(source, max(width + -(-width // 2) - len(waiting), 0))
                )
                if not waiting:
                    return
                self._tell(awaited(waiting[0]).notices)
                self._advance(stage, count, 1)
                if count > 1 and (self._cluster or "jax" in sys.modules):
                    self.name_device()  # A long run should not wait for its end to say so.
                yield waiting.popleft().result().result
        finally:
            for future in waiting:
                future.cancel()

    def name_device(self) -> None:
        """Say, once, where the run computes."""
        if not self.device_named:
            self.device_named = True
            notice(f"device: {self._cluster or choice.described(self._allocations)}")

    def close(self) -> None:
        """Jobs that still run end at their next check."""
        self._crew.stop.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _maker(self) -> str:
        """All that decides a job's result besides the job."""
        from importlib.metadata import version

        with at(self._place):
            platform = self._cluster.platform if self._cluster else choice.platform()
        return fingerprint((source_fingerprint(), version("jax"), version("numpy"), platform))

    def _width(self, count: int, memory: int) -> int:
        if self._cluster is None:
            return self._crew.fitting(min(cores(), count), memory)
        return self._crew.fitting(self._cluster.capacity(), memory if self._cluster.is_local else 0)

    def _finish(
        self, work: Callable[..., Any], job: Job, slots: int, memory: int, maker: str | None
    ) -> Outcome:
        if self._shelf is None or maker is None:
            return self._compute(work, job, slots, memory)
        key = fingerprint((maker, work, job))
        if (outcome := self._shelf.load(key)) is None:
            outcome = self._compute(work, job, slots, memory)
            self._shelf.save(key, outcome)
        return outcome

    def _compute(self, work: Callable[..., Any], job: Job, slots: int, memory: int) -> Outcome:
        if self._cluster is None:
            return self._crew.run(work, job, self._place, slots, memory)
        with self._crew.admitted(memory if self._cluster.is_local else 0):
            return self._cluster.run(work, job, memory, self._crew.stop)

    def _advance(self, stage: str, count: int, more: int) -> None:
        """Maps of one stage and count share a bar, until it is full."""
        done = self._done[stage, count] + more
        self._done[stage, count] = done if done < count else 0
        self.progress(stage, done / max(count, 1))

    def _tell(self, notices: Iterable[str]) -> None:
        """Each text once, or every window would repeat it."""
        for text in notices:
            if text not in self._said:
                self._said.add(text)
                notice(text)
