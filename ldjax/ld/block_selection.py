"""Choosing haplotype blocks among overlapping candidates.

Haploview takes the longest candidate first and drops those that overlap it (`longest_first`). For a network,
dynamic programming finds the disjoint candidates of the highest total worth (`best_cut`). Candidates arrive a
window at a time, and both give the same blocks as if all came at once.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.runtime.windows import Window

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

type Members = list[Int[np.ndarray, " members"]]
"""The loci of each block, in map order."""


class Candidates(NamedTuple):
    """The possible blocks that end in a window's core, with loci counted from the start of its span."""

    segments: np.ndarray
    """Three rows: the first locus, the last, and the worth."""
    eligible: Bool[np.ndarray, " core"]
    """The loci that a block takes in when it spans them."""


def longest_first(windows: list[Window], found: Iterable[Candidates]) -> Members:
    """Take candidates by falling worth, skipping any that overlap one taken. Of equals, the later wins."""
    eligible = np.zeros(windows[-1].stop, bool)
    waiting = np.zeros((3, 0), np.int64)
    taken: list[tuple[int, int]] = []
    # No candidate of a later window starts before that window's span.
    horizons = [*(window.low for window in windows[1:]), windows[-1].stop]
    for window, horizon, new in zip(windows, horizons, found, strict=True):
        eligible[window.start : window.stop] = new.eligible
        waiting = np.hstack([waiting, new.segments + np.array([[window.low], [window.low], [0]])])
        settled, horizon = _settle(waiting, horizon)
        taken += settled
        waiting = waiting[:, waiting[0] >= horizon]
    return _members(taken, eligible)


def _settle(candidates: Int[np.ndarray, "3 candidates"], horizon: int) -> tuple[list[tuple[int, int]], int]:
    """Take the candidates that no later one, starting from `horizon` on, can displace.

    A candidate is undecided if it reaches the horizon, which then moves back to its start: any less worthy
    one that overlaps it is undecided too. Also gives that new horizon.
    """
    first, last, worth = candidates
    base = first.min(initial=horizon)
    used, taken = np.zeros(last.max(initial=base) + 1 - base, bool), []
    order = np.lexsort((last, first, worth))[::-1]
    for at in range(0, len(order), 1024):
        batch = order[at : at + 1024]
        batch = batch[(first[batch] < horizon) & ~(used[first[batch] - base] | used[last[batch] - base])]
        for start, end in zip(first[batch].tolist(), last[batch].tolist(), strict=True):
            if used[start - base] or used[end - base] or used[start - base : end - base].any():
                continue
            if end >= horizon:
                horizon = min(horizon, start)
            else:
                used[start - base : end + 1 - base] = True
                taken.append((start, end))
    return sorted(taken), horizon


def best_cut(windows: list[Window], found: Iterable[Candidates]) -> Members:
    """Choose the disjoint candidates of the highest total worth.

    They must come by last locus, the shortest first. Of choices that tie, the one with the shorter run wins.
    """
    count = windows[-1].stop
    eligible, best, start = np.zeros(count, bool), np.zeros(count + 1), np.arange(count)
    for window, new in zip(windows, found, strict=True):
        eligible[window.start : window.stop] = new.eligible
        (first, last), worth = new.segments[:2].astype(np.int64) + window.low, new.segments[2]
        bounds = np.searchsorted(last, np.arange(window.start, window.stop + 1)).tolist()
        for locus, own in enumerate(starmap(slice, pairwise(bounds)), window.start):
            totals = best[first[own]] + worth[own]
            best[locus + 1] = totals.max(initial=best[locus])
            if best[locus + 1] > best[locus]:
                start[locus] = first[own][totals.argmax()]

    taken, end = [], count - 1
    while end > 0:
        if start[end] < end:
            taken.append((int(start[end]), end))
        end = int(start[end]) - 1
    return _members(taken[::-1], eligible)


def _members(segments: list[tuple[int, int]], eligible: Bool[np.ndarray, " loci"]) -> Members:
    """List the eligible loci of each block, given its first and last locus."""
    return [first + np.flatnonzero(eligible[first : last + 1]) for first, last in segments]
