"""Orders in which to visit or eliminate a graph's loci, and the graphs of Markov chains."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ldjax.panel import Loci
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int

MAX_BITS = 22
"""A table of exact inference has at most 2 to this power cells."""


class TooLargeError(InputError):
    """Exact inference would not fit in memory."""

    def __init__(self, need: str = f"a table of more than {2**MAX_BITS:,} cells") -> None:
        super().__init__(
            f"the model's cliques are too large for exact inference on this input, which would need {need}; "
            "fit with smaller cliques, fewer parents or a shorter region. Any model can simulate, and can "
            "score complete, phased haplotypes"
        )


class Parents(Protocol):
    """Each locus's parents, which need not all be in memory."""

    def __len__(self) -> int: ...
    def __getitem__(self, locus: int, /) -> Sequence[int]: ...


def ragged(sizes: Int[np.ndarray, " lists"]) -> tuple[Int[np.ndarray, " items"], Int[np.ndarray, " items"]]:
    """For lists of these sizes laid end to end, give each item's list and its index within that list."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]


def parent_lists(parents: Int[np.ndarray, "loci slots"]) -> list[list[int]]:
    """Give each locus's parents as a list, without the padding."""
    counts = (parents >= 0).sum(axis=1).tolist()
    return [row[:count] for row, count in zip(parents.tolist(), counts, strict=True)]


def ancestral_order(parents: Parents, wanted: Iterable[int]) -> Iterator[int]:
    """Yield the wanted loci and their ancestors, parents first, each as late as possible."""
    done = bytearray(len(parents))
    for locus in wanted:
        stack = [(locus, False)]
        while stack:
            v, expanded = stack.pop()
            if expanded:
                yield v
            elif not done[v]:
                done[v] = True
                stack.append((v, True))
                stack += [(p, False) for p in parents[v] if not done[p]]


def perfect_order(parents: Sequence[Sequence[int]]) -> list[int] | None:
    """Give an elimination order that adds no edge, children first; `None` unless decomposable."""
    order = list(ancestral_order(parents, range(len(parents))))
    rank = {v: i for i, v in enumerate(order)}
    for family in parents:
        if len(family) > 1:
            last = max(family, key=rank.__getitem__)
            if not {last, *parents[last]}.issuperset(family):
                return None
    return order[::-1]


def greedy_order(scopes: Iterable[Sequence[int]], bits: Sequence[float]) -> list[int]:
    """Triangulate by minimum fill: always eliminate the variable that adds the fewest edges.

    Each scope is the variables of one factor. Ties go to the smaller table, by each variable's `bits`.
    """
    around: dict[int, set[int]] = {}
    for scope in scopes:
        for v in scope:
            around.setdefault(v, set()).update(scope)

    def cost(v: int) -> tuple[float, float]:
        clique = around[v]
        size = sum(bits[u] for u in clique)
        return (sum(len(clique - around[u]) for u in clique) if size <= MAX_BITS else np.inf), size

    costs = {v: cost(v) for v in around}
    heap = [(value, v) for v, value in costs.items()]
    heapq.heapify(heap)
    order = []
    while heap:
        value, v = heapq.heappop(heap)
        if costs.get(v) != value:
            continue
        if value[1] > MAX_BITS:
            raise TooLargeError
        order.append(v)
        del costs[v]
        others = around.pop(v) - {v}
        for u in others:
            around[u] |= others
            around[u].discard(v)
        for u in others:
            costs[u] = cost(u)
            heapq.heappush(heap, (costs[u], u))
    return order


def markov_parents(loci: Loci, order: int) -> Int[np.ndarray, "loci slots"]:
    """Give each locus the `order` loci before it on its contig. Order 0 is linkage equilibrium."""
    slots = max(1, min(order, len(loci) - 1))
    lag = np.arange(1, slots + 1)
    parents = np.arange(len(loci))[:, None] - lag
    kept = (lag <= order) & (parents >= 0) & (loci.contig[parents] == loci.contig[:, None])
    return np.where(kept, parents, -1).astype(np.int32)
