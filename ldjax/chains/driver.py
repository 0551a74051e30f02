"""The one driver, under annealing and sampling alike: many chains of a kernel, on all cores or devices.

Chains run in batches, under `vmap`. With one CPU device there is a batch for each core. Otherwise one batch
is sharded over the devices. Chains that do not fit in memory go into more batches, which take turns. A
chain's keys depend on the seed, its own number and the step's, so none of this changes a result.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from ldjax import noise
from ldjax.chains.batching import steady_sum
from ldjax.chains.kernel import Kernel, score_terms
from ldjax.chains.sharding import compiled, shardings
from ldjax.runtime.checks import check_number, check_whole
from ldjax.runtime.devices import lanes, local, memory, on_cpu, threads
from ldjax.runtime.devices.threaded import wait_for_result, with_caller_settings

if TYPE_CHECKING:
    from jaxtyping import Float64, Int32, UInt32

Schedule = Callable[[Any], Any]
"""From the index of a step to a factor on the temperature, as an optax schedule is."""

CHUNK_SECONDS = 0.25
"""Between returns to Python, for the progress bar and for Ctrl-C."""
EPOCH = 2**30
"""Steps that the device counts in one integer."""


class Chains:
    """Independent chains of a kernel, which stay on the devices between calls of `advance`.

    Args:
        kernel: What one chain does.
        count: The number of chains.
        seed: Of all the chains' keys.
        schedule: A factor on the temperature for each step's index, such as an optax schedule.
        keep_best: Whether each chain remembers the best state that it has been in.

    Attributes:
        count: The number of chains.
        steps: How many each has made.

    Examples:
        >>> kernel = ldjax.kernels.constrained("segment.vcf.gz", moves="paper")
        >>> chains = ldjax.Chains(kernel, 4)
        >>> chains.advance(100, temperature=2.0).proposals
        array([100, 100, 100, 100])
        >>> kernel.edges(chains.state(chains.scores().argmax())).shape[1]
        2
    """

    def __init__(
        self,
        kernel: Kernel,
        count: int,
        *,
        seed: int | tuple[int, ...] = 0,
        schedule: Schedule | None = None,
        keep_best: bool = False,
    ):
        check_whole("chains", count, 1, 2**24)
        devices, side_by_side, room = local(), min(lanes(), count), memory()
        whole, self._split = shardings(devices)
        functions = (
            f if isinstance(f, Partial) else Partial(f) for f in (kernel.init, kernel.step, schedule or _flat)
        )
        init, *self._moves = jax.device_put(list(functions), whole)
        # Half of the room is for the states of all chains, and half for the calls that are running.
        each, budget = -(-count // (side_by_side * len(devices))), room // (2 * side_by_side)
        while True:
            self._width = each * len(devices)
            keys = np.zeros((self._width, 2), np.uint32)
            start = compiled(start_batch, (keep_best,), (init, keys), (False, True))
            states = start.out_info[0]
            arguments = self._moves, states, keys, np.zeros(3, np.int32), np.float32(1)
            self._advance = compiled(advance_batch, (), arguments, (False, True, True, False, False), (1,))
            size = sum(part.size * part.dtype.itemsize for part in jax.tree.leaves(states)) // self._width
            need = each * size + getattr(self._advance.memory_analysis(), "temp_size_in_bytes", 0)
            if need <= budget or each == 1:
                break
            # A power of two, so that the compiled shapes stay few as the free memory varies.
            each = 1 << max((each * budget // need).bit_length() - 1, 0)
        self._parked = not on_cpu() and count * size > len(devices) * room // 2
        words = np.random.SeedSequence(seed).generate_state(2 * self._width * -(-count // self._width))
        self._keys = jax.device_put(list(words.reshape(-1, self._width, 2)), self._split)
        self._batches = [self._held(*start(init, keys)) for keys in self._keys]
        # Chunks can be short, so the threads last as long as the chains.
        self._pool = ThreadPoolExecutor(side_by_side)
        self.count, self.steps, self._chunk = count, 0, 1

    def __repr__(self) -> str:
        return (
            f"Chains({self.count:,} chains after {self.steps:,} steps, best score {self.scores().max():,.2f})"
        )

    def advance(
        self, steps: int, temperature: float = 1.0, progress: Callable[[float], object] | None = None
    ) -> Any:
        """Move every chain by some steps, telling `progress` the share of them that is done.

        Returns:
            The kernel's `info`, added up over the steps, with the chains on the first axis.
        """
        check_whole("steps", steps, 1, 2**60)
        check_number("temperature", temperature, 0, 10**30)
        stop, total = self.steps + steps, None
        while self.steps < stop:
            epoch, first = divmod(self.steps, EPOCH)
            length, began = min(self._chunk, stop - self.steps, EPOCH - first), time.perf_counter()
            info = self._run_chunk(
                np.array([epoch, first, first + length], np.int32), np.float32(temperature)
            )
            total = info if total is None else jax.tree.map(np.add, total, info)
            seconds = (time.perf_counter() - began) / -(-len(self._batches) // lanes())
            self.steps += length
            self._chunk = max(1, min(16 * self._chunk, int(length * CHUNK_SECONDS / seconds), EPOCH))
            if progress:
                progress(1 - (stop - self.steps) / steps)
        return total

    def scores(self, best: bool = False) -> Float64[np.ndarray, " chains"]:
        """Each chain's score now or, with `best` and `keep_best`, its highest so far."""
        sums = [np.sum(np.asarray(terms[best]), axis=1, dtype=np.float64) for _, terms in self._batches]
        return np.concatenate(sums)[: self.count]

    def state(self, chain: int, best: bool = False) -> Any:
        """One chain's state now or, with `best` and `keep_best`, its best so far, as NumPy arrays."""
        batch, row = divmod(range(self.count)[chain], self._width)
        return jax.tree.map(lambda part: part[row].copy(), jax.device_get(self._batches[batch][0][best]))

    def _run_chunk(self, span: np.ndarray, temperature: np.float32) -> Any:
        infos: list[Any] = [None] * len(self._batches)
        waiting = iter(range(len(infos)))

        def work(_: int) -> None:
            for batch in waiting:
                states = self._batches[batch][0]
                if self._parked:
                    # Copied, because the call writes over it and a CPU device shares memory with NumPy.
                    states = jax.device_put(jax.tree.map(lambda part: part.copy(), states), self._split)
                states, terms, info = self._advance(self._moves, states, self._keys[batch], span, temperature)
                self._batches[batch], infos[batch] = self._held(states, terms), info

        for future in [
            self._pool.submit(with_caller_settings(work), lane) for lane in range(min(lanes(), threads()))
        ]:
            wait_for_result(future)
        return jax.tree.map(self._joined, *infos)

    def _held(self, states: Any, terms: Any) -> tuple[Any, Any]:
        return jax.device_get((states, terms)) if self._parked else (states, jax.block_until_ready(terms))

    def _joined(self, *parts: Array) -> np.ndarray:
        """The batches' sums along one axis, wide enough to be added to."""
        return np.concatenate(parts, dtype=np.result_type(parts[0].dtype, np.int64))[: self.count]


