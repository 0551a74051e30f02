"""Slow, obvious versions of the scores and graph classes, and random panels to try them on."""

from collections import Counter
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np

from ldjax.panel import Loci, Panel


def panel_of(alleles):
    alleles = np.asarray(alleles, np.int8)
    return Panel(Loci.evenly_spaced(alleles.max(axis=1) + 1), alleles)


def linked_alleles(seed, loci, haplotypes, levels=2, noise=0.15):
    """Loci x haplotypes. Each locus is a noisy function of two earlier ones, so cliques pay."""
    rng = np.random.default_rng(seed)
    levels = np.broadcast_to(levels, loci)
    alleles = rng.integers(0, levels[:, None], (loci, haplotypes))
    for locus in range(1, loci):
        a, b = alleles[rng.integers(max(0, locus - 6), locus, 2)]
        rule = (a, a + b, np.maximum(a, b))[rng.integers(3)] % levels[locus]
        alleles[locus] = np.where(rng.random(haplotypes) < noise, alleles[locus], rule)
    return alleles.astype(np.int8)


def h(alleles, members, alpha):
    rows = alleles[list(members)]
    counts = np.array(list(Counter(map(tuple, rows.T.tolist())).values()))
    cells = np.prod([len(set(row)) for row in rows.tolist()])
    return (counts * np.log(counts / alleles.shape[1])).sum() - alpha * (cells - 1)


def scorer(alleles, alpha):
    """Cliques less separators, from a junction tree that networkx builds."""
    term = cache(lambda members: h(alleles, members, alpha))

    def score(graph):
        cliques, separators = _junction_tree(len(graph), edges_of(graph))
        return sum(map(term, cliques)) - sum(map(term, separators))

    return score


@cache
def _junction_tree(loci, edges):
    cliques = [frozenset(clique) for clique in nx.find_cliques(with_edges(loci, edges))]
    overlaps = nx.Graph((a, b, {"weight": len(a & b)}) for a, b in combinations(cliques, 2) if a & b)
    return cliques, [a & b for a, b in nx.maximum_spanning_tree(overlaps).edges]


def with_edges(loci, edges):
    graph = nx.empty_graph(loci)
    graph.add_edges_from(edges)
    return graph


def edges_of(graph):
    return frozenset((min(edge), max(edge)) for edge in graph.edges)


def graph_of(parents):
    return with_edges(len(parents), ((v, u) for v, row in enumerate(parents.tolist()) for u in row if u >= 0))


def largest_clique(graph):
    return max(map(len, nx.find_cliques(graph)))


def is_interval(graph):
    return nx.is_chordal(graph) and nx.is_at_free(graph)


@cache
def all_graphs(loci, kind, reach):
    """Every graph of a class."""
    if kind == "constrained":
        return [with_edges(loci, edges) for edges in _constrained(loci, reach)]
    pairs = [(u, v) for u, v in combinations(range(loci), 2) if v - u <= reach]
    graphs = (with_edges(loci, edges) for k in range(len(pairs) + 1) for edges in combinations(pairs, k))
    return list(filter(is_interval if kind == "interval" else nx.is_chordal, graphs))


def _constrained(loci, reach):
    """Walk along the line in every possible way."""

    @cache
    def rest(passed, now):
        found = set() if now or passed < loci else {frozenset()}
        if passed < loci and all(passed - v <= reach for v in now):
            found |= rest(passed + 1, now)
        for v in now:
            if v < passed:
                found |= rest(passed, now - {v})
        for v in set(range(passed, min(passed + reach + 1, loci))) - now:
            joined = {(min(u, v), max(u, v)) for u in now}
            found |= {edges | joined for edges in rest(passed, now | {v})}
        return found

    return rest(0, frozenset())
