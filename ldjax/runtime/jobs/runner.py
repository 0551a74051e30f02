"""Running the jobs of a long task, such as its windows."""

import inspect
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from ldjax.runtime.devices import cores, selection
from ldjax.runtime.devices.placement import computing_at, current_place
from ldjax.runtime.devices.threaded import wait_for_result
from ldjax.runtime.jobs.fingerprints import fingerprint, source_fingerprint
from ldjax.runtime.jobs.worker_pool import Job, JobResult, WorkerPool
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from ldjax.runtime.jobs.cluster import Cluster

_MOST_ON_CLUSTER = 4096
"""Jobs that are out at once. A thread waits for each."""


class CheckpointStore(Protocol):
    """Where the results of finished jobs are kept, by key."""

    def load(self, key: str) -> Any | None: ...

    def save(self, key: str, value: Any) -> None: ...


class Runner:
    """Runs jobs on this process's cores and devices, or on a cluster.

    Jobs are taken from their iterables in the caller's thread, and the threads only run them. So maps that
    feed each other share the threads and cannot block them.
    """

    def __init__(
        self,
        progress: Progress = silent,
        checkpoints: CheckpointStore | None = None,
        cluster: "Cluster | None" = None,
    ):
        self.progress, self._checkpoints, self._cluster = progress, checkpoints, cluster
        self._place, self._pool = current_place(), WorkerPool()
        self._threads = ThreadPoolExecutor(_MOST_ON_CLUSTER if cluster else cores())
        self._noticed: set[str] = set()
        self._done: Counter[tuple[str, int]] = Counter()
        self._allocations = selection.allocations()
        self.device_named = False

    def map[Result](
        self,
        function: Callable[..., Result],
        calls: Iterable[tuple[Any, ...]],
        *,
        stage: str,
        count: int,
        memory: int = 0,
        keep: bool = True,
    ) -> Iterator[Result]:
        """Yield `function(*arguments)` for each of the `count` tuples in `calls`, in order.

        `stage` labels the progress bar, and `memory` is one job's peak in bytes. With `keep`, results are
        saved as checkpoints. A lone job runs in the caller's thread, and gets `progress` if it takes it.
        """
        if count == 1 and self._cluster is None:
            if "progress" in inspect.signature(function).parameters:
                function = partial(function, progress=self.progress)
            yield from (function(*arguments) for arguments in calls)
            return
        code_key = self._code_key if keep and count > 1 and self._checkpoints else None
        waiting: deque[Future[JobResult]] = deque()
        jobs = (partial(function, *arguments) for arguments in calls)
        self._advance(stage, count, 0)
        try:
            while True:
                slots = self._slots(count, memory)
                # Half as many again are queued, so that a slow job or a slow reader idles nobody.
                waiting.extend(
                    self._threads.submit(self._load_or_compute, job, slots, memory, code_key)
                    for job in islice(jobs, max(slots + -(-slots // 2) - len(waiting), 0))
                )
                if not waiting:
                    return
                self._repeat_notices(wait_for_result(waiting[0]).notices)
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
            notice(f"device: {self._cluster or selection.described(self._allocations)}")

    def close(self) -> None:
        """Cancel the waiting jobs. Those that run end at their next `check_stop`."""
        self._pool.stop.set()
        self._threads.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _code_key(self) -> str:
        """A digest of what decides a result besides the job: the code, libraries and platform."""
        from importlib.metadata import version

        with computing_at(self._place):
            platform = self._cluster.platform if self._cluster else selection.platform()
        return fingerprint((source_fingerprint(), version("jax"), version("numpy"), platform))

    def _slots(self, count: int, memory: int) -> int:
        """How many jobs to run at once."""
        if self._cluster is None:
            return self._pool.slots_for(min(cores(), count), memory)
        return self._pool.slots_for(self._cluster.capacity(), memory if self._cluster.is_local else 0)

    def _load_or_compute(self, job: Job, slots: int, memory: int, code_key: str | None) -> JobResult:
        if self._checkpoints is None or code_key is None:
            return self._compute(job, slots, memory)
        key = fingerprint((code_key, job))
        if (result := self._checkpoints.load(key)) is None:
            result = self._compute(job, slots, memory)
            self._checkpoints.save(key, result)
        return result

    def _compute(self, job: Job, slots: int, memory: int) -> JobResult:
        if self._cluster is None:
            return self._pool.run(job, self._place, slots, memory)
        with self._pool.reserved(memory if self._cluster.is_local else 0):
            return self._cluster.run(job, memory, self._pool.stop)

    def _advance(self, stage: str, count: int, more: int) -> None:
        """Report `more` finished jobs. Maps of one stage and count share a bar, until it is full."""
        done = self._done[stage, count] + more
        self._done[stage, count] = done if done < count else 0
        self.progress(stage, done / max(count, 1))

    def _repeat_notices(self, notices: Iterable[str]) -> None:
        """Pass on a job's notices, each text once, or every window would repeat it."""
        for text in notices:
            if text not in self._noticed:
                self._noticed.add(text)
                notice(text)
