"""The search for a decomposable graph.

Loci that are perfect proxies of another are set aside. Chains start from the best forest of the others, and
are annealed. Their best segments are spliced into one graph, on which the proxies are then hung.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jax.tree_util import Partial

from ldjax.chains.annealing import anneal
from ldjax.chains.kernel import Kernel, starting_at
from ldjax.markov import pairs
from ldjax.markov.decomposable import clique_moves
from ldjax.markov.frames import Border, graft
from ldjax.markov.search_setup import Graph, SearchSetup
from ldjax.markov.splice import SPLICED, hosts, splice_trees
from ldjax.runtime.progress import Progress
from ldjax.scores.counting import pack
from ldjax.scores.likelihood import locus_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64, Int

type Partners = Int[np.ndarray, "loci partners"]

_RARE, _PROXY_R2 = 0.05, 0.8


class DecomposableResult(NamedTuple):
    """The spliced graph, the chains' graphs, each locus's partners, and the number of loci searched."""

    best: Graph
    chains: list[Graph]
    """The best chains' own graphs."""
    partners: Partners
    searched: int


def search_decomposable(
    setup: SearchSetup,
    border: Border,
    start: Graph | None,
    partners: Partners | None,
    keep_proxies: bool,
    progress: Progress,
) -> DecomposableResult:
    """Anneal from the Chow-Liu forest, or from `start`. An earlier search's `partners` save screening."""
    loci, slots = len(setup.codes), setup.max_clique - 1
    # Monomorphic loci are left out, and so are free copies on which nothing hangs at the start.
    locus = np.arange(loci)
    needed = border.fixed | np.isin(locus, border.parents) | (start is not None and np.isin(locus, start))
    searched = setup.polymorphic & ((setup.original == locus) | needed)
    kept = np.flatnonzero(searched)
    if not len(kept):
        empty = np.full((loci, slots), -1, np.int32)
        return DecomposableResult(empty, [empty], np.repeat(locus[:, None], pairs.PARTNERS, axis=1), 0)

    edges: pairs.Edges = []
    if partners is None:
        progress("screening pairs", 0.0)
        edges, partners = pairs.screen(
            setup.data, setup.alpha, setup.contig, setup.reach, searched, start is None
        )
        progress("screening pairs", 1.0)
    # The last entry maps -1 to itself.
    index = np.append(np.where(searched, np.cumsum(searched) - 1, -1), -1).astype(np.int32)
    guide = _forest(setup, kept, index, edges) if start is None else index[start[kept]]
    border = border.among(kept, index)
    first = graft(_widened(-np.sort(-guide, axis=1), slots), border)
    if keep_proxies:
        border = border._replace(fixed=border.fixed | _has_rare_proxy(setup, kept, first))
    kernel = search_kernel(
        setup, kept, index[np.where(searched, locus, setup.original)[partners[kept]]], first, border
    )
    ends, best_seen = anneal(
        kernel,
        chains=setup.chains,
        steps=setup.sweeps,
        temperature=setup.temperature,
        seed=setup.seed,
        progress=progress,
    )

    ends = ends[:SPLICED]
    states = ends if np.array_equal(best_seen.terms, ends[0].terms) else [*ends, best_seen]
    graphs = np.stack([np.where(s.parents >= len(kept), -1, s.parents).T[: len(kept)] for s in states])
    scores = np.array([s.terms for s in states], np.float64)[:, : len(kept)]
    choice = splice_trees(list(graphs), list(scores), border.anchor), np.arange(len(kept))
    copy_gain = np.where(searched, 0, _copy_gains(setup))
    best, *chains = (
        _with_copies(setup, kept, graph, copy_gain > 0) for graph in (graphs[choice], *graphs[: len(ends)])
    )

    # Leaving copies out can cost an edge at the limit of the reach, so check against the whole forest.
    gain = (scores[choice] - setup.alone[kept]).sum() + copy_gain.sum()
    if not border.fixed.any() and sum(edge[0] for edge in edges) > gain:
        forest, forest_gain = pairs.best_forest(loci, edges)
        best = _widened(forest[:, None], slots) if forest_gain > gain else best
    return DecomposableResult(best, chains, partners, len(kept))


