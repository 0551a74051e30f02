"""A decomposable graph on the device, as lists of neighbours, and which of its edges may flip.

With `S` the common neighbours of `u` and `v`, their edge may go when `S` is complete, and may come when
no path joins them outside `S` (Giudici and Green). If `S` has a member, the *hinge*, both questions are
settled among its neighbours. If not, the edge is a bridge, and labels of the components settle them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax.chains.batching import batch_max
from ldjax.markov.bits import BIT, along, size_of, to_flags, to_mask
from ldjax.scores.counting import take

if TYPE_CHECKING:
    from jaxtyping import Bool, Int32, UInt32

MAX_DEGREE = 32
"""A locus's neighbours fit one word."""


class Graph(NamedTuple):
    """Each locus's neighbours and component. The last locus stands for none, and fills the empty slots."""

    neighbours: Int32[Array, "loci 32"]
    component: Int32[Array, " loci"]
    """One of the loci of each locus's component."""
    turn: Int32[Array, ""]
    """Where a sampler stands in its cycle of moves."""

    @property
    def none(self) -> int:
        return len(self.component) - 1


class Around(NamedTuple):
    """The graph among the neighbours of each hinge."""

    members: Int32[Array, "hinges 32"]
    links: UInt32[Array, "hinges 32"]
    """Each member's neighbours, as a mask over the members."""
    degree: Int32[Array, "hinges 32"]
    apart: Bool[Array, " hinges"]
    """The hinge and its neighbours are none of an earlier hinge's. Otherwise `links` is empty."""


def empty(loci: int) -> Graph:
    """The graph without edges."""
    return Graph._make(
        [np.full((loci, MAX_DEGREE), loci - 1, np.int32), np.arange(loci, dtype=np.int32), np.int32(0)]
    )


def degree(graph: Graph, loci: Int32[Array, "*batch"]) -> Int32[Array, "*batch"]:
    return (take(graph.neighbours, loci) != graph.none).sum(axis=-1, dtype=jnp.int32)


def common(graph: Graph, u: Int32[Array, "*batch"], v: Int32[Array, "*batch"]) -> Bool[Array, "*batch 32"]:
    """Which of `u`'s slots hold a neighbour of `v`."""
    mine, theirs = take(graph.neighbours, u), take(graph.neighbours, v)
    return (mine[..., None, :] == theirs[..., None]).any(axis=-2) & (mine != graph.none)


def around(graph: Graph, hinge: Int32[Array, " hinges"]) -> Around:
    """The subgraph among the neighbours of each hinge."""
    members = take(graph.neighbours, hinge)
    number = jnp.arange(len(hinge), dtype=jnp.int32)[:, None]
    closed = jnp.concatenate([members, hinge[:, None]], axis=1)
    owner = jnp.full_like(graph.component, len(hinge)).at[closed].min(number)
    apart = ((take(owner, closed) == number) | (closed == graph.none)).all(axis=1)
    mine = apart[:, None] & (members != graph.none)
    seats = jnp.arange(members.size, dtype=jnp.int32).reshape(members.shape)
    seat = jnp.full_like(owner, -1).at[members].max(jnp.where(mine, seats, -1))
    theirs = take(graph.neighbours, members)
    slot = (take(seat, theirs) - MAX_DEGREE * number[..., None]).astype(jnp.uint32)
    links = jnp.where(slot < MAX_DEGREE, np.uint32(1) << slot, 0).sum(axis=-1, dtype=jnp.uint32)
    return Around(members, links, (theirs != graph.none).sum(axis=-1, dtype=jnp.int32), apart)


def may_part(
    graph: Graph, local: Around, u: Int32[Array, "hinges 1"], v: Int32[Array, "hinges 1"]
) -> Bool[Array, "hinges 1"]:
    """Whether the edge between two members, given by their slots, may go."""
    shared = along(local.links, u) & along(local.links, v)
    everywhere = common(graph, along(local.members, u), along(local.members, v)).sum(axis=-1)
    missing = jnp.where(shared & BIT > 0, shared & ~(local.links | BIT), 0)
    return (everywhere == size_of(shared) + 1) & (missing == 0).all(axis=1, keepdims=True)


