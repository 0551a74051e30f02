"""Registering model classes as JAX pytrees without importing JAX.

Commands such as `info` and `simulate` need no JAX, whose import would take longer than their work. Yet a
model must be a pytree even if the user imports JAX after loading it. So registration waits for that import.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_WAITING: list[type] = []


def pytree[Class: type](cls: Class) -> Class:
    """Make a dataclass a pytree, now or once JAX is imported. Fields marked `static` are not traced."""
    if "jax" in sys.modules:
        from jax.tree_util import register_dataclass

        return register_dataclass(cls)
    _WAITING.append(cls)
    return cls


class _AfterJax:
    """An import hook that lets the usual finders load `jax`, and then registers the waiting classes."""

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "jax":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader.exec_module = partial(_load, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec


def _load(exec_module: Callable[[ModuleType], None], module: ModuleType) -> None:
    exec_module(module)
    while _WAITING:
        pytree(_WAITING.pop())


if "jax" not in sys.modules:
    sys.meta_path.insert(0, _AfterJax())
