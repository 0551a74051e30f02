"""Counter-based random words for the inner loops.

On a CPU, `jax.random` costs as much as a whole proposal. A bijective integer hash is a few vector
instructions, and gives the same words on every device.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.shapes import Float32, Int32, UInt32


def words(key: UInt32[Array, "2"], shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    """Independent, uniform 32-bit words."""
    counter = jnp.arange(np.prod(shape), dtype=jnp.uint32).reshape(shape)
    return mix(mix(counter + key[0]) ^ key[1])


def fold_in(key: UInt32[Array, "2"], number: Array) -> UInt32[Array, "2"]:
    """A new key for each number."""
    return mix(mix(key + number.astype(jnp.uint32)) ^ key[::-1])


def uniform(word: UInt32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """Strictly between 0 and 1."""
    return ((word >> 9).astype(jnp.float32) + 0.5) * 2.0**-23


def gumbel(word: UInt32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """Added to log weights, it makes their maximum a draw."""
    return -jnp.log(-jnp.log(uniform(word)))


def among(word: UInt32[Array, "*shape"], bound: Array | int) -> Int32[Array, "*shape"]:
    """A number under `bound`, uniform to within `bound / 2**32`; 0 if there is none."""
    return (word % jnp.maximum(bound, 1).astype(jnp.uint32)).astype(jnp.int32)


def below(byte: UInt32[Array, "*shape"], bound: Array | int) -> UInt32[Array, "*shape"]:
    """A number under a small `bound`, from the lowest eight bits of a word."""
    return ((byte & 255) * bound) >> 8


def mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """The finaliser of MurmurHash3."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
