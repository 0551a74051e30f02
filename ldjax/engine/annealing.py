"""The driver that runs a batch of chains down a temperature schedule."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jaxtyping import Float32, Int32, UInt32

from ldjax import noise
from ldjax.devices import ONE_CORE, spread
from ldjax.engine.batches import Batches
from ldjax.progress import Progress, silent


class Scored(Protocol):
    @property
    def total(self) -> Float32[Array, ""]:
        """The score, up to a constant."""


State = TypeVar("State", bound=Scored)
Step = Callable[[Any, State, UInt32[Array, "2"], Float32[Array, ""]], State]
"""A pure move of one chain: (problem, state, key, temperature) to the next state."""

# Geometric cooling, then a quench that leaves each chain in a local optimum.
COOLING = 1 / 25
QUENCH = 0.03
# Seconds between returns to Python, for the progress bar and for Ctrl-C.
SEGMENT = 0.25


def temperature_at(done: Float32[Array, ""]) -> Float32[Array, ""]:
    """The share of the starting temperature that is left when a share `done` of the steps has run."""
    cooling = optax.exponential_decay(1.0, transition_steps=1, decay_rate=COOLING)
    return jnp.where(done < 1 - QUENCH, cooling(done), 0.0)


@partial(jax.jit, static_argnums=0, compiler_options=ONE_CORE)
def advance(
    step: Step[State],
    problem: Any,
    chains: tuple[State, State],
    keys: UInt32[Array, "chains 2"],
    span: Int32[Array, "3"],
    temperature: Float32[Array, ""],
) -> tuple[State, State]:
    """Move a batch of chains, each a present and a best state. `span` is start, stop and total steps."""

    def move(index: Array, both: tuple[State, State], key: Array) -> tuple[State, State]:
        state, best = both
        state = step(problem, state, noise.fold_in(key, index), temperature * temperature_at(index / span[2]))
        return state, jax.tree.map(partial(jnp.where, state.total >= best.total), state, best)

    return lax.fori_loop(
        span[0], span[1], lambda index, both: jax.vmap(partial(move, index))(both, keys), chains
    )


def anneal(
    step: Step[State],
    problem: Any,
    start: State,
    *,
    chains: int,
    steps: int,
    temperature: float,
    seed: int | tuple[int, ...],
    progress: Progress = silent,
) -> tuple[list[State], State]:
    """Run independent chains from `start`: where they end, best first, and the best state that any saw."""
    batches: Batches[tuple[State, State]] = Batches(chains, seed)
    states = batches.copies((start, start))

    def run(first: int, stop: int, batch: int) -> tuple[State, State]:
        span = np.array([first, stop, steps], np.int32)
        moved = advance(step, problem, states[batch], batches.keys[batch], span, np.float32(temperature))
        return jax.block_until_ready(moved)

    progress("annealing", 0.0)
    run(0, 0, 0)  # compile once, not in every thread
    done, length = 0, 1
    while done < steps:
        stop, began = min(done + length, steps), time.perf_counter()
        states = spread(partial(run, done, stop), range(batches.count))
        done, length = stop, max(1, int(length * min(16, SEGMENT / (time.perf_counter() - began))))
        progress("annealing", done / steps)
    ends, bests = zip(*(batches.chain(states, number) for number in range(chains)), strict=True)
    return sorted(ends, key=lambda end: -end.total), max(bests, key=lambda best: best.total)
