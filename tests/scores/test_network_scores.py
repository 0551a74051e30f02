import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_helpers import equivalent_dags, linked_panel, lists, plain_bde, plain_greedy, random_dag

from ldjax.network.problem import Problem
from ldjax.network.strengths import score_networks
from ldjax.panel import Panel
from ldjax.scores.bde import IMPOSSIBLE, UNIT, score_additions

seeds = st.integers(0, 10**6)
additions = jax.jit(score_additions, static_argnames=("width", "cells"))


def device_scores(panel, locus, parents, a=1.0, cells=41):
    n = len(panel.loci)
    padded = np.pad(np.array(parents, np.int32), (0, n - len(parents)), constant_values=-1)
    with jax.enable_x64():
        scorer = Problem(panel, a, n, n).scorer(np.arange(n), merge=False)
        return jax.device_get(additions(scorer, np.int32(locus), padded, 0, n, cells))


@pytest.mark.parametrize("a", [1.0, 7.5])
def test_bde_equals_pgmpy(a):
    scores = pytest.importorskip("pgmpy.structure_score")
    import pandas as pd

    panel = linked_panel(1, [2, 3, 1, 5, 2, 4], haplotypes=77)
    theirs = scores.BDeu(
        pd.DataFrame(panel.alleles.T, columns=list("abcdef")).astype(str), equivalent_sample_size=a
    )
    dags = np.stack([random_dag(np.random.default_rng(seed), 6, 0.6) for seed in range(4)])
    for dag, ours in zip(dags, score_networks(panel, dags, a)[0], strict=True):
        expected = [
            theirs.local_score("abcdef"[v], tuple("abcdef"[p] for p in parents))
            for v, parents in enumerate(lists(dag))
        ]
        np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("num_alleles", "error"), [([2] * 40 + [1], 1e-6), ([5, 2, 3, 1, 4] * 8 + [2], 3e-4)]
)
@given(seed=seeds, size=st.integers(0, 38), a=st.sampled_from([0.5, 1.0]))
def test_device_scores_equal_the_plain_sum_with_any_number_of_parents(num_alleles, error, seed, size, a):
    panel = linked_panel(seed % 3, num_alleles, noise=0.6)
    locus, *others = np.random.default_rng(seed).permutation(41).tolist()
    parents, candidates = others[:size], others[size : size + 2]
    own, added = device_scores(panel, locus, parents, a)
    assert own / UNIT == pytest.approx(plain_bde(panel.alleles, locus, parents, a), abs=error)
    for c in candidates:
        assert added[c] / UNIT == pytest.approx(plain_bde(panel.alleles, locus, [*parents, c], a), abs=error)


def test_a_table_past_the_capacity_is_impossible_not_wrong():
    panel = linked_panel(0, [2] * 41, noise=1)
    assert device_scores(panel, 0, [1], cells=8)[0] / UNIT == pytest.approx(plain_bde(panel.alleles, 0, [1]))
    own, added = device_scores(panel, 0, [1, 2, 3, 4, 5], cells=8)
    assert own == IMPOSSIBLE
    assert (added == IMPOSSIBLE).all()


@pytest.mark.parametrize("seed", range(1, 4))
def test_equivalent_dags_score_the_same(seed):
    panel = linked_panel(seed, [2, 3, 3, 2, 2], noise=0.5)
    dags = equivalent_dags(random_dag(np.random.default_rng(seed + 1), 5, 0.6))
    assert len(dags) > 1
    assert np.ptp(score_networks(panel, dags, 1.0)[0].sum(1)) < 1e-9
    on_device = {
        sum(int(device_scores(panel, *family)[0]) for family in enumerate(lists(dag))) for dag in dags
    }
    assert len(on_device) == 1


@given(seeds)
def test_strengths_are_the_gains_of_adding_parents_best_first(seed):
    panel = linked_panel(seed, [2, 2, 3, 2, 1, 2, 4], noise=0.1)
    dag = random_dag(np.random.default_rng(seed), 7, 0.6)
    scores, strengths = score_networks(panel, dag[None], 1.0)
    for v, parents in enumerate(lists(dag)):
        expected = dict(zip(*plain_greedy(panel.alleles, v, parents, 7, -np.inf), strict=True))
        np.testing.assert_allclose(strengths[0, v, : len(parents)], [expected[p] for p in parents], atol=1e-8)
        assert scores[0, v] == pytest.approx(plain_bde(panel.alleles, v, parents))


@given(seeds)
def test_relabelling_alleles_and_shuffling_haplotypes_change_no_score(seed):
    rng = np.random.default_rng(seed)
    panel, dag = linked_panel(seed, [2, 4, 3, 2]), random_dag(rng, 4, 0.7)[None]
    other = np.stack([rng.permutation(6)[row] for row in panel.alleles[:, rng.permutation(40)]]).astype(
        np.int8
    )
    np.testing.assert_allclose(
        score_networks(Panel(panel.loci, other), dag, 1.0)[0], score_networks(panel, dag, 1.0)[0], atol=1e-9
    )
