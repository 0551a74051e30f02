"""The samplers against their exact targets, and against plain versions on the host."""

import dataclasses
import math
from collections import Counter
from functools import cache
from itertools import combinations

import jax
import networkx as nx
import numpy as np
import plain
import pytest
from intervaltree import IntervalTree
from jax.tree_util import Partial
from scipy.stats import chisquare, kstest

from ldjax.chains.driver import Chains, advance_batch, start_batch
from ldjax.markov.decomposable import edge_samplers
from ldjax.markov.interval import redraws as interval_redraws
from ldjax.markov.interval import samplers as interval_samplers
from ldjax.markov.sampler_settings import SAMPLERS, SamplerSettings
from ldjax.markov.samplers import build_sampler
from ldjax.runtime.errors import InputError
from ldjax.tasks.study.run import paced

SETTINGS = SamplerSettings(penalty=1.0, max_clique=4)
CHAINS = 128
LONG = 5000
TEMPERATURE = 4.0
REDRAWS = "interval-ldjax", "constrained-ldjax"


@cache
def prior_weights(graph, loci, draws=1_000_000):
    """The prior's weight on each graph. Intervals are drawn from it directly, with no Markov chain."""
    pairs = list(combinations(range(loci), 2))
    if graph == "decomposable":
        return {plain.edges_of(each): 1 for each in plain.all_graphs(loci, graph, loci)}
    rng, overlap = np.random.default_rng(0), 0
    if graph == "interval":
        middle, half = rng.uniform(0, loci, (loci, draws)), rng.exponential(0.5, (loci, draws))
        left, right = middle - half, middle + half
    else:
        place, overlap = np.arange(loci)[:, None], SETTINGS.overlap
        left, right = place - rng.exponential(1, (loci, draws)), place + rng.exponential(1, (loci, draws))
    joined = (np.minimum(right[u], right[v]) - np.maximum(left[u], left[v]) > overlap for u, v in pairs)
    counts = np.bincount(sum(edge << bit for bit, edge in enumerate(joined)))
    return {
        frozenset(p for bit, p in enumerate(pairs) if code >> bit & 1): n
        for code, n in enumerate(counts)
        if n
    }


def fit_of_visits(name, temperature):
    """The p-value of a sampler's visits against the target at TEMPERATURE."""
    graph = name.split("-")[0]
    loci = 5 if graph == "decomposable" else 4
    alleles = plain.linked_alleles(3, loci, 120, noise=0.6)
    score = plain.scorer(alleles, 1.0)
    graphs = {edges: plain.with_edges(loci, edges) for edges in prior_weights(graph, loci)}
    target = {
        edges: weight * np.exp((score(graphs[edges]) - score(nx.empty_graph(loci))) / TEMPERATURE)
        for edges, weight in prior_weights(graph, loci).items()
        if plain.largest_clique(graphs[edges]) <= SETTINGS.max_clique
    }
    sampler = build_sampler(name, plain.panel_of(alleles), SETTINGS)
    kernel, steps = paced(sampler, 40 if name in REDRAWS else 120)
    visits, chains = Counter(), Chains(kernel, CHAINS)
    for number in range(22):
        chains.advance(math.ceil(steps), temperature)
        if number > 1:
            graphs = map(kernel.edges, map(chains.state, range(CHAINS)))
            visits.update(frozenset(map(tuple, edges.tolist())) for edges in graphs)
    assert {graph for graph, count in visits.items() if count > 1} <= set(target)
    expected = np.array(list(target.values())) * visits.total() / sum(target.values())
    seen, common = np.array([visits[edges] for edges in target]), expected > 5
    pooled = [[*counts[common], visits.total() + 1e-9 - counts[common].sum()] for counts in (seen, expected)]
    return chisquare(*pooled).pvalue


