"""What a model holds, in a few figures."""

from typing import Any

import numpy as np

from ldjax.tasks.inputs import ModelSource, as_model


def info(model: ModelSource) -> dict[str, Any]:
    """Figures of the best-scoring graph, and the settings of the search, as JSON values."""
    model = as_model(model)
    loci, edges = model.loci, model.best.edges
    spans = np.abs(np.diff(loci.position[edges], axis=1))
    return {
        "graph": model.settings.get("graph"),
        "score": float(model.score),
        "loci": len(loci),
        "contigs": len(loci.contig_slices()),
        "haplotypes": int(model.num_haplotypes),
        "edges": len(edges),
        "isolated_loci": len(loci) - len(np.unique(edges)),
        "most_parents": int((model.best.parents >= 0).sum(axis=1).max()),
        "median_edge_bp": int(np.median(spans)) if len(edges) else 0,
        "longest_edge_bp": int(spans.max(initial=0)),
        "predictors": len(model.predictors),
        "settings": dict(model.settings),
    }