def may_join(
    links: UInt32[Array, "hinges 32"], u: Int32[Array, "hinges 1"], v: Int32[Array, "hinges picks"]
) -> Bool[Array, "hinges picks"]:
    """Whether an edge may come between members that have none, given by their slots."""
    outside = ~(along(links, u) & along(links, v))

    def spread(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        reached, _ = carry
        further = lax.reduce(
            jnp.where(to_flags(reached), links[:, None], 0), np.uint32(0), lax.bitwise_or, (2,)
        )
        return reached | (further & outside), reached

    start = along(links, u) & outside
    reached, _ = lax.while_loop(
        lambda carry: batch_max((carry[0] != carry[1]).any()), spread, (start, start & 0)
    )
    return (reached >> v.astype(jnp.uint32)) & 1 == 0


def rewire(
    graph: Graph, locus: Int32[Array, " edits"], old: Int32[Array, " edits"], new: Int32[Array, " edits"]
) -> Graph:
    """Replace one neighbour, or empty slot, of each of some different loci. "No locus" is left as it is."""
    rows = take(graph.neighbours, locus)
    found = to_mask(rows == old[:, None])[:, None]
    rows = jnp.where((found & -found == BIT) & (locus != graph.none)[:, None], new[:, None], rows)
    return graph._replace(neighbours=graph.neighbours.at[locus].set(rows, mode="promise_in_bounds"))


def flip(graph: Graph, ends: Int32[Array, "2"], come: Bool[Array, ""], go: Bool[Array, ""]) -> Graph:
    """Add or remove one edge, or neither. The components are not brought up to date."""
    other, none = ends[::-1], graph.none
    return rewire(
        graph, jnp.where(come | go, ends, none), jnp.where(go, other, none), jnp.where(go, none, other)
    )


def merge(graph: Graph, ends: Int32[Array, "2"], wanted: Bool[Array, ""]) -> Graph:
    """Bring the components up to date after a bridge came."""
    first, second = take(graph.component, ends)
    return graph._replace(component=jnp.where(wanted & (graph.component == second), first, graph.component))


def split(graph: Graph, ends: Int32[Array, "2"], wanted: Bool[Array, ""]) -> Graph:
    """Bring the components up to date after a bridge went. It searches from both ends until one is done."""
    none, side = graph.none, np.arange(2, dtype=np.int32)[:, None]

    def going(carry: tuple[Array, Array, Array, Array]) -> Array:
        return wanted & (carry[2] < carry[3]).all()

    def visit(carry: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        label, queue, head, tail = carry
        near = take(graph.neighbours, along(queue, head)[:, 0])
        new = going(carry) & (near != none) & (take(label, near) >= 0)
        found = to_mask(new)[:, None]
        queue = queue.at[side, jnp.where(new, tail + size_of(found & (BIT - 1)), none)].set(near)
        return (
            label.at[jnp.where(new, near, none)].min(-1 - side),
            queue,
            head + going(carry),
            tail + size_of(found),
        )

    def relabel() -> Array:
        label = graph.component.at[ends].set(-1 - side[:, 0])
        queue = jnp.broadcast_to(ends[:, None], (2, none + 1))
        start = label, queue, jnp.zeros((2, 1), jnp.int32), jnp.ones((2, 1), jnp.int32)
        label, _, head, tail = lax.while_loop(lambda carry: batch_max(going(carry)), visit, start)
        spent = (head[0, 0] < tail[0, 0]).astype(jnp.int32)
        inside = wanted & (graph.component == graph.component[ends[0]])
        return jnp.where(
            inside, jnp.where(label == -1 - spent, ends[spent], ends[1 - spent]), graph.component
        )

    return graph._replace(component=lax.cond(batch_max(wanted), relabel, lambda: graph.component))
