"""Choosing the devices of a run, and saying which it used, without importing JAX where that can be helped."""

import os
import sys
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from ldjax.runtime.checks import check_choice
from ldjax.runtime.devices.placement import Place, chosen, current_place
from ldjax.runtime.errors import InputError

DEVICES = "auto", "cpu", "gpu"


def choose(device: str) -> Place:
    """The place for a `device` option. `auto` follows an enclosing run, then JAX's own default."""
    check_choice("device", device, DEVICES)
    if device == "gpu":
        return replace(current_place(), devices=gpus(needed=True))
    if "jax" not in sys.modules and (device == "auto" or not may_have_gpu()):
        return current_place()
    import jax

    default = jax.default_device.value
    if device == "auto" and (current_place().devices or default is None):
        return current_place()
    if device == "auto" and not isinstance(default, str):
        return replace(current_place(), devices=(default,))
    try:
        devices = jax.local_devices(backend=default if device == "auto" else "cpu")
        return replace(current_place(), devices=tuple(devices))
    except RuntimeError as error:
        raise InputError(f"JAX cannot use the CPU: {error}") from error


def may_have_gpu() -> bool:
    """Whether JAX has a GPU plugin that it may use. This does not import JAX."""
    return os.environ.get("JAX_PLATFORMS") != "cpu" and find_spec("jax_plugins") is not None


def gpus(needed: bool = False) -> tuple[Any, ...]:
    """JAX's GPUs. If they are `needed` and there are none, the error says why."""
    reason = "JAX has no GPU support here; install ldjax[cuda]"
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        reason = "JAX_PLATFORMS is set to cpu"
    if may_have_gpu():
        import jax

        try:
            return tuple(jax.local_devices(backend="gpu"))
        except RuntimeError as error:
            reason = f"JAX finds none: {str(error).splitlines()[0]}"
    if needed:
        raise InputError(f"a GPU was asked for, but {reason}")
    return ()


def platform() -> str:
    """`cpu` or `gpu`: the two round differently, so their results are never mixed."""
    return chosen()[0].platform if may_have_gpu() else "cpu"


def allocations() -> int | None:
    """How often memory has been taken on the chosen GPU, which tells whether a run left NumPy."""
    if "jax" not in sys.modules or not may_have_gpu():
        return 0
    return (chosen()[0].memory_stats() or {}).get("num_allocs")


def described(allocations_before: int | None) -> str:
    """Name the devices that have been in use since `allocations` gave `allocations_before`."""
    if "jax" not in sys.modules:
        return "CPU"
    first, count = chosen()[0], len(chosen())
    if first.platform == "cpu":
        return "CPU" if count == 1 else f"CPU ({count} JAX devices)"
    if first.platform == "gpu" and allocations_before is not None and allocations() == allocations_before:
        return "CPU"
    return f"{first.platform.upper()} ({count} x {first.device_kind})"
