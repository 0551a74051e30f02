"""Random draws against their distributions, at the sizes that long regions need."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ldjax import noise

KEY = jnp.array([1, 2], "uint32")
WORD = st.integers(0, 2**32 - 1)


def test_the_start_of_a_long_line_gets_its_share():
    points = noise.among(noise.words(KEY, (2_000_000,)), 974_000_000)
    assert (points < 398_967_296).mean() == pytest.approx(0.410, abs=0.001)


@given(WORD, WORD, st.integers(0, 2**31 - 1))
def test_words_are_scaled_to_the_bound_exactly(word, second, bound):
    assert noise.among(jnp.uint32(word), bound) == word * bound >> 32
    assert noise.among(jnp.uint32(word), bound, jnp.uint32(second)) == (word << 32 | second) * bound >> 64


def test_neighbouring_points_of_a_long_line_are_equally_likely():
    """One word would reach every third point twice as often as the others."""
    word, second = noise.words(KEY, (2, 300_000))
    assert stats.chisquare(np.bincount(noise.among(word, 3 * 2**29, second) % 3)).pvalue > 1e-3


@pytest.mark.parametrize("mean", [20, 5000, 195_000, 40_000_000])
def test_lengths_are_exponential_and_skip_no_number(mean):
    length = np.asarray(noise.exponential(*noise.words(KEY, (2, 400_000)), jnp.float32(mean)))
    within = np.random.default_rng(0).random(len(length))
    assert stats.kstest(length + within, "expon", (0, mean)).pvalue > 1e-3
    assert mean < 1000 or stats.chisquare(np.bincount(length[length > mean] % 8)).pvalue > 1e-3


def test_the_tails_are_long_and_finite():
    extremes = jnp.array([0, 2**32 - 1], "uint32")
    low, high = noise.uniform(extremes)
    assert 0 < low < 2**-32 and high < 1
    assert np.isfinite(noise.gumbel(extremes)).all() and noise.gumbel(extremes).max() > 22
    assert stats.kstest(noise.gumbel(noise.words(KEY, (400_000,))), "gumbel_r").pvalue > 1e-3


@pytest.mark.parametrize(
    "make", [jax.random.key, jax.random.PRNGKey, lambda n: jax.random.key(n, impl="rbg")]
)
def test_keys_from_small_seeds_give_independent_words(make):
    def draws(seed):
        folded = jax.vmap(noise.fold_in, (None, 0))(make(seed), jnp.arange(200))
        return jnp.append(jax.vmap(lambda key: noise.words(key, (4,)))(folded), noise.words(make(seed), (4,)))

    words = np.asarray(jax.jit(jax.vmap(draws))(jnp.arange(20)))
    assert words.all() and len(np.unique(words)) >= words.size - 1
    assert stats.kstest(words.ravel() / 2**32, "uniform").pvalue > 1e-3
