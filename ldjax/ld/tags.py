"""Tag SNPs that stand for others one at a time."""

import heapq

import numpy as np

from ldjax.ld.markers import Markers, window_stops
from ldjax.ld.statistics import estimate
from ldjax.shapes import Bool, Float, Int

Mask = Bool[np.ndarray, " loci"]
SLACK = 1e-9
"""So that a pair exactly at a threshold passes it."""


def pairwise_tags(
    markers: Markers, max_bp: float, r2: float, budget: int, forced: Mask, allowed: Mask
) -> Mask:
    """Greedy cover: the next tag is the one that brings most loci to `r2`, the earliest of equals."""
    n, own = len(markers), np.flatnonzero(markers.maf > 0)
    links = [np.array([own, own], np.int32)]
    for first, second, counts in markers.window(max_bp, r2=r2):
        pairs = np.array([first, second], np.int32)[:, estimate(counts).r ** 2 >= r2 - SLACK]
        links += pairs, pairs[::-1]
    tag, other = np.concatenate(links, axis=1)
    covers = np.split(other[np.argsort(tag, kind="stable")], np.bincount(tag, minlength=n).cumsum()[:-1])
    times, taken = np.bincount(other[forced[tag]], minlength=n), forced.copy()
    heap, count = (
        sorted((-len(covers[v]), v) for v in np.flatnonzero(allowed & ~forced).tolist()),
        forced.sum(),
    )
    while heap and count < budget:
        promised, v = heapq.heappop(heap)
        gain = int(np.count_nonzero(times[covers[v]] == 0))
        if gain and gain == -promised:
            times[covers[v]] += 1
            taken[v], count = True, count + 1
        elif gain:
            heapq.heappush(heap, (-gain, v))
    for v in np.flatnonzero(taken & ~forced).tolist():  # Later tags may have made one needless.
        if (times[covers[v]] > 1).all():
            times[covers[v]] -= 1
            taken[v] = False
    return taken


def best_tags(
    markers: Markers, max_bp: float, taken: Mask
) -> tuple[Int[np.ndarray, " loci"], Float[np.ndarray, " loci"]]:
    """Each locus's best tag within `max_bp`, or -1, and their r2, which is NaN at a monomorphic locus."""
    best, reached, stops = (
        np.full(len(markers), -1),
        np.zeros(len(markers)),
        window_stops(markers.loci, max_bp),
    )
    tags = np.flatnonzero(taken)
    for at in range(0, len(markers), 128):
        rows = np.arange(at, min(at + 128, len(markers)))
        near = tags[(stops[tags] > at) & (tags < stops[rows[-1]])]
        if len(near):
            inside = (near < stops[rows, None]) & (rows[:, None] < stops[near])
            r2 = np.nan_to_num(estimate(markers.count(rows, near)).r ** 2) * inside
            best[rows], reached[rows] = np.where(r2.any(axis=1), near[r2.argmax(axis=1)], -1), r2.max(axis=1)
    best[tags], reached[tags] = tags, 1
    return best, np.where(markers.maf > 0, reached, np.nan)
