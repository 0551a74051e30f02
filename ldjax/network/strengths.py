"""The reported BDe score and edge strengths, in float64."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.tables import count_tables
from ldjax.panel import Panel
from ldjax.scores.counting import relabel

if TYPE_CHECKING:
    from jaxtyping import Float, Int

# Gains closer than this are a tie.
_ROUNDING = 1e-8


def score_networks(
    panel: Panel, dags: Int[np.ndarray, "dags loci slots"], sample_size: float
) -> tuple[Float[np.ndarray, "dags loci"], Float[np.ndarray, "dags loci slots"]]:
    """Each locus's BDe score, and the strength of the edge from each of its parents.

    A strength is a log Bayes factor: the gain in the score when the edge is added, with the parents
    added best first as K2 adds them. On a tie the nearest in map order is first, then the earlier.
    """
    count, n, slots = dags.shape
    listed = np.column_stack([np.tile(np.arange(n), count), dags.reshape(count * n, slots)])
    families, which = np.unique(listed, axis=0, return_inverse=True)
    scores, strengths = _grow(panel, families[:, 0], families[:, 1:], sample_size)
    return scores[which].reshape(count, n), strengths[which].reshape(dags.shape)


def _grow(
    panel: Panel,
    child: Int[np.ndarray, " families"],
    parents: Int[np.ndarray, "families slots"],
    prior: float,
) -> tuple[Float[np.ndarray, " families"], Float[np.ndarray, "families slots"]]:
    """Each family's score, and the gain of each parent as they are added best first."""
    n, families = len(panel.loci), len(parents)
    # Each family's child is appended as a locus of its own, since a locus may be in several.
    tables = count_tables(
        panel.take(np.concatenate([np.arange(n), child])),
        np.pad(parents, ((n, 0), (0, 0)), constant_values=-1),
    )
    owner = np.repeat(np.arange(families), np.diff(tables.cell_start[n:]))
    alleles, counts = (cells[tables.cell_start[n] :] for cells in (tables.cell_alleles, tables.cell_counts))
    radix, num_alleles = int(alleles.max()) + 1, relabel(panel.alleles).max(1) + 1.0

    def set_scores(cells: np.ndarray, keys: np.ndarray, weight: np.ndarray) -> np.ndarray:
        _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
        family = owner[cells[first]]
        terms = _lgamma(weight[family] + np.bincount(merged, counts[cells])) - _lgamma(weight[family])
        return np.bincount(family, terms, families)

    def family_scores(cells: np.ndarray, keys: np.ndarray, weight: np.ndarray) -> np.ndarray:
        joint = set_scores(cells, keys * radix + alleles[cells, 0], weight / num_alleles[child])
        return joint - set_scores(cells, keys, weight)

    label, weight = owner, np.full(families, float(prior))
    scores, strengths = family_scores(np.arange(len(owner)), label, weight), np.zeros(parents.shape)
    waiting, preference = parents >= 0, 2 * abs(parents - child[:, None]) + (parents > child[:, None])
    while (active := np.flatnonzero(waiting.any(1))).size:
        tried = np.full(parents.shape, -np.inf)
        for slot in np.flatnonzero(waiting.any(0)):
            cells = np.flatnonzero(waiting[owner, slot])
            keys = label[cells] * radix + alleles[cells, slot + 1]
            with_parent = family_scores(cells, keys, weight / num_alleles[parents[:, slot]])
            tried[:, slot] = np.where(waiting[:, slot], with_parent, -np.inf)
        best = np.where(tried >= tried.max(1, keepdims=True) - _ROUNDING, preference, 2 * n).argmin(1)
        chosen = active, best[active]
        strengths[chosen] = tried[chosen] - scores[active]
        scores[active], waiting[chosen] = tried[chosen], False
        weight[active] /= num_alleles[parents[chosen]]
        keys = label * radix + alleles[np.arange(len(owner)), best[owner] + 1]
        label = np.unique(keys, return_inverse=True)[1]
    return scores, strengths


def _lgamma(values: Float[np.ndarray, " cells"]) -> Float[np.ndarray, " cells"]:
    """lgamma of an array. Few values differ, and importing SciPy's would take a sixth of a short run."""
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([math.lgamma(value) for value in distinct.tolist()])[which]
