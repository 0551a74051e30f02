import jax
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_helpers import as_graph, best_by_enumeration, linked_panel, lists, plain_greedy, plain_score

from ldjax.io.inputs import read_data
from ldjax.network import genetic, k2, pool, tiles
from ldjax.network.problem import Problem
from ldjax.network.seams import OrderingState
from ldjax.network.search import search
from ldjax.network.settings import Settings
from ldjax.panel import Loci, Panel
from ldjax.runtime.errors import InputError
from ldjax.scores.bde import UNIT

seeds = st.integers(0, 10**6)
crossover, displace, breed = map(jax.jit, (genetic.order_crossover, genetic.displace, genetic.breed))


def with_proxies(panel):
    """Copies make exact ties."""
    return Panel(panel.loci, panel.alleles[[0, 1, 2, 1, 4, 5, 6, 1, 8, 6]])


@pytest.mark.parametrize(
    ("num_alleles", "limit"), [([2] * 10, 9), ([2] * 10, 2), ([2, 3, 2, 2, 1, 4, 2, 2, 3, 2], 9)]
)
def test_batched_k2_equals_a_plain_k2(num_alleles, limit):
    panel = with_proxies(linked_panel(3, num_alleles, noise=0.1))
    orderings = np.random.default_rng(0).permuted(np.tile(np.arange(10), (12, 1)), axis=1)
    for order, dag in zip(
        orderings.tolist(), k2.k2_networks(Problem(panel, 1.0, limit, 9), orderings), strict=True
    ):
        assert lists(dag) == [
            plain_greedy(panel.alleles, v, order[: order.index(v)], limit)[0] for v in range(10)
        ]


def test_k2_is_unchanged_when_its_memo_overflows(monkeypatch):
    problem = Problem(with_proxies(linked_panel(3, [2] * 10, noise=0.1)), 1.0, 9, 9)
    orderings = np.random.default_rng(0).permuted(np.tile(np.arange(10), (12, 1)), axis=1)
    expected = k2.k2_networks(problem, orderings)
    monkeypatch.setattr(k2, "_MEMO_ROWS", 8)
    np.testing.assert_array_equal(k2.k2_networks(problem, orderings), expected)


def test_operators_match_worked_examples():
    first, second = np.arange(8), np.array([2, 4, 6, 8, 7, 5, 3, 1]) - 1
    chosen = np.isin(np.arange(1, 9), [2, 3, 6])
    assert (crossover(first, second, chosen) + 1).tolist() == [1, 2, 3, 4, 6, 5, 7, 8]
    assert (crossover(second, first, chosen) + 1).tolist() == [2, 4, 3, 8, 7, 5, 6, 1]
    assert (displace(first, 2, 5, 4) + 1).tolist() == [1, 2, 6, 7, 3, 4, 5, 8]


@given(st.permutations(range(8)), st.permutations(range(8)), st.lists(st.booleans(), min_size=8, max_size=8))
def test_crossover_equals_a_plain_version(first, second, chosen):
    moved = [locus for locus, pick in zip(second, chosen, strict=True) if pick]
    in_order = iter(moved)
    expected = [next(in_order) if locus in moved else locus for locus in first]
    assert crossover(*map(np.array, (first, second, chosen))).tolist() == expected


def test_every_displacement_equals_a_plain_version():
    order = [3, 7, 0, 5, 1, 6, 2, 4]
    for start, stop in zip(*np.triu_indices(9, 1), strict=True):
        rest = order[:start] + order[stop:]
        for to in range(len(rest) + 1):
            assert (
                displace(np.array(order), start, stop, to).tolist()
                == rest[:to] + order[start:stop] + rest[to:]
            )


@given(seeds, st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([0.0, 0.5, 1.0]))
def test_children_are_always_permutations(seed, crossover_rate, mutation_rate):
    rng = np.random.default_rng(seed)
    parents = rng.permuted(np.tile(np.arange(9), (6, 1)), axis=1)
    with jax.enable_x64():
        current = genetic.Population(parents, rng.integers(-900, -800, 6) * UNIT)
        children = breed(current, rng.random((20, 2, 15)), crossover_rate, mutation_rate).tolist()
    assert all(sorted(child) == list(range(9)) for child in children)
    assert all(child in parents.tolist() for child in children) == (crossover_rate == mutation_rate == 0)


