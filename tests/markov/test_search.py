"""The three searches against enumeration, networkx and planted graphs."""

import dataclasses
from itertools import combinations

import jax
import networkx as nx
import numpy as np
import plain
import pytest
from jax.tree_util import Partial

from ldjax.chains import driver
from ldjax.chains.annealing import anneal, cooling
from ldjax.markov import pairs
from ldjax.markov.decomposable import search as decomposable
from ldjax.markov.frames import border_of
from ldjax.markov.interval import intervals
from ldjax.markov.interval import search as interval_search
from ldjax.markov.search import search
from ldjax.markov.search_setup import prepare
from ldjax.markov.settings import Settings
from ldjax.markov.splice import splice_rows, splice_trees
from ldjax.runtime.errors import InputError
from ldjax.scores.likelihood import locus_scores

CLASSES = "decomposable", "interval", "constrained"
# Panels of 65 to 128 haplotypes and under 64 loci share compiled code, as long as these stay the same.
SHARED = {"max_clique": 4, "chains": 4}
ALPHA = 0.5 * np.log(120)


def fit(alleles, **settings):
    return search(plain.panel_of(alleles), Settings(**SHARED | settings))


def assert_in_class(found):
    settings, graph = found.settings, plain.graph_of(found.parents)
    assert nx.is_chordal(graph) if settings.graph == "decomposable" else plain.is_interval(graph)
    assert plain.largest_clique(graph) <= settings.max_clique
    assert nx.is_directed_acyclic_graph(
        nx.DiGraph((u, v) for v, row in enumerate(found.parents) for u in row[row >= 0])
    )
    assert all(graph.has_edge(*pair) for row in found.parents for pair in combinations(row[row >= 0], 2))
    if settings.graph == "constrained":
        for locus, (left, right) in enumerate(found.intervals):
            if left < right:
                assert locus - settings.reach - 1 < left < locus < right < locus + settings.reach + 1
    else:
        assert all(abs(u - v) <= settings.reach for u, v in graph.edges)


@pytest.mark.parametrize("graph", CLASSES)
@pytest.mark.parametrize(("seed", "reach"), [(0, 4), (1, 4), (2, 4), (3, 4), (4, 2), (5, 2)])
def test_the_optimum_of_five_loci_is_found(graph, seed, reach):
    alleles = plain.linked_alleles(seed, 5, 120)
    graphs = [g for g in plain.all_graphs(5, graph, reach) if plain.largest_clique(g) <= 4]
    found = fit(alleles, graph=graph, reach=reach, seed=seed, sweeps=1000 if graph == "decomposable" else 20)
    assert found.score == pytest.approx(max(map(plain.scorer(alleles, ALPHA), graphs)))


def test_constrained_annealing_finds_the_optimum_without_the_exact_start():
    alleles = plain.linked_alleles(6, 6, 120)
    setup = prepare(plain.panel_of(alleles), Settings(graph="constrained", reach=2, sweeps=600, **SHARED))
    ends, _ = interval_search.search_intervals(setup, True, None, None, lambda *_: None)
    graphs = [g for g in plain.all_graphs(6, "constrained", 2) if plain.largest_clique(g) <= 4]
    score = plain.scorer(alleles, ALPHA)
    assert score(plain.graph_of(intervals.graph_of(ends, 3))) == pytest.approx(max(map(score, graphs)))


@pytest.mark.parametrize(
    ("reach", "clique", "levels"), [(1, 3, 2), (2, 4, 2), (5, 4, 2), (2, 4, [3, 2, 1, 2, 4, 2])]
)
def test_the_exact_method_matches_enumeration(reach, clique, levels):
    graphs = [g for g in plain.all_graphs(6, "constrained", reach) if plain.largest_clique(g) <= clique]
    for seed in range(6):
        alleles = plain.linked_alleles(seed, 6, 120, levels)
        found = fit(alleles, graph="constrained", method="exact", reach=reach, max_clique=clique, penalty=1.0)
        assert found.score == pytest.approx(max(map(plain.scorer(alleles, 1.0), graphs)))
        assert_in_class(found)


@pytest.mark.parametrize(("reach", "clique", "best"), [(2, 4, -81_669.688), (4, 5, -68_850.886)])
def test_the_exact_method_gives_known_values(shared_data, reach, clique, best):
    from ldjax import read_genotypes

    panel = read_genotypes(shared_data / "panels/eur1k_train.vcf.gz").to_panel()
    found = search(panel, Settings(graph="constrained", method="exact", reach=reach, max_clique=clique))
    assert found.score == pytest.approx(best, abs=0.01)


def test_too_many_chains_for_the_loci_are_refused():
    with pytest.raises(InputError, match="fewer chains"):
        fit(np.tile([0, 1], (20_000, 1)), chains=4096)


def test_the_exact_method_refuses_what_would_not_fit():
    with pytest.raises(InputError, match="would not fit"):
        fit(plain.linked_alleles(0, 60, 120), graph="constrained", method="exact", reach=25, max_clique=8)


