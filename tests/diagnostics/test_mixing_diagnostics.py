from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldjax.diagnostics.convergence import COUNTS, Reference, best_known, gaps, judge, summarise
from ldjax.diagnostics.edge_counts import EdgeCounts
from ldjax.runtime.errors import InputError
from ldjax.tasks.study.plan import choose_samplers


def autoregressive(memory, draws=4000, chains=4):
    noise = np.random.default_rng(0).normal(size=(draws, chains))
    noise[0] /= np.sqrt(1 - memory**2)
    for draw in range(1, draws):
        noise[draw] += memory * noise[draw - 1]
    return noise


@pytest.mark.parametrize("memory", [0, 0.5, 0.8])
def test_ess_is_that_of_a_known_process_however_large_the_scores(memory):
    score = autoregressive(memory)
    found = judge(score - 3e8, disputed=0)
    assert found.verdict == "converged"
    assert found.ess == pytest.approx(score.size * (1 - memory) / (1 + memory), rel=0.15)


@pytest.mark.parametrize(
    ("score", "reason"),
    [
        (np.full((1000, 4), -5.0), "stood still in 4 of 4"),
        (-5e4 + 1e-4 * autoregressive(0), "stood still in 4 of 4"),
        (autoregressive(0) * [1, 1, 1, 0], "stood still in 1 of 4"),
        (autoregressive(0) + np.array([0, 0, 0, 1]), "R-hat"),
        (autoregressive(0) * [1, 1, 1, 3], "R-hat"),
        (autoregressive(0) + np.linspace(0, 2, 4000)[:, None], "R-hat"),
        (np.repeat([[0.0, 1.0], [2.0, 3.0]], 50, axis=0), "R-hat"),
        (autoregressive(0, draws=75), "effective draws"),
        (autoregressive(0, chains=1), "too few"),
        (autoregressive(0, draws=3), "too few"),
    ],
)
def test_chains_that_have_not_converged_get_no_ess(score, reason):
    found = judge(score, disputed=0)
    assert (found.verdict, found.ess) == ("not converged", None) and reason in found.reason
    assert found.rhat is None or np.isfinite(found.rhat)


def counted(chains):
    """From each chain's list of graphs."""
    seen = EdgeCounts.empty(len(chains))
    for graphs in zip(*chains, strict=True):
        seen = seen.plus([np.array(sorted(graph), int).reshape(-1, 2) for graph in graphs])
    return seen


GRAPH = st.sets(st.sampled_from(list(combinations([0, 1, 2, 70_000, 2**31 - 1], 2))))


@given(st.lists(st.lists(GRAPH, min_size=3, max_size=3), min_size=2, max_size=4))
def test_edge_statistics_match_plain_counting(chains):
    tallies = [Counter(edge for graph in graphs for edge in graph) for graphs in chains]
    edges = sorted(set().union(*tallies))
    shares = np.array([[tally[edge] / 3 for edge in edges] for tally in tallies])
    for seen in counted(chains), counted(chains[:1]).beside(counted(chains[1:])):
        assert list(map(tuple, seen.edges.tolist())) == edges
        np.testing.assert_allclose(seen.probability, shares.mean(axis=0))
        np.testing.assert_allclose(seen.extremes, [shares.min(axis=0), shares.max(axis=0)])
        if edges:
            apart, both = np.sum(
                [(abs(p - q).sum(), (p + q).sum()) for p, q in combinations(shares, 2)], axis=0
            )
            assert seen.disagreement() == pytest.approx(apart / both)


def trace_of(score, **counts):
    return {"score": score, "seconds": np.full(len(score), 0.5), "cpu_seconds": np.ones(len(score))} | {
        name: np.broadcast_to(counts.get(name, 10), score.shape) for name in COUNTS
    }


def test_figures_leave_out_the_warm_up_but_count_its_time():
    score = autoregressive(0, draws=2000, chains=2)
    score[:1000] -= 1000
    late = np.arange(2000)[:, None] >= 1800
    trace = trace_of(score, legal=8, accepted=np.where(late, 1, 6), changed=[0, 1], capped=0)
    figures, curves = summarise(trace, counted([[{(0, 1)}]] * 2), annealed=False)
    assert figures["shares"] == {"legal": 0.8, "accepted": 0.55, "changed": 0.05, "capped": 0}
    assert figures["last_tenth"] == figures["shares"] | {"accepted": 0.1}
    assert (figures["proposals"], figures["seconds"], figures["proposals_per_second"]) == (20_000, 1000, 40)
    assert figures["verdict"] == "converged" and figures["ess_is_lower_bound"]
    assert figures["ess_per_second"] == pytest.approx(2, rel=0.15)
    assert (curves.proposals[-1], curves.seconds[-1], curves.spread[2, -1]) == (20_000, 1000, score[-1].max())


def test_equal_scores_do_not_hide_chains_that_hold_different_edges():
    trace, edges = trace_of(autoregressive(0, chains=2)), counted([[{(0, 2)}], [{(1, 2)}]])
    figures, _ = summarise(trace, edges, annealed=False)
    assert figures["verdict"] == "converged in score only"
    assert (figures["disputed_edges"], figures["edge_disagreement"]) == (2, 1)
    figures, _ = summarise(trace, edges, annealed=True)
    assert (figures["verdict"], figures["rhat"], figures["ess"]) == ("annealed", None, None)


def test_a_class_inherits_the_best_score_of_those_inside_it():
    exact = Reference("constrained", "exact", -50.0, 6, 6)
    references = [
        Reference("decomposable", "search", -10.0, 9, 8),
        Reference("interval", "search", -60.0, 9, 8),
        exact,
    ]
    scores = {"decomposable-paper": -9.999, "interval-paper": -70.0, "constrained-ldjax": -45.0}
    best = best_known({name: {"best_score": score} for name, score in scores.items()}, references, 8)
    assert [known.source for known in best.values()] == ["search", "constrained-ldjax", "constrained-ldjax"]
    found = gaps({"best_score": -45.0, "final_score": -48.0}, best["constrained"], exact)
    assert found == {"best_gap": 0, "final_gap": 3, "exact_gap": -5}


def test_samplers_are_chosen_by_either_half_of_a_name():
    assert choose_samplers("paper") == ("decomposable-paper", "interval-paper", "constrained-paper")
    wanted = "interval-paper", "interval-ldjax", "constrained-ldjax"
    assert choose_samplers("constrained-ldjax, Interval,interval-paper") == choose_samplers(wanted) == wanted
    with pytest.raises(InputError, match="no sampler gibbs, tree"):
        choose_samplers("tree,paper,gibbs")
