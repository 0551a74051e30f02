"""Turning a graph's counts into conditional probabilities, by the formulas in `Dag`.

A `Dag` stores only the cells that were seen. Small tables are laid out densely, many loci at a time. For a
locus with many parents, only the rows that the haplotypes at hand need are worked out.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.model import Dag

if TYPE_CHECKING:
    import jax
    from jaxtyping import Bool, Float, Int, Int8

DEFAULT_BACKOFF = (0.7, 0.6)
"""Where the fit of the weights starts, and what it falls back on when there is little data."""
DENSE_CELLS = 2**11
"""Larger tables are not laid out unless exact inference needs them."""

_BATCH = 2**16
"""Alleles looked up at a time: few enough to stay in the cache."""


def backed_off[Array: (np.ndarray, "jax.Array")](counts: Array, near: Array, weights: Array) -> Array:
    """Smooth counts towards those of similar parent states. `near` is `T` of the formula in `Dag`."""
    prior = near + weights[1] / near.shape[-1]
    total = counts + weights[0] * prior / prior.sum(axis=-1, keepdims=True)
    return total / total.sum(axis=-1, keepdims=True)


def smoothed(dag: Dag, counts: np.ndarray, near: np.ndarray, cells: float) -> np.ndarray:
    """Turn counts into probabilities along the last axis, by the graph's prior for a table of `cells`."""
    if len(dag.backoff):
        return backed_off(counts, near, dag.backoff)
    total = counts + max(dag.prior_weight / cells, 1e-280)
    return total / total.sum(axis=-1, keepdims=True)


def _observed(counts: np.ndarray, near: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Give unsmoothed frequencies. An empty row borrows from `near`, then `overall`, then is all REF."""
    # A product with ones is several times faster than a sum over a short last axis.
    ones, found = np.ones(counts.shape[-1]), np.arange(counts.shape[-1]) == 0
    for source in overall, near, counts:
        total = (source @ ones)[..., None]
        found = np.where(total > 0, source / np.maximum(total, 1), found)
    return found


def small_tables(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], loci: Int[np.ndarray, " chosen"] | slice = slice(None)
) -> Bool[np.ndarray, " chosen"]:
    """Say which loci have tables of at most `DENSE_CELLS` cells."""
    logs = np.log2(num_alleles[dag.parents[loci]]).sum(axis=1, where=dag.parents[loci] >= 0)
    return np.log2(num_alleles[loci]) + logs <= np.log2(DENSE_CELLS)


def dense_counts(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], loci: Int[np.ndarray, " chosen"]
) -> Iterator[tuple[Int[np.ndarray, " some"], Float[np.ndarray, "some *parents alleles"]]]:
    """Lay out the chosen loci's stored counts. Yields the loci of each table shape, and their tables."""
    parents = dag.parents[loci]
    own = np.column_stack([np.where(parents >= 0, num_alleles[parents], 0), num_alleles[loci]])
    keys = np.ascontiguousarray(own, np.int8).view(f"V{own.shape[1]}").ravel()
    _, example, kind = np.unique(keys, return_index=True, return_inverse=True)
    for number, shape in enumerate(own[example]):
        some = loci[kind == number]
        row, cell = dag.cells_of(some)
        alleles = dag.cell_alleles[cell].T
        counts = np.zeros((len(some), *shape[shape > 0]))
        counts[row, *alleles[1:][shape[:-1] > 0], alleles[0]] = dag.cell_counts[cell]
        yield some, counts


def neighbours(
    counts: Float[np.ndarray, "some *parents alleles"],
) -> Float[np.ndarray, "some *parents alleles"]:
    """Count, for each cell, the parent states that differ at one parent and show its allele: `T`."""
    # With the loci last, each sum runs over long rows.
    seen = np.moveaxis(counts > 0, 0, -1).astype(np.int16, order="C")
    near = np.zeros_like(seen)
    for axis in range(seen.ndim - 2):
        near += seen.sum(axis=axis, keepdims=True, dtype=np.int16) - seen
    return np.moveaxis(near, -1, 0)


def dense_tables(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], loci: Int[np.ndarray, " chosen"] | None = None
) -> Iterator[tuple[Int[np.ndarray, " some"], Float[np.ndarray, "some *parents alleles"]]]:
    """As `dense_counts`, with conditional probabilities for counts. All loci by default."""
    for some, counts in dense_counts(dag, num_alleles, np.arange(len(num_alleles)) if loci is None else loci):
        near = neighbours(counts) if len(dag.backoff) else counts
        if dag.prior_weight:
            yield some, smoothed(dag, counts, near, counts[0].size)
        else:
            yield some, _observed(counts, near, counts.sum(tuple(range(1, counts.ndim - 1)), keepdims=True))


