"""The two passes of exact inference over a circuit, in JAX, for many *lanes* (haplotypes or people) at once.

They are the forward and backward passes of a hidden Markov model, generalised to a tree. The upward pass goes
from the leaves to the roots. It gives each row's message, as a logarithm so that nothing underflows, and the
probability of its branch 1. The downward pass starts with a probability of 1 at each root, and splits it
between the branches of every row that it reaches. What arrives at a variable's state is its posterior. To
draw haplotypes, 32 draws go down in place of a probability, one in each bit of a word.

XLA's CPU runtime hands a loop body of more than eight kernels to its thread pool, at a cost above that of a
whole step. Both loops are shaped to stay within eight.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax.inference.circuit import GATHER, MESSAGES, ROOT, Circuit
from ldjax.noise import mix
from ldjax.runtime.devices import ONE_CORE
from ldjax.scores.counting import take

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Shaped, UInt32

DRAWS = 32
_FIELDS = 32
"""Fields filled in one step."""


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
    """The buffers of the upward pass. It overwrites all but the first step's messages, which must be 0."""

    messages: Float[Array, "rows lanes"]
    branch: Float[Array, "steps width lanes"]
    """The probability of branch 1, given the row."""
    codes: Int[Array, "2*factors lanes"]
    """Each factor's cell when all bits are 0; then, for each, the bits of that index that may change."""


@partial(jax.jit, donate_argnums=0, keep_unused=True, compiler_options=ONE_CORE)
def upward(space: Workspace, program: Program, sources: Int[Array, "2 sources lanes"]) -> Workspace:
    """Fill the workspace with every row's message and branch probability.

    `sources` holds each field's value when all bits are 0, then the bits of it that may change.
    """
    circuit, (_, width, lanes), num_factors = program.circuit, space.branch.shape, len(program.table_start)

    def fill(t: Array, codes: Array) -> Array:
        factor, source, shift = (_at(row.reshape(-1, _FIELDS), t) for row in program.fields)
        values = take(sources.reshape(-1, lanes), jnp.concatenate([source, source + sources.shape[1]]))
        shifted = values.astype(jnp.int32) << jnp.tile(shift, 2)[:, None]
        return _add(codes, jnp.concatenate([factor, factor + num_factors]), shifted)

    blank = jnp.broadcast_to(jnp.pad(program.table_start, (0, num_factors))[:, None], space.codes.shape)
    codes = lax.fori_loop(0, program.fields.shape[1] // _FIELDS, fill, blank)

    def step(t: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        messages, branch, cells = state
        factors, masks = _at(circuit.factors, t), _at(circuit.masks, t)[:, None]
        index = take(codes, factors) ^ (take(codes, factors + num_factors) & masks)
        # Writing the indices to a buffer keeps XLA from fusing their vector code into the scalar gather.
        cells = _put(cells, index[None], t & 1)
        *inputs, origin = jnp.split(take(messages, _at(circuit.messages, t)), 2 * MESSAGES + 1)
        parts = [*jnp.split(take(program.table, _at(cells, t & 1)), len(factors) // width), *inputs]
        zero, one = sum(parts[2::2], parts[0]), sum(parts[3::2], parts[1])
        odds = jnp.exp(-jnp.abs(one - zero))
        gathers = _at(circuit.flags, t)[:, None] & GATHER != 0
        message = jnp.where(gathers, zero + one, jnp.maximum(zero, one) + jnp.log(1 + odds)) - origin
        chance = jnp.where(one > zero, 1, odds) / (1 + odds)
        return _put(messages, message, t * width), _put(branch, chance[None], t), cells

    cells = jnp.zeros((2, circuit.factors.shape[1], lanes), jnp.int32)
    messages, branch, _ = lax.fori_loop(1, program.steps, step, (space.messages, space.branch, cells))
    return Workspace(messages, branch, codes)


@partial(jax.jit, donate_argnums=0, keep_unused=True, compiler_options=ONE_CORE)
def downward(
    flow: Shaped[Array, "rows+outputs lanes"],
    branch: Float[Array, "steps width lanes"],
    circuit: Circuit,
    steps: Int[Array, ""],
    keys: UInt32[Array, " lanes"],
) -> Shaped[Array, "rows+outputs lanes"]:
    """Overwrite `flow` with each row's and output's probability or, if it holds words, with its draws."""
    width, draws = branch.shape[1], flow.dtype == jnp.uint32
    whole = jnp.asarray(2**DRAWS - 1 if draws else 1, flow.dtype)

    def step(back: Array, flow: Array) -> Array:
        t = steps - back
        flags, one = _at(circuit.flags, t)[:, None], _at(branch, t)
        mass = lax.dynamic_slice_in_dim(flow, t * width, width, allow_negative_indices=False)
        mass += whole * (flags & ROOT != 0)
        if draws:
            one = _coins(one, mix((t * width + jnp.arange(width)).astype(jnp.uint32))[:, None] + keys)
        # Branch 0 takes `whole - one`, branch 1 takes `one`, and both branches of a gathering row take all.
        side, splits = jnp.arange(2)[:, None, None], flags & GATHER == 0
        offset, sign = (1 - side * splits).astype(one.dtype), ((2 * side - 1) * splits).astype(one.dtype)
        share = whole * offset + one * sign
        both = (mass & share if draws else mass * share).reshape(2 * width, -1)
        targets = jnp.concatenate([_at(circuit.messages, t)[:-width], _at(circuit.outputs, t)])
        targets = targets.reshape(-1, 2 * width)
        # Each draw reaches one row of a node, so adding words is the same as or-ing them.
        return lax.fori_loop(0, len(targets), lambda slot, flow: _add(flow, _at(targets, slot), both), flow)

    return lax.fori_loop(1, steps, step, jnp.zeros_like(flow))


def _coins(chance: Float[Array, "*shape"], counter: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Give words in which each bit is set with this chance: a run of that length, rotated at random."""
    noise = mix(counter)
    share = (chance * 2**30).astype(jnp.int32).astype(jnp.uint32)
    run = ~(jnp.uint32(2**DRAWS - 1) << ((share + (noise >> 7)) >> 25))
    turn = noise & 31
    return run << turn | run >> (DRAWS - turn)


def _at(array: Array | np.ndarray, t: Array) -> Array:
    return lax.dynamic_index_in_dim(array, t, keepdims=False, allow_negative_indices=False)


def _put(array: Array, rows: Array, start: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(array, rows, start, 0, allow_negative_indices=False)


def _add(array: Array, index: Array, rows: Array) -> Array:
    return array.at[index].add(rows, mode="promise_in_bounds", wrap_negative_indices=False)