@pytest.mark.parametrize("name", SAMPLERS)
def test_visits_match_the_target_unless_the_acceptance_rule_is_broken(name):
    assert fit_of_visits(name, TEMPERATURE) > 1e-3
    # The temperature enters through the acceptance rule alone, so this gives the rule a wrong exponent.
    assert fit_of_visits(name, 1.5 * TEMPERATURE) < 1e-6


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_chain_keeps_its_score_and_stays_in_its_class(name):
    alleles = plain.linked_alleles(1, 60, 120)
    alleles[17] = 0
    panel = plain.panel_of(alleles)
    position = np.cumsum(np.random.default_rng(0).geometric(0.3, 60) ** 3 - 1)
    panel = dataclasses.replace(panel, loci=dataclasses.replace(panel.loci, position=position))
    sampler = build_sampler(name, panel, dataclasses.replace(SETTINGS, positions="physical", mean_length=2))
    thin = 300 if name in REDRAWS else 1500
    kernel, steps = paced(sampler, thin)
    chains = Chains(kernel, CHAINS, seed=1)
    draw = chains.advance(math.ceil(steps), 9)
    for chain in range(0, CHAINS, 32):
        graph = plain.with_edges(60, kernel.edges(chains.state(chain)).tolist())
        assert nx.is_chordal(graph) if name.startswith("decomposable") else plain.is_interval(graph)
        assert plain.largest_clique(graph) <= 4 and graph.degree[17] == 0 and len(graph.edges) > 30
        assert chains.scores()[chain] == pytest.approx(plain.scorer(alleles, 1.0)(graph), abs=0.02)
    assert (draw.proposals >= thin).all() and draw.capped.any()
    assert (draw.proposals >= draw.legal).all() and (draw.legal >= draw.accepted).all()
    assert (draw.accepted >= draw.changed).all()


@cache
def long_sampler(name):
    return build_sampler(name, plain.panel_of(plain.linked_alleles(0, LONG, 120)), SETTINGS)


def proposals(name, propose):
    """Many proposals from the first state: loci, old ends, new ends and thresholds, then the problem."""
    sampler, keys = long_sampler(name), jax.random.split(jax.random.key(0), 100_000)
    many = jax.jit(jax.vmap(propose, (None, None, 0, None)))
    locus, new, threshold = jax.device_get(many(sampler.problem, sampler.start, keys, 1.0))
    assert chisquare(np.bincount(locus, minlength=LONG)).pvalue > 1e-3
    return locus, sampler.start[:, locus], new.T, threshold, jax.device_get(sampler.problem)


def test_thomas_proposes_uniform_midpoints_and_exponential_lengths_on_a_long_line():
    _, old, new, threshold, problem = proposals("interval-paper", interval_samplers.propose_general)
    middle, length = new.sum(axis=0) // 2, new[1] - new[0]
    moved, resized = middle != old.sum(axis=0) // 2, length != old[1] - old[0]
    assert [moved.mean(), resized.mean()] == pytest.approx([0.75, 0.75], abs=0.005)
    assert kstest(middle[moved] / problem.line, "uniform").pvalue > 1e-3
    assert kstest(length[resized] / problem.mean, "expon").pvalue > 1e-3
    assert kstest(-threshold, "expon").pvalue > 1e-3


def test_thomas_proposes_exponential_arms_on_a_long_line():
    _, old, new, _, problem = proposals("constrained-paper", interval_samplers.propose_constrained)
    assert kstest(abs(new - old).ravel() / problem.spacing, "expon").pvalue > 1e-3


def test_jumps_on_a_long_line_have_the_density_that_their_acceptance_assumes():
    locus, _, new, threshold, problem = proposals("interval-ldjax", interval_redraws.propose_jump)
    middle = new.sum(axis=0) // 2
    far = abs(middle / problem.spacing - locus) > 300
    assert kstest((new[1] - new[0]) / problem.mean, "expon").pvalue > 1e-3
    assert kstest(middle[far] / problem.line, "uniform").statistic < 0.02
    # No partner lies at either end of a far jump, so it is as likely as its reverse.
    assert (threshold[far] < 0).all()


