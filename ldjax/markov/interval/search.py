"""The search over general and constrained interval graphs: rounds of annealing and splicing."""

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
from ldjax.markov.search_setup import Graph, Job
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
    job: Job, constrained: bool, start: Intervals | None, frame: Frame | None, progress: Progress
) -> tuple[Intervals, list[Graph]]:
    """The best intervals, and the graphs of the best chains of the last round."""
    loci, none = len(job.codes), job.data.none
    intervals = np.repeat(np.arange(loci, dtype=np.float64)[:, None], 2, axis=1)
    if start is None:
        intervals[job.polymorphic] += (-0.25, 0.25)
    else:
        intervals[job.polymorphic] = start[job.polymorphic]
    guide, intervals = intervals, framed(intervals, frame)
    searched = job.polymorphic & ~np.isnan(intervals[:, 0])
    fresh = (intervals == guide).all(axis=1)
    copies = (job.original != np.arange(loci)) & fresh & fresh[job.original]
    done = 0.0
    for number, (share, heat) in enumerate(ROUNDS):
        # Free intervals settle better before the copies crowd in.
        waiting = copies & (not constrained and start is None and number == 0)
        kernel, row = search_kernel(job, intervals, np.flatnonzero(searched & ~waiting), constrained)
        ends, best_seen = anneal(
            kernel,
            chains=job.chains,
            steps=round(share * job.sweeps * row.width / (3 if constrained else 2)),
            temperature=heat * job.temperature,
            seed=(job.seed, number),
            progress=lambda stage, part, done=done, share=share: progress(stage, done + share * part),  # type: ignore[misc]
        )
        done += share
        rows = [row, best_seen, *ends[:SPLICED]]
        graphs = [row_parents(row, loci, none) for row in rows]
        intervals = from_row(_spliced(job, rows, graphs), intervals, constrained)
        intervals[waiting] = intervals[job.original[waiting]].mean(axis=1, keepdims=True) + 0.25
    return intervals, graphs[2:]


def search_kernel(
    job: Job, intervals: Intervals, movable: Int[np.ndarray, " movable"], constrained: bool
) -> tuple[Kernel, State]:
    """The annealing moves of the movable loci, and the row of events from which they start."""
    locus = np.arange(len(job.codes))
    first, last = job.span(locus, job.reach)
    if constrained:
        bounds = np.stack([*job.span(locus, len(locus)), first, locus, locus + 1, last + 1])
    else:
        bounds = np.pad(np.stack([first, last]), ((0, 4), (0, 0)))
    padding = (0, job.data.none + 1 - len(locus))
    row, length = to_row(intervals, movable, constrained, job.max_clique, job.data.none)
    arrays = (
        np.float32(job.alpha),
        np.pad(job.alone, padding).astype(np.float32),
        np.pad(bounds, ((0, 0), padding)).astype(np.int32),
        np.int32(length),
    )
    return Kernel(starting_at(row), Partial(interval_moves.step, Problem._make([job.data, *arrays]))), row


def _spliced(job: Job, rows: list[State], graphs: list[Graph]) -> State:
    """Rows can be cut wherever they have had the same events and hold the same intervals open."""
    event, passed, members = (np.stack(part) for part in list(zip(*rows, strict=True))[:3])
    of_event, of_member = labels(2, KINDS * (job.data.none + 1))
    cut = np.cumsum(of_event[event], axis=1) + of_member[members].sum(axis=1)
    scores = np.stack(spread(lambda graph: locus_scores(job.codes, graph, job.alpha), graphs))
    locus, kind = np.divmod(event, KINDS)
    score = np.where(kind == OPEN, np.take_along_axis(scores, locus.clip(max=len(job.codes) - 1), axis=1), 0)
    chain, place = splice_rows(cut, score), np.arange(event.shape[1])
    return State._make([event[chain, place], passed[chain, place], members[chain, :, place].T, rows[0].terms])
