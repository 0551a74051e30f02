"""The driver that runs a batch of chains down a temperature schedule."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from ldjax import noise
from ldjax.devices import lanes, spread
from ldjax.engine.batches import Batches, steady_sum
from ldjax.progress import Progress, silent
from ldjax.shapes import Float32, Int32, UInt32


class Scored(Protocol):
    @property
    def terms(self) -> Float32[Array, " terms"]:
        """What adds up to the score, up to a constant."""


type Step[State] = Callable[[Any, State, UInt32[Array, "2"], Float32[Array, ""]], State]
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


def advance[State: Scored](
    step: Step[State],
    problem: Any,
    chains: tuple[State, State],
    keys: UInt32[Array, "chains 2"],
    span: Int32[Array, "3"],
    temperature: Float32[Array, ""],
) -> tuple[tuple[State, State], None]:
    """Move a batch of chains, each a present and a best state. `span` is start, stop and total steps."""

    def move(index: Array, both: tuple[State, State], key: Array) -> tuple[State, State]:
        state, best = both
        state = step(problem, state, noise.fold_in(key, index), temperature * temperature_at(index / span[2]))
        no_worse = steady_sum(state.terms - best.terms) >= 0
        return state, jax.tree.map(partial(jnp.where, no_worse), state, best)

    def move_all(index: Array, both: tuple[State, State]) -> tuple[State, State]:
        return jax.vmap(partial(move, index))(both, keys)

    return lax.fori_loop(span[0], span[1], move_all, chains), None


def anneal[State: Scored](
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

    def numbers(first: int, stop: int) -> tuple[np.ndarray, np.float32]:
        return np.array([first, stop, steps], np.int32), np.float32(temperature)

    progress("annealing", 0.0)
    batches = Batches(advance, step, problem, (start, start), numbers(0, 0), chains=chains, seed=seed)
    done, length = 0, 1
    while done < steps:
        stop, began = min(done + length, steps), time.perf_counter()
        spread(partial(batches.advance, numbers(done, stop)), range(batches.count), most=lanes())
        seconds = (time.perf_counter() - began) / -(-batches.count // lanes())
        done, length = stop, max(1, int(length * min(16, SEGMENT / seconds)))
        progress("annealing", done / steps)
    ends, bests = zip(*map(batches.chain, range(chains)), strict=True)
    return sorted(ends, key=_score, reverse=True), max(bests, key=_score)


def _score(state: Scored) -> float:
    return float(np.sum(state.terms, dtype=np.float64))
