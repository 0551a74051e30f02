"""Haploview's four-gamete and solid spine rules for haplotype blocks, on one window.

Without recombination or repeated mutation, two SNPs show at most three of their four possible haplotypes. The
four-gamete rule allows a block only if no pair in it shows all four at over 1%. The solid spine rule asks
that a block's first and last loci have a D' of 0.8 with those between, which need not with each other.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.ld.block_selection import Candidates
from ldjax.ld.blocks import STRONG
from ldjax.ld.markers import Markers, window_stops
from ldjax.ld.statistics import estimate, rounded
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Int

RULES = "gabriel", "spine", "four-gamete"
_TILE = 96
_GAMETE = 0.01 + 1e-8


def four_gamete(markers: Markers, since: int, max_bp: float, progress: Progress = silent) -> Candidates:
    """List the segments that end at `since` or later, in which no pair shows all four haplotypes."""
    n, stops = len(markers), window_stops(markers.loci, max_bp)
    candidates, floor = [], 0
    for at in range(0, n, _TILE):
        progress("finding blocks", at / n)
        floor = max(floor, int(np.searchsorted(stops, at, side="right")))
        ends, starts = np.arange(at, min(at + _TILE, n)), np.arange(floor, min(at + _TILE, n))
        rarest = estimate(markers.count(ends, starts)).frequencies.min(axis=0)
        inside = (starts < ends[:, None]) & (ends[:, None] < stops[starts])
        floors = np.maximum.accumulate(np.where(inside & (rarest > _GAMETE), starts + 1, floor).max(axis=1))
        unbroken = inside & (rarest <= _GAMETE) & (starts >= floors[:, None])
        end, start = np.nonzero(unbroken & (ends[:, None] >= since))
        candidates.append(np.array([starts[start], ends[end]], np.int32))
        floor = floors[-1]
    first, last = np.concatenate(candidates, axis=1)
    return Candidates(np.array([first, last, last - first]), np.ones(n - since, bool))


class SpineState(NamedTuple):
    """The state of the spine rule: the next block's first locus, and two marks as offsets from it.

    `reach` is the farthest end worth trying, and `passed` is how far an end's own check has got.
    """

    start: int
    reach: int = 0
    passed: int = 0

    def moved(self, loci: int) -> SpineState:
        return self._replace(start=self.start + loci)


class Spines(NamedTuple):
    """The blocks that start in a window's core, and the rule's state on entering and leaving it."""

    entry: SpineState
    segments: Int[np.ndarray, "blocks 2"]
    exit: SpineState


def spine(
    markers: Markers, state: SpineState, core: slice, max_bp: float, progress: Progress = silent
) -> Spines:
    """Find the solid spine blocks from `state` to the core's end.

    This is what Haploview does, which is looser than its manual: a start may pass one weak pair, and `reach`
    and `passed` carry over from one start or end to the next.
    """
    stops = window_stops(markers.loci, max_bp).tolist()

    @lru_cache(maxsize=1024)
    def tile(row: int, column: int) -> Int[np.ndarray, "rows columns"]:
        """Mark each pair of a square of loci as weak (1), strong (0) or without a D' (-1)."""
        counts = markers.count(*(slice(at * _TILE, (at + 1) * _TILE) for at in (row, column)))
        d_prime = rounded(estimate(counts).d_prime)
        return np.select([d_prime < STRONG, d_prime >= STRONG], [1, 0], -1).astype(np.int8)

    def walk(locus: int, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yield the loci in a range that have a D' with `locus`, and whether it is weak."""
        for column in range(start // _TILE, -(-stop // _TILE)) if markers.maf[locus] else ():
            row = tile(locus // _TILE, column)[locus % _TILE].tolist()
            for other in range(max(start, column * _TILE), min(stop, (column + 1) * _TILE)):
                if row[other % _TILE] >= 0:
                    yield other, row[other % _TILE]

    def run(state: SpineState, until: int) -> tuple[list[tuple[int, int]], SpineState]:
        found, start = [], state.start
        reach, passed = start + state.reach, start + state.passed
        while start < until:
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
                    found.append((start, end))
                    start = end
                    break
            start += 1
        # Marks that lie behind the start can have no effect.
        return found, SpineState(start, max(reach - start, 0), max(passed - start, 0))

    _, entry = run(state, core.start)
    found, left = run(entry, core.stop)
    return Spines(entry, np.array(found, np.int64).reshape(-1, 2), left)
