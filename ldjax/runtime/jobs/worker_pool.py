"""Sharing one process's cores, memory and devices among the jobs that it runs at once."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from itertools import count
from threading import Condition, Event
from typing import Any, NamedTuple

from ldjax.runtime.devices import check_stop
from ldjax.runtime.devices.host import host_memory
from ldjax.runtime.devices.placement import Place, computing_at
from ldjax.runtime.notices import LOGGER

Job = Callable[[], Any]
"""A function with its arguments bound."""

_USABLE = 0.8
"""The share of the free memory that jobs may take; their inputs and results wait in the rest."""

_JOB_NOTICES: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class JobResult(NamedTuple):
    """What a job returned, and the notices that travel with it from a worker or a checkpoint."""

    result: Any
    notices: tuple[str, ...]


class WorkerPool:
    """Admits jobs while their memory fits, and gives each a slot: its share of the devices."""

    def __init__(self) -> None:
        self.stop = Event()
        self._bytes_by_slot: dict[int, int] = {}
        self._freed = Condition()

    @cached_property
    def budget(self) -> int:
        return int(_USABLE * host_memory())

    def slots_for(self, most: int, memory: int) -> int:
        """How many jobs of `memory` bytes to run at once. One always runs: the figure is only an estimate."""
        return max(min(most, self.budget // max(memory, 1)), 1)

    def run(self, job: Job, place: Place, slots: int, memory: int) -> JobResult:
        """Run `job` on one of `slots` shares of `place`, once there is room for it."""
        notices: list[str] = []
        with (
            self.reserved(memory) as slot,
            computing_at(replace(place, slot=slot, slots=slots, busy=self._bytes_by_slot, stop=self.stop)),
        ):
            check_stop()
            token = _JOB_NOTICES.set(notices)
            try:
                return JobResult(job(), tuple(notices))
            finally:
                _JOB_NOTICES.reset(token)

    @contextmanager
    def reserved(self, memory: int) -> Iterator[int]:
        """Wait until `memory` bytes are free, and hold them and a slot. Running jobs never wait."""
        with self._freed:
            self._freed.wait_for(
                lambda: not self._bytes_by_slot or sum(self._bytes_by_slot.values()) + memory <= self.budget
            )
            slot = next(number for number in count() if number not in self._bytes_by_slot)
            self._bytes_by_slot[slot] = memory
        try:
            yield slot
        finally:
            with self._freed:
                del self._bytes_by_slot[slot]
                self._freed.notify_all()


def _collect_job_notice(record: logging.LogRecord) -> bool:
    """A logging filter that holds back a running job's notices, for its `JobResult`."""
    if (notices := _JOB_NOTICES.get()) is not None:
        notices.append(record.getMessage())
    return notices is None


LOGGER.addFilter(_collect_job_notice)
