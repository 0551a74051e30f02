"""Groups of networks as partially directed graphs (PDAGs)."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.graphs import ancestral_order, parent_lists

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


@dataclass(frozen=True, eq=False)
class Pdag:
    """Networks with one skeleton, drawn as one graph."""

    num_loci: int
    edges: Int[np.ndarray, "edges 2"]
    """Parent, then child; in map order where the edge has no direction."""
    directed: Bool[np.ndarray, " edges"]
    strength: Float[np.ndarray, " edges"]
    """The mean over the networks."""
    members: tuple[int, ...]
    """Which of the optimal networks these are."""

    def pruned(self, quantile: float) -> Pdag:
        """Without the edges that are weaker than this quantile of the strengths."""
        if not len(self.edges):
            return self
        # Perfect proxies give equal strengths, which rounding must not put on both sides of the cut.
        kept = self.strength >= np.quantile(self.strength, quantile) - 1e-9
        return replace(
            self, edges=self.edges[kept], directed=self.directed[kept], strength=self.strength[kept]
        )

    def degrees(self) -> Int[np.ndarray, "3 loci"]:
        """Outgoing, undirected and incoming edges of each locus."""
        ends = self.edges[self.directed, 0], self.edges[~self.directed].ravel(), self.edges[self.directed, 1]
        return np.stack([np.bincount(each, minlength=self.num_loci) for each in ends])

    def tags(self) -> Int[np.ndarray, " loci"]:
        """Loci by falling outgoing edges; then by most undirected, by fewest incoming, and in map order."""
        outgoing, undirected, incoming = self.degrees()
        return np.lexsort((incoming, -undirected, -outgoing))


def group(
    dags: Int[np.ndarray, "dags loci slots"], strengths: Float[np.ndarray, "dags loci slots"], *, markov: bool
) -> list[Pdag]:
    """PDAGs, from the one with the most networks down.

    The paper superimposes the networks that share a skeleton: an edge keeps its direction if they all
    agree on it. With `markov` the groups are Markov equivalence classes instead, and an edge keeps its
    direction if every member of the class, found or not, agrees on it.
    """
    groups = defaultdict(list)
    for number, (dag, strength) in enumerate(zip(dags, strengths, strict=True)):
        child, slot = np.nonzero(dag >= 0)
        ends = np.sort(np.column_stack([dag[child, slot], child]))
        order = np.lexsort(ends.T[::-1])
        direction = np.sign(child - dag[child, slot]) * (compelled(dag)[child, slot] if markov else 1)
        key = ends[order].tobytes(), direction[order].tobytes() if markov else b""
        groups[key].append((number, ends[order], direction[order], strength[child, slot][order]))

    pdags = []
    for found in groups.values():
        members, skeletons, directions, each_strength = zip(*found, strict=True)
        agreed = np.where(np.ptp(directions, axis=0) == 0, directions[0], 0)
        edges = np.where(agreed[:, None] < 0, skeletons[0][:, ::-1], skeletons[0])
        pdags.append(Pdag(dags.shape[1], edges, agreed != 0, np.mean(each_strength, axis=0), members))
    return sorted(pdags, key=lambda pdag: -len(pdag.members))


def compelled(dag: Int[np.ndarray, "loci slots"]) -> Bool[np.ndarray, "loci slots"]:
    """The edges that point the same way in every equivalent network (Chickering 1995)."""
    parents = parent_lists(dag)
    rank = {locus: at for at, locus in enumerate(ancestral_order(parents, range(len(dag))))}
    fixed: list[set[int]] = [set() for _ in parents]
    for child in rank:
        if own := set(parents[child]):
            last = max(own, key=rank.__getitem__)
            # Either would be a collider gained or lost if the edge from the last parent were turned.
            forced = not fixed[last] <= own or not own <= {last, *parents[last]}
            fixed[child] = own if forced else fixed[last]
    return np.array(
        [[parent in some for parent in row] for row, some in zip(dag.tolist(), fixed, strict=True)]
    )
