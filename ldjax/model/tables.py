"""Counting a graph's tables on a panel, with the counters of `ldjax.scores`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.model import Dag
from ldjax.panel import Panel
from ldjax.scores.cells import Cells, seen_cells
from ldjax.scores.likelihood import cell_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64, Int


def count_tables(
    panel: Panel,
    parents: Int[np.ndarray, "loci slots"],
    prior_weight: float = 1.0,
    backoff: Sequence[float] = (),
    skipped: Bool[np.ndarray, "loci haplotypes"] | None = None,
) -> Dag:
    """Count the cells that the panel shows for each locus and its parents, however many those are.

    A locus does not count the haplotypes that are `skipped` there.
    """
    parents = np.asarray(parents, np.int32)
    cells = seen_cells(panel.alleles, parents, skipped)
    return Dag(parents, *cells, prior_weight, np.array(backoff, np.float64))


def table_scores(dag: Dag, alpha: float) -> Float64[np.ndarray, " loci"]:
    """Give each locus's share of the penalised likelihood."""
    return cell_scores(Cells(dag.cell_start, dag.cell_alleles, dag.cell_counts), dag.parents, alpha)
