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
from ldjax.runtime.devices.placement import Place, at
from ldjax.runtime.notices import LOGGER

_USABLE = 0.8
"""The share of the free memory that jobs may take; their inputs and results wait in the rest."""

_HEARD: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class Outcome(NamedTuple):
    result: Any
    notices: tuple[str, ...]
    """They travel with the result, from a worker or a checkpoint."""


class Crew:
    def __init__(self) -> None:
        self.stop = Event()
        self._taken: dict[int, int] = {}
        self._change = Condition()

    @cached_property
    def budget(self) -> int:
        return int(_USABLE * host_memory())

    def fitting(self, most: int, memory: int) -> int:
        """How many jobs of `memory` bytes to run at once. One always runs: the figure is only an estimate."""
        return max(min(most, self.budget // max(memory, 1)), 1)

    def run(
        self, work: Callable[..., Any], job: tuple[Any, ...], place: Place, slots: int, memory: int
    ) -> Outcome:
        """`work(*job)` on one of `slots` shares of `place`, once there is room for it."""
        heard: list[str] = []
        with (
            self.admitted(memory) as slot,
            at(replace(place, slot=slot, slots=slots, busy=self._taken, stop=self.stop)),
        ):
            check_stop()
            token = _HEARD.set(heard)
            try:
                return Outcome(work(*job), tuple(heard))
            finally:
                _HEARD.reset(token)

    @contextmanager
    def admitted(self, memory: int) -> Iterator[int]:
        """Wait for room. Running jobs wait for nothing, so it always comes."""
        with self._change:
            self._change.wait_for(
                lambda: not self._taken or sum(self._taken.values()) + memory <= self.budget
            )
            slot = next(number for number in count() if number not in self._taken)
            self._taken[slot] = memory
        try:
            yield slot
        finally:
            with self._change:
                del self._taken[slot]
                self._change.notify_all()


def _outside_jobs(record: logging.LogRecord) -> bool:
    if (heard := _HEARD.get()) is not None:
        heard.append(record.getMessage())
    return heard is None


LOGGER.addFilter(_outside_jobs)
