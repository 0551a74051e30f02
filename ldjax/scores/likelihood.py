"""The penalised likelihood that is reported, in float64 on the host."""

import numpy as np

from ldjax.panel import Panel
from ldjax.scores.counting import relabel
from ldjax.shapes import Float64, Int, Int8

# Allele codes held at a time; small enough to stay in the processor's cache.
BATCH = 2**18


def graph_score(panel: Panel, parents: Int[np.ndarray, "loci slots"], alpha: float) -> float:
    """The score of the decomposable graph in which each locus is joined to its parents (-1: none).

    Tables are dense, which suits the cliques that the searches allow.
    """
    return float(locus_scores(relabel(panel.alleles), parents, alpha).sum())


def locus_scores(
    codes: Int8[np.ndarray, "loci haplotypes"],
    parents: Int[np.ndarray, "children slots"],
    alpha: float,
    children: Int[np.ndarray, " children"] | None = None,
) -> Float64[np.ndarray, " children"]:
    """`h(parents + locus) - h(parents)` for the children, by default all loci, from relabelled alleles."""
    child = np.arange(len(codes)) if children is None else children
    haplotypes = codes.shape[1]
    levels = np.append(codes.max(axis=1).astype(np.int32) + 1, np.int32(1))
    states = levels[parents].prod(axis=1, dtype=np.int64)
    count = np.arange(haplotypes + 1)
    c_log_c = count * np.log(count.clip(1))
    scores = -alpha * (levels[child] - 1) * states.astype(np.float64)
    # Loci with tables of one shape are counted together.
    shapes, shape = np.unique(states * 128 + levels[child], return_inverse=True)
    for index, (rows, columns) in enumerate(zip(*np.divmod(shapes, 128), strict=True)):
        alike = np.flatnonzero(shape == index)
        cells = int(rows * columns)
        for batch in np.array_split(alike, min(len(alike), 1 + len(alike) * max(haplotypes, cells) // BATCH)):
            cell = np.zeros((len(batch), haplotypes), np.min_scalar_type(cells))
            for member in (*parents[batch].T, child[batch]):
                if (used := member >= 0).any():
                    cell *= levels[member, None].astype(cell.dtype)
                    cell += codes[member].view(np.uint8) * used[:, None]
            flat = (cell + np.arange(len(batch))[:, None] * cells).ravel()
            table = np.bincount(flat, minlength=len(batch) * cells).reshape(len(batch), rows, columns)
            scores[batch] += c_log_c[table].sum(axis=(1, 2)) - c_log_c[table.sum(axis=2)].sum(axis=1)
    return scores
