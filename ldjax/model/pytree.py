"""Registering model classes as JAX pytrees without importing JAX.

Commands such as `info` and `simulate` need no JAX, whose import would take longer than their work. Yet a
model must be a pytree even if the user imports JAX after loading it. So registration waits for that import.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def pytree[Class: type](static: tuple[str, ...] = ()) -> Callable[[Class], Class]:
    """Make a dataclass a pytree. Its fields hold the leaves, apart from the `static` ones."""

    def decorate(cls: Class) -> Class:
        if "jax" in sys.modules:
            _register(cls, static)
        else:
            if _HOOK not in sys.meta_path:
                sys.meta_path.insert(0, _HOOK)
            _HOOK.callbacks.append(partial(_register, cls, static))
        return cls

    return decorate


def _register(cls: Any, static: tuple[str, ...]) -> None:
    from jax.tree_util import GetAttrKey, register_pytree_with_keys

    dynamic = [field.name for field in fields(cls) if field.name not in static]

    def flatten(instance: Any) -> tuple[list[tuple[GetAttrKey, Any]], tuple[Any, ...]]:
        values = {name: getattr(instance, name) for name in static}
        if "settings" in values:  # JAX hashes what is static, so a model's settings go as text.
            values["settings"] = json.dumps(dict(values["settings"]), default=lambda number: number.item())
        return [(GetAttrKey(name), getattr(instance, name)) for name in dynamic], tuple(values.items())

    def unflatten(constants: tuple[Any, ...], children: Any) -> Any:
        values = dict(constants) | dict(zip(dynamic, children, strict=True))
        if "settings" in values:
            values["settings"] = json.loads(values["settings"])
        return cls(**values)

    register_pytree_with_keys(cls, flatten, unflatten)


class _AfterJax:
    """An import hook that lets the usual finders load `jax`, and then runs its callbacks."""

    def __init__(self) -> None:
        self.callbacks: list[Callable[[], None]] = []

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "jax":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader.exec_module = partial(self._load, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _load(self, exec_module: Callable[[ModuleType], None], module: ModuleType) -> None:
        exec_module(module)
        while self.callbacks:
            self.callbacks.pop()()


_HOOK = _AfterJax()
