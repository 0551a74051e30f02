"""A graph as DOT or GraphML."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.model import Model
from ldjax.network.stored import networks_of
from ldjax.panel import Loci

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


def dot_lines(model: Model) -> Iterator[str]:
    """A model's best graph as DOT. A network's edges are directed and labelled with their strengths."""
    edges, strength = _edges(model)
    return as_dot(model.loci, edges, np.full(len(edges), strength is not None), strength)


def as_dot(
    loci: Loci,
    edges: Int[np.ndarray, "edges 2"],
    directed: Bool[np.ndarray, " edges"],
    strength: Float[np.ndarray, " edges"] | None,
    blocks: Sequence[range] = (),
) -> Iterator[str]:
    """Any graph on the loci as DOT. Nodes are named by their index, and those of a block share a colour."""
    colour = {locus: number % 12 + 1 for number, block in enumerate(blocks) for locus in block}
    yield "graph ld {" if strength is None else "digraph ld {"
    for locus, name in enumerate(loci.labels):
        text = name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        fill = f', style=filled, fillcolor="/set312/{colour[locus]}"' if locus in colour else ""
        yield f'  {locus} [label="{text}"{fill}];'
    for number, (first, second) in enumerate(edges.tolist()):
        if strength is None:
            yield f"  {first} -- {second};"
        else:
            arrow = "" if directed[number] else ", dir=none"
            value = strength[number]
            yield f'  {first} -> {second} [label="{value:.1f}", strength="{value:.6f}"{arrow}];'
    yield "}"


def graphml_lines(model: Model) -> Iterator[str]:
    """A model's best graph as GraphML. Nodes are named by index, and have a label, contig and position."""
    import networkx as nx

    loci, (edges, strength) = model.loci, _edges(model)
    graph = nx.Graph() if strength is None else nx.DiGraph()
    for locus, name in enumerate(loci.labels):
        contig = loci.contig_names[loci.contig[locus]]
        graph.add_node(locus, label=name, contig=contig, position=int(loci.position[locus]))
    for number, ends in enumerate(edges.tolist()):
        graph.add_edge(*ends, **({} if strength is None else {"strength": float(strength[number])}))
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield from nx.generate_graphml(graph)


def _edges(model: Model) -> tuple[Int[np.ndarray, "edges 2"], Float[np.ndarray, " edges"] | None]:
    """The best graph's edges, and their strengths if it is a Bayesian network."""
    if model.settings.get("graph") != "network":
        return np.sort(model.best.edges, axis=1), None
    return model.best.edges, networks_of(model).strengths[0][model.best.parents >= 0]
