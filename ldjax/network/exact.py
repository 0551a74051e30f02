"""The best network of all, by dynamic programming over sets of loci (Silander and Myllymaki 2006).

Every network has a locus without children. So the best network on a set of loci is the best on that set less
one locus, plus that locus with its best parents among the rest. Going through all sets, from small to large,
gives the optimum, in time that doubles with every locus.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.network.problem import Problem
from ldjax.runtime.devices import spread
from ldjax.runtime.progress import Progress
from ldjax.scores.bde import IMPOSSIBLE, Scorer, set_scores
from ldjax.scores.partitions import partition, refine, sum_by_cell

if TYPE_CHECKING:
    from jaxtyping import Int

MAX_LOCI = 22
"""Polymorphic loci on one contig. Time and memory double with each; 22 take under 1 GB."""
_LOW_LOCI = 5
_SETS_AT_ONCE = 64


def exact(problem: Problem, progress: Progress) -> Int[np.ndarray, "loci slots"]:
    """Each locus's parents in the best network. Of ties, edges point along the map, from near parents."""
    parents = np.full((len(problem), problem.max_parents), -1, np.int32)
    for part in problem.panel.loci.contig_slices():
        progress("searching all networks", part.start / len(problem))
        loci = part.start + np.flatnonzero(problem.polymorphic[part])
        if len(loci) > 1:
            for locus, chosen in _best_network(problem, loci):
                parents[locus, : len(chosen)] = chosen
    progress("searching all networks", 1.0)
    return parents


@jax.jit
def _score_sets(scorer: Scorer, high: Int[Array, " bases"]) -> Int[Array, "bases low_sets"]:
    """F of each base set, given as bits for the loci past the first few, with every set of those few."""
    cells = len(scorer.weights)
    loci = jnp.arange(_LOW_LOCI, MAX_LOCI, dtype=jnp.int32)

    def with_low_sets(bits: Array) -> Array:
        inside = (bits >> (loci - _LOW_LOCI)) & 1 == 1
        members = -jnp.sort(-jnp.where(inside, loci, -1))
        labels = partition(scorer.alleles, members, scorer.max_alleles, cells)[None]
        levels = jnp.where(inside, scorer.levels[_LOW_LOCI:], 0).sum()[None]
        for locus in range(_LOW_LOCI):
            split, _ = jax.vmap(refine, (0, None, None, None))(
                labels, scorer.alleles[locus], scorer.max_alleles, cells
            )
            labels, levels = jnp.vstack([labels, split]), jnp.append(levels, levels + scorer.levels[locus])
        counts = jax.vmap(sum_by_cell, (None, 0, None), 1)(scorer.weights, labels, cells)
        return set_scores(scorer, [counts], levels)

    return jax.vmap(with_low_sets)(high)


@jax.enable_x64()
def _all_set_scores(problem: Problem, loci: Int[np.ndarray, " n"]) -> Int[np.ndarray, " 2**n"]:
    """F by the bits of a set. It means nothing for sets larger than any family."""
    scorer = problem.scorer(np.pad(loci, (0, MAX_LOCI - len(loci)), constant_values=len(problem)))
    scores = np.zeros((2 ** max(0, len(loci) - _LOW_LOCI), 2**_LOW_LOCI), np.int64)
    bases = np.flatnonzero(np.bitwise_count(np.arange(len(scores))) <= problem.max_parents + 1)

    def fill(batch: np.ndarray) -> None:
        scores[batch] = _score_sets(scorer, batch)

    padded = np.pad(bases, (0, -len(bases) % _SETS_AT_ONCE), "edge")
    batches = padded.astype(np.int32).reshape(-1, _SETS_AT_ONCE)
    fill(batches[0])  # compiles once, not in every thread
    spread(fill, batches[1:])
    return scores.ravel()[: 2 ** len(loci)]


def _without(sets: np.ndarray | int, bit: int) -> np.ndarray | int:
    """Close up the bits of sets over one locus."""
    return (sets >> (bit + 1) << bit) | (sets & ((1 << bit) - 1))


def _best_network(problem: Problem, loci: Int[np.ndarray, " n"]) -> list[tuple[int, np.ndarray]]:
    n, scores = len(loci), _all_set_scores(problem, loci)
    sets = np.arange(2**n, dtype=np.int32)
    sizes = np.bitwise_count(sets)

    def best_among(v: int) -> Int[np.ndarray, " 2**(n-1)"]:
        """The best score of locus `v` with parents from each set of the others."""
        barred = _without(int((~problem.allows(loci[v], loci) << np.arange(n)).sum()), v)
        best = np.diff(scores.reshape(-1, 2, 2**v), axis=1).ravel()
        best[(sizes[: len(best)] > problem.max_parents) | (sets[: len(best)] & barred != 0)] = IMPOSSIBLE
        for bit in range(n - 1):
            pairs = best.reshape(-1, 2, 2**bit)
            np.maximum(pairs[:, 1], pairs[:, 0], out=pairs[:, 1])
        return best

    best = spread(best_among, range(n))
    total = np.full(2**n, IMPOSSIBLE)
    total[0] = 0
    for size in range(n):
        layer = sets[sizes == size]
        for v in range(n):
            rest = layer[layer & (1 << v) == 0]
            total[rest | 1 << v] = np.maximum(total[rest | 1 << v], total[rest] + best[v][_without(rest, v)])

    families, rest = [], 2**n - 1
    while rest:
        sinks = (v for v in reversed(range(n)) if rest >> v & 1)
        v = next(v for v in sinks if total[rest] == total[rest ^ 1 << v] + best[v][_without(rest, v)])
        chosen = rest = rest ^ 1 << v
        for u in np.argsort(-abs(loci - loci[v]), kind="stable").tolist():
            if best[v][_without(chosen & ~(1 << u), v)] == best[v][_without(rest, v)]:
                chosen &= ~(1 << u)
        families.append((loci[v], loci[chosen >> np.arange(n) & 1 == 1]))
    return families
