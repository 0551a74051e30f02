"""Sets of intervals on the host, and their form on the device."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.markov.interval.moves import CLOSE, KINDS, OPEN, PASS, State
from ldjax.scores.counting import padded_size

if TYPE_CHECKING:
    from jaxtyping import Float64, Int, Int32

type Intervals = Float64[np.ndarray, "loci 2"]
"""Each locus's two ends; equal for an isolated locus. In the constrained class, locus `v` lies at `v`."""
WIDTH = 128
"""Events in a window: how far an end can jump in one move."""


def graph_of(intervals: Intervals, slots: int) -> Int32[np.ndarray, "loci slots"]:
    """The interval graph: a locus's parents are the intervals that are open where its own opens."""
    from intervaltree import IntervalTree

    spans = [(left, right, locus) for locus, (left, right) in enumerate(intervals.tolist()) if left < right]
    tree = IntervalTree.from_tuples(spans)
    parents = np.full((len(intervals), slots), -1, np.int32)
    for left, _, locus in spans:
        earlier = sorted(other.data for other in tree.at(left) if (other.begin, other.data) < (left, locus))
        parents[locus, : len(earlier)] = earlier
    return parents


def to_row(
    intervals: Intervals, movable: Int[np.ndarray, " movable"], constrained: bool, slots: int, none: int
) -> tuple[State, int]:
    """The row of events of the movable loci, and their number."""
    points = np.arange(len(intervals) if constrained else 0)
    event = np.concatenate([KINDS * movable + OPEN, KINDS * points + PASS, KINDS * movable + CLOSE])
    place = np.concatenate([intervals[movable, 0], points, intervals[movable, 1]])
    # An infinite end has no event: its interval stays open throughout the padding.
    order = np.argsort(place, kind="stable")
    event = event[order[np.isfinite(place[order])]]
    width = min(WIDTH, padded_size(len(event) + 1))
    size = width * (-(-padded_size(len(event)) // width) + 2)
    members = np.full((size, slots), none, np.int32)
    joined = (intervals[:, 0] < intervals[:, 1]).tolist()
    now = movable[intervals[movable, 0] == -np.inf].tolist()
    members[:width, : len(now)] = now
    for index, code in enumerate(event.tolist()):
        locus, kind = divmod(code, KINDS)
        if joined[locus] and kind != PASS:
            (now.append if kind == OPEN else now.remove)(locus)
        members[width + index, : len(now)] = now
    members[width + len(event) :, : len(now)] = now
    row = np.pad(event, (width, size - width - len(event)), constant_values=KINDS * none + PASS + 1)
    passed = np.cumsum(row % KINDS == PASS)
    gain = np.zeros(size // width - 1, np.float32)
    return State._make([row.astype(np.int32), passed.astype(np.int32), members.T, gain]), len(event)


def from_row(row: State, intervals: Intervals, constrained: bool) -> Intervals:
    """`intervals`, with the loci of the row where the row has them."""
    locus, kind = np.divmod(np.asarray(row.event), KINDS)
    place = np.arange(len(locus), dtype=np.float64)
    if constrained:
        place = np.interp(
            place, [0, *np.flatnonzero(kind == PASS), len(locus)], np.arange(-1, len(intervals) + 1)
        )
    moved = intervals.copy()
    for end in OPEN, CLOSE:
        moved[locus[kind == end], end] = place[kind == end]
    isolated = np.setdiff1d(locus[kind == OPEN], np.asarray(row.open))
    moved[isolated, 1] = moved[isolated, 0]
    return moved


def row_parents(row: State, loci: int, none: int) -> Int32[np.ndarray, "loci slots"]:
    """The same graph as `graph_of`, read off the row."""
    locus, kind = np.divmod(np.asarray(row.event), KINDS)
    members = np.asarray(row.open)
    opening = np.flatnonzero((kind == OPEN) & (members == locus).any(axis=0))
    parents = np.full((loci, len(members) - 1), -1, np.int32)
    parents[locus[opening]] = np.where(members == none, -1, members)[:-1, opening - 1].T
    return parents
