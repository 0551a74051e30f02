"""Random panels, and slow, obvious versions of what the network code computes."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, permutations
from math import lgamma, prod

import networkx as nx
import numpy as np

import ldjax
from ldjax.network.settings import MIN_GAIN
from ldjax.panel import Loci, Panel


def linked_panel(seed, num_alleles, haplotypes=40, noise=0.25, contig=None):
    """Each locus is a noisy function of two of the three before it."""
    rng = np.random.default_rng(seed)
    rows = []
    for r in num_alleles:
        row = rng.integers(r, size=haplotypes)
        if rows:
            a, b = (rows[-1 - i] for i in rng.integers(min(3, len(rows)), size=2))
            row = np.where(rng.random(haplotypes) < noise, row, rng.permutation(25)[a + a * b] % r)
        rows.append(row)
    loci = Loci.evenly_spaced([max(2, r) for r in num_alleles])
    if contig is not None:
        loci = replace(loci, contig_names=("1", "2"), contig=np.array(contig))
    return Panel(loci, np.array(rows, np.int8))


def plain_bde(alleles, locus, parents, a=1.0):
    """The textbook sum, over the parent states that occur."""
    rows = alleles.tolist()
    r, q = len(set(rows[locus])), prod(len(set(rows[p])) for p in parents)
    states = [tuple(rows[p][h] for p in parents) for h in range(alleles.shape[1])]
    by_state, by_cell = Counter(states), Counter(zip(states, rows[locus], strict=True))
    return sum(lgamma(a / q) - lgamma(a / q + n) for n in by_state.values()) + sum(
        lgamma(a / q / r + n) - lgamma(a / q / r) for n in by_cell.values()
    )


def plain_score(alleles, dag, a=1.0):
    return sum(plain_bde(alleles, v, parents, a) for v, parents in enumerate(lists(dag)))


def plain_greedy(alleles, locus, candidates, limit, least_gain=MIN_GAIN):
    """Parents in the order that K2 adds them, and what each gains."""
    parents, gains = [], []
    candidates = sorted(candidates, key=lambda c: (abs(c - locus), c))
    while candidates and len(parents) < limit:
        now = plain_bde(alleles, locus, parents)
        gain = {c: plain_bde(alleles, locus, [*parents, c]) - now for c in candidates}
        best = next(c for c in candidates if gain[c] > max(gain.values()) - 1e-8)
        if gain[best] < least_gain:
            break
        parents.append(best)
        gains.append(gain[best])
        candidates.remove(best)
    return parents, gains


def best_by_enumeration(alleles, limit, allows=lambda u, v: True):
    """Every ordering, and under it every set of parents."""
    n = len(alleles)
    scores = {
        (v, parents): plain_bde(alleles, v, parents)
        for v in range(n)
        for size in range(limit + 1)
        for parents in combinations([u for u in range(n) if u != v and allows(u, v)], size)
    }
    return max(
        sum(
            max(score for (w, parents), score in scores.items() if w == v and set(parents) <= set(order[:at]))
            for at, v in enumerate(order)
        )
        for order in permutations(range(n))
    )


def lists(dag):
    return [[p for p in row if p >= 0] for row in dag.tolist()]


def as_dag(n, edges):
    dag = np.full((n, max(1, n - 1)), -1)
    for child in range(n):
        parents = sorted((u for u, v in edges if v == child), reverse=True)
        dag[child, : len(parents)] = parents
    return dag


def as_graph(dag):
    graph = nx.DiGraph((p, v) for v, parents in enumerate(lists(dag)) for p in parents)
    graph.add_nodes_from(range(len(dag)))
    return graph


def random_dag(rng, n, density):
    return as_dag(
        n, [pair for pair in combinations(rng.permutation(n).tolist(), 2) if rng.random() < density]
    )


def colliders(graph):
    return {
        (frozenset(pair), v)
        for v in graph
        for pair in combinations(graph.predecessors(v), 2)
        if not graph.has_edge(*pair) and not graph.has_edge(*pair[::-1])
    }


def equivalent_dags(dag):
    """Every orientation of the skeleton that has no cycle and the same colliders."""
    graph, found = as_graph(dag), []
    for flips in range(2 ** graph.number_of_edges()):
        other = as_dag(len(dag), [edge[:: -1 if flips >> i & 1 else 1] for i, edge in enumerate(graph.edges)])
        if nx.is_directed_acyclic_graph(as_graph(other)) and colliders(as_graph(other)) == colliders(graph):
            found.append(other)
    return np.stack(found)


def mosaic(seed, loci, people=60, phased=True, missing=0.0):
    """Each haplotype copies one of four founders, and now and then changes to another."""
    rng = np.random.default_rng(seed)
    founder = (rng.random((2 * people, loci)) < 0.015).cumsum(1) + rng.integers(4, size=(2 * people, 1))
    alleles = rng.integers(2, size=(4, loci))[founder % 4, np.arange(loci)]
    alleles[rng.random(alleles.shape) < missing] = -1
    calls = alleles.reshape(people, 2, loci).swapaxes(1, 2)
    return ldjax.from_genotypes(calls, phased=phased, positions=rng.integers(1, 3000, loci).cumsum())
