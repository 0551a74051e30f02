"""The two passes over a circuit, with people on the last axis.

Messages go up as logarithms, so nothing underflows. What comes down is a posterior probability, where
an underflow loses nothing, or 32 draws at once, one in each bit of a word.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int, Shaped, UInt32

from ldjax.model.circuit import GATHER, MESSAGES, ROOT, Circuit
from ldjax.noise import mix

DRAWS = 32


class Program(NamedTuple):
    """A circuit with its tables, for any batch of one group of people."""

    circuit: Circuit
    steps: Int[Array, ""]
    table: Float[Array, " cells"]
    """Logarithms. Each factor's table starts at a multiple of its size."""
    table_start: Int[Array, " factors"]
    fields: Int[Array, "3 fields"]
    """For each field of a table's index: the factor, the source that fills it, and its shift."""


class Workspace(NamedTuple):
    """Buffers that are handed from one call to the next, since fresh pages cost as much as a pass."""

    messages: Float[Array, "rows lanes"]
    branch: Float[Array, "steps width lanes"]
    """The probability of branch 1, given the row."""


@partial(jax.jit, donate_argnums=0)
def upward(space: Workspace, program: Program, sources: Int[Array, "2 sources lanes"]) -> Workspace:
    """`sources` holds each field's value when all bits are 0, then the bits of it that may change."""
    circuit, (_, width, lanes) = program.circuit, space.branch.shape
    factor, source, shift = program.fields
    blank = jnp.zeros((len(program.table_start), lanes), jnp.int32)
    index, movable = (
        _add(initial, factor, _take(values, source).astype(jnp.int32) << shift[:, None])
        for initial, values in zip((blank + program.table_start[:, None], blank), sources, strict=True)
    )

    def cells(t: Array) -> Int[Array, "entries lanes"]:
        factors = _at(circuit.factors, t)
        return _take(index, factors) ^ (_take(movable, factors) & _at(circuit.masks, t)[:, None])

    def step(t: Array, state: tuple[Workspace, Array]) -> tuple[Workspace, Array]:
        space, cell = state
        parts = [
            *jnp.split(_take(program.table, cell), len(cell) // width),
            *jnp.split(_take(space.messages, _at(circuit.messages, t)), 2 * MESSAGES),
        ]
        zero, one = sum(parts[2::2], parts[0]), sum(parts[3::2], parts[1])
        odds = jnp.exp(-jnp.abs(one - zero))
        gathers = _at(circuit.flags, t)[:, None] & GATHER != 0
        message = jnp.where(gathers, zero + one, jnp.maximum(zero, one) + jnp.log1p(odds))
        message -= _take(space.messages, _at(circuit.origin, t))
        branch = jnp.where(one > zero, 1, odds) / (1 + odds)
        space = Workspace(_put(space.messages, message, t * width), _put(space.branch, branch[None], t))
        return space, cells(t + 1)

    return lax.fori_loop(1, program.steps, step, (space, cells(jnp.int32(1))))[0]


@partial(jax.jit, donate_argnums=(0, 1))
def downward(
    flow: Shaped[Array, "rows lanes"],
    states: Shaped[Array, "outputs lanes"],
    branch: Float[Array, "steps width lanes"],
    program: Program,
    keys: UInt32[Array, " lanes"],
) -> tuple[Array, Array]:
    """Overwrite `states` with their probabilities or, if it holds words, with the draws that take them."""
    circuit, (_, width, _) = program.circuit, branch.shape
    draws = states.dtype == jnp.uint32
    whole = jnp.asarray(2**DRAWS - 1 if draws else 1, states.dtype)

    def step(back: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        flow, states = state
        t = program.steps - back
        flags = _at(circuit.flags, t)[:, None]
        mass = lax.dynamic_slice_in_dim(flow, t * width, width, allow_negative_indices=False)
        mass = jnp.where(flags & ROOT != 0, whole, mass)
        if draws:
            row = (t * width + jnp.arange(width)).astype(jnp.uint32)
            one = mass & _coins(_at(branch, t), mix(row)[:, None] + keys)
        else:
            one = mass * _at(branch, t)
        gathers = flags & GATHER != 0
        both = jnp.concatenate([jnp.where(gathers, mass, mass - one), jnp.where(gathers, mass, one)])
        # Each draw reaches one row of a node, so adding words is the same as or-ing them.
        for rows in jnp.split(_at(circuit.messages, t), MESSAGES):
            flow = _add(flow, rows, both)
        return flow, _add(states, _at(circuit.outputs, t), both)

    return lax.fori_loop(1, program.steps, step, (jnp.zeros_like(flow), jnp.zeros_like(states)))


def _coins(chance: Float[Array, "*shape"], counter: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Words in which each bit is set with the given chance: a run of the right length, rotated at random."""
    noise = mix(counter)
    share = (chance * 2**30).astype(jnp.int32).astype(jnp.uint32)
    run = ~(jnp.uint32(2**DRAWS - 1) << ((share + (noise >> 7)) >> 25))
    turn = noise & 31
    return run << turn | run >> (DRAWS - turn)


def _at(array: Array, t: Array) -> Array:
    return lax.dynamic_index_in_dim(array, t, keepdims=False, allow_negative_indices=False)


def _put(array: Array, rows: Array, start: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(array, rows, start, 0, allow_negative_indices=False)


def _take(array: Array, index: Array) -> Array:
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _add(array: Array, index: Array, rows: Array) -> Array:
    return array.at[index].add(rows, mode="promise_in_bounds", wrap_negative_indices=False)
