"""The search for a Markov graph of high penalised likelihood, in any of the three classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ldjax.markov.decomposable.search import Partners, search_decomposable
from ldjax.markov.frames import Frame, border_of, rooted_left
from ldjax.markov.interval.exact import best_constrained, fits
from ldjax.markov.interval.frames import placed
from ldjax.markov.interval.intervals import Intervals, graph_of
from ldjax.markov.interval.search import search_intervals
from ldjax.markov.search_setup import SearchSetup, prepare
from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.runtime.progress import Progress, silent
from ldjax.scores.likelihood import locus_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Int32

EXACT_REACH = {"fast": 4, "default": 6, "thorough": 8}
EXACT_CLIQUE = 6


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The result of a search. Each graph is a DAG whose parent sets are complete, padded with -1."""

    parents: Int32[np.ndarray, "loci slots"]
    owned: Bool[np.ndarray, " loci"]
    """False for loci whose parents come from a neighbouring window, and not from `parents`."""
    chain_parents: list[Int32[np.ndarray, "loci slots"]]
    """The best chains' own graphs, best first."""
    settings: Settings
    """With every default resolved."""
    intervals: Intervals | None
    """For the interval classes, intervals that give the graph."""
    partners: Partners | None
    """For the decomposable class, whom each locus proposed."""
    room: tuple[int, int]
    """The searched loci and haplotypes that the device's arrays were shaped for."""
    panel: Panel

    @cached_property
    def score(self) -> float:
        """The penalised likelihood of the owned loci, in float64."""
        alpha = self.settings.alpha(self.panel.num_haplotypes)
        return float(locus_scores(self.panel.alleles, self.parents, alpha)[self.owned].sum())


def search(
    panel: Panel,
    settings: Settings,
    *,
    frame: Frame | None = None,
    start: SearchResult | None = None,
    afresh: bool = False,
    rescreen: bool = True,
    keep_proxies: bool = False,
    progress: Progress = silent,
) -> SearchResult:
    """Find a graph of high penalised likelihood, which fits into the `frame` if the panel is a window.

    `start` is an earlier result of the same class on the same loci, perhaps from other haplotypes. The
    chains then begin there, and keep its reach and largest clique unless `settings` allows more. With
    `afresh` they begin as usual, and only those limits and the compiled code carry over. Without
    `rescreen` they propose the same partners as before.

    With `keep_proxies`, a rare variant that starts with a near proxy among its parents keeps them. Several
    common SNPs may predict it as well, and the likelihood would take those. But a rare haplotype carries
    dozens of variants, so thousands of pairs would lose their LD with that one edge.
    """
    if start is not None:
        reach, clique = (
            max(getattr(s, n) or 0 for s in (settings, start.settings)) for n in ("reach", "max_clique")
        )
        settings = replace(settings, reach=reach, max_clique=clique)
    if settings.method == "exact":
        settings = exact_settings(settings)
    setup = prepare(panel, settings, start.room if start else (0, 0))
    loci, slots = len(setup.codes), setup.max_clique - 1
    first, intervals = (start.parents, start.intervals) if start and not afresh else (None, None)
    partners, searched = start.partners if start and not rescreen else None, 0
    if settings.graph == "decomposable":
        border = border_of(frame, loci, slots)
        parents, chains, partners, searched = search_decomposable(
            setup, border, first, partners, keep_proxies, progress
        )
        if frame and not frame.left:
            parents = rooted_left(parents)
        owned = ~border.fixed
    else:
        constrained = settings.graph == "constrained"
        if settings.method == "exact":
            intervals, chains = best_constrained(setup, setup.reach, setup.max_clique, progress), []
        else:
            if constrained and intervals is None:
                intervals = _exact_start(setup, EXACT_REACH[settings.effort], progress)
            intervals, chains = search_intervals(setup, constrained, intervals, frame, progress)
        intervals = placed(intervals, setup.polymorphic, constrained, frame)
        parents, owned = graph_of(intervals, slots), np.isfinite(intervals[:, 0])
    room = max(searched, setup.least_room[0]), max(panel.num_haplotypes, setup.least_room[1])
    return SearchResult(
        parents, owned, chains or [parents], setup.resolve(settings), intervals, partners, room, panel
    )


def exact_settings(settings: Settings) -> Settings:
    """The settings of the exact method, with its default reach and largest clique filled in."""
    reach, clique = settings.reach or EXACT_REACH[settings.effort], settings.max_clique or EXACT_CLIQUE
    return replace(settings, reach=reach, max_clique=clique, chains=1, sweeps=0, temperature=0.0)


def _exact_start(setup: SearchSetup, reach: int, progress: Progress) -> Intervals:
    """The best short intervals, to which annealing then adds the long ones."""
    reach, clique = min(reach, setup.reach), min(EXACT_CLIQUE, setup.max_clique)
    while reach > 1 and not fits(len(setup.codes), reach, clique):
        reach -= 1
    return best_constrained(setup, reach, clique, progress)
