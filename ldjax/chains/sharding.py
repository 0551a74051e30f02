"""Compiling a function so that each device runs it on its own part of a batch."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding, make_single_device_sharding

from ldjax.runtime.devices import ONE_CORE, local

_AXIS = "devices"
_SPLIT, _WHOLE = PartitionSpec(_AXIS), PartitionSpec()
_LOCKS: WeakValueDictionary[Any, Any] = WeakValueDictionary()
_LOOKING = Lock()


def shardings(devices: Sequence[Any]) -> tuple[Sharding, Sharding]:
    """The shardings of an array that every device holds whole, and of one split along its first axis."""
    if len(devices) == 1:
        return make_single_device_sharding(devices[0]), make_single_device_sharding(devices[0])
    return NamedSharding(_mesh(devices), _WHOLE), NamedSharding(_mesh(devices), _SPLIT)


def compiled(
    function: Callable[..., Any],
    fixed: tuple[Any, ...],
    arguments: tuple[Any, ...],
    split: tuple[bool, ...],
    donated: tuple[int, ...] = (),
) -> Any:
    """Compile `function(*fixed, *arguments)`. Devices divide the results and the arguments marked `split`.

    Devices never talk to each other: a function's loops and its pooling of chains stay within one.
    """
    key = function, fixed, split, donated, local(), jax.enable_x64.value, shapes(arguments)
    # Threads take turns, so that only one of them does the work.
    with _LOOKING:
        lock = _LOCKS.setdefault(key, Lock())
    with lock:
        return _compile(*key)


def shapes(arrays: Any) -> tuple[Any, tuple[Any, ...]]:
    """What compiled code depends on in a pytree."""
    leaves, tree = jax.tree.flatten(arrays)
    return tree, tuple((np.shape(leaf), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)


@lru_cache(maxsize=256)
def _compile(
    function: Callable[..., Any],
    fixed: tuple[Any, ...],
    split: tuple[bool, ...],
    donated: tuple[int, ...],
    devices: tuple[Any, ...],
    wide: bool,  # Only for the key of the cache.
    layout: tuple[Any, tuple[Any, ...]],
) -> Any:
    call: Any = partial(function, *fixed)
    if len(devices) > 1:
        specs = tuple(_SPLIT if divided else _WHOLE for divided in split)
        call = jax.shard_map(call, mesh=_mesh(devices), in_specs=specs, out_specs=_SPLIT, check_vma=False)
    call.__name__ = getattr(function, "__name__", "call")
    placed = shardings(devices)
    jitted = jax.jit(
        call,
        in_shardings=tuple(placed[divided] for divided in split),
        out_shardings=placed[True],
        donate_argnums=donated,
        compiler_options=ONE_CORE,
    )
    tree, leaves = layout
    described = (
        jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(kind, allow_extended_dtype=True))
        for shape, kind in leaves
    )
    return jitted.lower(*tree.unflatten(described)).compile()


def _mesh(devices: Sequence[Any]) -> Mesh:
    return Mesh(np.array(devices), (_AXIS,))
