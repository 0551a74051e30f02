"""What a model holds, in a few figures."""

from collections import Counter
from typing import Any

import numpy as np

from ldjax.io.inputs import ModelSource, open_model


def info(model: ModelSource) -> dict[str, Any]:
    """Describe a model: its score, the size of its best graph, and the settings of the search.

    Args:
        model: A `Model`, or the path of one.

    Returns:
        A dictionary of JSON values, with `score`, `loci`, `haplotypes`, `edges` and `settings` among its
        keys.

    Examples:
        >>> ldjax.info("model.h5")["loci"]
        1000
    """
    with open_model(model) as stored:
        lengths: Counter[int] = Counter()
        joined, most_parents = np.zeros(len(stored), bool), 0
        for span in stored.spans():
            edges = stored.edges(span)
            joined[edges] = True
            most_parents = max(most_parents, np.bincount(edges[:, 1] - span.start).max(initial=0))
            lengths.update(np.abs(np.diff(stored.position[edges], axis=1)).ravel().tolist())
        return {
            "graph": stored.settings.get("graph"),
            "score": float(stored.score),
            "loci": len(stored),
            "contigs": len(stored.contig_slices()),
            "haplotypes": int(stored.num_haplotypes),
            "edges": lengths.total(),
            "isolated_loci": int(np.count_nonzero(~joined)),
            "most_parents": int(most_parents),
            "median_edge_bp": _median(lengths),
            "longest_edge_bp": max(lengths, default=0),
            "predictors": stored.num_predictors,
            "settings": dict(stored.settings),
        }


def _median(counts: Counter[int]) -> int:
    if not counts:
        return 0
    values, total = sorted(counts), counts.total()
    reached = np.cumsum([counts[value] for value in values])
    low, high = np.searchsorted(reached, [(total - 1) // 2, total // 2], "right")
    return (values[low] + values[high]) // 2
