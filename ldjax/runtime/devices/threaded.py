"""Mapping over the cores."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context

from ldjax.runtime.devices.placement import at, check_stop, here, threads

_AHEAD = 4
"""Items taken for each thread, so that a slow one does not hold up the others."""


def stream[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int = sys.maxsize
) -> Iterator[Result]:
    """Map on this job's cores, or `most` of them. `work` should be JAX or NumPy, which let threads run."""
    count, work = min(threads(), most), carried(work)
    pool = ThreadPoolExecutor(count)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= _AHEAD * count:
                yield awaited(waiting.popleft())
        while waiting:
            yield awaited(waiting.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def spread[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int = sys.maxsize
) -> list[Result]:
    """All that `stream` yields."""
    return list(stream(work, items, most))


def awaited[Result](future: Future[Result]) -> Result:
    """In short waits: a Ctrl-C that comes as one begins, or to another thread, is heeded only at its end."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(0.25)
    return future.result()


def carried[Item, Result](work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """`work`, to be run in other threads with this one's devices and JAX's width of numbers."""
    context, place, wide = copy_context(), here(), None
    if "jax" in sys.modules:
        import jax

        wide = jax.enable_x64.value

    def call(item: Item) -> Result:
        with at(place), ExitStack() as stack:
            check_stop()
            if wide is not None and wide != jax.enable_x64.value:
                stack.enter_context(jax.enable_x64(wide))
            return work(item)

    return lambda item: context.copy().run(call, item)
