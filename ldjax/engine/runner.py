"""Running the jobs of a long task, such as its windows."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ldjax.devices import cores
from ldjax.progress import Progress, silent

Result = TypeVar("Result")


class Runner:
    """Runs jobs on local threads."""

    def __init__(self, progress: Progress = silent):
        self.progress = progress
        self._pool = ThreadPoolExecutor(cores())

    def map(
        self,
        work: Callable[..., Result],
        jobs: Iterable[tuple[Any, ...]],
        *,
        stage: str,
        count: int,
        memory: int = 0,
        keep: bool = True,
    ) -> Iterator[Result]:
        """Yield `work(*job)` for each of `count` jobs, in order. `memory` is one job's peak, in bytes."""
        if count == 1:
            told = {"progress": self.progress} if "progress" in inspect.signature(work).parameters else {}
            yield from (work(*job, **told) for job in jobs)
            return
        waiting: deque[Future[Result]] = deque()
        source, done = iter(jobs), 0
        self.progress(stage, 0.0)
        while True:
            while len(waiting) <= cores() and (job := next(source, None)) is not None:
                waiting.append(self._pool.submit(work, *job))
            if not waiting:
                return
            result = waiting.popleft().result()
            done += 1
            self.progress(stage, done / max(count, done))
            yield result

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
