"""Helpers for steps that stay fast and repeatable under `jax.vmap`, however many chains share the call."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

if TYPE_CHECKING:
    from jaxtyping import Float32, Shaped


@custom_vmap
def batch_max(value: Shaped[Array, ""]) -> Shaped[Array, ""]:
    """The largest `value` in any chain of the enclosing `vmap`s; of a flag, whether any chain sets it.

    Use it as the condition of a loop or a branch. With a condition for each chain, JAX runs both branches,
    and copies all state in every round of a loop.
    """
    return value


@batch_max.def_vmap
def _batch_max_of_chains(chains: int, batched: list[bool], values: Array) -> tuple[Array, bool]:
    return batch_max(values.max()), False


def steady_sum(terms: Float32[Array, "*terms"]) -> Float32[Array, ""]:
    """A sum that is the same in any order, since XLA orders a sum of floats by the width of the batch."""
    if terms.size == 1:
        return terms.sum()
    unit = jnp.maximum(jnp.abs(terms).max(), 2.0**-60) * (terms.size / 2**30)
    return jnp.rint(terms / unit).astype(jnp.int32).sum(dtype=jnp.int32).astype(jnp.float32) * unit
