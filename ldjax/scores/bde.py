"""The BDe score of a locus given its parents, for any number of alleles and parents.

With equivalent sample size `a`, a set of loci that has `q` joint states and cell counts `N` has

    F(set) = sum over cells of lgamma(a / q + N) - lgamma(a / q)

and a locus scores `F(parents + locus) - F(parents)`. On the device F is a sum of whole numbers from a
table made in float64. It then depends on the set alone, so equivalent networks tie exactly. That
needs `jax.enable_x64`; `family_bde` does not, and computes in floats.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln

from ldjax.scores.counting import take
from ldjax.scores.partitions import partition, refine, sum_by_cell

if TYPE_CHECKING:
    from jaxtyping import Float, Int

UNIT = 2**28
"""Device scores count in 1 / UNIT of a nat."""
IMPOSSIBLE = -(2**52)
"""Below any score, with room to be added to or shifted."""

# A level is log2(q) in rows of the table, with this many binary places.
_PLACES = 32
# Where q is no power of two, F is interpolated between rows: to about 1e-4 at this spacing.
_ROWS_PER_DOUBLING = 64
# Once a / q is this many halvings below 1, F is linear in log q, and the last two rows extend it.
_LINEAR_AFTER = 30


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scorer:
    """Haplotypes and the table of terms, as the device needs them."""

    alleles: Int[Array, "loci haplotypes"]
    weights: Int[Array, " haplotypes"]
    carriers: Int[Array, "haplotypes other_alleles loci"]
    """The weight of a haplotype where it has allele 1, 2, ..."""
    levels: Int[Array, " loci"]
    """What each locus adds to the level of a set."""
    terms: Int[Array, "rows counts"]
    interpolate: bool = field(metadata={"static": True})

    @property
    def max_alleles(self) -> int:
        return self.carriers.shape[1] + 1


def make_scorer(
    alleles: Int[np.ndarray, "loci haplotypes"],
    weights: Int[np.ndarray, " haplotypes"],
    sample_size: float,
    largest_set: int,
) -> Scorer:
    """Prepare to score sets of up to `largest_set` loci. Each locus's seen alleles must be 0, 1, ..."""
    num_alleles = alleles.max(1).astype(np.int64) + 1
    max_alleles, total = max(2, int(num_alleles.max())), int(weights.sum())
    interpolate = max_alleles > 2
    spacing = _ROWS_PER_DOUBLING if interpolate else 1
    doublings = math.ceil(largest_set * math.log2(max_alleles))
    if interpolate:
        doublings = min(doublings, _LINEAR_AFTER + max(0, math.ceil(math.log2(sample_size))))
    # The length is rounded up so that panels of like size share compiled code.
    terms = _terms(sample_size, spacing, doublings * spacing + 2, 1 << total.bit_length())
    weights = weights.astype(np.int16 if total < 2**15 else np.int32)
    carriers = (alleles.T[:, None] == np.arange(1, max_alleles)[:, None]) * weights[:, None, None]
    levels = np.round(np.log2(num_alleles) * spacing * 2**_PLACES).astype(np.int64)
    return jax.device_put(Scorer(alleles, weights, carriers, levels, terms, interpolate))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=2)
def _terms(sample_size: float, spacing: int, rows: int, length: int) -> Int[np.ndarray, "rows counts"]:
    prior = sample_size * np.exp2(-np.arange(rows) / spacing)
    terms = np.zeros((rows, length))
    np.cumsum(np.log(prior[:, None] + np.arange(length - 1)), axis=1, out=terms[:, 1:])
    return np.round(terms * UNIT).astype(np.int64)


def family_bde(
    max_alleles: int,
    alleles: Int[Array, "loci haplotypes"],
    sample_size: Float[Array, ""],
    locus: Int[Array, ""],
    parents: Int[Array, " slots"],
) -> Float[Array, ""]:
    """The score of one locus given parents that are padded with -1, straight from the formula."""

    def set_score(members: Array) -> Array:
        cells = alleles.shape[1]
        counts = jnp.bincount(partition(alleles, members, max_alleles, cells), length=cells)
        levels = jnp.where(members < 0, 1.0, alleles[members].max(axis=1) + 1.0)
        log_prior = jnp.log(sample_size) - jnp.log(levels).sum()
        # The prior may underflow, so its own factor in the rising product is taken apart.
        prior = jnp.exp(log_prior)
        return jnp.where(counts > 0, gammaln(prior + counts) - gammaln(prior + 1) + log_prior, 0).sum()

    parents = jnp.asarray(parents, jnp.int32)
    return set_score(jnp.append(parents, locus)) - set_score(jnp.append(parents, -1))


def set_scores(
    scorer: Scorer, counts: Sequence[Int[Array, "cells sets"]], level: Int[Array, " sets"]
) -> Int[Array, " sets"]:
    """F of several sets. Their cells come as a sequence of equal parts."""
    rows, length = scorer.terms.shape
    row = jnp.minimum(level >> _PLACES, rows - 2)

    def at(row: Array) -> Array:
        start = (row * length).astype(jnp.int32)
        return functools.reduce(jnp.add, (take(scorer.terms.ravel(), start + part) for part in counts)).sum(0)

    low = at(row)
    if not scorer.interpolate:
        return low
    return low + ((at(row + 1) - low) * (level / 2**_PLACES - row)).astype(jnp.int64)


def score_additions(
    scorer: Scorer,
    locus: Int[Array, ""],
    parents: Int[Array, " slots"],
    first: Int[Array, ""] | int,
    width: int,
    cells: int,
) -> tuple[Int[Array, ""], Int[Array, " width"]]:
    """A locus's score with these parents, and with each of `width` loci from `first` on as one more.

    Both are IMPOSSIBLE if the locus and its parents split the haplotypes into `cells` cells or more.
    """
    parent_cell = partition(scorer.alleles, parents, scorer.max_alleles, cells)
    cell, needed = refine(parent_cell, take(scorer.alleles, locus), scorer.max_alleles, cells)
    merged = jnp.zeros(cells, jnp.int32).at[cell].max(parent_cell, mode="promise_in_bounds")
    level = jnp.where(parents >= 0, scorer.levels[parents], 0).sum()
    added_levels = jax.lax.dynamic_slice_in_dim(scorer.levels, first, width)

    def score(totals: Array, carriers: Array, level: Array) -> tuple[Array, Array]:
        others = [carriers[:, allele] for allele in range(carriers.shape[1])]
        split = [totals[:, None] - sum(others), *others]
        own = set_scores(scorer, [totals[:, None]], level[None])[0]
        return own, set_scores(scorer, split, level + added_levels)

    totals = sum_by_cell(scorer.weights, cell, cells)
    carriers = sum_by_cell(jax.lax.dynamic_slice_in_dim(scorer.carriers, first, width, axis=2), cell, cells)
    family = score(totals, carriers, level + take(scorer.levels, locus))
    alone = score(sum_by_cell(totals, merged, cells), sum_by_cell(carriers, merged, cells), level)
    fits = needed < cells  # a full table may have run cells together
    own, added = (jnp.where(fits, a - b, IMPOSSIBLE) for a, b in zip(family, alone, strict=True))
    return own, added
