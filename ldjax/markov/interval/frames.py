"""A window's intervals between those of its neighbours.

The line is cut once in each neighbour. The window redraws the ends that lie between the two cuts. An end
beyond a cut is stored as infinity, and an interval wholly beyond one as NaN.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.markov.frames import Frame
from ldjax.markov.interval.intervals import Intervals

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64


def framed(guide: Intervals, frame: Frame | None) -> Intervals:
    """The neighbours' intervals where they overlap the window, and those of `guide` in between."""
    if frame is None or frame.left is None:
        return guide
    loci, overlap = len(guide), 2 * frame.margin
    (low, high), stop = _cuts(frame, loci), loci - overlap * (frame.right is not None)
    intervals = np.empty_like(guide)
    intervals[overlap:stop] = _squeezed(guide[overlap:stop], overlap - 0.5, stop - 0.5)
    left = _moved(frame.left.intervals, overlap - len(frame.left.parents))[-overlap:]
    intervals[:overlap] = np.where(left[:, 1:] < low, np.nan, np.where(left < low, -np.inf, left))
    if frame.right:
        right = _moved(frame.right.intervals, stop)[:overlap]
        intervals[stop:] = np.where(right[:, :1] >= high, np.nan, np.where(right >= high, np.inf, right))
    return intervals


def placed(
    intervals: Intervals, searched: Bool[np.ndarray, " loci"], constrained: bool, frame: Frame | None
) -> Intervals:
    """The same graph with its ends rescaled: locus `v` near `v`, and all between the two cuts."""
    intervals = intervals.copy()
    drawn = np.isfinite(intervals) & searched[:, None]
    if not constrained and (opening := np.flatnonzero(drawn[:, 0])).size:
        ends = intervals[drawn]
        places = [ends.min() - 1, *np.sort(intervals[opening, 0]), ends.max() + 1]
        intervals[drawn] = np.interp(ends, places, [opening[0] - 1, *opening, opening[-1] + 1])
    intervals[drawn] = _squeezed(intervals[drawn], *_cuts(frame, len(intervals)))
    return intervals


def _cuts(frame: Frame | None, loci: int) -> tuple[float, float]:
    """Where the line is cut in the left and right neighbour: a margin in, or past all ends out of sight."""
    low, high = -0.5, loci - 0.5
    if frame and frame.left:
        overlap = 2 * frame.margin
        unseen = _moved(frame.left.intervals, overlap - len(frame.left.parents))[:-overlap]
        low = np.floor(unseen.max(initial=frame.margin - 1) + 0.5) + 0.5
    if frame and frame.right:
        overlap = 2 * frame.margin
        unseen = _moved(frame.right.intervals, loci - overlap)[overlap:]
        high = np.floor(unseen.min(initial=loci - frame.margin) - 0.5) + 0.5
    return low, high


def _moved(intervals: Intervals | None, offset: int) -> Intervals:
    """A neighbour's intervals on the window's own line, with each isolated locus at its own position."""
    assert intervals is not None
    own = np.arange(len(intervals))[:, None]
    return np.where(intervals[:, :1] < intervals[:, 1:], intervals, own) + offset


def _squeezed(ends: Float64[np.ndarray, "*shape"], low: float, high: float) -> Float64[np.ndarray, "*shape"]:
    """The ends in the same order, strictly between two cuts. The loci between the cuts do not move."""
    places = [ends.min(initial=low) - 1, low + 0.25, high - 0.25, ends.max(initial=high) + 1]
    return np.interp(ends, places, [low, low + 0.25, high - 0.25, high])
