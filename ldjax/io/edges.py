"""A graph as a table of its edges."""

from collections.abc import Iterator

import numpy as np

from ldjax.io.output import table_lines
from ldjax.model.model import Model


def edge_lines(model: Model) -> Iterator[str]:
    """One line for each edge: parent, then child, in a network, and otherwise in map order."""
    loci, edges = model.loci, model.best.edges
    if model.settings.get("graph") != "network":
        edges = np.sort(edges, axis=1)
    position = loci.position.tolist()
    return table_lines(
        ("from", "to", "contig", "from_position", "to_position", "from_id", "to_id"),
        (
            (
                u,
                v,
                loci.contig_names[loci.contig[u]],
                position[u],
                position[v],
                loci.labels[u],
                loci.labels[v],
            )
            for u, v in sorted(edges.tolist())
        ),
    )
