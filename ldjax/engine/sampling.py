"""The driver that runs a batch of Markov chains and thins them on the device."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float32, Int32, UInt32

from ldjax import noise
from ldjax.devices import ONE_CORE
from ldjax.engine.batches import Batches

State = TypeVar("State")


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


Step = Callable[[Any, State, Turn], tuple[State, Tally]]


def tally(gain: Array, **counts: Array | int) -> Tally:
    """Add up a step's flags or counts."""
    totals = {name: jnp.sum(count, dtype=jnp.int32) for name, count in counts.items()}
    return Tally(**totals, gain=gain.sum())


def in_any_chain(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """A loop condition for the whole batch. With one for each chain, JAX copies all state every round."""
    return lax.psum(flag.astype(jnp.int32), "chains") > 0


@partial(jax.jit, static_argnums=0, donate_argnums=2, compiler_options=ONE_CORE)
def stretch(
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


def run_chains(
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
    batches: Batches[State] = Batches(chains, seed)
    states = batches.copies(start)

    def run(draw: int, length: int, temperature: float, batch: int) -> Tally:
        numbers = np.int32(draw), np.int32(length), np.float32(temperature)
        states[batch], total = stretch(step, problem, states[batch], batches.keys[batch], *numbers)
        return Tally._make(map(np.asarray, total))

    run(0, 0, 1, 0)  # compile before the clock starts
    # Stretches can be short, so the threads last for the whole run.
    with ThreadPoolExecutor(batches.count) as pool:
        for draw, temperature in enumerate(temperatures):
            began = time.perf_counter()
            totals = list(pool.map(partial(run, draw, thin, temperature), range(batches.count)))
            yield time.perf_counter() - began, batches.joined(totals), partial(batches.chain, states)
