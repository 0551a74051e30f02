"""From counts to conditional probabilities, by the formulas in `Dag`."""

from collections.abc import Iterator
from math import prod
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int, Int8

from ldjax.model.graphs import parent_lists
from ldjax.model.model import Dag

if TYPE_CHECKING:
    import jax

DEFAULT_BACKOFF = (0.7, 0.6)
"""Where the fit of the weights starts, and what it falls back on when there is little data."""
DENSE_CELLS = 2**11
"""Larger tables are not laid out unless exact inference needs them."""

Array = TypeVar("Array", np.ndarray, "jax.Array")


def backed_off(counts: Array, near: Array, weights: Array) -> Array:
    """Probabilities along the last axis. `near` is `T` of the formula in `Dag`."""
    prior = near + weights[1] / near.shape[-1]
    total = counts + weights[0] * prior / prior.sum(axis=-1, keepdims=True)
    return total / total.sum(axis=-1, keepdims=True)


def _smoothed(dag: Dag, counts: np.ndarray, near: np.ndarray, cells: float) -> np.ndarray:
    if len(dag.backoff):
        return backed_off(counts, near, dag.backoff)
    total = counts + max(dag.prior_weight / cells, 1e-280)
    return total / total.sum(axis=-1, keepdims=True)


def small_tables(dag: Dag, num_alleles: Int[np.ndarray, " loci"]) -> Bool[np.ndarray, " loci"]:
    """Which loci have at most `DENSE_CELLS` cells."""
    logs = np.append(np.log2(num_alleles), 0)
    return logs[:-1] + logs[dag.parents].sum(axis=1) <= np.log2(DENSE_CELLS)


def dense_counts(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], loci: Int[np.ndarray, " chosen"]
) -> Iterator[tuple[Int[np.ndarray, " some"], Float[np.ndarray, "some *parents alleles"]]]:
    """The chosen loci in sets whose tables have one shape, each with its counts."""
    own = np.column_stack(
        [np.where(dag.parents[loci] >= 0, num_alleles[dag.parents[loci]], 0), num_alleles[loci]]
    )
    keys = np.ascontiguousarray(own, np.int8).view(f"V{own.shape[1]}").ravel()
    _, example, kind = np.unique(keys, return_index=True, return_inverse=True)
    for number, shape in enumerate(own[example]):
        some = loci[kind == number]
        lengths = dag.cell_start[some + 1] - dag.cell_start[some]
        row = np.repeat(np.arange(len(some)), lengths)
        cell = np.arange(len(row)) + (dag.cell_start[some] - np.cumsum(lengths) + lengths)[row]
        alleles = dag.cell_alleles[cell].T
        counts = np.zeros((len(some), *shape[shape > 0]))
        counts[row, *alleles[1:][shape[:-1] > 0], alleles[0]] = dag.cell_counts[cell]
        yield some, counts


def neighbours(
    counts: Float[np.ndarray, "some *parents alleles"],
) -> Float[np.ndarray, "some *parents alleles"]:
    """In how many of the parent states that differ at one parent each allele was seen."""
    # With the loci last, each sum runs over long rows.
    seen = np.moveaxis(counts > 0, 0, -1).astype(np.int16, order="C")
    near = np.zeros_like(seen)
    for axis in range(seen.ndim - 2):
        near += seen.sum(axis=axis, keepdims=True, dtype=np.int16) - seen
    return np.moveaxis(near, -1, 0)


def dense_tables(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], loci: Int[np.ndarray, " chosen"] | None = None
) -> Iterator[tuple[Int[np.ndarray, " some"], Float[np.ndarray, "some *parents alleles"]]]:
    """As `dense_counts`, with probabilities. All loci by default."""
    for some, counts in dense_counts(dag, num_alleles, np.arange(len(num_alleles)) if loci is None else loci):
        yield some, _smoothed(dag, counts, neighbours(counts) if len(dag.backoff) else counts, counts[0].size)


def conditional(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], locus: int
) -> Float[np.ndarray, "*parents alleles"]:
    """One locus's whole table."""
    return next(dense_tables(dag, num_alleles, np.array([locus])))[1][0]


class Conditionals:
    """Each locus's probabilities given its parents' alleles, however many parents there are."""

    def __init__(self, dag: Dag, num_alleles: Int[np.ndarray, " loci"]) -> None:
        self.dag, self.num_alleles, self.parents = dag, num_alleles.tolist(), parent_lists(dag.parents)
        small = np.flatnonzero(small_tables(dag, num_alleles))
        self._dense = {
            v: table
            for some, tables in dense_tables(dag, num_alleles, small)
            for v, table in zip(some.tolist(), tables.reshape(len(some), -1, tables.shape[-1]), strict=True)
        }

    def given(
        self, locus: int, alleles: list[Int8[np.ndarray, " haplotypes"]], count: int
    ) -> tuple[Float[np.ndarray, "states alleles"], Int[np.ndarray, " haplotypes"]]:
        """A table, and the row of it for each of `count` haplotypes, given the parents' alleles by slot."""
        radix = [self.num_alleles[parent] for parent in self.parents[locus]]
        if locus in self._dense:
            row = np.zeros(count, np.int16)
            for r, column in zip(radix, alleles, strict=True):
                row *= r
                row += column
            return self._dense[locus], row
        keys = np.stack(alleles, axis=1).view(f"V{len(radix)}").ravel()
        _, example, state = np.unique(keys, return_index=True, return_inverse=True)
        span = slice(*self.dag.cell_start[locus : locus + 2])
        cells = self.dag.cell_alleles[span]
        distance = np.zeros((len(example), len(cells)), np.int16)
        for slot, column in enumerate(alleles, 1):
            distance += column[example, None] != cells[:, slot]
        shows = np.eye(self.num_alleles[locus])[cells[:, 0]]
        counts = (distance == 0) @ (shows * self.dag.cell_counts[span, None])
        size = prod(radix, start=float(self.num_alleles[locus]))
        return _smoothed(self.dag, counts, (distance == 1) @ shows, size), state
