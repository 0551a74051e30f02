"""What the optimal networks say together: PDAGs, associations, blocks and tags."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.export.graphs import as_dot
from ldjax.io.inputs import ModelSource, as_model
from ldjax.io.output import PathLike, check_output, table_lines, write_text
from ldjax.network.associations import association_blocks, associations
from ldjax.network.pdag import Pdag, group
from ldjax.network.settings import check_quantile
from ldjax.network.stored import Classes, Networks, networks_of, pdags_of
from ldjax.panel import Loci
from ldjax.runtime.checks import check_choice, check_whole
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Bool

MAX_PAIRED = 2000
"""The most loci whose pairs are listed."""


@dataclass(frozen=True, eq=False)
class Structure:
    """The PDAGs of a network model, as `pdag` gives them.

    Attributes:
        loci: The model's loci.
        networks: The optimal networks that the search found.
        pdags: All the PDAGs, from the one with the most networks down.
        chosen: The PDAG that the methods describe, after pruning.

    Examples:
        >>> network = ldjax.fit_network("segment.vcf.gz", search="k2")
        >>> ldjax.pdag(network)
        Structure(48 loci, PDAGs: 1; the chosen one has ... edges, ... of them directed)
    """

    loci: Loci
    networks: Networks
    pdags: list[Pdag]
    chosen: Pdag

    def __repr__(self) -> str:
        return (
            f"Structure({len(self.loci):,} loci, PDAGs: {len(self.pdags):,}; the chosen one has "
            f"{len(self.chosen.edges):,} edges, {self.chosen.directed.sum():,} of them directed)"
        )

    def associations(self) -> Bool[np.ndarray, "loci loci"]:
        """Which pairs have a directed path or a common ancestor."""
        if len(self.loci) > MAX_PAIRED:
            raise InputError(f"pairs are listed for at most {MAX_PAIRED:,} loci, not {len(self.loci):,}")
        return associations(self.chosen)

    def blocks(self) -> list[range]:
        """The paper's association blocks, as runs of locus indices."""
        return association_blocks(self.chosen)

    def pruned(self, quantile: float) -> Structure:
        """Without the edges that are weaker than this quantile of those that are left."""
        check_quantile(quantile)
        return replace(self, chosen=self.chosen.pruned(quantile))

    def write(self, output: PathLike | None = None, show: str = "edges") -> None:
        """Write one of `VIEWS` to `output`, or else to standard output."""
        check_choice("show", show, VIEWS)
        write_text(output, VIEWS[show](self))


def pdag(
    model: ModelSource,
    output: PathLike | None = None,
    *,
    show: str = "edges",
    classes: Classes | None = None,
    number: int = 1,
    prune: float = 0.0,
) -> Structure:
    """Group a model's optimal networks into partially directed acyclic graphs (PDAGs).

    Args:
        model: A network from `fit_network`, or the path of one.
        output: Where to write one view.
        show: That view: `edges`, `pdags`, `pairs`, `blocks`, `tags`, `fitness` or `dot`.
        classes: `superimposed` networks as in Villanueva and Maciel, which is the default for a K2GA model,
            or else `markov` equivalence classes.
        number: Which PDAG to choose, from 1.
        prune: Drop its edges below this quantile of strength.

    Returns:
        The PDAGs, with one chosen for its associations, blocks and tags.

    Examples:
        >>> network = ldjax.fit_network("segment.vcf.gz", search="k2")
        >>> blocks = ldjax.pdag(network, prune=0.5).blocks()
    """
    if classes not in (None, "superimposed", "markov"):
        raise InputError(f"classes must be superimposed or markov, not {classes!r}")
    check_output(output, model)
    model = as_model(model)
    networks = networks_of(model)
    pdags = pdags_of(networks, model.settings, classes)
    check_whole("number", number, 1, len(pdags))
    structure = Structure(model.loci, networks, pdags, pdags[number - 1]).pruned(prune)
    if output is not None:
        structure.write(output, show)
    return structure


def _edges(structure: Structure) -> Iterator[str]:
    graph, names = structure.chosen, structure.loci.labels
    edges = zip(graph.edges.tolist(), np.where(graph.directed, "yes", "no"), graph.strength, strict=True)
    rows = ((u, v, names[u], names[v], directed, f"{strength:.4f}") for (u, v), directed, strength in edges)
    return table_lines(("from", "to", "from_id", "to_id", "directed", "strength"), rows)


def _pdags(structure: Structure) -> Iterator[str]:
    """Each PDAG beside the Markov equivalence classes of its networks."""

    def row(number: int, graph: Pdag) -> tuple[int, ...]:
        members = list(graph.members)
        true = group(structure.networks.dags[members], structure.networks.strengths[members], markov=True)
        differ = np.any([each.directed != graph.directed for each in true], axis=0)
        return number, len(members), len(graph.edges), (~graph.directed).sum(), len(true), differ.sum()

    header = "pdag", "networks", "edges", "undirected", "markov_classes", "edges_unlike_markov"
    return table_lines(header, (row(*each) for each in enumerate(structure.pdags, 1)))


def _pairs(structure: Structure) -> Iterator[str]:
    names, pairs = structure.loci.labels, np.argwhere(np.triu(structure.associations())).tolist()
    rows = ((u, v, names[u], names[v]) for u, v in pairs)
    return table_lines(("first", "second", "first_id", "second_id"), rows)


def _blocks(structure: Structure) -> Iterator[str]:
    names = structure.loci.labels
    rows = ((run[0], run[-1], names[run[0]], names[run[-1]], len(run)) for run in structure.blocks())
    return table_lines(("first", "last", "first_id", "last_id", "loci"), rows)


def _tags(structure: Structure) -> Iterator[str]:
    degrees = structure.chosen.degrees().T.tolist()
    rows = ((v, structure.loci.labels[v], *degrees[v]) for v in structure.chosen.tags().tolist())
    return table_lines(("locus", "id", "outgoing", "undirected", "incoming"), rows)


def _fitness(structure: Structure) -> Iterator[str]:
    fitness = structure.networks.fitness
    if not fitness.size:
        raise InputError("only a model from --search k2ga has a fitness by generation")
    rows = (
        (run + 1, at, *(f"{x:.4f}" for x in fitness[run, at])) for run, at in np.ndindex(fitness.shape[:2])
    )
    return table_lines(("run", "generation", "best", "mean"), rows)


def _dot(structure: Structure) -> Iterator[str]:
    graph = structure.chosen
    return as_dot(structure.loci, graph.edges, graph.directed, graph.strength, structure.blocks())


VIEWS: dict[str, Callable[[Structure], Iterator[str]]] = {
    "edges": _edges,
    "pdags": _pdags,
    "pairs": _pairs,
    "blocks": _blocks,
    "tags": _tags,
    "fitness": _fitness,
    "dot": _dot,
}
