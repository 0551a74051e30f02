"""One entry to the three searches."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Int32

from ldjax.markov.decomposable import search_decomposable, searched_loci
from ldjax.markov.exact import best_constrained, fits
from ldjax.markov.interval_search import search_intervals
from ldjax.markov.intervals import Intervals, graph_of
from ldjax.markov.job import Job, prepare
from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.progress import Progress, silent
from ldjax.scores.likelihood import locus_scores

EXACT_REACH = {"fast": 4, "default": 6, "thorough": 8}
EXACT_CLIQUE = 6


@dataclass(frozen=True, eq=False)
class Found:
    """The result of a search. Each graph is a DAG whose parent sets are complete, padded with -1."""

    parents: Int32[np.ndarray, "loci slots"]
    score: float
    chain_parents: list[Int32[np.ndarray, "loci slots"]]
    """The best chains' own graphs, best first."""
    settings: Settings
    """With every default resolved."""
    intervals: Intervals | None
    """For the interval classes, intervals that give the graph."""
    room: tuple[int, int]
    """The searched loci and haplotypes that the device's arrays were shaped for."""


def search(
    panel: Panel,
    settings: Settings,
    *,
    start: Found | None = None,
    afresh: bool = False,
    progress: Progress = silent,
) -> Found:
    """Find a graph of high penalised likelihood.

    `start` is an earlier result of the same class on the same loci, perhaps from other haplotypes. The
    chains then begin there, and keep its reach and largest clique unless `settings` allows more. With
    `afresh` they begin as usual, and only those limits and the compiled code carry over.
    """
    if start is not None:
        reach, clique = (
            max(getattr(s, n) or 0 for s in (settings, start.settings)) for n in ("reach", "max_clique")
        )
        settings = replace(settings, reach=reach, max_clique=clique)
    if settings.method == "exact":
        reach, clique = settings.reach or EXACT_REACH[settings.effort], settings.max_clique or EXACT_CLIQUE
        settings = replace(settings, reach=reach, max_clique=clique, chains=1, sweeps=0, temperature=0.0)
    job = prepare(panel, settings, start.room if start else (0, 0))
    first, intervals = (start.parents, start.intervals) if start and not afresh else (None, None)
    if settings.graph == "decomposable":
        parents, chains = search_decomposable(job, first, progress)
    elif settings.method == "exact":
        intervals = best_constrained(job, job.reach, job.max_clique, progress)
        parents = graph_of(intervals, job.max_clique - 1)
        chains = [parents]
    else:
        constrained = settings.graph == "constrained"
        if constrained and intervals is None:
            intervals = _exact_start(job, EXACT_REACH[settings.effort], progress)
        intervals, chains = search_intervals(job, constrained, intervals, progress)
        parents = graph_of(intervals, job.max_clique - 1)
    score = float(locus_scores(job.codes, parents, job.alpha).sum())
    searched = int(searched_loci(job, first).sum())
    room = max(searched, job.least_room[0]), max(panel.num_haplotypes, job.least_room[1])
    return Found(parents, score, chains, job.resolve(settings), intervals, room)


def _exact_start(job: Job, reach: int, progress: Progress) -> Intervals:
    """The best short intervals, to which annealing then adds the long ones."""
    reach, clique = min(reach, job.reach), min(EXACT_CLIQUE, job.max_clique)
    while reach > 1 and not fits(len(job.codes), reach, clique):
        reach -= 1
    return best_constrained(job, reach, clique, progress)
