"""The JAX log-probability against the likelihood that `score` uses."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from small_models import enumerate_model, model_of, random_model

from ldjax.inference.likelihood import haplotype_log_likelihood
from ldjax.model.graphs import markov_parents
from ldjax.model.log_prob import log_prob
from ldjax.panel import Loci, Panel


@pytest.mark.parametrize("backoff", [(), (0.7, 0.6)])
def test_every_haplotype_has_its_probability(backoff):
    model = random_model(np.random.default_rng(0), [4, 1, 2, 3, 2], False, backoff)
    haplotypes, chance = enumerate_model(model)
    np.testing.assert_allclose(jax.jit(jax.vmap(log_prob(model)))(haplotypes), np.log(chance), atol=1e-4)


@pytest.mark.parametrize("backoff", [(), (0.7, 0.6)])
def test_a_locus_may_have_many_parents(backoff):
    rng = np.random.default_rng(0)
    panel = Panel(Loci.evenly_spaced([20] * 45), rng.integers(20, size=(45, 9), dtype=np.int8))
    model, new = model_of(panel, markov_parents(panel.loci, 38), backoff), panel.alleles.copy()
    new[rng.random(new.shape) < 0.03] = 2
    expected = haplotype_log_likelihood(model.best, model.loci.num_alleles, new)
    np.testing.assert_allclose(jax.jit(jax.vmap(log_prob(model)))(new.T), expected, rtol=1e-5)


def test_what_is_no_haplotype_gets_no_probability():
    function = log_prob(random_model(np.random.default_rng(0), [2, 3]))
    assert np.isnan(jax.jit(jax.vmap(function))(np.array([[-1, 0], [2, 0], [0, 257]]))).all()
    with pytest.raises(ValueError, match="shape"):
        function(np.zeros(3, int))


def test_a_model_passes_through_jit_and_its_smoothing_has_a_gradient():
    model = replace(
        random_model(np.random.default_rng(0), [2, 3, 2], backoff=(0.7, 0.6)), settings={"a": [1]}
    )
    haplotype, same = np.array([1, 2, 0]), jax.tree.map(np.copy, model)
    assert (same.settings, same.loci) == (model.settings, model.loci)

    def value(model):
        return log_prob(model)(haplotype)

    def plain(step):
        dag = replace(model.best, backoff=np.array([0.7 + step, 0.6]))
        return haplotype_log_likelihood(dag, model.loci.num_alleles, haplotype[:, None])[0]

    found, slope = jax.jit(jax.value_and_grad(value, allow_int=True))(model)
    assert found == pytest.approx(plain(0), abs=1e-5)
    assert slope.best.backoff[0] == pytest.approx((plain(1e-6) - plain(0)) / 1e-6, abs=1e-4)
