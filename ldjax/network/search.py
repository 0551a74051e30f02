"""One entry to the searches over Bayesian networks."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from ldjax.errors import InputError
from ldjax.network import anneal, exact, genetic, k2
from ldjax.network.problem import Problem
from ldjax.network.settings import Settings
from ldjax.network.strengths import score_networks
from ldjax.panel import Panel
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
    """The distinct networks that share the best score. Parents are listed by falling index, then -1."""

    dags: Int[np.ndarray, "dags loci slots"]
    strengths: Float[np.ndarray, "dags loci slots"]
    score: float
    fitness: Float[np.ndarray, "runs generations 2"]
    """Best and mean fitness of the genetic algorithm; empty for the other searches."""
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
    return Found(dags[best], strengths[best], float(totals.max()), fitness, settings)


def _resolve(panel: Panel, settings: Settings) -> tuple[Problem, Settings]:
    """Fill in the defaults, and refuse what the search cannot do."""
    n, kind = len(panel.loci), settings.search
    per_contig = np.bincount(panel.loci.contig, (panel.alleles != panel.alleles[:, :1]).any(1)).astype(int)
    if kind == "auto":
        kind = "exact" if per_contig.sum() <= _EXACT_UP_TO else "anneal"
    longest = max(1, n - 1)
    max_parents = min(settings.max_parents or (longest if kind == "k2ga" else MAX_PARENTS), longest)
    reach = settings.reach or (REACH if kind == "anneal" else None)
    problem = Problem(panel, float(settings.sample_size), max_parents, min(reach or longest, longest))
    chains = settings.chains or (2 if kind == "anneal" and anneal.lay_out(problem).windows == 1 else 1)

    advice = "Choose a shorter region, or use the default search."
    if kind == "exact" and per_contig.max() > exact.MAX_LOCI:
        raise InputError(
            f"The exact search takes at most {exact.MAX_LOCI} polymorphic loci on a contig,"
            f" not {per_contig.max():,}. {advice}"
        )
    if kind in ("k2ga", "k2") and n > k2.MAX_LOCI:
        raise InputError(f"The {kind} search takes at most {k2.MAX_LOCI} loci, not {n:,}. {advice}")
    individuals = chains * max(settings.population, 2 * settings.couples)
    if kind == "k2ga" and individuals * n * n > _MAX_CANDIDATES_EVOLVED:
        raise InputError(
            f"With {n} loci, all runs together can hold {_MAX_CANDIDATES_EVOLVED // n**2:,} orderings,"
            f" not {individuals:,}. Lower chains, population or couples."
        )
    if kind == "anneal" and max_parents > _MAX_PARENTS_ANNEALED:
        raise InputError(f"Annealing allows at most {_MAX_PARENTS_ANNEALED} parents, not {max_parents}.")
    return problem, replace(settings, search=kind, max_parents=max_parents, reach=reach, chains=chains)
