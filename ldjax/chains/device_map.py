"""Mapping one function over many sets of arguments, such as tiles of loci, on all cores or devices."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import jax
import numpy as np

from ldjax.chains.sharding import compiled, shapes
from ldjax.runtime import devices

Item = tuple[Any, ...]


def device_map(
    function: Callable[..., Any], items: Iterable[Item], *, count: int, memory: int
) -> Iterator[Any]:
    """Yield `function(*item)` as host arrays, in order, for `count` items that take `memory` bytes each.

    `function` is a pure, module-level function of NumPy pytrees. One CPU device takes an item on each core;
    other devices take batches of consecutive items that have the same shapes.
    """
    own = devices.local()
    if devices.on_cpu() and len(own) == 1:
        yield from devices.stream(partial(_single, function), items)
        return
    most = min(-(-count // len(own)), max(devices.memory() // (2 * max(memory, 1)), 1))
    for _, alike in groupby(items, shapes):
        while batch := list(islice(alike, most * len(own))):
            devices.check_stop()
            # Powers of two keep the compiled shapes few.
            width = len(own) * min(1 << ((len(batch) - 1) // len(own)).bit_length(), most)
            stacked = jax.tree.map(lambda *parts: np.stack(parts), *batch, *batch[-1:] * (width - len(batch)))
            results = jax.device_get(compiled(_all, (function,), (stacked,), (True,))(stacked))
            yield from (_one(results, number) for number in range(len(batch)))


def _single(function: Callable[..., Any], item: Item) -> Any:
    return jax.device_get(compiled(function, (), item, (False,) * len(item))(*item))


def _all(function: Callable[..., Any], batch: Item) -> Any:
    return jax.vmap(function)(*batch)


def _one(results: Any, number: int) -> Any:
    return jax.tree.map(lambda part: part[number], results)
