"""Choosing tag SNPs by pairwise r2.

A tag *covers* the nearby loci with which its r2 reaches a threshold. Finding the fewest tags that cover every
locus is a set cover problem, which is solved greedily.
"""

from __future__ import annotations

import heapq
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.ld.markers import Markers, tiles, window_stops
from ldjax.ld.statistics import estimate
from ldjax.runtime.devices import spread

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

type Mask = Bool[np.ndarray, " loci"]
SLACK = 1e-9
"""So that a pair exactly at a threshold passes it."""
_GROUP = 64


class Links(NamedTuple):
    """The pairs that reach some r2, in both orders, and each varying locus with itself."""

    tag: Int[np.ndarray, " links"]
    other: Int[np.ndarray, " links"]
    r2: Float[np.ndarray, " links"]


def strong_links(markers: Markers, max_bp: float, least: float) -> Links:
    """Find the pairs within `max_bp` whose r2 is at least `least`.

    r2 is at most exp(-d) where two |log odds| lie d apart, so only loci of like frequency are compared.
    """
    stops, reach = window_stops(markers.loci, max_bp), -np.log(max(0.999 * least - SLACK, 1e-300))

    def among(rows: np.ndarray) -> list[Links]:
        near = np.arange(rows[0], stops[rows[-1]])
        (low, high), found = markers.rarity(near), []
        for group in np.split(low[: len(rows)].argsort(), range(_GROUP, len(rows), _GROUP)):
            alike = (low <= high[group].max() + reach) & (high >= low[group].min() - reach)
            first, second, counts = markers.pairs(near[group], near[alike], stops, least)
            kept = (r2 := estimate(counts).r ** 2) >= least - SLACK
            found.append(Links(first[kept].astype(np.int32), second[kept].astype(np.int32), r2[kept]))
        return found

    own = np.flatnonzero(markers.maf > 0).astype(np.int32)
    parts = chain.from_iterable(spread(among, tiles(len(markers), 8 * _GROUP)))
    first, second, r2 = map(np.concatenate, zip(*parts, strict=True))
    return Links(np.r_[own, first, second], np.r_[own, second, first], np.r_[np.ones(len(own)), r2, r2])


def pairwise_tags(links: Links, budget: int, forced: Mask, allowed: Mask) -> Mask:
    """Choose tags greedily: next the one that covers most new loci, and the earliest of equals."""
    n, (tag, other, _) = len(forced), links
    covers = np.split(other[np.argsort(tag, kind="stable")], np.bincount(tag, minlength=n).cumsum()[:-1])
    times, taken = np.bincount(other[forced[tag]], minlength=n), forced.copy()
    heap = sorted((-len(covers[v]), v) for v in np.flatnonzero(allowed & ~forced).tolist())
    count = forced.sum()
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
    markers: Markers, max_bp: float, taken: Mask, links: Links | None = None
) -> tuple[Int[np.ndarray, " loci"], Float[np.ndarray, " loci"]]:
    """Give each locus's best tag within `max_bp`, or -1, and their r2, or NaN if it is monomorphic.

    A locus that `links` joins to a tag needs no search.
    """
    best, reached = np.full(len(markers), -1), np.zeros(len(markers))
    tags, stops = np.flatnonzero(taken), window_stops(markers.loci, max_bp)
    ends = stops[tags]
    if links is not None:
        useful = taken[links.tag] & (links.r2 > 0)
        tag, other, r2 = (column[useful] for column in links)
        order = np.lexsort((tag, -r2, other))
        top = order[np.diff(other[order], prepend=-1) > 0]
        best[other[top]], reached[other[top]] = tag[top], r2[top]
    unknown = (best < 0) & (markers.maf > 0)

    def fill(rows: np.ndarray) -> None:
        near = tags[np.searchsorted(ends, rows[0], "right") : np.searchsorted(tags, stops[rows[-1]])]
        if len(near):
            inside = (near < stops[rows, None]) & (rows[:, None] < stops[near])
            r2 = np.nan_to_num(estimate(markers.count(rows, near)).r ** 2) * inside
            best[rows], reached[rows] = np.where(r2.any(axis=1), near[r2.argmax(axis=1)], -1), r2.max(axis=1)

    spread(fill, (rows[unknown[rows]] for rows in tiles(len(markers)) if unknown[rows].any()))
    best[tags], reached[tags] = tags, 1
    return best, np.where(markers.maf > 0, reached, np.nan)
