"""A fit in windows gives one graph of its class, with no seams."""

from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_models import check_model

import ldjax
from ldjax.genome.alternation import MARGINS, spans
from ldjax.markov.frames import rooted_left
from ldjax.markov.interval.intervals import graph_of
from ldjax.model.graphs import parent_lists, perfect_order
from ldjax.model.tables import count_tables
from ldjax.panel import ABSENT, MISSING
from ldjax.scores.likelihood import graph_score

SHORT = {"max_clique": 4, "chains": 2}


@pytest.fixture(scope="module")
def train(examples):
    return ldjax.read_genotypes(examples / "eur1k_train.vcf.gz").take_people(slice(60))


def edge_set(parents):
    return {frozenset((v, p)) for v, family in enumerate(parent_lists(parents)) for p in family}


def check_whole(model, panel, reach=None):
    """Every graph is chordal and rightly counted, and the score is that of the best one."""
    check_model(model)
    for dag in (model.best, *model.predictors):
        assert perfect_order(parent_lists(dag.parents)) is not None
        assert nx.is_directed_acyclic_graph(nx.DiGraph(dag.edges.tolist()))
        assert (np.diff(model.loci.contig[dag.edges]) == 0).all()
        assert reach is None or np.abs(np.diff(dag.edges)).max() <= reach
        counted = count_tables(panel, dag.parents)
        assert np.array_equal(dag.cell_alleles, counted.cell_alleles)
        assert np.array_equal(dag.cell_counts, counted.cell_counts)
    alpha = 0.5 * np.log(panel.num_haplotypes)
    assert model.score == pytest.approx(graph_score(panel, model.best.parents, alpha), abs=1e-6)


@given(st.integers(1, 5000), st.integers(1, 40), st.integers(0, 300))
def test_windows_cover_the_map_and_leave_room_at_both_ends(count, margin, spare):
    size = MARGINS * margin + spare
    windows = spans(count, size, margin)
    assert (windows[0].start, windows[-1].stop) == (0, count)
    assert max(map(len, windows)) <= size
    if len(windows) > 1:
        assert min(map(len, windows)) > 4 * margin
        assert {a.stop - b.start for a, b in pairwise(windows)} == {2 * margin}


def test_rooting_a_graph_keeps_its_edges(train):
    parents = ldjax.fit(train.take(slice(200)), effort="fast", **SHORT).best.parents
    rooted = rooted_left(parents)
    assert edge_set(rooted) == edge_set(parents)
    assert perfect_order(parent_lists(rooted)) is not None
    graph = nx.Graph(map(tuple, edge_set(parents)))
    assert all(rooted[min(component), 0] == -1 for component in nx.connected_components(graph))


def test_windows_leave_no_seams(train):
    options = {"reach": 24, "sweeps": 600, **SHORT}
    whole, model = (ldjax.fit(train, window=window, **options) for window in (None, 200))
    check_whole(model, train.to_panel(), reach=24)
    assert model.score > 1.01 * whole.score
    assert len(model.predictors) == 3
    ends = [end for span in spans(1000, 200, 24) for end in (span.start, span.stop) if 0 < end < 1000]
    crossing = [
        sum(((edges.min(axis=1) < end) & (edges.max(axis=1) >= end)).sum() for end in ends)
        for edges in (whole.best.edges, model.best.edges)
    ]
    assert crossing[1] > 0.85 * crossing[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_reach_far_past_the_margin_still_gives_a_chordal_graph(train, seed):
    """Shuffled loci make paths that leave a window and come back."""
    order = np.argsort(np.arange(1000) + np.random.default_rng(seed).normal(0, 15 * seed, 1000))
    panel = plain.panel_of(train.to_panel().alleles[order[:600]])
    model = ldjax.fit(panel, window=64, reach=64, sweeps=100, penalty=0.5, seed=seed, **SHORT)
    for dag in (model.best, *model.predictors):
        assert perfect_order(parent_lists(dag.parents)) is not None
        assert nx.is_directed_acyclic_graph(nx.DiGraph(dag.edges.tolist()))
    assert model.score == pytest.approx(graph_score(panel, model.best.parents, 0.5), abs=1e-6)


@pytest.mark.parametrize("graph", ["interval", "constrained"])
def test_intervals_run_on_from_window_to_window(train, graph):
    data, options = train.take(slice(420)), {"graph": graph, "reach": 12, "sweeps": 30, **SHORT}
    whole, model = ldjax.fit(data, effort="fast", **options), ldjax.fit(data, window=120, **options)
    check_whole(model, data.to_panel(), reach=12 if graph == "interval" else 25)
    ends = model.extras["intervals"]
    assert edge_set(graph_of(ends, 3)) == edge_set(model.best.parents)
    assert model.score > 1.02 * whole.score
    if graph == "constrained":
        arms = (ends - np.arange(420)[:, None])[ends[:, 0] < ends[:, 1]] * [-1, 1]
        assert ((arms > 0) & (arms < 13)).all()


def test_many_contigs_give_one_model_and_an_exact_optimum_stays_exact(train):
    contig = np.repeat(np.arange(4), [150, 5, 25, 120]).astype(np.int32)
    data = train.take(slice(300))
    data = replace(data, loci=replace(data.loci, contig=contig, contig_names=tuple("abcd")))
    check_whole(ldjax.fit(data, window=64, effort="fast", **SHORT), data.to_panel())
    exact = {"graph": "constrained", "method": "exact", "reach": 2, "max_clique": 3}
    model = ldjax.fit(data, window=64, **exact)
    check_whole(model, data.to_panel())
    assert model.score == pytest.approx(ldjax.fit(data, **exact).score)


def test_windows_that_are_too_small_for_the_reach_get_a_notice(train, caplog):
    for reach, told in (8, False), (9, True):
        ldjax.fit(train.take(slice(100)), window=64, reach=reach, effort="fast", **SHORT)
        assert ("windows of 64 loci cut long edges" in caplog.text) == told


def test_ploidy_may_change_and_calls_may_run_out_in_any_window(train):
    data = train.take(slice(300))
    calls = data.calls.copy()
    calls[55:250, ::2, 1], calls[[50, 100]], calls[130:200] = ABSENT, MISSING, MISSING
    model = ldjax.fit(replace(data, calls=calls), window=64, effort="fast", **SHORT)
    check_model(model)
    assert perfect_order(parent_lists(model.best.parents)) is not None
    owner = np.repeat(np.arange(300), np.diff(model.best.cell_start))
    assert np.array_equal(np.bincount(owner, model.best.cell_counts), (calls >= 0).sum(axis=(1, 2)))
    assert (np.diff(np.digitize(model.best.edges, [55, 250])) == 0).all()
    assert not np.isin(model.best.edges, [50, 100, *range(130, 200)]).any()


def test_a_baseline_does_not_depend_on_its_windows(train, monkeypatch):
    whole = ldjax.baseline(train, order=3)
    monkeypatch.setattr("ldjax.genome.baseline._CALLS", 1)
    model = ldjax.baseline(train, order=3)
    check_whole(model, train.to_panel())
    assert np.array_equal(model.best.parents, whole.best.parents)
