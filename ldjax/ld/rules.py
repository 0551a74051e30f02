"""Haploview's three rules for blocks. Each gives the members of every block, in map order."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import count

import numpy as np
from jaxtyping import Int

from ldjax.ld.blocks import STRONG
from ldjax.ld.markers import Markers, window_stops
from ldjax.ld.statistics import estimate
from ldjax.progress import Progress, silent

Members = list[Int[np.ndarray, " members"]]

_TILE = 96
_COMMON = 0.05
_GAMETE = 0.01 + 1e-8
# Bounds of D', in hundredths.
_HIGH, _LOW, _RECOMBINANT = 98, 70, 90
_SHORT_BLOCKS = {2: (80, 20_000), 3: (50, 30_000), 4: (50, np.inf)}
"""By number of markers: the cut on the lower bound, which every pair must pass, and the longest span."""
_STRONG_PER_RECOMBINANT = 19
_LEAST_INFORMATIVE = 6


def gabriel(markers: Markers, max_bp: float, progress: Progress = silent) -> Members:
    """Stretches whose ends are in strong LD, as are over 95% of the informative pairs; longest first."""
    from ldjax.devices import cores, spread

    common = np.flatnonzero(_rounded(markers.maf) >= _COMMON)
    if (n := len(common)) < 2:
        return []
    markers, tiles = markers.take(common), count()
    position, stops = markers.loci.position, window_stops(markers.loci, max_bp)
    # A piece must look back a whole window, so short inputs stay in one.
    parts = int(np.clip(n // (8 * max((stops - np.arange(n)).max(), _TILE)), 1, cores()))
    pieces = [range(n * k // parts, n * (k + 1) // parts) for k in range(parts)]

    def advance() -> None:
        progress("finding blocks", min(next(tiles) * _TILE / n, 1))

    first, last = np.concatenate(spread(partial(_candidates, markers, stops, advance), pieces), axis=1)
    return [common[run] for run in _longest_first(first, last, position[last] - position[first])]


def _candidates(markers: Markers, stops: np.ndarray, advance: Callable[[], None], piece: range) -> np.ndarray:
    """The two ends of every stretch that passes Gabriel's test and ends in `piece`, at least."""
    from ldjax.ld.confidence import UNDEFINED, Intervals

    n, position = len(markers), markers.loci.position
    intervals, candidates = Intervals(), []
    # Pairs of each kind inside the stretch from each start to the last end that has been seen.
    strong, recombinant = np.zeros((2, n), np.int64)
    near = np.full((n, len(_SHORT_BLOCKS)), -1, np.int8)
    floor = int(np.searchsorted(stops, piece.start, side="right"))
    for at in range(floor, piece.stop, _TILE):
        advance()
        ends, starts = np.arange(at, min(at + _TILE, n)), np.arange(floor, min(at + _TILE, n))
        inside = (starts < ends[:, None]) & (ends[:, None] < stops[starts])
        low, high = np.full((2, *inside.shape), UNDEFINED, np.int8)
        counts, flags = markers.count(ends, starts).at(inside), markers.counts_major
        labels = flags[ends].repeat(inside.sum(axis=1)), (inside & flags[starts])[inside]
        low[inside], high[inside] = intervals(counts, *labels).T
        low[high < _HIGH] = -1
        for gap in range(1, len(_SHORT_BLOCKS) + 1):
            near[ends[ends >= floor + gap], gap - 1] = low.diagonal(at - floor - gap)

        good, bad = (
            total[starts] + kind[:, ::-1].cumsum(axis=1, dtype=np.int32)[:, ::-1].cumsum(axis=0)
            for total, kind in ((strong, low > _LOW), (recombinant, (high >= 0) & (high < _RECOMBINANT)))
        )
        end, start = np.nonzero((low >= _LOW) & (good > _STRONG_PER_RECOMBINANT * bad))
        long = (good[end, start] >= _LEAST_INFORMATIVE) & (ends[end] - starts[start] > len(_SHORT_BLOCKS))
        candidates.append(np.array([starts[start[long]], ends[end[long]]], np.int32))

        # A start is finished once it would fail even if all pairs still to come in its window were strong.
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
    return np.concatenate(candidates, axis=1)


