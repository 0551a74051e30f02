"""One entry to the searches over Bayesian networks."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool

from ldjax.errors import InputError
from ldjax.network import anneal, exact, genetic, k2
from ldjax.network.pdag import group
from ldjax.network.problem import Problem
from ldjax.network.settings import Settings
from ldjax.network.stored import Networks
from ldjax.network.strengths import score_networks
from ldjax.panel import Loci, Panel
from ldjax.progress import Progress, silent

MAX_PARENTS = 8
"""The default, since large tables single people out. Only the paper's own search has no limit."""
REACH = 63
"""The default for annealing: 127 candidates fill whole vectors."""
_EXACT_UP_TO = 20
_MAX_PARENTS_ANNEALED = 32
_MAX_CANDIDATES_EVOLVED = 2**27
_SAME_SCORE = 1e-7


@dataclass(frozen=True, eq=False)
class Found:
    networks: Networks
    score: float
    settings: Settings
    """With defaults resolved."""


def search(panel: Panel, settings: Settings, *, progress: Progress = silent) -> Found:
    """Find networks with a high BDe score."""
    problem, settings = _resolve(panel, settings)
    fitness = np.zeros((0, 0, 2))
    if settings.search == "anneal":
        passes = anneal.num_passes(len(problem), settings.effort)
        dags = anneal.anneal(problem, settings.chains or 1, passes, settings.seed, progress)
    elif settings.search == "exact":
        dags = exact.exact(problem, progress)[None]
    elif settings.search == "k2ga":
        dags, fitness = genetic.evolve(problem, settings, progress)
    else:
        dags = k2.k2_networks(problem, np.arange(len(problem))[None])

    dags = -np.sort(-dags)[..., : max(1, (dags >= 0).sum(2).max())]
    dags = np.stack(list({dag.tobytes(): dag for dag in dags}.values()))
    scores, strengths = score_networks(panel, dags, settings.sample_size)
    totals = scores.sum(1)
    # The genetic algorithm has compared its networks already, in whole numbers.
    best = totals >= (-np.inf if settings.search == "k2ga" else totals.max() - _SAME_SCORE)
    dags, strengths = dags[best], strengths[best]
    # The model's own graph is to be one of those in the first PDAG.
    pdags = group(dags, strengths, markov=False)
    order = [member for pdag in pdags for member in pdag.members]
    return Found(Networks(dags[order], strengths[order], fitness), float(totals.max()), settings)


def _resolve(panel: Panel, settings: Settings) -> tuple[Problem, Settings]:
    """Fill in the defaults."""
    polymorphic = (panel.alleles != panel.alleles[:, :1]).any(1)
    check_size(panel.loci, polymorphic, settings)
    kind, longest = settings.search, max(1, len(panel.loci) - 1)
    if kind == "auto":
        kind = "exact" if polymorphic.sum() <= _EXACT_UP_TO else "anneal"
    max_parents = min(settings.max_parents or (longest if kind == "k2ga" else MAX_PARENTS), longest)
    reach = settings.reach or (REACH if kind == "anneal" else None)
    problem = Problem(panel, float(settings.sample_size), max_parents, min(reach or longest, longest))
    # A long region keeps the cores busy with its windows.
    chains = settings.chains or (2 if kind == "anneal" and anneal.lay_out(problem).windows == 1 else 1)
    return problem, replace(settings, search=kind, max_parents=max_parents, reach=reach, chains=chains)


def check_size(loci: Loci, polymorphic: Bool[np.ndarray, " loci"], settings: Settings) -> None:
    """Refuse what the search cannot do. It needs no haplotypes, so it can come before phasing."""
    n, kind = len(loci), settings.search
    advice = "choose a shorter --region, or the default search"
    most = int(np.bincount(loci.contig, polymorphic).max())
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
