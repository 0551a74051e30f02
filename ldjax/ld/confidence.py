"""The 90% confidence interval of D', as Gabriel et al. define it and Haploview computes it.

With the allele frequencies held at their estimates, the likelihood of a pair's genotypes is evaluated at D' =
0, 0.01, ..., 1. The bounds cut off 5% of its total at each end.

That is 101 likelihoods for each of millions of pairs, so two shortcuts come first: pairs with the same counts
share a cached result, and a cheap bound dismisses pairs that are plainly in weak LD.
"""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.ld.markers import Counts
from ldjax.ld.statistics import FLOOR, estimate
from ldjax.runtime.devices import ONE_CORE

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int8

UNDEFINED = -128
"""Both bounds of a pair in which a locus does not vary."""
_TAIL = 0.05
_BATCH = 512
_SLOT_BITS = 21
# Five counts up to this make one 64-bit key.
_KEY_BASE = 2**12
_USED = 2**17


class Intervals:
    """Gives pairs' bounds of D' in hundredths, from a hash table of recently seen counts if it can.

    With `below`, both bounds may be given as 0 where the upper one is surely less than that.

    A slot is one word, so threads share them without a lock. The hash is one-to-one and its top bits choose
    the slot, so the word needs only the rest of them; beneath lie `_USED` and the first 17 bits of `bounds`.
    """

    def __init__(self, below: int | None = None) -> None:
        self._below = below
        self._slots = np.zeros(2**_SLOT_BITS, np.uint64)

    def __call__(self, counts: Counts, first: np.ndarray, second: np.ndarray) -> Int8[np.ndarray, "pairs 2"]:
        """`first` and `second` say for each pair whether that locus's counted allele is its commonest."""
        rarer, commoner = np.minimum(counts.first, counts.second), np.maximum(counts.first, counts.second)
        found = self._remembered(counts._replace(first=rarer, second=commoner))
        # At D = 0 the labels of the alleles decide the side, and PLINK labels by ALT, not by frequency.
        if len(tied := np.flatnonzero(found[:, 2] > 0)):
            found[tied] = self._remembered(counts.at(tied).relabelled(first[tied], second[tied]))
        return found[:, :2]

    def _remembered(self, counts: Counts) -> Int8[np.ndarray, "pairs 4"]:
        """As `bounds`, computing only the tables of counts that are not cached."""
        if np.max(counts.total, initial=0) >= _KEY_BASE:
            return bounds(counts, self._below)
        keys = np.zeros(len(counts.both), np.uint64)
        for each in counts:
            keys = keys * _KEY_BASE + each.astype(np.int32).view(np.uint32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        slots, marks = (keys >> 64 - _SLOT_BITS).view(np.int64), keys << _SLOT_BITS | _USED
        found = self._slots.take(slots) ^ marks
        if len(new := np.flatnonzero(found >= _USED)):
            _, example, which = np.unique(keys[new], return_index=True, return_inverse=True)
            found[new] = bounds(counts.at(new[example]), self._below).view("<u4")[which, 0] % _USED
            self._slots[slots[new]] = marks[new] | found[new]
        return found.astype("<u4")[:, None].view(np.int8)


remembered = cache(Intervals)
"""Gives this process's `Intervals`, whose cache lasts from one window to the next."""


def bounds(counts: Counts, below: int | None = None) -> Int8[np.ndarray, "pairs 4"]:
    """Give each pair's two bounds, whether EM found D = 0, and padding. Close calls are redone in float64."""
    p, q, d = estimate(counts)
    cells = counts.cells()
    cells, q = np.where(d < 0, cells[[1, 0, 3, 2]], cells), np.where(d < 0, 1 - q, q)
    independent = np.array([p * q, p * (1 - q), (1 - p) * q, (1 - p) * (1 - q)])
    steps = np.array([[1], [-1], [-1], [1]]) * np.minimum(independent[1], independent[2])
    tables = np.concatenate([cells, independent + steps, steps, counts.unresolved[None]])
    found = np.full((len(d), 4), UNDEFINED, np.int8)
    found[:, 2] = (abs(d) < 1e-12) & (counts.unresolved > 0)
    todo = np.flatnonzero(~np.isnan(d))
    if below is not None:
        sure = _surely_below(tables[:, todo], abs(d[todo]) / steps[0, todo], below)
        found[todo[sure], :2], todo = 0, todo[~sure]
    for dtype, size in (np.float32, _BATCH), (np.float64, _BATCH // 64):
        if not len(todo):
            break
        batches = tables[:, np.resize(todo, (-(-len(todo) // size), size))].swapaxes(0, 1).astype(dtype, "C")
        with jax.enable_x64(dtype is np.float64):
            results = [_bounds(batch) for batch in batches]
            low, high, margin = np.concatenate(results, axis=1)[:, : len(todo)]
        found[todo, 0], found[todo, 1] = low, high
        # A log-likelihood is good to a few units in the last place for each haplotype.
        todo = todo[margin < 1e-6 * (counts.total[todo] + 20)]
    return found


def _surely_below(
    tables: Float[np.ndarray, "13 pairs"], d_prime: Float[np.ndarray, " pairs"], high: int
) -> Bool[np.ndarray, " pairs"]:
    """Mark the pairs for which two points of the grid prove the upper bound to be under `high`.

    From the tail's first point on, the log-likelihood lies under a line: the tangent of its concave part,
    plus the chord of the double heterozygotes' convex frequency. That bounds the tail's mass by a geometric
    series, and the point nearest the estimate bounds the rest from below.
    """
    cells, complete, steps, unresolved = tables[:4], tables[4:8], tables[8:12], tables[12]
    first = (high - 1) / 100

    def at(point: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        f = np.maximum(complete - (1 - point) * steps, FLOOR)
        double = f[0] * f[3] + f[1] * f[2]
        return (cells * np.log(f)).sum(axis=0) + unresolved * np.log(double), f, double

    edge, f, double = at(first)
    chord = ((complete[0] * complete[3] + complete[1] * complete[2]) / double - 1) / (1 - first)
    slope = (cells * steps / f).sum(axis=0) + unresolved * chord
    tail = np.minimum(102 - high, -1 / np.expm1(np.minimum(slope, -1e-9) / 100))
    peak = at(np.minimum(d_prime.round(2), first - 0.01))[0]
    return (slope < 0) & (peak - edge > np.log(tail * (1 / _TAIL - 1)) + 0.01)


@partial(jax.jit, compiler_options=ONE_CORE)
def _bounds(tables: Float[Array, "13 pairs"]) -> Float[Array, "3 pairs"]:
    """Give the lower and upper bounds, and how near either came to moving, as a share of the tail's mass.

    The rows of `tables` are four each of resolved counts, haplotype frequencies at D' = 1 and their change
    from D' = 0, and then the double heterozygotes.
    """
    cells, complete, steps, unresolved = tables[:4], tables[4:8], tables[8:12], tables[12]
    short = np.linspace(1, 0, 101, dtype=tables.dtype)[:, None]
    f = [jnp.maximum(complete[k] - short * steps[k], FLOOR) for k in range(4)]
    logs = sum(cells[k] * jnp.log(f[k]) for k in range(4)) + unresolved * jnp.log(f[0] * f[3] + f[1] * f[2])
    # Twice as fast as cumsum on a CPU.
    _, mass = jax.lax.scan(lambda a, b: (a + b, a + b), 0 * unresolved, jnp.exp(logs - logs.max(axis=0)))
    below = mass / (_TAIL * mass[-1])
    above = 1 / _TAIL - below
    low, high = (below <= 1).sum(axis=0) - 1, jnp.minimum((above > 1).sum(axis=0) + 1, 100)
    return jnp.stack([low, high, jnp.minimum(abs(below - 1), abs(above - 1)).min(axis=0)])
