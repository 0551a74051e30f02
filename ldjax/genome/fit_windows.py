"""Fitting a decomposable or interval model to a store of genotypes, window by window.

The genotypes are first phased and filled, if they need it. All windows then share one reach, chosen from
probes along the map, and overlap by two margins of about that reach, as `alternation` describes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldjax.genome.alternation import MARGINS, alternate, spans, whole_contigs
from ldjax.genome.cohort_phase import completed
from ldjax.genome.model_pieces import WindowFit, pieces
from ldjax.genome.ploidy_parts import announce_parts
from ldjax.genome.window_graphs import fit_window, probe_window
from ldjax.markov.frames import Frame, NeighbourGraph
from ldjax.markov.interval.exact import check_fits
from ldjax.markov.pairs import MAX_REACH, PROBED, probe_centres, reach_of
from ldjax.markov.search import exact_settings
from ldjax.markov.settings import Settings
from ldjax.model.model import Model
from ldjax.panel.store import Store
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.windows import Sizing

_SIZING = Sizing(2**28, 1024, 32768)
_LEAST_MARGIN = 256
_NARROW_MARGIN = 32
"""On 1000 Genomes data a margin of 8 loci costs 2% of the score, and one of 2 loci 30%."""


def fit_pieces(store: Store, settings: Settings, runner: Runner, window: int | None) -> Iterator[Model]:
    """Fit a model, and yield it as the models of consecutive segments."""
    size = window or _SIZING.loci(store.num_people)
    if settings.method == "exact":
        windows, exact = whole_contigs(store.contig_slices(), size), exact_settings(settings)
        check_fits(max(map(len, windows)), exact.reach or 0, exact.max_clique or 0)
    with completed(store, settings, runner, window) as filled:
        announce_parts(filled)
        margin = 0
        if settings.method != "exact":
            if len(store) > size:
                reach = settings.reach or _reach(filled, settings, runner, size)
                settings = replace(settings, reach=reach)
                margin = min(max(reach, _LEAST_MARGIN), size // MARGINS)
                if margin < min(reach, _NARROW_MARGIN):
                    notice(
                        f"windows of {size} loci cut long edges, which gives a worse model; "
                        f"those of {MARGINS * _NARROW_MARGIN} or more cost little"
                    )
            windows = spans(len(store), size, margin)

        def arguments(number: int, left: WindowFit | None, right: WindowFit | None) -> tuple:
            calls = filled.take(slice(windows[number].start, windows[number].stop))
            frames = _frames(margin, left, right) if margin else ()
            return calls, settings, frames, number == 0, len(windows) == 1

        options = {"stage": "fitting", "memory": _memory(store, settings, max(map(len, windows)))}
        for piece in pieces(
            filled, windows, alternate(runner, fit_window, arguments, len(windows), **options)
        ):
            yield replace(piece, settings={**piece.settings, "window": size})


def _frames(margin: int, left: WindowFit | None, right: WindowFit | None) -> tuple[Frame, ...]:
    """Describe the neighbours that a window's graphs must fit: a frame for each graph, or one for all."""
    if left is None:
        return (Frame(margin),)
    fits = [left, right] if right else [left]
    sides = (
        [NeighbourGraph(graph.dag.parents, graph.intervals) for graph in fit.graphs.values()] for fit in fits
    )
    return tuple(Frame(margin, *both) for both in zip(*sides, strict=True))


def _reach(filled: Store, settings: Settings, runner: Runner, size: int) -> int:
    """Choose one default reach for all windows, from segments all along the map."""
    centres, half = probe_centres(len(filled)), min(PROBED, size) // 2
    jobs = ((filled.take(slice(max(centre - half, 0), centre + half)), settings) for centre in centres)
    stage, memory = "choosing the reach", _memory(filled, settings, 2 * half)
    gains = runner.map(probe_window, jobs, stage=stage, count=len(centres), memory=memory, keep=False)
    return reach_of(list(gains))


def _memory(store: Store, settings: Settings, loci: int) -> int:
    """Estimate a window's peak bytes: copies of its alleles, its band of pairs, and its graphs."""
    copies = 2 if settings.effort == "fast" else 5
    return loci * int(2 * copies * store.num_people + 3 * np.minimum(settings.reach or 0, MAX_REACH) + 8192)