def search_kernel(
    setup: SearchSetup, kept: Int[np.ndarray, " kept"], partners: Partners, parents: Graph, border: Border
) -> Kernel:
    """The annealing moves among the kept loci, starting from `parents`."""
    data = pack(setup.codes, setup.least_room, kept)

    def padded(values: np.ndarray, fill: int, kind: type = np.int32) -> np.ndarray:
        widths = [(0, 0)] * (values.ndim - 1) + [(0, data.none + 1 - len(kept))]
        return np.pad(values, widths, constant_values=fill).astype(kind)

    def links(loci: np.ndarray) -> np.ndarray:
        return padded(np.where(loci < 0, data.none, loci), data.none)

    first, last = padded(setup.span(kept, setup.reach), -1)
    fixed, anchored = padded(np.stack([border.fixed, border.anchor >= 0]), False, bool)
    arrays = np.float32(setup.alpha), first, last, links(partners.T).T, fixed, anchored
    whole = _with_copies(setup, kept, parents, np.zeros(len(setup.codes), bool))
    score = locus_scores(setup.codes, whole, setup.alpha)[kept]
    state = links(parents.T), links(hosts(parents, border.anchor)), padded(score, 0, np.float32)
    problem = clique_moves.Problem._make([data, *arrays])
    return Kernel(starting_at(clique_moves.State._make(state)), Partial(clique_moves.step, problem))


def _has_rare_proxy(
    setup: SearchSetup, kept: Int[np.ndarray, " kept"], parents: Graph
) -> Bool[np.ndarray, " kept"]:
    """Which rare loci have a near proxy as a parent, where either of the two stands for perfect proxies."""
    codes, has_copies = setup.codes[kept], np.bincount(setup.original)[setup.original[kept]] > 1
    frequency = np.count_nonzero(codes, axis=1) / codes.shape[1]
    child, slot = np.nonzero((parents >= 0) & (np.minimum(frequency, 1 - frequency) <= _RARE)[:, None])
    parent, words = parents[child, slot], np.packbits(codes, axis=1)
    both = np.bitwise_count(words[child] & words[parent]).sum(axis=1) / codes.shape[1]
    p, q = frequency[child], frequency[parent]
    is_proxy = (both - p * q) ** 2 > _PROXY_R2 * p * (1 - p) * q * (1 - q)
    return np.isin(np.arange(len(codes)), child[is_proxy & (has_copies[child] | has_copies[parent])])


def _forest(
    setup: SearchSetup, kept: Int[np.ndarray, " kept"], index: Int[np.ndarray, " loci+1"], edges: pairs.Edges
) -> Graph:
    """The Chow-Liu forest, with each copy's edges moved to its original."""
    original, place = setup.original.tolist(), index.tolist()
    moved = ((gain, original[u], original[v]) for gain, u, v in edges)
    within = [(gain, place[u], place[v]) for gain, u, v in moved if 0 < abs(u - v) <= setup.reach]
    return pairs.best_forest(len(kept), within)[0][:, None]


def _copy_gains(setup: SearchSetup) -> Float64[np.ndarray, " loci"]:
    """What each locus would gain by an edge to a perfect proxy, if anything."""
    levels = np.asarray(setup.data.levels)[: len(setup.codes)]
    return np.maximum(-setup.alpha * levels * (levels - 1) - setup.alone, 0)


def _with_copies(
    setup: SearchSetup, kept: Int[np.ndarray, " kept"], parents: Graph, copies: Bool[np.ndarray, " loci"]
) -> Graph:
    """A graph on all loci, in which the given copies hang on their originals."""
    whole = np.full((len(copies), parents.shape[1]), -1, np.int32)
    whole[kept] = np.append(kept, -1)[parents]
    whole[copies, 0] = setup.original[copies]
    return whole


def _widened(parents: Graph, slots: int) -> Graph:
    """The same graph with exactly `slots` columns."""
    return np.pad(parents, ((0, 0), (0, max(slots - parents.shape[1], 0))), constant_values=-1)[:, :slots]
