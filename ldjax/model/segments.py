"""Cutting models into segments of loci, and joining them again.

A locus's *family* is its parents and its table. The functions here move whole families.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.model import Dag, Model, graph_fields
from ldjax.panel import Loci

if TYPE_CHECKING:
    from jaxtyping import Int

PER_LOCUS = {"intervals": (0, 0), "network/dags": (1, -1), "network/strengths": (1, 0)}
"""Extras that run along the loci: on which axis, and what fills unused slots. Others come whole."""


def axis_of_loci(name: str, shape: tuple[int, ...], num_loci: int) -> int | None:
    """Say which axis of an extra runs along the loci, or `None` if the extra is stored whole."""
    axis = PER_LOCUS[name][0] if name in PER_LOCUS else len(shape)
    return axis if shape[axis : axis + 1] == (num_loci,) else None


def part_of_extra(
    name: str, shape: tuple[int, ...], num_loci: int, start: int, stop: int
) -> tuple[slice, ...]:
    """Give the index that picks the loci `start:stop` from an extra."""
    axis = axis_of_loci(name, shape, num_loci)
    return () if axis is None else (*[slice(None)] * axis, slice(start, stop))


def cut(dag: Dag, start: int, stop: int) -> Dag:
    """Keep the families of the loci `start:stop`. Their parents are still indices into the whole graph."""
    cells = slice(dag.cell_start[start], dag.cell_start[stop])
    return replace(
        dag,
        parents=dag.parents[start:stop],
        cell_start=dag.cell_start[start : stop + 1] - cells.start,
        cell_alleles=dag.cell_alleles[cells],
        cell_counts=dag.cell_counts[cells],
    )


def closed(dag: Dag, start: int) -> Dag:
    """Make a graph from `cut` stand alone: sum out the parents outside it, and count loci from `start`."""
    count, slots = dag.parents.shape
    inside = (dag.parents >= start) & (dag.parents < start + count)
    parents = np.where(inside, dag.parents - start, -1).astype(dag.parents.dtype)
    touched = (~inside & (dag.parents >= 0)).any(axis=1)
    if not touched.any():
        return replace(dag, parents=parents)
    order = np.argsort(~inside, axis=1, kind="stable")
    owner = dag.cell_locus
    changed = touched[owner]
    alleles, whose = dag.cell_alleles[changed], owner[changed]
    states = np.take_along_axis(alleles[:, 1:] * inside[whose], order[whose], axis=1)
    # In the order of counting: by locus, then parent state, then the locus's own allele.
    merged, cell = np.unique(np.column_stack([whose, states, alleles[:, 0]]), axis=0, return_inverse=True)
    counts = np.bincount(cell.ravel(), dag.cell_counts[changed], len(merged)).astype(dag.cell_counts.dtype)
    owner = np.concatenate([owner[~changed], merged[:, 0]])
    by_locus = np.argsort(owner, kind="stable")
    alleles = merged[:, [slots + 1, *range(1, slots + 1)]].astype(np.int8)
    return replace(
        dag,
        parents=np.take_along_axis(parents, order, axis=1),
        cell_start=np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=count))]),
        cell_alleles=np.concatenate([dag.cell_alleles[~changed], alleles])[by_locus],
        cell_counts=np.concatenate([dag.cell_counts[~changed], counts])[by_locus],
    )


def joined(pieces: Sequence[Model]) -> Model:
    """Join the models of consecutive segments, whose parents are indices into the whole, into one."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    extras = dict(first.extras)
    for name in extras.keys() & PER_LOCUS:
        extras[name] = _stacked([piece.extras[name] for piece in pieces], *PER_LOCUS[name])
    return replace(
        first,
        loci=Loci.joined([piece.loci for piece in pieces]),
        score=sum(piece.score for piece in pieces),
        extras=extras,
        **graph_fields({name: _joined_dags([p.graphs[name] for p in pieces]) for name in first.graphs}),
    )


def mix_families(dags: Sequence[Dag], source: Int[np.ndarray, " loci"]) -> Dag:
    """Take locus `v`'s family from `dags[source[v]]`. The smoothing is the first graph's."""
    if not source.any():
        return dags[0]
    pool, picked = _joined_dags(dags), source * len(source) + np.arange(len(source))
    locus, cells = pool.cells_of(picked)
    return replace(
        pool,
        parents=pool.parents[picked],
        cell_start=np.searchsorted(locus, np.arange(len(source) + 1)),
        cell_alleles=pool.cell_alleles[cells],
        cell_counts=pool.cell_counts[cells],
    )


def _joined_dags(dags: Sequence[Dag]) -> Dag:
    sizes = np.concatenate([np.diff(dag.cell_start) for dag in dags])
    return replace(
        dags[0],
        parents=_stacked([dag.parents for dag in dags], 0, -1),
        cell_start=np.concatenate([[0], np.cumsum(sizes)]),
        cell_alleles=_stacked([dag.cell_alleles for dag in dags], 0, 0),
        cell_counts=np.concatenate([dag.cell_counts for dag in dags]),
    )


def _stacked(arrays: Sequence[np.ndarray], axis: int, fill: int) -> np.ndarray:
    """Concatenate along one axis, padding the other axes to the widest array."""
    widest = np.max([array.shape for array in arrays], axis=0)
    padded = []
    for array in arrays:
        gaps = [(0, 0 if i == axis else widest[i] - size) for i, size in enumerate(array.shape)]
        padded.append(np.pad(array, gaps, constant_values=fill))
    return np.concatenate(padded, axis=axis)
