"""The search for a Bayesian network of high BDe score, by any of the methods."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.network import anneal, exact, genetic, k2
from ldjax.network.pdag import group
from ldjax.network.problem import Problem
from ldjax.network.seams import OrderingState
from ldjax.network.settings import Settings
from ldjax.network.stored import Networks
from ldjax.network.strengths import score_networks
from ldjax.network.tiles import lay_out
from ldjax.panel import Panel
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

MAX_PARENTS = 8
"""The default, since large tables single people out. Only the paper's own search has no limit."""
REACH = 63
"""The default for annealing: 127 candidates fill whole vectors."""
_EXACT_UP_TO = 20
_LONG = 10**6
_MAX_PARENTS_ANNEALED = 32
_MAX_CANDIDATES_EVOLVED = 2**27
_SAME_SCORE = 1e-7


@dataclass(frozen=True, eq=False)
class NetworkSearchResult:
    """The best networks of a search, and their score."""

    networks: Networks
    score: float
    settings: Settings
    """With defaults resolved."""


def search(panel: Panel, settings: Settings, *, progress: Progress = silent) -> NetworkSearchResult:
    """Find networks with a high BDe score."""
    polymorphic = (panel.alleles != panel.alleles[:, :1]).any(1)
    settings = resolve(settings, len(panel.loci), np.bincount(panel.loci.contig[polymorphic]))
    problem = _problem(panel, settings)
    fitness = np.zeros((0, 0, 2))
    if settings.search == "anneal":
        passes = anneal.num_passes(len(problem), settings.effort)
        dags = anneal.anneal(problem, settings.chains or 1, passes, settings.seed, progress).dags
    elif settings.search == "exact":
        dags = exact.exact(problem, progress)[None]
    elif settings.search == "k2ga":
        dags, fitness = genetic.evolve(problem, settings, progress)
    else:
        dags = k2.k2_networks(problem, np.arange(len(problem))[None])

    dags = _sorted(dags)
    dags = np.stack(list({dag.tobytes(): dag for dag in dags}.values()))
    scores, strengths = score_networks(panel, dags, settings.sample_size)
    totals = scores.sum(1)
    # The genetic algorithm has compared its networks already, in whole numbers.
    best = totals >= (-np.inf if settings.search == "k2ga" else totals.max() - _SAME_SCORE)
    dags, strengths = dags[best], strengths[best]
    # The model's own graph is to be one of those in the first PDAG.
    pdags = group(dags, strengths, markov=False)
    order = [member for pdag in pdags for member in pdag.members]
    return NetworkSearchResult(
        Networks(dags[order], strengths[order], fitness), float(totals.max()), settings
    )


def search_window(
    panel: Panel, settings: Settings, start: OrderingState, counted: Bool[np.ndarray, " loci"]
) -> tuple[NetworkSearchResult, OrderingState]:
    """Anneal one window of many: its best network, judged by the `counted` loci, and its state then."""
    problem, passes = _problem(panel, settings), anneal.num_passes(_LONG, settings.effort)
    ends = anneal.anneal(problem, settings.chains or 1, passes, settings.seed, silent, start)
    dags = _sorted(np.where(counted[:, None], ends.dags, -1))
    scores, strengths = score_networks(panel, dags, settings.sample_size)
    totals = scores[:, counted].sum(1)
    best = int(np.argmax(totals >= totals.max() - _SAME_SCORE))
    when, chain = divmod(best, settings.chains or 1)
    members, pooled = (np.asarray(field)[chain, : len(problem)] for field in ends.pools[:2])
    networks = Networks(dags[[best]], strengths[[best]], np.zeros((0, 0, 2)))
    state = OrderingState(members, pooled, ends.keys[when, chain, 0], start.pinned)
    return NetworkSearchResult(networks, float(totals[best]), settings), state


def _sorted(dags: Int[np.ndarray, "*dags loci slots"]) -> Int[np.ndarray, "dags loci slots"]:
    """Parents by falling index, in no more slots than are used."""
    dags = dags.reshape(-1, *dags.shape[-2:])
    return -np.sort(-dags)[..., : max(1, (dags >= 0).sum(2).max())]


def _problem(panel: Panel, settings: Settings) -> Problem:
    return Problem(
        panel, float(settings.sample_size), settings.max_parents or 1, settings.reach or len(panel.loci)
    )


def resolve(settings: Settings, num_loci: int, polymorphic: Int[np.ndarray, " contigs"]) -> Settings:
    """Fill in the defaults, and refuse what cannot be done, given the polymorphic loci on each contig."""
    _check_size(num_loci, int(polymorphic.max(initial=0)), settings)
    kind, longest = settings.search, max(1, num_loci - 1)
    if kind == "auto":
        kind = "exact" if polymorphic.sum() <= _EXACT_UP_TO else "anneal"
    max_parents = min(settings.max_parents or (longest if kind == "k2ga" else MAX_PARENTS), longest)
    reach = settings.reach or (REACH if kind == "anneal" else None)
    # A second chain pays on a short region.
    chains = settings.chains or (2 if kind == "anneal" and lay_out(num_loci, reach or 1).tiles == 1 else 1)
    return replace(settings, search=kind, max_parents=max_parents, reach=reach, chains=chains)


def is_settled(settings: Settings, polymorphic: Int[np.ndarray, " contigs"]) -> bool:
    """Whether more polymorphic loci would change nothing in `resolve`."""
    return settings.search != "exact" and (settings.search != "auto" or polymorphic.sum() > _EXACT_UP_TO)


def _check_size(n: int, most: int, settings: Settings) -> None:
    kind = settings.search
    advice = "choose a shorter --region, or the default search"
    if kind == "exact" and most > exact.MAX_LOCI:
        raise InputError(
            f"the exact search takes at most {exact.MAX_LOCI} polymorphic loci on a contig,"
            f" not {most:,}; {advice}"
        )
    if kind in ("k2ga", "k2") and n > k2.MAX_LOCI:
        raise InputError(f"the {kind} search takes at most {k2.MAX_LOCI} loci, not {n:,}; {advice}")
    individuals = (settings.chains or 1) * max(settings.population, 2 * settings.couples)
    if kind == "k2ga" and individuals * n * n > _MAX_CANDIDATES_EVOLVED:
        raise InputError(
            f"with {n} loci, all runs together can hold {_MAX_CANDIDATES_EVOLVED // n**2:,} orderings,"
            f" not {individuals:,}; lower chains, population or couples"
        )
    if kind in ("anneal", "auto") and min(settings.max_parents or 0, n - 1) > _MAX_PARENTS_ANNEALED:
        raise InputError(
            f"annealing allows at most {_MAX_PARENTS_ANNEALED} parents, not {settings.max_parents}"
        )
