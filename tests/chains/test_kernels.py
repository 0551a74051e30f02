"""The public kernels, scores and driver, as docs/kernels.md uses them."""

import re
from functools import cache
from math import lgamma
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import ldjax
from ldjax.chains import driver

ALLELES = plain.linked_alleles(0, 30, 120)
ALLELES[4] = 0
ALPHA = 0.5 * np.log(120)


def true_score(kernel, state, alpha=ALPHA):
    return plain.scorer(ALLELES, alpha)(plain.with_edges(30, kernel.edges(state).tolist()))


@pytest.mark.parametrize("graph", ["decomposable", "interval", "constrained"])
def test_many_chains_under_vmap_keep_their_true_scores(graph):
    panel = ldjax.read_genotypes(ALLELES.T)
    kernel = getattr(ldjax.kernels, graph)(panel)
    keys = jax.random.split(jax.random.key(0), 64)
    states = jax.vmap(kernel.init)(keys)
    step = jax.jit(jax.vmap(kernel.step, (0, 0, None)))
    for seed in range(24):
        states, info = step(jax.random.split(jax.random.key(seed), 64), states, 1.0)
    assert states.score.shape == info.accepted.shape == (64,) and len(np.unique(states.score)) > 16
    for chain in 0, 63:
        state = jax.tree.map(lambda a, chain=chain: a[chain], states)
        assert len(kernel.edges(state)) > 0 and state.score == pytest.approx(
            true_score(kernel, state), abs=0.01
        )
    with pytest.raises(ldjax.InputError, match="one chain"):
        kernel.edges(states)


def test_a_chain_is_the_same_alone_with_raw_keys_and_under_nested_vmaps():
    kernel = ldjax.kernels.decomposable(ALLELES.T, moves="paper", penalty="aic", max_clique=3)
    keys = jax.random.split(jax.random.key(1), (8, 2, 3))
    state, states = kernel.init(jax.random.PRNGKey(0)), jax.vmap(jax.vmap(kernel.init))(keys[0])
    ladders = jax.jit(jax.vmap(jax.vmap(kernel.step), (0, 0, None)))
    for each in keys:
        states, _ = ladders(each, states, jnp.array([1.0, 2.0, 4.0]))
        state, info = kernel.step(jax.random.key_data(each[1, 2]), state, 4)
    assert info.proposals == 64 and state.score == states.score[1, 2] != states.score[0, 2]
    assert state.score == pytest.approx(true_score(kernel, state, 1.0), abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("graph", ["decomposable", "interval"])
def test_states_keep_their_types_with_64_bit_numbers_on(graph):
    with jax.enable_x64():
        kernel, key = getattr(ldjax.kernels, graph)(ALLELES.T), jax.random.key(0)
        state = jax.eval_shape(kernel.init, key)
        assert jax.eval_shape(kernel.step, key, state, 1.0)[0] == state


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ALLELES.T, {"moves": "gibbs"}, "moves must be"),
        (ALLELES.T, {"max_clique": 1}, "max_clique must be"),
        (np.where(np.eye(120, 30), -1, ALLELES.T), {}, "missing"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(ldjax.InputError, match=message):
        ldjax.kernels.interval(data, **options)


def test_a_users_kernel_gets_chains_traces_and_diagnostics():
    blocks = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/kernels.md").read_text(), re.S
    )
    source, names = blocks[1].partition("\n\n\nmine =")[0], {"jax": jax, "ldjax": ldjax}
    assert len(source.splitlines()) < 40
    exec(source, names)
    kernel = names["forests"](ldjax.read_genotypes(ALLELES.T[:, :10]), reach=2)
    trace = ldjax.sample(kernel, chains=4, draws=600, thin=10, temperature=5, edge_draws=300)
    assert ldjax.diagnose(trace).verdict == "converged" and len(repr(trace)) < 120
    assert trace.score.shape == trace.info["accepted"].shape == (600, 4)

    def term(*loci):
        return plain.h(ALLELES, loci, ALPHA) - plain.h(ALLELES, loci[1:], ALPHA) * (len(loci) > 1)

    options = [[(v,), *((v, u) for u in range(max(v - 2, 0), v))] for v in range(10)]
    seen = dict(zip(map(tuple, trace.edges.edges[:, ::-1].tolist()), trace.edges.probability, strict=True))
    for families in options:
        exact = softmax([term(*family) / 5 for family in families])
        assert [seen.get(family, 0) for family in families[1:]] == pytest.approx(exact[1:], abs=0.05)
    best = ldjax.anneal(kernel, steps=200, temperature=20).best
    assert best.score == pytest.approx(sum(max(term(*family) for family in each) for each in options))


class Walker(NamedTuple):
    score: jax.Array
    key: jax.Array


def walk(key, state, temperature):
    return Walker(state.score + jax.random.normal(key), key), (temperature, True)


WALK = ldjax.Kernel(lambda key: Walker(jax.random.normal(key), key), walk)


def test_chains_do_not_depend_on_how_their_steps_are_divided(monkeypatch):
    monkeypatch.setattr(driver, "EPOCH", 16)
    whole, pieces = (ldjax.Chains(WALK, 3, seed=1) for _ in range(2))
    assert len(set(whole.scores())) == 3
    assert whole.advance(40)[1].tolist() == [40] * 3
    scores = []
    for _ in range(40):
        pieces.advance(1)
        scores.append(pieces.scores()[0])
    assert np.array_equal(whole.scores(), pieces.scores()) and whole.state(-1).score == whole.scores()[2]
    assert not np.allclose(np.diff(scores)[:16], np.diff(scores)[16:32], atol=0.01)


def test_an_optax_schedule_scales_the_temperature_and_the_best_state_is_kept():
    chains = ldjax.Chains(WALK, 3, schedule=optax.linear_schedule(1.0, 0.0, 4), keep_best=True)
    scores = [chains.scores()]
    for step in range(20):
        assert chains.advance(1, 8.0)[0].tolist() == [max(8 - 2 * step, 0)] * 3
        scores.append(chains.scores())
    assert np.array_equal(chains.scores(best=True), np.max(scores, axis=0))


def test_chains_that_drift_apart_have_not_converged():
    assert ldjax.diagnose(ldjax.sample(WALK, draws=200)).verdict == "not converged"


@cache
def scores_of_many_alleles():
    alleles = plain.linked_alleles(1, 7, 120, [2, 3, 1, 5, 2, 2, 4])
    return alleles, ldjax.clique_score(alleles.T, penalty=2.0), ldjax.bde_score(alleles.T, sample_size=3)


@given(st.permutations(range(7)), st.lists(st.booleans(), min_size=4, max_size=4))
def test_the_scores_are_those_of_their_formulas(order, used):
    alleles, h, g = scores_of_many_alleles()
    padded = np.where(used, order[1:5], -1)
    loci = padded[used].tolist()

    def bde(loci):
        prior = 3 / np.prod([len(set(alleles[v])) for v in loci])
        counts = np.unique(alleles[loci], axis=1, return_counts=True)[1] if loci else [120]
        return sum(lgamma(prior + count) - lgamma(prior) for count in counts)

    assert h(padded) == pytest.approx(plain.h(alleles, loci, 2.0) if loci else 0, abs=1e-3)
    assert g(order[0], padded) == pytest.approx(bde([order[0], *loci]) - bde(loci), abs=1e-3)
