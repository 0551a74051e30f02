"""Mapping one function over many sets of arguments, such as tiles of loci, on all cores or devices."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from ldjax.chains.sharding import compiled, shapes
from ldjax.runtime import devices

Arguments = tuple[Any, ...]


def device_map(
    function: Callable[..., Any], calls: Iterable[Arguments], *, count: int, memory: int
) -> Iterator[Any]:
    """Yield `function(*arguments)` as host arrays, in order, for `count` calls of `memory` bytes each.

    `function` is a pure, module-level function of NumPy pytrees. One CPU device takes a call on each core;
    other devices take batches of consecutive calls that have the same shapes.
    """
    own = devices.local()
    if devices.on_cpu() and len(own) == 1:
        yield from devices.stream(partial(_call_one, function), calls)
        return
    most = min(-(-count // len(own)), max(devices.memory() // (2 * max(memory, 1)), 1))
    for _, alike in groupby(calls, shapes):
        while batch := list(islice(alike, most * len(own))):
            devices.check_stop()
            # Powers of two keep the compiled shapes few.
            width = len(own) * min(1 << ((len(batch) - 1) // len(own)).bit_length(), most)
            stacked = jax.tree.map(lambda *parts: np.stack(parts), *batch, *batch[-1:] * (width - len(batch)))
            results = jax.device_get(compiled(_call_batch, (function,), (stacked,), (True,))(stacked))
            yield from (jax.tree.map(itemgetter(number), results) for number in range(len(batch)))


def _call_one(function: Callable[..., Any], arguments: Arguments) -> Any:
    return jax.device_get(compiled(function, (), arguments, (False,) * len(arguments))(*arguments))


def _call_batch(function: Callable[..., Any], batch: Arguments) -> Any:
    return jax.vmap(function)(*batch)
