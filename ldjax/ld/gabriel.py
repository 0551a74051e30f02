"""Candidate haplotype blocks by the rule of Gabriel et al., as Haploview applies it.

Only markers with a MAF of 5% or more take part. A pair is in *strong LD* if the confidence interval of its D'
starts above 0.70 and reaches 0.98, and shows *recombination* if the interval ends below 0.90. A segment is a
candidate if its two ends are in strong LD, and so are over 95% of its pairs of these two kinds. Segments of
up to four markers have cut-offs of their own.

A sweep moves the segment's end along the map, with running counts of both kinds of pair for each start. It
drops a start once that can no longer pass, so most distant pairs are never looked at.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count, pairwise, starmap
from typing import TYPE_CHECKING

import numpy as np

from ldjax.ld.block_selection import Candidates
from ldjax.ld.confidence import UNDEFINED, Intervals, remembered
from ldjax.ld.markers import Markers, window_stops
from ldjax.ld.statistics import rounded
from ldjax.runtime.devices import spread, threads
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Bool, Int8

_TILE = 96
_COMMON = 0.05
# Bounds of D', in hundredths.
_HIGH, _LOW, _RECOMBINANT = 98, 70, 90
_SHORT_BLOCKS = {2: (80, 20_000), 3: (50, 30_000), 4: (50, np.inf)}
"""By number of markers: the cut on the lower bound, which every pair must pass, and the longest span."""
_STRONG_PER_RECOMBINANT = 19
_LEAST_INFORMATIVE = 6


def gabriel(markers: Markers, since: int, max_bp: float, progress: Progress = silent) -> Candidates:
    """List the candidates that end at locus `since` or later. Each is worth its length in base pairs."""
    is_common = rounded(markers.maf) >= _COMMON
    common = np.flatnonzero(is_common)
    n, begin = len(common), int(np.searchsorted(common, since))
    if begin == n:
        return Candidates(np.zeros((3, 0), np.int64), is_common[since:])
    markers, tiles = markers.take(common), count()
    position, stops = markers.loci.position, window_stops(markers.loci, max_bp)
    # A piece must look back a whole reach, so short inputs stay in one.
    parts = int(np.clip((n - begin) // (4 * max(np.median(stops - np.arange(n)), _TILE)), 1, threads()))
    cuts = [begin + (n - begin) * k // parts for k in range(parts + 1)]

    def advance() -> None:
        progress("finding blocks", min(next(tiles) * _TILE / n, 1))

    work, pieces = partial(_candidates, markers, stops, advance), list(starmap(range, pairwise(cuts)))
    # One piece stays in this thread, whose tables of the last window are still of use.
    first, last = np.concatenate(spread(work, pieces), axis=1) if parts > 1 else work(pieces[0])
    length = position[last] - position[first]
    return Candidates(np.array([common[first], common[last], length]), is_common[since:])


def _bounds(
    markers: Markers,
    intervals: Intervals,
    ends: np.ndarray,
    starts: np.ndarray,
    inside: Bool[np.ndarray, "ends starts"],
) -> tuple[Int8[np.ndarray, "ends starts"], Bool[np.ndarray, "ends starts"]]:
    """Judge the pairs `inside`. Gives the lower bound (-1 if the upper is too low), and the recombinant."""
    low, high = np.full((2, *inside.shape), UNDEFINED, np.int8)
    counts, flags = markers.count(ends, starts).at(inside), markers.counts_major
    labels = flags[ends].repeat(inside.sum(axis=1)), (inside & flags[starts])[inside]
    low[inside], high[inside] = intervals(counts, *labels).T
    low[high < _HIGH] = -1
    return low, (high >= 0) & (high < _RECOMBINANT)


def _candidates(markers: Markers, stops: np.ndarray, advance: Callable[[], None], piece: range) -> np.ndarray:
    """Give the first and last marker of every segment that passes the test and ends in `piece`."""
    n, position = len(markers), markers.loci.position
    intervals, candidates = remembered(below=_RECOMBINANT), []
    # Pairs of each kind inside the segment from each start to the last end that has been seen.
    strong, recombinant = np.zeros((2, n), np.int64)
    near = np.full((n, len(_SHORT_BLOCKS)), -1, np.int8)
    floor = int(np.searchsorted(stops, piece.start, side="right"))
    for at in range(floor, piece.stop, _TILE):
        advance()
        ends = np.arange(at, min(at + _TILE, piece.stop))
        starts = np.arange(floor, ends[-1] + 1)
        inside = (starts < ends[:, None]) & (ends[:, None] < stops[starts])
        low, is_recombinant = _bounds(markers, intervals, ends, starts, inside)
        for gap in range(1, len(_SHORT_BLOCKS) + 1):
            near[ends[ends >= floor + gap], gap - 1] = low.diagonal(at - floor - gap)

        good, bad = (
            total[starts] + kind[:, ::-1].cumsum(axis=1, dtype=np.int32)[:, ::-1].cumsum(axis=0)
            for total, kind in ((strong, low > _LOW), (recombinant, is_recombinant))
        )
        end, start = np.nonzero((low >= _LOW) & (good > _STRONG_PER_RECOMBINANT * bad))
        long = (good[end, start] >= _LEAST_INFORMATIVE) & (ends[end] - starts[start] > len(_SHORT_BLOCKS))
        candidates.append(np.array([starts[start[long]], ends[end[long]]], np.int32))

        # A start is finished once it would fail even if all pairs still to come in its reach were strong.
        strong[starts], recombinant[starts] = good[-1], bad[-1]
        seen, whole = ends[-1] + 1 - starts, stops[starts] - starts
        to_come = (whole * (whole - 1) - seen * (seen - 1)) // 2
        alive = (to_come > 0) & (good[-1] + to_come > _STRONG_PER_RECOMBINANT * bad[-1])
        floor += int((alive | (seen <= len(_SHORT_BLOCKS))).argmax())

    for size, (cut, longest) in _SHORT_BLOCKS.items():
        end = np.flatnonzero(near[:, size - 2] >= _LOW)
        passed = position[end] - position[end - size + 1] <= longest
        for back in range(size - 1):
            passed &= (near[end - back, : size - 1 - back] > cut).all(axis=1)
        candidates.append(np.array([end[passed] - size + 1, end[passed]], np.int32))
    found = np.concatenate(candidates, axis=1)
    return found[:, found[1] >= piece.start]
