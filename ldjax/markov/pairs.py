"""Screening pairs of loci before a search.

The *gain* of a pair is what its edge would add to the score of the empty graph: the pair's mutual information
times the haplotypes, less the penalty. The gains tell how far LD reaches, which partners each locus should
propose, and the best graph without cycles (the Chow-Liu forest), from which chains start.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import jax
import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ldjax.runtime.devices import spread
from ldjax.scores.counting import Packed
from ldjax.scores.families import biallelic_gains, family_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int, Int32

MIN_REACH, MAX_REACH = 64, 4096
"""Bounds on the default reach. Pairs further apart than the upper one are never screened."""
_REACHES = MIN_REACH << np.arange((MAX_REACH // MIN_REACH).bit_length())
PROBED = 3 * MAX_REACH
"""Loci in a segment from which the default reach is judged."""
PARTNERS = 24
TILE = 256
_ROW = 1024
WINDOW = 16384
"""Loci screened at a time, which bounds the memory."""

Edges = list[tuple[float, int, int]]
"""Gain, and two loci."""

_family_scores = jax.jit(family_scores)


def gains(
    data: Packed, alpha: float, left: Int[np.ndarray, " left"], right: Int[np.ndarray, " right"]
) -> Float32[np.ndarray, "left right"]:
    """What each edge would add to the empty graph. At most `TILE` loci on the left."""
    rows, columns = _pad(left, TILE, data.none), _pad(right, TILE, data.none)
    price = np.float32(alpha)
    tiles = [biallelic_gains(data, price, rows, tile) for tile in columns.reshape(-1, TILE)]
    found = np.concatenate(tiles, axis=1)[: len(left), : len(right)]
    if data.bits > 1:
        multi = np.asarray(data.levels) > 2
        row, column = np.nonzero(multi[left, None] | multi[right])
        alone = _given(data, price, left, np.full_like(left, data.none), np.full(len(left), -np.inf))[row]
        found[row, column] = _given(data, price, left[row], right[column], alone) - alone
    return found


def choose_reach(data: Packed, alpha: float, contig: Int[np.ndarray, " loci"]) -> int:
    """The default reach, from the gains of a few samples of loci."""
    if len(contig) <= MIN_REACH:
        return MIN_REACH
    return reach_of(spread(partial(gains_by_reach, data, alpha, contig), probe_centres(len(contig))))


def probe_centres(loci: int) -> list[int]:
    """The loci around which the default reach is judged: up to four, evenly spread."""
    probes = min(4, -(-loci // (2 * MAX_REACH)))
    return [(2 * i + 1) * loci // (2 * probes) for i in range(probes)]


def gains_by_reach(
    data: Packed, alpha: float, contig: Int[np.ndarray, " loci"], centre: int
) -> Float32[np.ndarray, " reaches"]:
    """What a sample of the loci about `centre` gain from their best partners within each default reach."""
    right = np.arange(max(centre - PROBED // 2, 0), min(centre + PROBED // 2, len(contig)))
    near = right[abs(right - centre) <= MAX_REACH // 2]
    left = near[:: -(-len(near) // TILE)]
    found = gains(data, alpha, left, right).clip(0) * (contig[left, None] == contig[right])
    found[np.arange(len(left)), left - right[0]] = 0
    around = sliding_window_view(np.pad(found, ((0, 0), (MAX_REACH, MAX_REACH))), 2 * MAX_REACH + 1, axis=1)
    band = around[np.arange(len(left)), left - right[0]]
    # Several partners, since the best is often a perfect proxy next door.
    within = (band[:, MAX_REACH - reach : MAX_REACH + reach + 1] for reach in _REACHES)
    return np.array([np.sort(gain, axis=1)[:, -8:].sum() for gain in within])


def reach_of(probes: list[Float32[np.ndarray, " reaches"]]) -> int:
    """The shortest reach, a power of two, past which the probed loci find little better partners."""
    total = np.array(probes, np.float64).sum(axis=0)
    return int(_REACHES[np.argmax(total >= 0.998 * total[-1])])


def screen(
    data: Packed,
    alpha: float,
    contig: Int[np.ndarray, " loci"],
    reach: int,
    eligible: Bool[np.ndarray, " loci"],
    forest: bool,
) -> tuple[Edges, Int32[np.ndarray, "loci partners"]]:
    """Edges that include the Chow-Liu forest's, if wanted, and each locus's best eligible partners."""
    loci = len(contig)
    reach = max(min(reach, MAX_REACH, loci - 1), 1)
    edges: Edges = []
    partners = []
    for start in range(0, loci, WINDOW):
        stop = min(start + WINDOW, loci)
        low, high = max(start - reach, 0), min(stop + reach, loci)
        behind, ahead = _band(data, alpha, contig, low, high, reach)
        if forest:
            edges += [(gain, low + u, low + v) for gain, u, v in _band_forest(behind, ahead)]
        allowed = sliding_window_view(np.pad(eligible, reach), 2 * reach + 1)[low:high]
        strips = np.array_split(np.arange(start, stop) - low, -(-(stop - start) // TILE))
        partners += [low + best for best in spread(partial(_best_partners, behind, ahead, allowed), strips)]
    return edges, np.concatenate(partners).astype(np.int32)


def best_forest(loci: int, edges: Edges) -> tuple[Int32[np.ndarray, " loci"], float]:
    """Each locus's parent, or -1, in the heaviest forest, and its weight. Ties go to the lower loci."""
    gain, u, v = np.array(edges).reshape(-1, 3).T
    one, other = np.concatenate([u, v]).astype(np.int64), np.concatenate([v, u]).astype(np.int64)
    # Of two edges between the same loci, the better is written last.
    order = np.lexsort((np.tile(gain, 2), one))
    start = np.searchsorted(one[order], np.arange(loci + 1)).tolist()
    other, gain = other[order], np.tile(gain, 2)[order].astype(np.float32)

    def improving(locus: int, bar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near, gains = other[start[locus] : start[locus + 1]], gain[start[locus] : start[locus + 1]]
        better = gains > bar[near]
        return near[better], gains[better]

    parent, weight = _prim(loci, improving)
    return parent, float(weight.sum(dtype=np.float64))


def _prim(
    loci: int, improving: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> tuple[Int32[np.ndarray, " loci"], Float32[np.ndarray, " loci"]]:
    """Each locus's parent in the heaviest forest, or -1, and the gain of that edge, by Prim's algorithm.

    `improving(locus, bar)` gives the neighbours whose edges to the locus beat their `bar`, and those gains.
    """
    parent, weight, bar = np.full(loci, -1, np.int32), np.zeros(loci, np.float32), np.zeros(loci, np.float32)
    # The best offer to each locus outside the forest, in rows, whose maxima keep a step from scanning all.
    best = np.pad(bar, (0, -loci % _ROW), constant_values=-np.inf)
    rows = best.reshape(-1, _ROW)
    top = rows.max(axis=1)
    for _ in range(loci):
        row = int(top.argmax())
        locus = _ROW * row + int(rows[row].argmax())
        weight[locus], best[locus], bar[locus] = best[locus], -np.inf, np.inf
        near, gains = improving(locus, bar)
        best[near] = bar[near] = gains
        parent[near] = locus
        top[row] = rows[row, rows[row].argmax()]
        np.maximum.at(top, near // _ROW, gains)
    return parent, weight


def _pad(values: np.ndarray, multiple: int, fill: float, kind: type = np.int32) -> np.ndarray:
    return np.append(values, np.full(-len(values) % multiple, fill)).astype(kind)


def _given(
    data: Packed, alpha: np.float32, child: np.ndarray, parent: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """Scores of loci that have one parent each."""
    batch = 16 * TILE
    columns = (
        _pad(child, batch, data.none),
        _pad(parent, batch, data.none),
        _pad(floor, batch, np.inf, np.float32),
    )
    batches = zip(*(column.reshape(-1, batch) for column in columns), strict=True)
    scores = [_family_scores(data, alpha, c, p[None], f) for c, p, f in batches]
    return np.concatenate([np.zeros(0, np.float32), *scores])[: len(child)]


def _band(
    data: Packed, alpha: float, contig: Int[np.ndarray, " loci"], low: int, high: int, reach: int
) -> tuple[Float32[np.ndarray, "window reach"], Float32[np.ndarray, "window reach"]]:
    """Gains of the loci from `low` to `high` with those of them just behind and just ahead, in map order."""
    band = np.full((reach + high - low, reach), -np.inf, np.float32)
    item = band.itemsize

    def fill(start: int) -> None:
        right = np.arange(start, min(start + TILE + reach, high))
        left = right[:TILE]
        strip = np.full((len(left), TILE + reach), -np.inf, np.float32)
        same = contig[left, None] == contig[right]
        np.copyto(strip[:, : len(right)], gains(data, alpha, left, right), where=same)
        band[reach + left - low] = as_strided(
            strip[:, 1:], (len(left), reach), (strip.strides[0] + item, item)
        )

    spread(fill, range(low, high, TILE))
    behind = as_strided(band[:, -1:], (high - low, reach), (reach * item, (reach - 1) * item))
    return behind, band[reach:]


def _band_forest(
    behind: Float32[np.ndarray, "loci reach"], ahead: Float32[np.ndarray, "loci reach"]
) -> Edges:
    """The heaviest forest of a dense band."""
    loci, reach = ahead.shape
    row = np.full(2 * reach + 1, -np.inf, np.float32)

    def improving(locus: int, bar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        row[:reach], row[reach + 1 :] = behind[locus], ahead[locus]
        first, stop = max(locus - reach, 0), min(locus + reach + 1, loci)
        gains = row[first - locus + reach : stop - locus + reach]
        better = (gains > bar[first:stop]).nonzero()[0]
        return better + first, gains[better]

    parent, weight = _prim(loci, improving)
    return [edge for edge in zip(weight.tolist(), parent.tolist(), range(loci), strict=True) if edge[1] >= 0]


def _best_partners(
    behind: Float32[np.ndarray, "loci reach"],
    ahead: Float32[np.ndarray, "loci reach"],
    allowed: Bool[np.ndarray, "loci span"],
    strip: Int[np.ndarray, " strip"],
) -> Int[np.ndarray, "strip partners"]:
    """The loci with which each of a strip gains most, repeated if they are few; itself if there are none."""
    rows, reach = slice(strip[0], strip[-1] + 1), ahead.shape[1]
    loss = -np.concatenate([behind[rows], np.full((len(strip), 1), -np.inf, np.float32), ahead[rows]], axis=1)
    loss[~allowed[rows]] = np.inf
    # The last one kept is a matter of value alone, so that ties do not depend on how NumPy partitions.
    kept = min(PARTNERS, 2 * reach)
    row, column = np.nonzero(
        (loss <= np.partition(loss, kept - 1, axis=1)[:, kept - 1 : kept]) & (loss < np.inf)
    )
    order = np.lexsort((abs(column - reach), loss[row, column], row))
    count = np.bincount(row, minlength=len(strip))[:, None]
    pick = np.cumsum(count)[:, None] - count + np.arange(PARTNERS) % count.clip(1)
    return strip[:, None] + np.where(count > 0, np.append(column[order], 0)[pick] - reach, 0)
