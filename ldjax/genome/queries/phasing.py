"""Which calls to turn round, so that genotypes of any length come into phase.

Overlapping windows are phased on their own, so a person's two haplotypes can come out in either order in
each. Ligation compares the heterozygotes that neighbouring windows share, and exchanges the haplotypes of the
later window where that makes them agree.
"""

from collections.abc import Iterator

import numpy as np

from ldjax.genome.cohort_phase import cohort_swaps, window_seed
from ldjax.genome.ligation import Ligation, PhaseSwaps
from ldjax.genome.queries.tiles import map_tiles
from ldjax.genome.query_windows import Target, Tile
from ldjax.inference import phase_votes
from ldjax.markov.settings import Settings
from ldjax.panel.matching.phase_transfer import Marks, marks_of
from ldjax.panel.store import Store
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window


def marks_from_cohort(store: Store, settings: Settings, runner: Runner, size: int | None) -> Iterator[Marks]:
    """Phase with models learned from the people themselves, and yield each window's marks."""
    ligation = Ligation()
    for window, turns in cohort_swaps(store, settings, runner, size):
        yield _ligated(ligation, turns, window)


def marks_from_model(
    target: Target, in_region: bool, seed: int, runner: Runner, size: int | None
) -> Iterator[Marks]:
    """Phase with the target's model, and yield the marks of each window that has typed sites."""
    typed = target.pairs.loci
    span = slice(int(typed[0]), int(typed[-1]) + 1) if in_region else slice(0, len(target.stored))
    windows = [w for w in target.windows(span, size) if len(typed[target.matched(w.start, w.stop)])]

    def arguments(window: Window, people: slice) -> tuple[int, int]:
        return window.low, window_seed(seed, window.start + people.start)

    turns = map_tiles(_phase, arguments, target, windows, runner, "phasing")
    ligations = [Ligation() for _ in target.blocks(windows)]
    for window in windows:
        yield np.concatenate([_ligated(each, next(turns), window) for each in ligations], axis=2)


def _phase(tile: Tile, low: int, seed: int, progress: Progress = silent) -> PhaseSwaps:
    before = tile.genotypes()
    after = phase_votes.phase(tile.model, before, seed=seed, neighbours=True, progress=progress)
    rows = tile.typed.row
    return PhaseSwaps.between(before.take(rows), after.calls[rows], low + rows)


def _ligated(ligation: Ligation, turns: PhaseSwaps, window: Window) -> Marks:
    """The marks of a window's core, with each person's haplotypes in the order of the last window."""
    core = slice(*np.searchsorted(turns.locus, [window.start, window.stop]))
    return marks_of(
        turns.called[core], turns.turned[core] ^ ligation.exchanges(turns, window.start, window.stop)
    )
