"""Keeping the hardware busy."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
"""Compiler options for calls that run side by side: splitting their small kernels too only adds waiting."""


def cores() -> int:
    """The CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    """The bytes that the device in use can still give."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def on_cpu() -> bool:
    import jax

    return jax.default_backend() == "cpu"


def lanes() -> int:
    """How many compiled calls to run side by side: XLA gives a small kernel one core, but a whole GPU."""
    return cores() if on_cpu() else 1


def stream(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map over all cores. `work` should spend its time in JAX or NumPy, which let other threads run."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """All that `stream` yields."""
    return list(stream(work, items))
