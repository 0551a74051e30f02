"""The driver that runs a batch of Markov chains and thins them on the device."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax import noise
from ldjax.devices import lanes
from ldjax.devices.threaded import carried
from ldjax.engine.batches import Batches, steady_sum
from ldjax.shapes import Bool, Float32, Int32, UInt32


class Tally(NamedTuple):
    """What some proposals came to."""

    proposals: Int32[Array, "*chains"]
    legal: Int32[Array, "*chains"]
    accepted: Int32[Array, "*chains"]
    changed: Int32[Array, "*chains"]
    capped: Int32[Array, "*chains"]
    gain: Float32[Array, "*chains"]


class Turn(NamedTuple):
    """What the driver gives a step."""

    key: UInt32[Array, "2"]
    temperature: Float32[Array, ""]
    tick: Int32[Array, ""]
    """Goes up by one a step, and is the same in all chains."""
    due: Int32[Array, ""]
    """Proposals left before the next draw. A step whose count depends on the state must not pass it."""


type Step[State] = Callable[[Any, State, Turn], tuple[State, Tally]]


def tally(gain: Array, **counts: Array | int) -> Tally:
    """Add up a step's flags or counts."""
    totals = {name: jnp.sum(count, dtype=jnp.int32) for name, count in counts.items()}
    return Tally(**totals, gain=steady_sum(gain))


def in_any_chain(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """A loop condition for the whole batch. With one for each chain, JAX copies all state every round."""
    return lax.psum(flag.astype(jnp.int32), "chains") > 0


def stretch[State](
    step: Step[State],
    problem: Any,
    states: State,
    keys: UInt32[Array, "chains 2"],
    draw: Int32[Array, ""],
    thin: Int32[Array, ""],
    temperature: Float32[Array, ""],
) -> tuple[State, Tally]:
    """Move a batch of chains until each has made `thin` proposals."""

    def move(index: Array, state: State, total: Tally, key: Array) -> tuple[State, Tally]:
        key = noise.fold_in(noise.fold_in(key, draw), index)
        state, more = step(problem, state, Turn(key, temperature, draw + index, thin - total.proposals))
        return state, jax.tree.map(jnp.add, total, more)

    def move_all(carry: tuple[Array, State, Tally]) -> tuple[Array, State, Tally]:
        index, states, totals = carry
        return index + 1, *jax.vmap(partial(move, index), axis_name="chains")(states, totals, keys)

    zero = jnp.zeros(len(keys), jnp.int32)
    start = jnp.int32(0), states, Tally(zero, zero, zero, zero, zero, zero.astype(jnp.float32))
    return lax.while_loop(lambda carry: (carry[2].proposals < thin).any(), move_all, start)[1:]


def run_chains[State](
    step: Step[State],
    problem: Any,
    start: State,
    *,
    chains: int,
    thin: int,
    temperatures: Iterable[float],
    seed: int,
) -> Iterator[tuple[float, Tally, Callable[[int], State]]]:
    """A stretch for each temperature: its seconds, its tallies, and a way to fetch a chain's state."""

    def numbers(draw: int, temperature: float) -> tuple[np.int32, np.int32, np.float32]:
        return np.int32(draw), np.int32(thin), np.float32(temperature)

    batches = Batches(stretch, step, problem, start, numbers(0, 1), chains=chains, seed=seed)
    # Stretches can be short, so the threads last for the whole run.
    with ThreadPoolExecutor(lanes()) as pool:
        for draw, temperature in enumerate(temperatures):
            began, run = time.perf_counter(), carried(partial(batches.advance, numbers(draw, temperature)))
            totals = list(pool.map(run, range(batches.count)))
            yield time.perf_counter() - began, batches.joined(totals), batches.chain
