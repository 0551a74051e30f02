"""Small sets as bit masks, on the last axis of an array."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

if TYPE_CHECKING:
    from jaxtyping import Bool, Int32, UInt32


BIT = np.uint32(1) << np.arange(32, dtype=np.uint32)


def to_mask(flags: Bool[Array, "*batch width"]) -> UInt32[Array, "*batch"]:
    """Up to 32 flags as the bits of a word."""
    return jnp.where(flags, BIT[: flags.shape[-1]], 0).sum(axis=-1, dtype=jnp.uint32)


def to_flags(mask: UInt32[Array, "*batch"]) -> Bool[Array, "*batch 32"]:
    return mask[..., None] & BIT > 0


def size_of(mask: UInt32[Array, "*batch"]) -> Int32[Array, "*batch"]:
    """The number of set bits."""
    return lax.population_count(mask).astype(jnp.int32)


def nth_bit(mask: UInt32[Array, "*batch"], rank: Int32[Array, "*batch"]) -> Int32[Array, "*batch"]:
    """The place of the set bit that has `rank` others below it; 31 if there is none."""
    place = jnp.zeros(jnp.broadcast_shapes(mask.shape, rank.shape), jnp.uint32)
    for stride in 16, 8, 4, 2, 1:
        below = size_of(mask & ((np.uint32(1) << (place + stride)) - 1))
        place = jnp.where(below <= rank, place + stride, place)
    return place.astype(jnp.int32)


def first_set(
    flags: Bool[Array, "*batch width"], slots: int
) -> tuple[Int32[Array, "*batch slots"], Int32[Array, "*batch"]]:
    """The places of the first flags that are set, then -1; and how many are set in all."""
    words = to_mask(flags.reshape(*flags.shape[:-1], -1, min(flags.shape[-1], 32)))
    count, rank = size_of(words), jnp.arange(slots, dtype=jnp.int32)
    total = count.sum(axis=-1, dtype=jnp.int32)
    if words.shape[-1] <= 2:
        later = rank >= count[..., :1]
        word, before = jnp.where(later, words[..., -1:], words[..., :1]), later * count[..., :1]
        index = later.astype(jnp.int32)
    else:
        through = jnp.cumsum(count, axis=-1)
        search = partial(jnp.searchsorted, side="right", method="scan_unrolled")
        index = jnp.vectorize(search, signature="(words),(slots)->(slots)")(through[..., :-1], rank).astype(
            jnp.int32
        )
        word, before = along(words, index), along(through - count, index)
    return jnp.where(rank < total[..., None], 32 * index + nth_bit(word, rank - before), -1), total


def along(values: Array, index: Int32[Array, "*batch picks"]) -> Array:
    """`values[..., index[...]]`, with any index under 0 taken as 0."""
    return jnp.take_along_axis(
        values, index.clip(0), axis=-1, mode="promise_in_bounds", wrap_negative_indices=False
    )
