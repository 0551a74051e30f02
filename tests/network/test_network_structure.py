from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_helpers import as_dag, as_graph, equivalent_dags, random_dag

from ldjax.network.associations import association_blocks, associations
from ldjax.network.pdag import group

seeds = st.integers(0, 10**6)


def pdags_of(*dags, markov=False):
    return group(np.stack(dags), np.ones(np.shape(dags)), markov=markov)


def marks(pdag):
    return {
        (u, v, bool(directed)) for (u, v), directed in zip(pdag.edges.tolist(), pdag.directed, strict=True)
    }


def plain_blocks(associated, earliest):
    """Take the longest free run whose loci are all associated, the earliest first, until none is left."""
    n, blocks = len(associated), []
    for length in range(n, 1, -1):
        for run in (range(start, start + length) for start in range(n - length + 1)):
            free = not any(set(run) & set(block) for block in blocks)
            if (
                free
                and run[0] >= earliest[run[-1]]
                and all(associated[pair] for pair in combinations(run, 2))
            ):
                blocks.append(run)
    return sorted(blocks, key=min)


def test_superimposing_groups_by_skeleton_and_averages_strengths():
    dags = np.stack([as_dag(3, edges) for edges in ([(0, 2)], [(0, 1), (1, 2)], [(1, 0), (1, 2)])])
    strengths = np.array([7.0, 2.0, 4.0])[:, None, None] + np.arange(3)[:, None] + np.zeros(dags.shape)
    chain, lone = group(dags, strengths, markov=False)
    assert (chain.members, lone.members) == ((1, 2), (0,))
    assert marks(chain) == {(0, 1, False), (1, 2, True)}
    assert chain.strength.tolist() == [(3 + 4) / 2, (4 + 6) / 2]


def test_a_superimposed_pdag_can_lose_a_collider_that_the_markov_classes_keep():
    dags = as_dag(3, [(0, 1), (2, 1)]), as_dag(3, [(1, 0), (1, 2)])
    assert [marks(pdag) for pdag in pdags_of(*dags)] == [{(0, 1, False), (1, 2, False)}]
    assert [marks(pdag) for pdag in pdags_of(*dags, markov=True)] == [
        {(0, 1, True), (2, 1, True)},
        {(0, 1, False), (1, 2, False)},
    ]


@given(seeds)
def test_the_markov_class_is_the_superposition_of_all_equivalent_dags(seed):
    dag = random_dag(np.random.default_rng(seed), 5, 0.55)
    everyone = equivalent_dags(dag)
    [expected], [ours] = pdags_of(*everyone), pdags_of(dag, markov=True)
    assert marks(ours) == marks(expected)
    assert len(pdags_of(*everyone, markov=True)) == 1


@given(seeds, st.booleans(), st.sampled_from([0.1, 0.2, 0.35]))
def test_associations_are_d_connection_and_blocks_match_brute_force(seed, markov, density):
    rng = np.random.default_rng(seed)
    dag = random_dag(rng, 11, density)
    graph, [pdag] = as_graph(dag), pdags_of(dag, markov=markov)
    expected = np.array(
        [[u != v and not nx.is_d_separator(graph, u, v, set()) for v in range(11)] for u in range(11)]
    )
    np.testing.assert_array_equal(associations(pdag), expected)
    assert association_blocks(pdag) == plain_blocks(expected, [0] * 11)
    earliest = np.maximum(np.arange(11) - rng.integers(1, 6), 0)
    assert association_blocks(pdag, earliest) == plain_blocks(expected, earliest)


def test_a_collider_is_shared_by_two_runs_and_goes_to_the_longer_then_the_earlier():
    [even] = pdags_of(as_dag(5, [(0, 1), (1, 2), (3, 2), (4, 3)]))
    assert not associations(even)[1, 3]
    assert association_blocks(even) == [range(3), range(3, 5)]
    [uneven] = pdags_of(as_dag(6, [(0, 1), (1, 2), (3, 2), (4, 3), (4, 5)]))
    assert association_blocks(uneven) == [range(2), range(2, 6)]


@pytest.mark.parametrize(
    ("quantile", "kept"), [(0, [1, 2, 2, 4, 9]), (0.25, [2, 2, 4, 9]), (0.6, [4, 9]), (1, [9])]
)
def test_pruning_drops_edges_below_the_quantile(quantile, kept):
    dag = as_dag(6, [(v, v + 1) for v in range(5)])
    strengths = np.array([0, 2, 9, 1, 4, 2.0])[:, None] + np.zeros(dag.shape)
    [pdag] = group(dag[None], strengths[None], markov=False)
    assert sorted(pdag.pruned(quantile).strength) == kept


def test_tags_rank_by_outgoing_edges():
    [pdag] = pdags_of(as_dag(5, [(3, 0), (3, 1), (3, 4), (1, 0)]))
    assert pdag.tags().tolist() == [3, 1, 2, 4, 0]
    assert pdag.degrees()[:, 1].tolist() == [1, 0, 1]
