"""How a window of the annealing takes over from its neighbours, so that the whole is one acyclic graph.

A network follows an ordering: parents come before their children. An odd window overlaps each neighbour
by four times the *reach*, the most loci that an edge may span. The neighbours were searched first, freely:

    even   ... ====|=======|=======|=======|=======|
    odd            |=======|=======|=======|=======|==== ...
                   | pinned        | moves again
       the even's parents  | the odd's parents

The pinned loci keep their order among themselves. No edge jumps over them, and every edge that the even
window keeps ends among them or before, so both windows' orderings are parts of one. The pinned loci on
an odd window's left come before those on its right, so no line of ancestors runs right across it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


SETS = 64
"""In a locus's pool."""


class OrderingState(NamedTuple):
    """A chain's state at some loci: their pools of parent sets, and their places in its ordering."""

    members: Int[np.ndarray, "loci slots sets"]
    scores: Float[np.ndarray, "loci sets"]
    keys: Float[np.ndarray, " loci"]
    pinned: Bool[np.ndarray, " loci"]

    @staticmethod
    def fresh(count: int, max_parents: int) -> OrderingState:
        """Pools of only the empty set, in map order."""
        scores = np.full((count, SETS), -np.inf, np.float32)
        scores[:, 0] = 0
        members = np.zeros((count, max_parents, SETS), np.int16)
        return OrderingState(members, scores, np.arange(count, dtype=float), np.zeros(count, bool))

    def take(self, index: slice | Int[np.ndarray, " some"]) -> OrderingState:
        return OrderingState(*(field[index].copy() for field in self))

    def only(self, kept: Bool[np.ndarray, " loci"]) -> OrderingState:
        """With empty pools at the other loci."""
        some = OrderingState.fresh(len(kept), self.members.shape[1])
        some.put(np.flatnonzero(kept), self.take(np.flatnonzero(kept)))
        return some

    def put(self, index: slice | Int[np.ndarray, " some"], some: OrderingState) -> None:
        """Overwrite the state at some loci."""
        for field, part in zip(self, some, strict=True):
            field[index] = part


def margin(reach: int) -> int:
    """Half of what two neighbouring windows share."""
    return 2 * reach


def ends(held: OrderingState, reach: int) -> tuple[OrderingState, OrderingState]:
    """The states at the two ends of an even window, which its left and right neighbours take over."""
    return held.take(slice(2 * margin(reach))), held.take(slice(-2 * margin(reach), None))


def taken_over(
    count: int, max_parents: int, reach: int, left: OrderingState | None, right: OrderingState | None
) -> OrderingState:
    """Where a window of `count` loci starts, given the ends that its neighbours handed it."""
    held, shared = OrderingState.fresh(count, max_parents), 2 * margin(reach)
    for end, low, inward in (left, 0, 1), (right, count - shared, -1):
        if end is not None:
            loci = low + np.arange(shared)
            held.keys[low + end.keys.argsort(kind="stable")] = loci
            held.pinned[loci[::inward][: margin(reach)]] = True
            # The outermost loci may have parents that this window does not see.
            inner = loci[::inward][reach:]
            held.members[inner], held.scores[inner] = end.members[inner - low], end.scores[inner - low]
    return held


def owned(spans: list[range], number: int, reach: int) -> slice:
    """The loci to which a window gives their parents, counted from its first."""
    dropped, count = reach if number % 2 else 3 * reach, len(spans[number])
    return slice(dropped if number else 0, count - dropped if number + 1 < len(spans) else count)