def four_gamete(markers: Markers, max_bp: float, progress: Progress = silent) -> Members:
    """Stretches in which no pair shows all four haplotypes; those with most loci first."""
    n, stops = len(markers), window_stops(markers.loci, max_bp)
    candidates, floor = [], 0
    for at in range(0, n, _TILE):
        progress("finding blocks", at / n)
        floor = max(floor, int(np.searchsorted(stops, at, side="right")))
        ends, starts = np.arange(at, min(at + _TILE, n)), np.arange(floor, min(at + _TILE, n))
        rarest = estimate(markers.count(ends, starts)).frequencies.min(axis=0)
        inside = (starts < ends[:, None]) & (ends[:, None] < stops[starts])
        floors = np.maximum.accumulate(np.where(inside & (rarest > _GAMETE), starts + 1, floor).max(axis=1))
        end, start = np.nonzero(inside & (rarest <= _GAMETE) & (starts >= floors[:, None]))
        candidates.append(np.array([starts[start], ends[end]], np.int32))
        floor = floors[-1]
    first, last = np.concatenate(candidates, axis=1)
    return _longest_first(first, last, last - first)


def spine(markers: Markers, max_bp: float, progress: Progress = silent) -> Members:
    """Stretches whose two ends are in strong LD with the loci between, from left to right.

    This is what Haploview does, which is looser than its manual: a start may pass one weak pair, and
    `reach` and `passed` carry over from one start or end to the next.
    """
    stops = window_stops(markers.loci, max_bp).tolist()

    @lru_cache(maxsize=1024)
    def tile(row: int, column: int) -> Int[np.ndarray, "rows columns"]:
        counts = markers.count(*(slice(at * _TILE, (at + 1) * _TILE) for at in (row, column)))
        d_prime = _rounded(estimate(counts).d_prime)
        return np.select([d_prime < STRONG, d_prime >= STRONG], [1, 0], -1).astype(np.int8)

    def walk(locus: int, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The loci in a range that have a D' with `locus`, and whether it is weak."""
        for column in range(start // _TILE, -(-stop // _TILE)) if markers.maf[locus] else ():
            row = tile(locus // _TILE, column)[locus % _TILE].tolist()
            for other in range(max(start, column * _TILE), min(stop, (column + 1) * _TILE)):
                if row[other % _TILE] >= 0:
                    yield other, row[other % _TILE]

    found, start, reach, passed = [], 0, 0, 0
    while start < len(markers):
        progress("finding blocks", start / len(markers))
        weak_pairs = 0
        for other, weak in walk(start, start + 1, stops[start]):
            weak_pairs += weak
            reach = other - (weak_pairs > 1)
            if weak_pairs > 1:
                break
        for end in range(reach, start, -1):
            for other, weak in walk(end, start, end):
                weak_pairs += weak
                if weak and weak_pairs > 1:
                    break
                passed = other + 1
            if passed == end:
                found.append(np.arange(start, end + 1))
                start = end
                break
        start += 1
    return found


RULES = {"gabriel": gabriel, "spine": spine, "four-gamete": four_gamete}


def _rounded(values: np.ndarray) -> np.ndarray:
    """To three decimals, as Haploview has them when it applies a threshold."""
    return np.floor(1000 * values + 0.5) / 1000


def _longest_first(first: np.ndarray, last: np.ndarray, length: np.ndarray) -> Members:
    """The candidates that overlap no longer one that was taken. Of equals, the later goes first."""
    used, taken = np.zeros(last.max(initial=0) + 1, bool), []
    order = np.lexsort((last, first, length))[::-1]
    for at in range(0, len(order), 1024):
        batch = order[at : at + 1024]
        batch = batch[~(used[first[batch]] | used[last[batch]])]
        for start, end in zip(first[batch].tolist(), last[batch].tolist(), strict=True):
            if not (used[start] or used[end] or used[start:end].any()):
                used[start : end + 1] = True
                taken.append((start, end))
    return [np.arange(start, end + 1) for start, end in sorted(taken)]