def test_a_chain_that_ignores_the_data_keeps_uniform_midpoints_on_a_long_line():
    sampler = long_sampler("interval-paper")
    chains = Chains(sampler.kernel(), 2)
    chains.advance(4 * LONG, 1e6)
    middle = np.concatenate([chains.state(chain).position[:, :LONG].sum(axis=0) / 2 for chain in range(2)])
    assert kstest(middle / float(sampler.problem.line), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", ["constrained-paper", "constrained-ldjax"])
def test_a_chain_that_ignores_the_data_has_exponential_arms_on_a_long_line(name):
    """The arms are short, so that cliques rarely meet the cap."""
    panel = plain.panel_of(plain.linked_alleles(0, 2000, 120))
    sampler = build_sampler(name, panel, dataclasses.replace(SETTINGS, mean_length=0.4))
    kernel, steps = paced(sampler, 80 * 2000)
    chains = Chains(kernel, 1)
    chains.advance(math.ceil(steps), 1e6)
    arms = abs(chains.state(0).position - sampler.start)[:, :2000]
    assert kstest(arms.ravel() / float(sampler.problem.mean), "expon").pvalue > 1e-3


def test_thomas_flips_uniform_pairs_on_a_long_line():
    """While the graph is a sparse forest, nearly every pair that is proposed gains its edge."""
    kernel = long_sampler("decomposable-paper").kernel(1000)
    chains = Chains(kernel, 2)
    assert chains.advance(1, 1e6).proposals.tolist() == [1000, 1000]
    low, high = np.concatenate([kernel.edges(chains.state(chain)) for chain in range(2)]).T / LONG
    assert len(low) > 1990 and min(kstest(x, "uniform").pvalue for x in (high**2, low / high)) > 1e-3


def one_chain(move, problem):
    """A compiled move of a single chain, for the host to feed."""
    jitted = jax.jit(move)
    return lambda *arguments: jax.device_get(jitted(problem, *arguments))


def test_edge_flips_agree_with_a_plain_sampler():
    alleles, rng = plain.linked_alleles(2, 12, 120), np.random.default_rng(0)
    sampler, score = (
        build_sampler("decomposable-paper", plain.panel_of(alleles), SETTINGS),
        plain.scorer(alleles, 1.0),
    )
    u, v = np.array([rng.permutation(12)[:2] for _ in range(2000)], np.int32).T
    threshold = (9 * np.log(rng.random(2000))).astype(np.float32)
    move, state, graph, done = (
        one_chain(edge_samplers.try_flips, sampler.problem),
        sampler.start,
        nx.empty_graph(12),
        0,
    )
    while done < 1900:
        state, total = move(state, *(part[done : done + 8] for part in (u, v, threshold)), np.int32(8))
        legal = capped = 0
        for index in range(done, done + total.proposals):
            flipped = plain.with_edges(
                12, plain.edges_of(graph) ^ {tuple(sorted((int(u[index]), int(v[index]))))}
            )
            if nx.is_chordal(flipped):
                legal += 1
                capped += plain.largest_clique(flipped) > 4
                if plain.largest_clique(flipped) <= 4 and score(flipped) - score(graph) >= threshold[index]:
                    graph = flipped
        done += total.proposals
        assert (total.legal, total.capped) == (legal, capped)
        assert set(map(tuple, sampler.edges(state).tolist())) == plain.edges_of(graph)


@pytest.mark.parametrize("name", ["interval-paper", "constrained-paper"])
def test_interval_moves_agree_with_a_plain_sampler(name):
    alleles, rng = plain.linked_alleles(2, 8, 120), np.random.default_rng(0)
    sampler, score = build_sampler(name, plain.panel_of(alleles), SETTINGS), plain.scorer(alleles, 1.0)

    def graph_of(ends):
        tree = IntervalTree.from_tuples((a, b, v) for v, (a, b) in enumerate(ends.T.tolist()) if a < b)
        return plain.with_edges(8, [(a.data, b.data) for a in tree for b in tree.overlap(a) if a != b])

    move, state, ends = (
        one_chain(interval_samplers.try_move, sampler.problem),
        sampler.start,
        sampler.start.copy(),
    )
    # Ends on a coarse grid, so that many coincide.
    quarter, changes = int(sampler.problem.spacing) // 4, 0
    for _ in range(600):
        locus, threshold, moved = rng.integers(8), np.float32(9 * np.log(rng.random())), ends.copy()
        if name == "interval-paper":
            moved[:, locus] = np.sort(rng.integers(0, 16, 2)) * quarter
        else:
            moved[:, locus] = sampler.start[:, locus] + rng.integers(0, 6, 2) * [-2, 2] * quarter
        state, total = move(state, np.int32(locus), moved[:, locus], threshold)
        old, new = graph_of(ends), graph_of(moved)
        accepted = plain.largest_clique(new) <= 4 and score(new) - score(old) >= threshold
        ends = moved if accepted else ends
        changes += total.changed
        assert total.changed == (accepted and plain.edges_of(old) != plain.edges_of(new))
        assert total.capped == (plain.largest_clique(new) > 4)
        assert np.array_equal(state, ends)
    assert changes > 50


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_samplers_lower_for_cuda(name):
    kernel = build_sampler(name, plain.panel_of(plain.linked_alleles(0, 5, 120)), SETTINGS).kernel()
    keys, moves = np.zeros((2, 2), np.uint32), (kernel.step, Partial(lambda index: 1.0))
    arguments = moves, start_batch(False, kernel.init, keys)[0], keys, np.int32([0, 0, 1]), np.float32(1)
    exported = jax.export.export(jax.jit(advance_batch), platforms=["cuda"])(*arguments)
    assert "custom_call" not in exported.mlir_module()


def test_too_few_loci_are_refused():
    with pytest.raises(InputError, match="polymorphic"):
        build_sampler("interval-paper", plain.panel_of([[0, 1], [0, 0]]), SETTINGS)