@pytest.mark.parametrize("graph", CLASSES)
@pytest.mark.parametrize("seed", range(3))
def test_results_are_in_their_class_and_on_one_contig(graph, seed):
    alleles = plain.linked_alleles(seed, 40, 120, noise=0.05)
    alleles[[7, 22]] = 0
    alleles[[12, 13, 21]] = 1 - alleles[11]
    panel = plain.panel_of(alleles)
    contig = (np.arange(40) >= 20).astype(np.int32)
    panel = dataclasses.replace(
        panel, loci=dataclasses.replace(panel.loci, contig=contig, contig_names=("1", "2"))
    )
    sweeps = 200 if graph == "decomposable" else 8
    found = search(panel, Settings(graph=graph, reach=(2, 4, 9)[seed], seed=seed, sweeps=sweeps, **SHARED))
    result, score = plain.graph_of(found.parents), plain.scorer(alleles, ALPHA)
    assert_in_class(found)
    assert all(contig[u] == contig[v] for u, v in result.edges)
    assert result.degree[7] == result.degree[22] == 0
    assert found.score == pytest.approx(score(result))
    assert all(found.score >= score(plain.graph_of(chain)) - 1e-2 for chain in found.chain_parents)


@pytest.mark.parametrize("graph", CLASSES)
def test_a_planted_graph_is_recovered(graph):
    rng = np.random.default_rng(0)
    alleles = rng.integers(0, 2, (30, 2000))
    edges = []
    for v in range(1, 30):
        parents = [v - 1, v - 2] if v % 3 == 2 else [v - 1]
        error = np.where(alleles[v - 2], 0.05, 0.45) if v % 3 == 2 else 0.2
        alleles[v] = alleles[v - 1] ^ (rng.random(2000) < error)
        edges += [(u, v) for u in parents]
    found = fit(alleles, graph=graph, reach=4, penalty=8.0)
    assert plain.edges_of(plain.graph_of(found.parents)) == set(edges)


@pytest.mark.parametrize("graph", ["decomposable", "interval"])
def test_loci_with_many_alleles(graph):
    alleles = plain.linked_alleles(2, 5, 120, [3, 5, 2, 3, 2])
    graphs = [g for g in plain.all_graphs(5, graph, 4) if plain.largest_clique(g) <= 3]
    found = fit(
        alleles, graph=graph, penalty=0.5, max_clique=3, sweeps=1000 if graph == "decomposable" else 20
    )
    assert found.score == pytest.approx(max(map(plain.scorer(alleles, 0.5), graphs)))


@pytest.mark.parametrize("graph", CLASSES)
@pytest.mark.parametrize("alleles", [[[0, 1]], [[0, 0], [0, 0]], [[1], [0]], [[0, 1] * 5, [1, 0] * 5]])
def test_the_smallest_panels(graph, alleles):
    alleles = np.array(alleles)
    score = plain.scorer(alleles, 0.5 * np.log(alleles.shape[1]))
    best = max(map(score, plain.all_graphs(len(alleles), "decomposable", 1)))
    assert fit(alleles, graph=graph, sweeps=10).score == pytest.approx(best)


@pytest.mark.parametrize(("reach", "window"), [(3, 1000), (8, 1000), (8, 16), (100, 1000)])
def test_no_fit_is_worse_than_the_chow_liu_forest(reach, window, monkeypatch):
    monkeypatch.setattr(pairs, "WINDOW", window)
    alleles = plain.linked_alleles(reach, 50, 120, noise=0.02)
    alleles[10:40:2] = alleles[9:39:2]
    alone = [plain.h(alleles, [v], ALPHA) for v in range(50)]
    near = ((u, v) for u, v in combinations(range(50), 2) if v - u <= reach)
    gains = nx.Graph(
        (u, v, {"weight": max(plain.h(alleles, [u, v], ALPHA) - alone[u] - alone[v], 0)}) for u, v in near
    )
    forest = sum(alone) + nx.maximum_spanning_tree(gains).size("weight")
    assert fit(alleles, reach=reach, sweeps=0).score == pytest.approx(forest)
    assert fit(alleles, reach=reach, sweeps=3, temperature=1000).score >= forest - 1e-3


def hot_chains(graph):
    """A setup and its kernel."""
    setup = prepare(
        plain.panel_of(plain.linked_alleles(0, 40, 120)), Settings(graph=graph, reach=9, **SHARED)
    )
    locus = np.arange(40)
    if graph == "decomposable":
        partners = (locus[:, None] + np.arange(pairs.PARTNERS) - 9).clip(0, 39)
        return setup, decomposable.search_kernel(
            setup, locus, partners, np.full((40, 3), -1), border_of(None, 40, 3)
        )
    apart = locus[:, None] + [-0.25, 0.25]
    return setup, interval_search.search_kernel(setup, apart, locus, graph == "constrained")[0]


