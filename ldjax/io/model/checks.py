"""What must hold of the parts of a model that are read from a file. JAX would clamp a bad index silently.

Each check raises `ValueError` for the first thing that is wrong.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING

import h5py
import numpy as np

from ldjax.io.hdf5 import check_contents
from ldjax.model.model import Dag
from ldjax.panel.variants.loci import MAX_ALLELES, Loci

if TYPE_CHECKING:
    from jaxtyping import Int

_BYTES_PER_LOCUS = 2**11
"""More than a monomorphic locus takes in all the graphs of a model. Only such loci compress very well."""


def check_sizes(file: h5py.File) -> None:
    """Check that a model file can hold the arrays that it declares, before any is read."""
    per_locus = "loci/contig", "loci/position", "loci/ids", "loci/alleles", "best/parents", "best/cell_start"
    check_contents(file, lambda: _BYTES_PER_LOCUS * min(len(file.get(name, ())) for name in per_locus))


def check_names(names: Iterable[str]) -> None:
    text = "".join(names)
    require("\t" not in text and "\n" not in text, "names")


def check_places(contig: Int[np.ndarray, " loci"], position: Int[np.ndarray, " loci"], contigs: int) -> None:
    require(((contig >= 0) & (contig < contigs)).all(), "contigs")
    step = np.diff(contig)
    require(((step > 0) | (step == 0) & (np.diff(position) >= 0)).all(), "positions")


def check_loci(loci: Loci) -> None:
    require(((loci.num_alleles >= 1) & (loci.num_alleles <= MAX_ALLELES)).all(), "alleles")
    check_names(loci.ids)
    check_names(chain.from_iterable(set(loci.alleles)))


def check_graph(parents: Int[np.ndarray, "loci slots"], start: int, num_loci: int) -> None:
    """Check the parents of the loci from `start`, and that there is no cycle among those loci."""
    require(((parents >= -1) & (parents < num_loci)).all(), "parents")
    used = parents >= 0
    ordered = np.sort(parents, axis=1)
    require((used[:, 1:] <= used[:, :-1]).all(), "parents")
    require(((ordered[:, 1:] != ordered[:, :-1]) | (ordered[:, 1:] < 0)).all(), "parents")
    child, slot = np.nonzero((parents >= start) & (parents < start + len(parents)))
    if _has_cycle(parents[child, slot] - start, child, len(parents)):
        raise ValueError("its graph has a cycle")


def _has_cycle(parent: Int[np.ndarray, " edges"], child: Int[np.ndarray, " edges"], count: int) -> bool:
    """Whether taking away childless loci leaves any over. On lists, that is ten times as fast as graphlib."""
    if (parent < child).all():
        return False
    children = np.bincount(parent, minlength=count)
    free, left, parents = np.flatnonzero(children == 0).tolist(), children.tolist(), parent.tolist()
    first = np.searchsorted(child, np.arange(count + 1)).tolist()
    for v in free:
        for u in parents[first[v] : first[v + 1]]:
            left[u] -= 1
            if not left[u]:
                free.append(u)
    return len(free) < count


def check_tables(dag: Dag, start: int, num_alleles: Int[np.ndarray, " known"], first: int) -> None:
    """Check the counts of the loci from `start`, given how many alleles the loci from `first` have."""
    sizes = np.diff(dag.cell_start)
    require((sizes >= 0).all(), "tables")
    require(np.ndim(dag.cell_counts) == 1 and _positive(dag.cell_counts), "counts")
    family = np.column_stack([start + np.arange(len(sizes)), dag.parents])
    known = (family >= first) & (family < first + len(num_alleles))
    limits = np.where(family >= 0, np.int8(MAX_ALLELES), np.int8(1))
    limits[known] = np.minimum(num_alleles, MAX_ALLELES)[family[known] - first]
    require(dag.cell_alleles.min(initial=0) >= 0, "tables")
    require((dag.cell_alleles < np.repeat(limits, sizes, axis=0)).all(), "tables")
    require(np.ndim(dag.prior_weight) == 0 and _positive(dag.prior_weight), "smoothing weights")
    require(np.shape(dag.backoff) in ((0,), (2,)) and _positive(dag.backoff), "smoothing weights")


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} are inconsistent")


def _positive(values: np.ndarray | float) -> np.bool_:
    return (np.isfinite(values) & (np.asarray(values) > 0)).all()
