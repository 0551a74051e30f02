"""The driver that runs a batch of chains down a temperature schedule."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jaxtyping import Float32, Int32, UInt32

from ldjax import noise
from ldjax.devices import lanes, spread
from ldjax.progress import Progress, silent

State = TypeVar("State")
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


@partial(jax.jit, static_argnums=0)
def advance(
    step: Step[State],
    problem: Any,
    states: State,
    keys: UInt32[Array, "chains 2"],
    start: Int32[Array, ""],
    stop: Int32[Array, ""],
    steps: Int32[Array, ""],
    temperature: Float32[Array, ""],
) -> State:
    """Take a batch of chains from step `start` to step `stop` of a schedule of `steps`."""

    def move(index: Array, states: State) -> State:
        now = temperature * temperature_at(index / steps)
        return jax.vmap(lambda state, key: step(problem, state, noise.fold_in(key, index), now))(states, keys)

    return lax.fori_loop(start, stop, move, states)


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
) -> list[State]:
    """Run independent chains from `start`, and return where each ends, on the host.

    A chain's path depends on the seed and its own number, not on how the chains are batched.
    """
    batches = min(lanes(), chains)
    width = -(-chains // batches)
    all_keys = np.random.SeedSequence(seed).generate_state(2 * batches * width).reshape(batches, width, 2)
    states = [jax.tree.map(lambda x: np.broadcast_to(x, (width, *np.shape(x))), start)] * batches
    states, keys = jax.device_put((states, list(all_keys)))

    def run(span: tuple[int, int], batch: int) -> State:
        bounds = np.int32([*span, steps])
        moved = advance(step, problem, states[batch], keys[batch], *bounds, np.float32(temperature))
        return jax.block_until_ready(moved)

    progress("annealing", 0.0)
    run((0, 0), 0)  # compile once, not in every thread
    done, length = 0, 1
    while done < steps:
        stop, began = min(done + length, steps), time.perf_counter()
        states = spread(partial(run, (done, stop)), range(batches))
        done, length = stop, max(1, int(length * min(16, SEGMENT / (time.perf_counter() - began))))
        progress("annealing", done / steps)
    ends = jax.device_get(states)
    return [jax.tree.map(lambda x, i=i: x[i % width], ends[i // width]) for i in range(chains)]
