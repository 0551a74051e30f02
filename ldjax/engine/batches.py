"""Chains in batches, as wide as the cores, the devices and their memory allow."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.devices import lanes, local, memory, on_cpu
from ldjax.engine.sharding import compiled, shardings
from ldjax.shapes import Float32


class Batches[State]:
    """Copies of `start`, moved by `kernel(step, problem, states, keys, *numbers) -> (states, report)`.

    A chain's key depends on the seed and its own number, not on how the chains are batched. With one CPU
    device there is a batch for each core. Otherwise one batch is sharded over the devices. Chains that do
    not fit go into more batches, which take turns.
    """

    def __init__(
        self,
        kernel: Callable[..., tuple[State, Any]],
        step: Callable[..., Any],
        problem: Any,
        start: State,
        numbers: tuple[Any, ...],
        *,
        chains: int,
        seed: int | tuple[int, ...],
    ):
        devices, side_by_side, room = local(), min(lanes(), chains), memory()
        whole, self._split = shardings(devices)
        self.chains, self._problem, start = chains, jax.device_put(problem, whole), jax.device_get(start)
        split = (False, True, True, *[False] * len(numbers))
        # Half of the room is for the states of all chains, and half for the calls that are running.
        size = sum(np.asarray(part).nbytes for part in jax.tree.leaves(start))
        self._parked = not on_cpu() and chains * size > len(devices) * room // 2
        budget = room // (2 * side_by_side)
        each = min(-(-chains // (side_by_side * len(devices))), _power_under(budget / (2 * size)))
        while True:
            self.width = each * len(devices)
            copies, keys = jax.tree.map(self._widened, (start, np.zeros(2, np.uint32)))
            self._call = compiled(kernel, (step,), (problem, copies, keys, *numbers), split, (1,))
            need = each * size + getattr(self._call.memory_analysis(), "temp_size_in_bytes", 0)
            if need <= budget or each == 1:
                break
            each = _power_under(each * budget / need)
        self.count = -(-chains // self.width)
        words = np.random.SeedSequence(seed).generate_state(2 * self.count * self.width)
        self._keys = jax.device_put(list(words.reshape(self.count, self.width, 2)), self._split)
        self._states: list[Any] = [copies] * self.count

    def advance(self, numbers: tuple[Any, ...], batch: int) -> Any:
        """Move one batch, and give the kernel's report on the host."""
        states = self._states[batch]
        if isinstance(jax.tree.leaves(states)[0], np.ndarray):
            # Copied, because the call writes over it and a CPU device shares memory with NumPy.
            states = jax.device_put(jax.tree.map(np.ndarray.copy, states), self._split)
        states, report = self._call(self._problem, states, self._keys[batch], *numbers)
        self._states[batch] = jax.device_get(states) if self._parked else jax.block_until_ready(states)
        return jax.tree.map(np.asarray, report)

    def chain(self, number: int) -> State:
        """One chain's state, on the host."""
        batch, row = divmod(number, self.width)
        return jax.tree.map(lambda part: np.asarray(part)[row].copy(), self._states[batch])

    def joined(self, reports: list[Any]) -> Any:
        """The batches' reports, with all chains along one axis."""
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self.chains], *reports)

    def _widened(self, part: Any) -> np.ndarray:
        return np.broadcast_to(part, (self.width, *np.shape(part)))


def steady_sum(terms: Float32[Array, "*terms"]) -> Float32[Array, ""]:
    """A sum in whole multiples of a unit. XLA orders a sum of floats by the width of the batch."""
    if terms.size == 1:
        return terms.sum()
    unit = jnp.maximum(jnp.abs(terms).max(), 2.0**-60) * (terms.size / 2**30)
    return jnp.rint(terms / unit).astype(jnp.int32).sum(dtype=jnp.int32).astype(jnp.float32) * unit


def _power_under(limit: float) -> int:
    """A power of two, so that the compiled shapes stay few as the free memory varies."""
    return 1 << max(int(limit).bit_length() - 1, 0)