def conditional(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], locus: int
) -> Float[np.ndarray, "*parents alleles"]:
    """Give one locus's whole table of conditional probabilities."""
    return next(dense_tables(dag, num_alleles, np.array([locus])))[1][0]


class Conditionals:
    """Looks up some loci's probabilities given their parents' alleles, however many parents they have.

    Its methods find the alleles of locus `v` in row `row_of[v]` of `alleles`.
    """

    def __init__(self, dag: Dag, num_alleles: Int[np.ndarray, " loci"], loci: Int[np.ndarray, " chosen"]):
        self.dag, self.num_alleles = dag, num_alleles
        self.is_dense = np.zeros(len(num_alleles), bool)
        self.is_dense[loci] = small_tables(dag, num_alleles, loci)
        self._start, self._tables, size = np.zeros(len(num_alleles), np.intp), [], 0
        for some, tables in dense_tables(dag, num_alleles, loci[self.is_dense[loci]]):
            self._start[some] = size + tables[0].size * np.arange(len(some))
            self._tables.append(tables)
            size += tables.size

    def chances(self) -> Float[np.ndarray, " cells"]:
        """Give all the dense tables, flattened and laid end to end."""
        return np.concatenate([[], *(tables.ravel() for tables in self._tables)])

    def cumulative(self) -> Float[np.ndarray, " cells"]:
        """As `chances`, summed over each allele and those before it."""
        return np.concatenate([[], *(tables.cumsum(axis=-1).ravel() for tables in self._tables)])

    def first_cells(
        self, loci: Int[np.ndarray, " some"], alleles: Int8[np.ndarray, "rows haplotypes"], row_of: np.ndarray
    ) -> Int[np.ndarray, "some haplotypes"]:
        """Find where each haplotype's parent state starts in `chances`. Sort loci by falling parent count."""
        parents, state = self.dag.parents[loci], np.zeros((len(loci), alleles.shape[1]), np.int16)
        radix = self.num_alleles[parents].astype(np.int16)
        for slot, count in enumerate((parents >= 0).sum(axis=0).tolist()):
            if count:
                state[:count] *= radix[:count, slot, None]
                state[:count] += alleles[row_of[parents[:count, slot]]]
        state *= self.num_alleles[loci, None].astype(np.int16)
        return state + self._start[loci, None]

    def sparse(
        self, locus: int, alleles: Int8[np.ndarray, "rows haplotypes"], row_of: np.ndarray
    ) -> tuple[Float[np.ndarray, "states alleles"], Int[np.ndarray, " haplotypes"]]:
        """For a locus with a large table, give the rows that these haplotypes need, and each one's row."""
        parents = self.dag.parents[locus, self.dag.parents[locus] >= 0]
        columns = alleles[row_of[parents]]
        keys = np.ascontiguousarray(columns.T).view(f"V{len(parents)}").ravel()
        _, example, state = np.unique(keys, return_index=True, return_inverse=True)
        span = slice(*self.dag.cell_start[locus : locus + 2])
        cells = self.dag.cell_alleles[span]
        distance = np.zeros((len(example), len(cells)), np.int16)
        for slot, column in enumerate(columns, 1):
            distance += column[example, None] != cells[:, slot]
        shows = np.eye(self.num_alleles[locus])[cells[:, 0]]
        seen = shows * self.dag.cell_counts[span, None]
        counts, near = (distance == 0) @ seen, (distance == 1) @ shows
        if not self.dag.prior_weight:
            return _observed(counts, near if len(self.dag.backoff) else counts, seen.sum(axis=0)), state
        size = prod(self.num_alleles[parents].tolist(), start=float(self.num_alleles[locus]))
        return smoothed(self.dag, counts, near, size), state


def in_batches(
    tables: Conditionals, loci: Int[np.ndarray, " chosen"], level: Int[np.ndarray, " chosen"], haplotypes: int
) -> Iterator[Int[np.ndarray, " some"]]:
    """Split `loci` into batches to look up at once, by rising `level`. Yields indices into `loci`.

    A batch is one locus with a sparse table, or dense ones with equally many alleles, most parents first.
    """
    kind = np.where(tables.is_dense[loci], tables.num_alleles[loci], -1 - np.arange(len(loci)))
    order = np.lexsort((-(tables.dag.parents[loci] >= 0).sum(axis=1), kind, level))
    ends = np.flatnonzero((np.diff(level[order]) != 0) | (np.diff(kind[order]) != 0)) + 1
    step = max(1, _BATCH // max(haplotypes, 1))
    for start, stop in pairwise([0, *ends.tolist(), len(order)]):
        yield from (order[at : min(at + step, stop)] for at in range(start, stop, step))
