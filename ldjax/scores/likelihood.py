"""The penalised likelihood that is reported, in float64 on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel import Panel
from ldjax.scores.cells import Cells, seen_cells

if TYPE_CHECKING:
    from jaxtyping import Float64, Int, Int8


def graph_score(panel: Panel, parents: Int[np.ndarray, "loci slots"], alpha: float) -> float:
    """The score of the decomposable graph in which each locus is joined to its parents (-1: none)."""
    return float(locus_scores(panel.alleles, parents, alpha).sum())


def locus_scores(
    alleles: Int8[np.ndarray, "loci haplotypes"], parents: Int[np.ndarray, "loci slots"], alpha: float
) -> Float64[np.ndarray, " loci"]:
    """`h(parents + locus) - h(parents)` for each locus."""
    return cell_scores(seen_cells(alleles, -np.sort(-parents, axis=1)), parents, alpha)


def cell_scores(
    cells: Cells, parents: Int[np.ndarray, "loci slots"], alpha: float
) -> Float64[np.ndarray, " loci"]:
    """`locus_scores`, from tables that are already counted."""
    start, alleles, counts = cells
    owner = np.repeat(np.arange(len(parents)), np.diff(start))
    new_state = np.diff(owner, prepend=-1) > 0
    for column in alleles.T[1:]:
        new_state[1:] |= column[1:] != column[:-1]
    state = np.cumsum(new_state)
    fit = np.bincount(owner, counts * np.log(counts / np.bincount(state, counts)[state]), len(parents))
    shown = np.zeros((len(parents), alleles[:, 0].max(initial=0) + 1), bool)
    shown[owner, alleles[:, 0]] = True
    levels = np.append(shown.sum(axis=1), 1.0)
    return fit - alpha * (levels[:-1] - 1) * levels[parents].prod(axis=1)
