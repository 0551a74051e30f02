"""The graphs of one window."""

from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ldjax.devices import spread
from ldjax.markov.frames import Frame
from ldjax.markov.pairs import gains_by_reach
from ldjax.markov.search import Found, search
from ldjax.markov.settings import Settings
from ldjax.model.backoff_fit import fit_backoff
from ldjax.model.tables import count_tables, table_scores
from ldjax.panel import Genotypes, Panel
from ldjax.progress import Progress, silent
from ldjax.scores.counting import pack, relabel
from ldjax.shapes import Float32
from ldjax.tasks.learn_parts import merged, panels
from ldjax.tasks.learn_pieces import Layer, Learned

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


def probe_window(filled: Genotypes, settings: Settings) -> Float32[np.ndarray, " reaches"]:
    """What each default reach would gain for the loci in the middle."""
    panel = max(panels(filled), key=lambda part: part[0].sum())[1]
    data, alpha = pack(relabel(panel.alleles)), settings.alpha(panel.num_haplotypes)
    return gains_by_reach(data, alpha, panel.loci.contig, len(panel.loci) // 2)


def learn_window(
    filled: Genotypes, settings: Settings, frames: tuple[Frame, ...], first: bool, progress: Progress = silent
) -> Learned:
    """Search for the best graph and, unless the effort is `fast`, for graphs that predict better.

    `frames` has one frame for each graph, one for all, or none if there is no other window. The `first`
    window fits the smoothing for all.
    """
    # The largest part comes first: it gives the settings and the smoothing, and covers the barely called.
    found = [(member, _learn(panel, settings, frames, first, progress)) for member, panel in panels(filled)]
    members, parts = zip(*sorted(found, key=lambda part: -part[0].sum()), strict=True)
    rows, layers = (np.argmax(members, axis=0), np.arange(len(filled.loci))), []
    for alike in zip(*(part.layers for part in parts), strict=True):
        dags, owned, ends = zip(*alike, strict=True)
        intervals = None if ends[0] is None else np.stack(ends)[rows]
        layers.append(Layer(merged(filled, members, dags), np.stack(owned)[rows], intervals))
    return Learned(tuple(layers), np.stack([part.scores for part in parts])[rows], parts[0].settings)


def _learn(
    panel: Panel, settings: Settings, frames: tuple[Frame, ...], first: bool, progress: Progress
) -> Learned:
    found = search(panel, settings, frame=_frame(frames, 0), progress=progress)
    layers = _layer(panel, found), *_predictors(panel, settings, found, frames, first, progress)
    scores = table_scores(layers[0].dag, settings.alpha(panel.num_haplotypes))
    return Learned(layers, scores, asdict(found.settings))


def _layer(panel: Panel, found: Found) -> Layer:
    return Layer(count_tables(panel, found.parents), found.owned, found.intervals)


def _frame(frames: tuple[Frame, ...], graph: int) -> Frame | None:
    return frames[graph % len(frames)] if frames else None


def _predictors(
    panel: Panel, asked: Settings, found: Found, frames: tuple[Frame, ...], smooth: bool, progress: Progress
) -> list[Layer]:
    """Graphs of the same class and reach, under a lighter penalty, smoothed by backing off.

    The first is searched for on all haplotypes. The others, two at a time, leave some out, which makes them
    differ and lets those haplotypes fit the smoothing. Every window leaves out the same ones.
    """
    used, count = found.settings, panel.num_haplotypes
    if asked.effort not in _RECIPES or not used.sweeps:
        return []
    recipe, rng = _RECIPES[asked.effort], np.random.default_rng(asked.seed)
    seeds = rng.integers(2**32, size=recipe.graphs).tolist()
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

    def search_on(part: Panel, number: int) -> Layer:
        share, done = recipe.other_share if number else recipe.first_share, number / recipe.graphs
        sweeps, chains = round(scale * share * (used.sweeps or 0)), max((used.chains or 0) // 2, 1)
        better = search(
            part,
            replace(light, sweeps=sweeps, seed=seeds[number], chains=chains if number else used.chains),
            frame=_frame(frames, 1 + number),
            start=found,
            rescreen=False,
            progress=lambda *_: progress("searching for predictors", done),
        )
        return _layer(panel, better)

    graphs, pairs = [search_on(panel, 0)], []
    for number in range(1, recipe.graphs, 2):
        held = rng.permutation(count) < int(_HELD_OUT * count)
        seen, unseen = (Panel(panel.loci, np.compress(mask, panel.alleles, axis=1)) for mask in (~held, held))
        graphs += spread(partial(search_on, seen), (number, number + 1))
        if smooth and held.any():
            last = graphs[-1].dag.parents
            pairs.append((count_tables(seen, last), count_tables(unseen, last)))
    backoff = np.array(fit_backoff(pairs, panel.loci.num_alleles) if smooth else [], np.float64)
    progress("searching for predictors", 1.0)
    return [graph._replace(dag=replace(graph.dag, backoff=backoff)) for graph in graphs]
