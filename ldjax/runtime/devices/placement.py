"""The devices that the running code may use, and its share of them when other jobs run beside it."""

import sys
from collections.abc import Iterator, Sized
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event
from typing import Any

from ldjax.runtime.devices.host import cores, host_memory


@dataclass(frozen=True)
class Place:
    """Where code computes: a run's devices, and which of the concurrent jobs this is."""

    devices: tuple[Any, ...] = ()
    """Empty for all that JAX has by default, which can be said without importing it."""
    slot: int = 0
    slots: int = 1
    """This job's number among those that may run at once."""
    busy: Sized = ()
    """The jobs that are running now."""
    stop: Event | None = None


_PLACE: ContextVar[Place | None] = ContextVar("place", default=None)


def current_place() -> Place:
    """The place that the innermost `computing_at` set."""
    return _PLACE.get() or Place()


@contextmanager
def computing_at(place: Place) -> Iterator[None]:
    """Compute at `place`, in this thread and in those that `stream` starts from it."""
    with ExitStack() as stack:
        stack.callback(_PLACE.reset, _PLACE.set(place))
        if (place.devices or place.slots > 1) and "jax" in sys.modules:
            import jax

            # The setting is part of the key to compiled code, so it is only made where it matters.
            if local()[0] != (jax.default_device.value or jax.local_devices()[0]):
                stack.enter_context(jax.default_device(local()[0]))
        yield


def chosen() -> tuple[Any, ...]:
    """The devices of the whole run."""
    import jax

    return current_place().devices or tuple(jax.local_devices())


def local() -> tuple[Any, ...]:
    """This job's devices. It shares one with other jobs if there are too few."""
    place, devices = current_place(), chosen()
    return devices[place.slot % min(place.slots, len(devices)) :: place.slots]


def on_cpu() -> bool:
    """Whether the run's devices are CPUs."""
    return chosen()[0].platform == "cpu"


def lanes() -> int:
    """How many compiled calls to run side by side: XLA gives a small kernel one core, but a whole GPU."""
    return cores() if on_cpu() and len(local()) == 1 else 1


def threads() -> int:
    """The cores that other jobs leave to this one just now."""
    return -(-cores() // max(len(current_place().busy), 1))


def memory() -> int:
    """The bytes that this job may still take on each of its devices. Results must not depend on it."""
    slots = current_place().slots
    if "jax" not in sys.modules:
        return host_memory() // slots
    if on_cpu():
        return host_memory() // (slots * len(local()))
    return min(map(_free, local())) // -(-slots // len(chosen()))


def _free(device: Any) -> int:
    """The bytes that are free on a GPU."""
    # Only the default allocator keeps figures. Any GPU that JAX supports has the fallback.
    figures = device.memory_stats() or {}
    return figures.get("bytes_limit", 2**31) - figures.get("bytes_in_use", 0)


def check_stop() -> None:
    """End this job if its run has ended. Ctrl-C reaches only the main thread."""
    if (stop := current_place().stop) and stop.is_set():
        raise CancelledError