def test_roulette_shares_are_the_lead_over_the_worst_plus_one():
    with jax.enable_x64():
        picks = genetic.roulette(np.array([-107, -110, -106]) * UNIT, (np.arange(1000) + 0.5) / 1000)
    assert np.bincount(picks).tolist() == [400, 100, 500]


def test_only_better_children_replace_the_worst():
    current = genetic.Population(np.arange(4)[:, None], np.array([-5, -9, -1, -7]))
    children = genetic.Population(np.arange(10, 14)[:, None], np.array([-5, -8, -2, -6]))
    after = genetic.replace(current, children, 3)
    assert after.orderings.ravel().tolist() == [0, 12, 2, 10]
    assert after.fitness.tolist() == [-5, -2, -1, -5]


def test_k2ga_keeps_every_distinct_optimal_dag_of_all_runs(monkeypatch):
    # The last four loci are copies on a contig of their own, so any order of them is as good.
    plain, met = linked_panel(3, [2] * 10, noise=0.1, contig=[0] * 6 + [1] * 4), set()
    panel = Panel(plain.loci, plain.alleles[[0, 1, 2, 3, 4, 5, 6, 6, 6, 6]])

    def recording(*arguments):
        result = k2.k2(*arguments)
        met.update(tuple(map(frozenset, lists(dag))) for dag in np.asarray(result[1]).reshape(-1, 10, 9))
        return result

    monkeypatch.setattr(genetic, "k2", recording)
    found = search(panel, Settings("k2ga", generations=40, chains=2))
    scores = {
        dag: plain_score(panel.alleles, np.array([[*p, *[-1] * (9 - len(p))] for p in dag])) for dag in met
    }
    kept = [tuple(map(frozenset, lists(dag))) for dag in found.networks.dags]
    assert len(kept) == len(set(kept)) > 1
    assert set(kept) == {dag for dag, score in scores.items() if score > max(scores.values()) - 1e-9}
    fitness = found.networks.fitness
    assert fitness.shape == (2, 41, 2)
    assert (np.diff(fitness, axis=1) >= 0).all()
    assert fitness[:, -1, 0].max() == pytest.approx(found.score)

    traced = k2.k2._cache_size()
    again = search(panel, Settings("k2ga", generations=40, chains=2))
    np.testing.assert_array_equal(again.networks.dags, found.networks.dags)
    assert k2.k2._cache_size() == traced
    alone = search(panel, Settings("k2ga", generations=40))
    np.testing.assert_array_equal(alone.networks.fitness[0], fitness[0])


@pytest.mark.parametrize("num_alleles", [[2, 2, 2, 2, 2], [3, 2, 1, 3, 2]])
@pytest.mark.parametrize("seed", range(3))
def test_exact_search_matches_enumeration(num_alleles, seed):
    panel = linked_panel(seed, num_alleles, haplotypes=24, noise=0.15)
    found = search(panel, Settings("exact"))
    assert nx.is_directed_acyclic_graph(as_graph(found.networks.dags[0]))
    assert found.score == pytest.approx(plain_score(panel.alleles, found.networks.dags[0]))
    assert found.score == pytest.approx(best_by_enumeration(panel.alleles, 4), abs=1e-6)


def test_exact_search_keeps_to_its_limits():
    contig = [0, 0, 0, 0, 0, 0, 1]
    panel = linked_panel(4, [2] * 7, haplotypes=24, noise=0.1, contig=contig)
    found = search(panel, Settings("exact", max_parents=2, reach=3))
    expected = best_by_enumeration(panel.alleles[:6], 2, lambda u, v: abs(u - v) <= 3)
    assert found.score == pytest.approx(expected + best_by_enumeration(panel.alleles[6:], 0), abs=1e-6)


