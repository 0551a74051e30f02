"""The search over decomposable graphs: from the Chow-Liu forest, by annealing, to the spliced chains."""

import jax
import numpy as np
from jaxtyping import Bool, Int, Int32

from ldjax.engine.annealing import anneal
from ldjax.markov import clique_moves, pairs
from ldjax.markov.job import Job
from ldjax.markov.splice import SPLICED, hosts, splice_trees
from ldjax.progress import Progress
from ldjax.scores.counting import pack
from ldjax.scores.likelihood import locus_scores

Graph = Int32[np.ndarray, "loci slots"]


def search_decomposable(job: Job, start: Graph | None, progress: Progress) -> tuple[Graph, list[Graph]]:
    """The best graph, and the best chains' own."""
    loci, slots = len(job.codes), job.max_clique - 1
    searched = job.polymorphic & (job.original == np.arange(loci))
    if start is not None:
        searched |= job.polymorphic & np.isin(np.arange(loci), start)
    kept = np.flatnonzero(searched)
    if not len(kept):
        return np.full((loci, slots), -1, np.int32), [np.full((loci, slots), -1, np.int32)]

    progress("screening pairs", 0.0)
    edges, partners = pairs.screen(job.data, job.alpha, job.contig, job.reach, searched)
    progress("screening pairs", 1.0)
    # The last entry maps -1 to itself.
    index = np.append(np.where(searched, np.cumsum(searched) - 1, -1), -1).astype(np.int32)
    first = _forest(job, kept, index, edges) if start is None else index[start[kept]]
    first = _widened(-np.sort(-first, axis=1), slots)
    problem, state = setup(job, kept, index[partners[kept]], first)
    ends, best_seen = anneal(
        clique_moves.step,
        problem,
        state,
        chains=job.chains,
        steps=job.sweeps,
        temperature=job.temperature,
        seed=job.seed,
        progress=progress,
    )

    states = [*ends[:SPLICED], best_seen, state]
    graphs = np.stack(
        [np.where(s.parents == problem.data.none, -1, s.parents).T[: len(kept)] for s in states]
    )
    choice = splice_trees(list(graphs), [np.asarray(s.score)[: len(kept)] for s in states])
    best, *chains = (
        _with_copies(job, searched, g) for g in (graphs[choice, np.arange(len(kept))], *graphs[:-2])
    )

    # Leaving copies out can cost an edge at the limit of the reach, so check against the whole forest.
    forest = pairs.best_forest(loci, edges)
    if _gain(job, best) < sum(gain for gain, u, v in set(edges) if forest[u] == v or forest[v] == u):
        best = max(best, _widened(forest[:, None], slots), key=lambda graph: _gain(job, graph))
    return best, chains


def setup(
    job: Job, kept: Int[np.ndarray, " kept"], partners: Int[np.ndarray, "kept partners"], parents: Graph
) -> tuple[clique_moves.Problem, clique_moves.State]:
    """The search among the kept loci, as the device holds it."""
    codes = job.codes[kept]
    data = pack(codes)

    def padded(values: np.ndarray, fill: int, kind: type = np.int32) -> np.ndarray:
        widths = [(0, 0)] * (values.ndim - 1) + [(0, data.none + 1 - len(kept))]
        return np.pad(values, widths, constant_values=fill).astype(kind)

    def links(loci: np.ndarray) -> np.ndarray:
        return padded(np.where(loci < 0, data.none, loci), data.none)

    first, last = padded(job.span(kept, job.reach), -1)
    problem = clique_moves.Problem(
        data, *jax.device_put((np.float32(job.alpha), first, last, links(partners.T).T))
    )
    score = padded(locus_scores(codes, parents, job.alpha), 0, np.float32)
    return problem, clique_moves.State._make([links(parents.T), links(hosts(parents)), score])


def _forest(
    job: Job, kept: Int[np.ndarray, " kept"], index: Int[np.ndarray, " loci+1"], edges: pairs.Edges
) -> Graph:
    """The Chow-Liu forest, with each copy's edges moved to its original."""
    original, place = job.original.tolist(), index.tolist()
    moved = ((gain, original[u], original[v]) for gain, u, v in edges)
    within = [(gain, place[u], place[v]) for gain, u, v in moved if 0 < abs(u - v) <= job.reach]
    return pairs.best_forest(len(kept), within)[:, None]


def _with_copies(job: Job, searched: Bool[np.ndarray, " loci"], parents: Graph) -> Graph:
    """A graph on all loci, in which a copy hangs on its original wherever that pays."""
    kept = np.flatnonzero(searched)
    whole = np.full((len(searched), parents.shape[1]), -1, np.int32)
    whole[kept] = np.append(kept, -1)[parents]
    levels = np.asarray(job.data.levels)[: len(searched)]
    copies = ~searched & job.polymorphic & (-job.alpha * levels * (levels - 1) > job.alone)
    whole[copies, 0] = job.original[copies]
    return whole


def _widened(parents: Graph, slots: int) -> Graph:
    return np.pad(parents, ((0, 0), (0, max(slots - parents.shape[1], 0))), constant_values=-1)[:, :slots]


def _gain(job: Job, parents: Graph) -> float:
    return float((locus_scores(job.codes, parents, job.alpha) - job.alone).sum())
