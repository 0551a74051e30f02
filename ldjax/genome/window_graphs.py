"""Searching one window for all of a model's graphs.

The best graph maximises the penalised likelihood that the user asked for. Such a penalty drops weak LD that
would help to predict, so short searches under lighter penalties go on from the best graph. They give the
*predictors*, whose smoothed tables score, impute and phase, and the *population graph*, whose observed
frequencies are simulated from.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.genome.model_pieces import WindowFit, WindowGraph
from ldjax.genome.ploidy_parts import merge_parts, panels
from ldjax.markov.founders import with_founders
from ldjax.markov.frames import Frame
from ldjax.markov.pairs import gains_by_reach
from ldjax.markov.search import SearchResult, search
from ldjax.markov.settings import MAX_CLIQUE, Settings
from ldjax.model.backoff_fit import fit_backoff
from ldjax.model.model import graph_names
from ldjax.model.tables import count_tables, table_scores
from ldjax.panel import Genotypes, Panel
from ldjax.runtime.devices import spread
from ldjax.runtime.progress import Progress, silent
from ldjax.scores.counting import pack, relabel

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32

_HELD_OUT = 1 / 8


class _PredictorEffort(NamedTuple):
    """What an effort spends on the predictors and the population graph."""

    graphs: int
    penalty: float
    clique: int
    """The least limit on cliques, unless the user sets one."""
    first_share: float
    other_share: float
    """Length of the search for the first predictor and of each for others, as shares of the main search."""
    population_share: float
    """Likewise, for the population graph."""
    population_penalty: float
    """Next to nothing. With less still, simulated people begin to resemble single members of the panel."""


_EFFORTS = {
    "default": _PredictorEffort(3, 0.3, 2, 0.4, 0.3, 0.1, 0.01),
    "thorough": _PredictorEffort(9, 0.15, 8, 0.4, 0.075, 0.01, 0.05),
}
_COOLER = 0.4
"""A search that refines an earlier graph starts at this share of the first one's temperature."""
_FOUNDER_CLIQUE, _FOUNDER_REACH = 8, 1024


