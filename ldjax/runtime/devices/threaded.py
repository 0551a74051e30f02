"""Mapping a function over this job's cores, with threads."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context

from ldjax.runtime.devices.placement import check_stop, computing_at, current_place, threads

_AHEAD = 4
"""Items taken for each thread, so that a slow one does not hold up the others."""


def stream[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int = sys.maxsize
) -> Iterator[Result]:
    """Yield `work(item)` in order, from up to `most` threads. JAX and NumPy let threads run side by side."""
    count, work = min(threads(), most), with_caller_settings(work)
    pool = ThreadPoolExecutor(count)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= _AHEAD * count:
                yield wait_for_result(waiting.popleft())
        while waiting:
            yield wait_for_result(waiting.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def spread[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int = sys.maxsize
) -> list[Result]:
    """List `work(item)` for every item, computed on up to `most` threads."""
    return list(stream(work, items, most))


def wait_for_result[Result](future: Future[Result]) -> Result:
    """Wait for a future's result in short spells, since Python may heed Ctrl-C only when a wait ends."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(0.25)
    return future.result()


def with_caller_settings[Item, Result](work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Wrap `work` so that a worker thread inherits the caller's devices and `jax_enable_x64` setting."""
    context, place, x64 = copy_context(), current_place(), None
    if "jax" in sys.modules:
        import jax

        x64 = jax.enable_x64.value

    def call(item: Item) -> Result:
        with computing_at(place), ExitStack() as stack:
            check_stop()
            if x64 is not None and x64 != jax.enable_x64.value:
                stack.enter_context(jax.enable_x64(x64))
            return work(item)

    return lambda item: context.copy().run(call, item)
