"""From data to a model."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from ldjax.errors import InputError
from ldjax.markov.search import Found, search
from ldjax.markov.settings import Settings
from ldjax.model.backoff_fit import fit_backoff
from ldjax.model.graphs import markov_parents
from ldjax.model.likelihood import haplotype_log_likelihood
from ldjax.model.model import Model
from ldjax.model.tables import count_tables
from ldjax.panel import Genotypes, Panel
from ldjax.progress import Progress, silent
from ldjax.scores.counting import relabel
from ldjax.tasks.learn_parts import by_parts
from ldjax.tasks.learn_phase import complete_panel

MAX_ORDER = 100
_HELD_OUT = 1 / 8


class _Recipe(NamedTuple):
    """How the predictors are searched for."""

    graphs: int
    penalty: float
    clique: int
    """The least limit on cliques, unless the user sets one."""
    first_share: float
    other_share: float
    """Length of the search for the first predictor and of each for others, as shares of the main search."""


_RECIPES = {"default": _Recipe(3, 0.3, 2, 0.4, 0.3), "thorough": _Recipe(9, 0.15, 8, 0.2, 0.075)}


def learn(data: Panel | Genotypes, settings: Settings, *, progress: Progress = silent) -> Model:
    """Search for the best graph and, unless the effort is `fast`, for graphs that predict better."""
    if isinstance(data, Genotypes):
        return by_parts(
            data,
            lambda part: learn(
                complete_panel(part, settings, progress=progress), settings, progress=progress
            ),
        )
    panel = data
    found = search(panel, settings, progress=progress)
    graphs, backoff = _predictors(panel, settings, found, progress)
    predictors = tuple(count_tables(panel, parents, backoff=backoff) for parents in graphs)
    best = count_tables(panel, found.parents)
    extras = {} if found.intervals is None else {"intervals": found.intervals}
    used = asdict(found.settings)
    return Model(panel.loci, panel.num_haplotypes, best, found.score, used, predictors, extras)


def learn_baseline(
    data: Panel | Genotypes, order: int, *, seed: int = 0, progress: Progress = silent
) -> Model:
    """A Markov chain of the given order along each contig."""
    if min(order, len(data.loci) - 1) > MAX_ORDER:
        raise InputError(f"the order of a Markov chain must be at most {MAX_ORDER}, not {order}")
    settings = Settings(seed=seed)
    if isinstance(data, Genotypes):
        return by_parts(
            data,
            lambda part: learn_baseline(complete_panel(part, settings, progress=progress), order, seed=seed),
        )
    panel = data
    parents = markov_parents(panel.loci, order)
    dag = count_tables(panel, parents)
    # The searches score from dense tables, which a high order would not fit in.
    fit = haplotype_log_likelihood(
        replace(dag, prior_weight=0.0), panel.loci.num_alleles, panel.alleles
    ).sum()
    seen = np.append(relabel(panel.alleles).max(axis=1) + 1.0, 1.0)
    score = float(fit - settings.alpha(panel.num_haplotypes) * (seen[:-1] - 1) @ seen[parents].prod(axis=1))
    described = {"graph": "markov", "order": order, "penalty": settings.penalty, "seed": seed}
    return Model(panel.loci, panel.num_haplotypes, dag, score, described)


def _predictors(
    panel: Panel, asked: Settings, found: Found, progress: Progress
) -> tuple[list[np.ndarray], list[float]]:
    """Graphs of the same class and reach, under a lighter penalty, and the weights that smooth them.

    The first is searched for on all haplotypes. The others each leave some out, which makes them differ and
    lets those haplotypes fit the smoothing.
    """
    used, count = found.settings, panel.num_haplotypes
    if asked.effort not in _RECIPES or not used.sweeps:
        return [], []
    recipe, rng = _RECIPES[asked.effort], np.random.default_rng(asked.seed)
    graphs: list[np.ndarray] = []
    # Steps cost more under a light penalty when tables may be large, and in the interval classes. Those
    # searches are cut short, and start cooler so that they refine the best graph and do not melt it.
    scale = min(1, 3 ** ((6 - (used.max_clique or 0)) / 2)) if asked.effort == "default" else 1
    scale = scale if used.graph == "decomposable" else 0.2
    light = replace(
        used,
        temperature=scale**2 * (used.temperature or 0),
        penalty=min(recipe.penalty, used.alpha(count)),
        max_clique=asked.max_clique or max(recipe.clique, used.max_clique or 0),
    )

    def search_on(part: Panel, share: float) -> Found:
        sweeps, done = round(scale * share * (used.sweeps or 0)), len(graphs) / recipe.graphs
        progress("searching for predictors", done)
        return search(
            part,
            replace(light, sweeps=sweeps, seed=int(rng.integers(2**32))),
            start=found,
            progress=lambda *_: progress("searching for predictors", done),
        )

    graphs.append(search_on(panel, recipe.first_share).parents)
    pairs = []
    while len(graphs) < recipe.graphs:
        held = rng.permutation(count) < int(_HELD_OUT * count)
        seen, unseen = (Panel(panel.loci, np.compress(mask, panel.alleles, axis=1)) for mask in (~held, held))
        graphs += search_on(seen, recipe.other_share).chain_parents
        if held.any():
            pairs.append((count_tables(seen, graphs[-1]), count_tables(unseen, graphs[-1])))
    backoff = fit_backoff(pairs, panel.loci.num_alleles)
    progress("searching for predictors", 1.0)
    return graphs[: recipe.graphs], backoff