def probe_window(filled: Genotypes, settings: Settings) -> Float32[np.ndarray, " reaches"]:
    """Give what each default reach would gain for the loci in the middle of a segment."""
    panel = max(panels(filled), key=lambda part: part[0].sum())[1]
    data, alpha = pack(relabel(panel.alleles)), settings.alpha(panel.num_haplotypes)
    return gains_by_reach(data, alpha, panel.loci.contig, len(panel.loci) // 2)


def fit_window(
    filled: Genotypes,
    settings: Settings,
    frames: tuple[Frame, ...],
    first: bool,
    only: bool,
    progress: Progress = silent,
) -> WindowFit:
    """Search for the best graph and, unless the effort is `fast`, for richer ones that serve the queries.

    `frames` has one frame for each graph, one for all, or none if no other window overlaps. The `first`
    window fits the smoothing for all. The `only` window sees whole haplotypes, and so any founders.
    """
    # The largest part comes first: it gives the settings and the smoothing, and covers the barely called.
    parts = sorted(panels(filled), key=lambda part: -part[0].sum())
    members = [member for member, _ in parts]
    found = [_fit_part(panel, settings, frames, first, progress) for _, panel in parts]
    if only and settings.sweeps != 0:
        found = _with_founders([panel for _, panel in parts], found, settings)
    rows, graphs = (np.argmax(members, axis=0), np.arange(len(filled.loci))), {}
    for name in found[0].graphs:
        dags, owned, ends = zip(*(part.graphs[name] for part in found), strict=True)
        intervals = None if ends[0] is None else np.stack(ends)[rows]
        graphs[name] = WindowGraph(merge_parts(filled, members, dags), np.stack(owned)[rows], intervals)
    return WindowFit(graphs, np.stack([part.scores for part in found])[rows], found[0].settings)


def _fit_part(
    panel: Panel, settings: Settings, frames: tuple[Frame, ...], first: bool, progress: Progress
) -> WindowFit:
    """Search one part's panel for the best graph and the richer ones."""
    found = search(panel, settings, frame=_frame(frames, 0), progress=progress)
    best = _counted(panel, found)
    graphs = {"best": best} | _richer_graphs(panel, settings, found, frames, first, progress)
    scores = table_scores(best.dag, settings.alpha(panel.num_haplotypes))
    return WindowFit(graphs, scores, asdict(found.settings))


def _with_founders(parts: list[Panel], found: list[WindowFit], asked: Settings) -> list[WindowFit]:
    """Give each part a population graph that keeps its founders apart, if any part has founders."""
    limits = asked.max_clique or _FOUNDER_CLIQUE, asked.reach or _FOUNDER_REACH
    improved, any_better = [], False
    for panel, fitted in zip(parts, found, strict=True):
        graphs = fitted.graphs
        richest = graphs.get("population") or graphs.get("predictors/0") or graphs["best"]
        if (parents := with_founders(panel, richest.dag.parents, *limits)) is not richest.dag.parents:
            richest, any_better = WindowGraph(count_tables(panel, parents), richest.owned), True
        improved.append(fitted._replace(graphs=graphs | {"population": richest}))
    return improved if any_better else found


def _counted(panel: Panel, found: SearchResult) -> WindowGraph:
    return WindowGraph(count_tables(panel, found.parents), found.owned, found.intervals)


def _frame(frames: tuple[Frame, ...], graph: int) -> Frame | None:
    """Pick a graph's frame from those given to `fit_window`."""
    return frames[graph % len(frames)] if frames else None


def _count_diverse(panel: Panel) -> int:
    """Count the loci, such as microsatellites, whose entropy is more than four alleles could have."""
    rows = panel.alleles[panel.loci.num_alleles > 4]
    shares = (np.unique_counts(row).counts / len(row) for row in rows)
    return sum(int(-share @ np.log2(share) > 2) for share in shares)


def _richer_graphs(
    panel: Panel,
    asked: Settings,
    found: SearchResult,
    frames: tuple[Frame, ...],
    smooth: bool,
    progress: Progress,
) -> dict[str, WindowGraph]:
    """Search for the predictors, of the best graph's class and reach, and for the population graph.

    The first predictor is searched for on all haplotypes, and the population graph grows from it. The others,
    two at a time, leave some haplotypes out, which makes them differ and lets those fit the smoothing. Every
    window leaves out the same ones.
    """
    used, count = found.settings, panel.num_haplotypes
    if asked.effort not in _EFFORTS or not used.sweeps:
        return {}
    effort, rng = _EFFORTS[asked.effort], np.random.default_rng(asked.seed)
    names = graph_names(effort.graphs, used.graph == "decomposable")[1:]
    seeds = rng.integers(2**32, size=len(names)).tolist()
    held_out = [rng.permutation(count) < int(_HELD_OUT * count) for _ in range(effort.graphs // 2)]
    # Steps cost more under a light penalty when tables may be large, and in the interval classes. Those
    # searches are cut short, and start cooler so that they refine the best graph and do not melt it.
    scale = min(1, 3 ** ((6 - (used.max_clique or 0)) / 2)) if asked.effort == "default" else 1
    scale = scale if used.graph == "decomposable" else 0.2
    light = replace(
        used,
        temperature=scale**2 * (used.temperature or 0),
        penalty=min(effort.penalty, used.alpha(count)),
        max_clique=asked.max_clique or max(effort.clique, used.max_clique or 0),
        chains=max((used.chains or 0) // 2, 1),
    )
    cooler = replace(light, temperature=_COOLER * (light.temperature or 0))
    # Annealing from the best graph misses edges between loci of many alleles, which a lighter penalty allows
    # and a new Chow-Liu forest finds.
    try_afresh = used.graph == "decomposable" and _count_diverse(panel) > 1
    graphs: dict[str, WindowGraph] = {}

    def some(kept: Bool[np.ndarray, " haplotypes"]) -> Panel:
        return Panel(panel.loci, np.compress(kept, panel.alleles, axis=1))

    def search_from(
        start: SearchResult, part: Panel, settings: Settings, share: float, number: int
    ) -> SearchResult:
        run = partial(
            search,
            part,
            replace(settings, sweeps=round(scale * share * (used.sweeps or 0)), seed=seeds[number]),
            frame=_frame(frames, 1 + number),
            start=start,
            keep_proxies=part is panel,
            progress=lambda *_: progress("searching for predictors", len(graphs) / len(names)),
        )
        better = run(rescreen=False)
        if try_afresh:
            better = max(better, run(afresh=True), key=lambda result: result.score)
        graphs[names[number]] = _counted(panel, better)
        return better

    def find(number: int) -> None:
        if number:
            search_from(found, some(~held_out[(number - 1) // 2]), light, effort.other_share, number)
            return
        first = search_from(found, panel, cooler, effort.first_share, 0)
        if "population" in names:
            penalty = min(effort.population_penalty, used.alpha(count))
            richest = replace(cooler, penalty=penalty, max_clique=asked.max_clique or MAX_CLIQUE)
            search_from(first, panel, richest, effort.population_share, effort.graphs)

    spread(find, range(effort.graphs), most=2)
    pairs = [
        (count_tables(some(~held), parents := graphs[name].dag.parents), count_tables(some(held), parents))
        for name, held in zip(names[2::2], held_out, strict=True)
        if smooth and held.any()
    ]
    backoff = np.array(fit_backoff(pairs, panel.loci.num_alleles) if smooth else [], np.float64)
    progress("searching for predictors", 1.0)
    for name in names[: effort.graphs]:
        graphs[name] = graphs[name]._replace(dag=replace(graphs[name].dag, backoff=backoff))
    return {name: graphs[name] for name in names}