def test_annealing_finds_the_exact_optimum_and_repeats(monkeypatch):
    panel = linked_panel(5, [2, 3, 2, 2, 1, 2, 3, 2], haplotypes=60)
    found = search(panel, Settings("anneal", "fast"))
    assert found.score == pytest.approx(search(panel, Settings("exact")).score, abs=1e-6)
    assert not any(4 in edge for edge in as_graph(found.networks.dags[0]).edges)
    monkeypatch.setattr(tiles, "discover", None)  # Tracing again would fail.
    np.testing.assert_array_equal(
        search(panel, Settings("anneal", "fast")).networks.dags, found.networks.dags
    )


def test_tiles_leave_no_seam_in_a_planted_chain():
    """A Markov chain over several tiles: each link is found, save the one between two contigs."""
    flips = np.random.default_rng(0).random((700, 300)) < np.r_[0.5, [0.1] * 699][:, None]
    loci = linked_panel(0, [2] * 700, contig=[0] * 300 + [1] * 400).loci
    panel = Panel(loci, np.logical_xor.accumulate(flips).astype(np.int8))
    assert tiles.lay_out(700, 3).tiles == 3
    found = search(panel, Settings(reach=3, max_parents=2))
    graph = as_graph(found.networks.dags[0])
    assert nx.is_directed_acyclic_graph(graph)
    assert all(abs(u - v) <= 3 and (u < 300) == (v < 300) for u, v in graph.edges)
    links = {min(edge) for edge in graph.edges if abs(edge[0] - edge[1]) == 1}
    assert links == set(range(699)) - {299}
    chain = np.where(np.isin(np.arange(700), [0, 300]), -1, np.arange(700) - 1)[:, None]
    assert found.score >= plain_score(panel.alleles, chain) - 1


def test_kernels_lower_for_cuda():
    problem = Problem(linked_panel(0, [2, 3] * 4), 1.0, 3, 7)
    with jax.enable_x64():
        scorer, held = problem.scorer(np.arange(8)), OrderingState.fresh(8, 3)
        band, movable = tiles.band_of(problem, tiles.lay_out(8, 7), np.arange(8))
        sets = pool.Pool(held.members, held.scores, np.zeros(held.scores.shape, np.int32))
        draws, one = np.zeros((1, 8, pool.NUM_DRAWS), np.float32), np.ones(1, np.int32)
        rounds = tiles.Rounds(one, draws, np.zeros((1, 2), np.uint32), np.float32(one))
        for kernel, arguments in (
            (k2.k2, (scorer, problem.allowed_pairs(), k2.empty_memo(8), np.arange(8), 3)),
            (jax.jit(tiles.one_pass), (scorer, band, movable, sets, held.keys[None], rounds)),
        ):
            assert "stablehlo.while" in kernel.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("loci", "choices", "cause"),
    [
        (23, {"search": "exact"}, "at most 22"),
        (257, {"search": "k2ga"}, "at most 256"),
        (200, {"search": "k2ga", "population": 1000, "chains": 64}, "orderings"),
        (50, {"max_parents": 40}, "at most 32"),
        (5, {"search": "tabu"}, "search must be"),
        (5, {"sample_size": float("nan")}, "sample_size"),
        (5, {"search": "k2ga", "couples": 2}, "replacements"),
        (5, {"generations": 5}, "only the search k2ga"),
        (5, {"reach": 2.5}, "whole number"),
    ],
)
def test_what_cannot_be_searched_is_refused(loci, choices, cause):
    panel = Panel(Loci.evenly_spaced([2] * loci), np.tile(np.int8([0, 1]), (loci, 1)))
    with pytest.raises(InputError, match=cause):
        search(panel, Settings(**choices))


def test_reference_scores(shared_data):
    small, large = (read_data(shared_data / "segments" / f"{name}.vcf.gz") for name in ("enm010", "enr321"))
    assert search(small, Settings()).score == pytest.approx(-324.1632, abs=1e-4)
    assert search(large, Settings("k2", max_parents=47)).score == pytest.approx(-1005.81, abs=0.01)
    assert search(large, Settings()).score > -940
