"""The search for a general or constrained interval graph.

It runs in four rounds, each cooler than the last. In a round, chains are annealed from the same intervals,
and their best segments are spliced into the intervals from which the next round starts.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from jax.tree_util import Partial

from ldjax.chains.annealing import anneal
from ldjax.chains.kernel import Kernel, starting_at
from ldjax.markov.frames import Frame
from ldjax.markov.interval import moves as interval_moves
from ldjax.markov.interval.frames import framed
from ldjax.markov.interval.intervals import Intervals, from_row, row_parents, to_row
from ldjax.markov.interval.moves import KINDS, OPEN, Problem, State
from ldjax.markov.search_setup import Graph, SearchSetup
from ldjax.markov.splice import SPLICED, labels, splice_rows
from ldjax.runtime.devices import spread
from ldjax.runtime.progress import Progress
from ldjax.scores.likelihood import locus_scores

if TYPE_CHECKING:
    from jaxtyping import Int

# Each round's share of the sweeps, and of the starting temperature. Every chain starts a round from
# the splice of the round before, so the score never falls.
ROUNDS = (0.4, 1.0), (0.2, 0.8), (0.2, 0.7), (0.2, 0.5)


def search_intervals(
    setup: SearchSetup, constrained: bool, start: Intervals | None, frame: Frame | None, progress: Progress
) -> tuple[Intervals, list[Graph]]:
    """The best intervals, and the graphs of the best chains of the last round."""
    loci, none = len(setup.codes), setup.data.none
    intervals = np.repeat(np.arange(loci, dtype=np.float64)[:, None], 2, axis=1)
    if start is None:
        intervals[setup.polymorphic] += (-0.25, 0.25)
    else:
        intervals[setup.polymorphic] = start[setup.polymorphic]
    guide, intervals = intervals, framed(intervals, frame)
    searched = setup.polymorphic & ~np.isnan(intervals[:, 0])
    fresh = (intervals == guide).all(axis=1)
    copies = (setup.original != np.arange(loci)) & fresh & fresh[setup.original]
    done = 0.0
    for number, (share, heat) in enumerate(ROUNDS):
        # Free intervals settle better before the copies crowd in.
        waiting = copies & (not constrained and start is None and number == 0)
        kernel, row = search_kernel(setup, intervals, np.flatnonzero(searched & ~waiting), constrained)
        ends, best_seen = anneal(
            kernel,
            chains=setup.chains,
            steps=round(share * setup.sweeps * row.width / (3 if constrained else 2)),
            temperature=heat * setup.temperature,
            seed=(setup.seed, number),
            progress=lambda stage, part, done=done, share=share: progress(stage, done + share * part),  # type: ignore[misc]
        )
        done += share
        rows = [row, best_seen, *ends[:SPLICED]]
        graphs = [row_parents(row, loci, none) for row in rows]
        intervals = from_row(_spliced(setup, rows, graphs), intervals, constrained)
        intervals[waiting] = intervals[setup.original[waiting]].mean(axis=1, keepdims=True) + 0.25
    return intervals, graphs[2:]


def search_kernel(
    setup: SearchSetup, intervals: Intervals, movable: Int[np.ndarray, " movable"], constrained: bool
) -> tuple[Kernel, State]:
    """The annealing moves of the movable loci, and the row of events from which they start."""
    locus = np.arange(len(setup.codes))
    first, last = setup.span(locus, setup.reach)
    if constrained:
        bounds = np.stack([*setup.span(locus, len(locus)), first, locus, locus + 1, last + 1])
    else:
        bounds = np.pad(np.stack([first, last]), ((0, 4), (0, 0)))
    padding = (0, setup.data.none + 1 - len(locus))
    row, length = to_row(intervals, movable, constrained, setup.max_clique, setup.data.none)
    arrays = (
        np.float32(setup.alpha),
        np.pad(setup.alone, padding).astype(np.float32),
        np.pad(bounds, ((0, 0), padding)).astype(np.int32),
        np.int32(length),
    )
    return Kernel(starting_at(row), Partial(interval_moves.step, Problem._make([setup.data, *arrays]))), row


def _spliced(setup: SearchSetup, rows: list[State], graphs: list[Graph]) -> State:
    """The best row that switches between rows where they have had the same events and the same are open."""
    event, passed, members = (np.stack(part) for part in list(zip(*rows, strict=True))[:3])
    of_event, of_member = labels(2, KINDS * (setup.data.none + 1))
    cut = np.cumsum(of_event[event], axis=1) + of_member[members].sum(axis=1)
    scores = np.stack(spread(lambda graph: locus_scores(setup.codes, graph, setup.alpha), graphs))
    locus, kind = np.divmod(event, KINDS)
    score = np.where(
        kind == OPEN, np.take_along_axis(scores, locus.clip(max=len(setup.codes) - 1), axis=1), 0
    )
    chain, place = splice_rows(cut, score), np.arange(event.shape[1])
    return State._make([event[chain, place], passed[chain, place], members[chain, :, place].T, rows[0].terms])
