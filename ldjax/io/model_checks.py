"""What must hold of a model that was read from a file. JAX would clamp a bad index silently."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from ldjax.model.model import Dag, Model
from ldjax.panel.loci import MAX_ALLELES, Loci


def check_model(model: Model) -> None:
    """Raise `ValueError` for the first thing that is wrong."""
    _check_loci(model.loci)
    _require(model.num_haplotypes > 0 and np.isfinite(model.score), "haplotype count and score")
    for dag in model.best, *model.predictors:
        _check_graph(dag, len(model.loci))
        _check_tables(dag, model.loci)


def _check_loci(loci: Loci) -> None:
    count = len(loci)
    _require(count > 0 and len(loci.ids) == len(loci.alleles) == count, "loci")
    _require(_integers(loci.contig, count) and _integers(loci.position, count), "loci")
    _require(loci.contig.min() >= 0 and loci.contig.max() < len(loci.contig_names), "contigs")
    step = np.diff(loci.contig)
    _require(((step > 0) | (step == 0) & (np.diff(loci.position) >= 0)).all(), "positions")
    _require(loci.num_alleles.min() >= 1 and loci.num_alleles.max() <= MAX_ALLELES, "alleles")
    text = "".join([*loci.contig_names, *loci.ids, *map("".join, loci.alleles)])
    _require("\t" not in text and "\n" not in text, "names")


def _check_graph(dag: Dag, num_loci: int) -> None:
    parents = dag.parents
    _require(np.ndim(parents) == 2 and _integers(parents, num_loci, parents.shape[1]), "parents")
    _require(((parents >= -1) & (parents < num_loci)).all(), "parents")
    used = parents >= 0
    ordered = np.sort(parents, axis=1)
    _require((used[:, 1:] <= used[:, :-1]).all(), "parents")
    _require(((ordered[:, 1:] != ordered[:, :-1]) | (ordered[:, 1:] < 0)).all(), "parents")
    graph: TopologicalSorter[int] = TopologicalSorter()
    for parent, child in dag.edges.tolist():
        graph.add(child, parent)
    try:
        graph.prepare()
    except CycleError as error:
        raise ValueError("its graph has a cycle") from error


def _check_tables(dag: Dag, loci: Loci) -> None:
    _require(_integers(dag.cell_start, len(loci) + 1), "tables")
    sizes, cells = np.diff(dag.cell_start), dag.cell_start[-1]
    _require(dag.cell_start[0] == 0 and (sizes >= 0).all(), "tables")
    _require(_integers(dag.cell_alleles, cells, dag.parents.shape[1] + 1), "tables")
    _require(np.shape(dag.cell_counts) == (cells,) and _positive(dag.cell_counts), "counts")
    family = np.column_stack([np.arange(len(loci)), dag.parents])
    limits = np.where(family >= 0, loci.num_alleles[family], 1).astype(np.int8)
    within = (dag.cell_alleles >= 0) & (dag.cell_alleles < np.repeat(limits, sizes, axis=0))
    _require(within.all(), "tables")
    _require(np.ndim(dag.prior_weight) == 0 and _positive(dag.prior_weight), "smoothing weights")
    _require(np.shape(dag.backoff) in ((0,), (2,)) and _positive(dag.backoff), "smoothing weights")


def _integers(array: np.ndarray, *shape: int) -> bool:
    return np.shape(array) == shape and array.dtype.kind == "i"


def _positive(values: np.ndarray | float) -> np.bool_:
    return (np.isfinite(values) & (np.asarray(values) > 0)).all()


def _require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} are inconsistent")