@pytest.mark.parametrize("graph", CLASSES)
def test_a_chain_keeps_its_own_score(graph):
    setup, kernel = hot_chains(graph)
    score, none = plain.scorer(setup.codes, setup.alpha), setup.data.none
    ends, best = anneal(kernel, chains=4, steps=300, temperature=500, seed=1)
    assert best.terms.sum() + 1e-2 >= ends[0].terms.sum() >= ends[-1].terms.sum()
    for end in [*ends, best]:
        if graph == "decomposable":
            kept, parents = end.score, np.where(end.parents == none, -1, end.parents).T[:40]
        else:
            kept, parents = setup.alone.sum() + end.score, intervals.row_parents(end, 40, none)
            spans = intervals.from_row(end, np.zeros((40, 2)), graph == "constrained")
            assert plain.edges_of(plain.graph_of(intervals.graph_of(spans, 3))) == plain.edges_of(
                plain.graph_of(parents)
            )
        assert (parents >= 0).sum() > 20
        assert kept == pytest.approx(score(plain.graph_of(parents)), abs=0.02)


@pytest.mark.parametrize("graph", CLASSES)
def test_the_kernels_lower_for_cuda(graph):
    _, kernel = hot_chains(graph)
    keys, moves = np.zeros((3, 2), np.uint32), (kernel.step, Partial(cooling, 1))
    arguments = (
        moves,
        driver.start_batch(True, kernel.init, keys)[0],
        keys,
        np.int32([0, 0, 1]),
        np.float32(1),
    )
    exported = jax.export.export(jax.jit(driver.advance_batch), platforms=["cuda"])(*arguments)
    assert exported.platforms == ("cuda",)
    assert "custom_call" not in exported.mlir_module()


@pytest.mark.parametrize("graph", CLASSES)
def test_a_seed_repeats_and_nothing_is_traced_again(graph):
    alleles, traces = plain.linked_alleles(0, 40, 120), []
    first = fit(alleles, graph=graph, reach=4, sweeps=5, seed=7)

    def listen(event, *_, **__):
        traces.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    again = fit(alleles, graph=graph, reach=4, sweeps=5, seed=7)
    other = fit(plain.linked_alleles(1, 39, 111), graph=graph, reach=4, sweeps=6, seed=8, penalty="aic")
    jax.monitoring.unregister_event_duration_listener(listen)
    assert np.array_equal(first.parents, again.parents)
    assert other.score != first.score
    assert traces == []


def test_chains_do_not_depend_on_the_number_of_cores(monkeypatch):
    _, kernel = hot_chains("decomposable")
    ends = []
    for lanes in 1, 3:
        monkeypatch.setattr(driver, "lanes", lambda lanes=lanes: lanes)
        ends.append([end.parents for end in anneal(kernel, chains=4, steps=50, temperature=9, seed=0)[0]])
    assert np.array_equal(*ends)
    assert not np.array_equal(*ends[0][:2])


@pytest.mark.parametrize("graph", CLASSES)
def test_a_search_goes_on_from_another_on_changed_haplotypes(graph):
    alleles = plain.linked_alleles(0, 40, 120, noise=0.05)
    first = fit(alleles, graph=graph, reach=4, sweeps=20)
    alleles[5], alleles[9] = 0, alleles[8]
    found = search(plain.panel_of(alleles), Settings(graph=graph, sweeps=2, **SHARED), start=first)
    before = plain.graph_of(first.parents)
    before.remove_edges_from(list(before.edges(5)))
    assert_in_class(found)
    assert found.score >= plain.scorer(alleles, ALPHA)(before) - 1e-3


def test_splicing_trees_takes_the_best_of_each_branch():
    codes = plain.linked_alleles(3, 7, 120)
    left, right = [[-1, -1], [0, -1], [1, 0], [2, -1]], [[3, -1], [4, 3], [5, -1]]
    plain_left, plain_right = [[-1, -1], [0, -1], [0, -1], [2, -1]], [[3, -1], [3, -1], [4, -1]]
    graphs = [np.array(left + plain_right), np.array(plain_left + right)]
    mixtures = [np.array(a + b) for a in (left, plain_left) for b in (right, plain_right)]
    scores = [locus_scores(codes, graph, 0.0) for graph in graphs]
    total = np.array(scores)[splice_trees(graphs, scores), np.arange(7)].sum()
    assert total == pytest.approx(max(locus_scores(codes, graph, 0.0).sum() for graph in mixtures))
    assert total > max(map(np.sum, scores))


def test_splicing_rows_switches_only_at_shared_cuts():
    cut = np.array([[1, 2, 3, 4, 9], [5, 2, 6, 7, 9], [8, 0, 6, 1, 9]], np.uint64)
    score = np.array([[5, 5, 0, 0, 0], [0, 0, 4, 0, 0], [0, 0, 0, 3, 0.0]])
    assert splice_rows(cut, score).tolist() == [0, 0, 1, 2, 2]