def start_batch(
    keep_best: bool, init: Callable[..., Any], keys: UInt32[Array, "chains 2"]
) -> tuple[Any, Any]:
    """The first states, twice if the best are kept beside the present ones, and their scores' terms."""
    states = (jax.vmap(lambda key: init(noise.fold_in(key, jnp.int32(-1))))(keys),) * (1 + keep_best)
    return states, tuple(map(jax.vmap(score_terms), states))


def advance_batch(
    moves: tuple[Callable[..., Any], Schedule],
    states: tuple[Any, ...],
    keys: UInt32[Array, "chains 2"],
    span: Int32[Array, "3"],
    temperature: Array,
) -> tuple[Any, Any, Any]:
    """Run the steps of `span`: an epoch, a start and a stop. Gives states, their terms and summed info."""
    step, schedule = moves

    @jax.jit  # so that the step is traced once, for the shape of its info and for the loop
    @partial(jax.vmap, in_axes=(None, 0, 0))
    def move(index: Array, key: Array, states: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
        state, info = step(noise.fold_in(key, index), states[0], temperature * schedule(index))
        if len(states) == 1:
            return (state,), info
        no_worse = steady_sum(score_terms(state) - score_terms(states[1])) >= 0
        return (state, jax.tree.map(partial(jnp.where, no_worse), state, states[1])), info

    def move_and_add(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        states, info = move(index, keys, carry[0])
        return states, jax.tree.map(jnp.add, carry[1], info)

    keys = jax.vmap(noise.fold_in, (0, None))(keys, span[0])
    info = move.eval_shape(span[1], keys, states)[1]
    zero = jax.tree.map(lambda part: jnp.zeros(part.shape, jnp.promote_types(part.dtype, jnp.int32)), info)
    states, total = lax.fori_loop(span[1], span[2], move_and_add, (states, zero))
    return states, tuple(map(jax.vmap(score_terms), states)), total


def _flat(index: Array) -> float:
    return 1.0
