"""Counting for sets of loci whose dense table would be nearly empty, by refining labels.

A set of loci splits the haplotypes into cells: those that agree at every member. There are never more
cells than haplotypes, however large the set, so each haplotype carries the number of its cell.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.scores.counting import take

if TYPE_CHECKING:
    from jaxtyping import Int

# Loci are folded in a few at a time, while their joint code stays below this.
_CODES_AT_ONCE = 16


def distinct_haplotypes(
    alleles: Int[np.ndarray, "loci haplotypes"], multiple: int
) -> tuple[Int[np.ndarray, "loci distinct"], Int[np.ndarray, " distinct"]]:
    """Each haplotype once, with its count. Copies of the first, with count 0, pad to a multiple."""
    rows = np.ascontiguousarray(alleles.T)
    _, first, counts = np.unique(rows.view(f"V{rows.strides[0]}"), return_index=True, return_counts=True)
    padding = (0, -len(first) % multiple)
    return alleles[:, np.pad(first, padding)], np.pad(counts, padding)


def refine(
    labels: Int[Array, " haplotypes"], codes: Int[Array, " haplotypes"], num_codes: int, cells: int
) -> tuple[Int[Array, " haplotypes"], Int[Array, ""]]:
    """Split each cell by a code, and count the result. Cells past the capacity `cells` run together."""
    key = labels * num_codes + codes
    seen = jnp.zeros(cells * num_codes, jnp.int32)
    seen = seen.at[key].set(1, mode="promise_in_bounds", wrap_negative_indices=False)
    rank = jnp.cumsum(seen, dtype=jnp.int32)
    return jnp.minimum(take(rank, key), cells) - 1, rank[-1]


def partition(
    alleles: Int[Array, "loci haplotypes"], members: Int[Array, " slots"], max_alleles: int, cells: int
) -> Int[Array, " haplotypes"]:
    """The cell of each haplotype under a set of loci, which is padded with -1."""
    group = max(1, int(math.log(_CODES_AT_ONCE + 0.5, max_alleles)))
    members = jnp.pad(members, (0, -len(members) % group), constant_values=-1).reshape(-1, group)

    def fold(step: Array, labels: Array) -> Array:
        loci = take(members, step)
        rows = jnp.where(loci[:, None] >= 0, take(alleles, jnp.maximum(loci, 0)), 0).astype(jnp.int32)
        codes = sum((rows[i] * max_alleles**i for i in range(1, group)), rows[0])
        return refine(labels, codes, max_alleles**group, cells)[0]

    steps = jnp.max(jnp.where((members >= 0).any(1), jnp.arange(1, len(members) + 1), 0))
    return jax.lax.fori_loop(0, steps, fold, jnp.zeros(alleles.shape[1], jnp.int32))


def sum_by_cell(values: Int[Array, "rows ..."], labels: Int[Array, " rows"], cells: int) -> Array:
    """Add up whole rows by label, which counts a cell against many candidate loci in one pass."""
    zeros = jnp.zeros((cells, *values.shape[1:]), values.dtype)
    return zeros.at[labels].add(values, mode="promise_in_bounds", wrap_negative_indices=False)
