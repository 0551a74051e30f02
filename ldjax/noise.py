"""Counter-based random numbers for the inner loops.

On a CPU, `jax.random` adds a fifth to a sampler's step. An integer hash is a few vector instructions, and
gives the same numbers on every device. `words` turns a key into random 32-bit words, and the other
functions turn words into draws. Use each word once. Probabilities are resolved to 2**-32.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

if TYPE_CHECKING:
    from jaxtyping import Float32, Int32, UInt32


# Digits of the golden ratio and of pi. The hash maps 0 to 0, and `jax.random.key(0)` is all zeros.
_OFFSETS = np.array([0x9E3779B9, 0x243F6A88], np.uint32)
_CELLS_IN_MEAN = 4096


def words(key: Array, shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    """Independent, uniform 32-bit words from a JAX key, typed or raw."""
    data = _two_words(key)
    counter = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    # Without the barrier XLA hashes the key again for every word, wherever one is used.
    return lax.optimization_barrier(mix(mix(counter + data[0]) ^ data[1]))


def fold_in(key: Array, number: Array) -> Array:
    """Derive an independent typed key from `key` and an integer, such as the step's index."""
    data = _two_words(key)
    return jax.random.wrap_key_data(
        mix(mix(data + number.astype(jnp.uint32)) ^ data[::-1]), impl="threefry2x32"
    )


def uniform(word: UInt32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """A uniform number strictly between 0 and 1. It is finest near 0, where its logarithm needs that."""
    return jnp.minimum((word.astype(jnp.float32) + 0.5) * 2.0**-32, 1 - 2.0**-24)


def gumbel(word: UInt32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """A standard Gumbel number. Added to log weights, these make the largest a draw by those weights."""
    return -jnp.log(-jnp.log1p(-uniform(word)))


def among(
    word: UInt32[Array, "*shape"], bound: Array | int, second: UInt32[Array, "*shape"] | None = None
) -> Int32[Array, "*shape"]:
    """A uniform whole number from 0 to `bound - 1`; 0 if the bound is 0.

    Any range of numbers has its probability to within 2**-32. That is coarse for a single number under a
    bound of millions, so give such a bound a `second` word, which makes it 2**-64.
    """
    size = jnp.broadcast_to(jnp.asarray(bound).astype(jnp.uint32), word.shape)
    number = lax.mulhi(word, size)
    if second is not None:
        number += lax.mulhi(second, size) > ~(word * size)
    return number.astype(jnp.int32)


def exponential(
    word: UInt32[Array, "*shape"], second: UInt32[Array, "*shape"], mean: Float32[Array, ""]
) -> Int32[Array, "*shape"]:
    """An exponential length, rounded down to a whole number.

    With a mean of millions a float32 would skip most lengths. So it only picks a cell, in which the
    density is as good as flat, and the second word picks a length in the cell.
    """
    cell = jnp.ceil(mean / _CELLS_IN_MEAN)
    cells = (-mean / cell * jnp.log(uniform(word))).astype(jnp.int32)
    return cells * cell.astype(jnp.int32) + among(second, cell)


def mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Scramble each word's bits, one to one: the finaliser of MurmurHash3."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _two_words(key: Array) -> UInt32[Array, "2"]:
    data = key if key.dtype == np.uint32 else jax.random.key_data(key)
    return jnp.stack([data[0], data[-1]]) + _OFFSETS
