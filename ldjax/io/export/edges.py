"""A graph as a table of its edges."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.output import table_lines
from ldjax.model.stored import StoredModel

if TYPE_CHECKING:
    from jaxtyping import Int


def edge_lines(model: StoredModel) -> Iterator[str]:
    """One line for each edge: parent, then child, in a network, and otherwise in map order."""
    header = "from", "to", "contig", "from_position", "to_position", "from_id", "to_id"
    return table_lines(header, (row for edges in _in_order(model) for row in _rows(model, edges)))


def _in_order(model: StoredModel) -> Iterator[Int[np.ndarray, "edges 2"]]:
    """All edges, sorted, with only a segment's worth in memory at a time."""

    def edges_of(span: slice) -> Int[np.ndarray, "edges 2"]:
        edges = model.edges(span)
        return edges if model.settings.get("graph") == "network" else np.sort(edges, axis=1)

    # An edge waits until no later segment has one that comes before it.
    lowest = [edges_of(span)[:, 0].min(initial=len(model)) for span in model.spans()]
    still_to_come = np.minimum.accumulate([*lowest[1:], len(model)][::-1])[::-1]
    waiting = np.zeros((0, 2), int)
    for span, bound in zip(model.spans(), still_to_come, strict=True):
        edges = np.concatenate([waiting, edges_of(span)])
        ready, waiting = edges[edges[:, 0] < bound], edges[edges[:, 0] >= bound]
        if len(ready):
            yield ready[np.lexsort(ready.T[::-1])]


def _rows(model: StoredModel, edges: Int[np.ndarray, "edges 2"]) -> Iterator[tuple[object, ...]]:
    low = int(edges.min())
    span = slice(low, int(edges.max()) + 1)
    labels, position, contig = model.labels(span), model.position[span].tolist(), model.contig[span].tolist()
    for u, v in zip(*(edges - low).T.tolist(), strict=True):
        yield low + u, low + v, model.contig_names[contig[u]], position[u], position[v], labels[u], labels[v]
