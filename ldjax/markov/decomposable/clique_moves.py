"""Moves over decomposable graphs, in which every locus proposes at once.

A graph is held as a tree of cliques, one a locus: the locus and its parents. The parents lie within
the clique of the locus's *host*, its neighbour towards the root, whose *guest* it is. Any such tree is a
junction tree, so no move needs a test of chordality, and one table gives its change in score:

- a locus takes new parents from the clique of its host, of a sibling, or of a correlated partner;
  it keeps those that its guests rely on, and they travel with it;
- a locus whose parents are all of its host's clique trades places with the host. That changes no
  edge, but brings other edges within reach of the first move.
"""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax import noise
from ldjax.scores.counting import Packed, take
from ldjax.scores.families import family_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int32, UInt32

# Shares of 256: of hosts proposed, and of loci that offer to trade places.
PARTNER, SIBLING, TRADE = 64, 32, 96


class Problem(NamedTuple):
    """What the moves read and never change: the haplotypes, the penalty and the limits on edges."""

    data: Packed
    alpha: Float32[Array, ""]
    first: Int32[Array, " loci"]
    """With `last`, the range of loci that a locus may be joined to."""
    last: Int32[Array, " loci"]
    partners: Int32[Array, "loci partners"]
    fixed: Bool[Array, " loci"]
    """Loci that keep their parents."""
    anchored: Bool[Array, " loci"]
    """Those of them that keep their hosts too."""


class State(NamedTuple):
    """One chain's graph, as a tree of cliques."""

    parents: Int32[Array, "slots loci"]
    """Followed by `data.none`."""
    host: Int32[Array, " loci"]
    terms: Float32[Array, " loci"]
    """The score of each locus, given its parents."""

    @property
    def score(self) -> Float32[Array, ""]:
        return self.terms.sum(axis=-1)


def step(problem: Problem, key: Array, state: State, temperature: Float32[Array, ""]) -> tuple[State, None]:
    """Let every locus propose new parents. This anneals well, but is not a reversible sampler."""
    parents, host, score = state
    none = problem.data.none
    locus = jnp.arange(none + 1, dtype=jnp.int32)
    lottery, choice, whom, luck, *edits = noise.words(key, (7, none + 1))
    present = _mask(parents != none)

    # Each host learns which of its parents are relied on, and draws one of its guests.
    inherited = _rows(parents, host)
    relied = _shared(inherited, parents) & take(present, host)
    needed = _any_of_guests(relied, host, len(parents))
    index_mask = np.uint32((1 << none.bit_length()) - 1)
    ticket = (lottery & ~index_mask) | locus.astype(jnp.uint32)
    drawn = (_scatter_max(ticket, host) & index_mask).astype(jnp.int32)
    sibling = take(drawn, host)

    size = lax.population_count(present)
    eager = (choice >> 24) < TRADE
    rises = (host != none) & (sibling == locus) & (size > take(size, host)) & eager & ~problem.fixed
    rises &= ~take(eager | problem.fixed, host)
    sinks = take(rises, drawn) & (take(host, drawn) == locus)

    kind = choice & 255
    partners = problem.partners.shape[1]
    partner = take(problem.partners.ravel(), locus * partners + noise.among(whom, partners))
    target = jnp.where((kind < PARTNER + SIBLING) & (sibling != locus), sibling, host)
    target = jnp.where((kind < PARTNER) | (host == none), partner, target)
    target = jnp.where(rises, host, target)

    clique = jnp.concatenate([target[None], _rows(parents, target)])
    chosen, legal = _propose(problem, parents, needed, clique, edits)
    chosen = jnp.where(rises, _mask(clique != none) & ~np.uint32(1), chosen)
    proposal = _select(clique, chosen, len(parents), none)

    legal &= ~sinks & ~problem.fixed
    floor = jnp.where(legal, score + temperature * jnp.log(noise.uniform(luck)), jnp.inf)
    floor = jnp.where(rises, -jnp.inf, floor)
    proposed = family_scores(problem.data, problem.alpha, locus, proposal, floor)
    accepted = (proposed >= floor) & ~rises
    # The clique that a locus moves into must not change under it.
    moves = accepted & ~take(accepted, target)
    moves = _without_cycles(moves, host, target)

    score = jnp.where(sinks, score + take(score - proposed, drawn), jnp.where(moves | rises, proposed, score))
    grown = jnp.concatenate([drawn[None], parents[:-1]])
    parents = jnp.where(sinks, grown, jnp.where(moves | rises, proposal, parents))
    # The larger clique of a trade keeps its guests, under its new name.
    above = jnp.where(moves, target, host)
    above = take(jnp.where(rises, host, locus), jnp.where(rises, take(host, host), above))
    host = jnp.where(sinks, drawn, above)
    # A host that is not a parent only pins edges needlessly, so its own host takes over.
    host = jnp.where(_mask(parents == host) > 0, host, take(host, host))
    host = jnp.where(parents[0] == none, none, host)
    return State(parents, jnp.where(problem.anchored, state.host, host), score), None


def _propose(
    problem: Problem,
    parents: Int32[Array, "slots loci"],
    needed: UInt32[Array, " loci"],
    clique: Int32[Array, "slots+1 loci"],
    words: list[UInt32[Array, " loci"]],
) -> tuple[UInt32[Array, " loci"], Bool[Array, " loci"]]:
    """New parents as a mask over `clique`, and whether they are allowed."""
    none = problem.data.none
    locus = jnp.arange(none + 1, dtype=jnp.int32)
    coins, to_add, to_drop = words
    size = sum((parents != none).astype(jnp.uint32))
    held = _shared(clique, jnp.where(parents != none, parents, -1))
    locked = _shared(clique, jnp.where(_bits(needed, len(parents)), parents, -1))
    free = _mask((clique >= problem.first) & (clique <= problem.last)) & ~held
    loose = held & ~locked

    # With a new host: take it, and either some of its parents or, if nothing was lost, perhaps drop one.
    # With the same host: add a parent, drop one, or do both.
    arrives, lost = (held & 1) == 0, lax.population_count(held) < size
    adds = (free > 0) & ((loose == 0) | (noise.among(coins, 3) > 0))
    coin = coins & 3 > 0
    drops = jnp.where(arrives, ~lost & (coins & 4 > 0), ~adds | coin)
    added = jnp.where(adds, _one_of(free, to_add, len(clique)), 0)
    added = jnp.where(arrives, free & jnp.where(lost, to_add | 1, 1), added)
    chosen = (held | added) & ~jnp.where(drops, _one_of(loose, to_drop, len(clique)), 0)

    keeps_needed = lax.population_count(locked) == lax.population_count(needed)
    changes = lost | (chosen != held)
    fits = lax.population_count(chosen) <= len(parents)
    return chosen, keeps_needed & changes & fits & (clique[0] != locus)


def _without_cycles(
    moves: Bool[Array, " loci"], host: Int32[Array, " loci"], target: Int32[Array, " loci"]
) -> Bool[Array, " loci"]:
    """Cancel the moves that would hang a locus below itself."""

    def cancel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        moves, _ = carry
        # After as many hops as there are loci, each locus stands at the root or on a cycle.
        above = jnp.where(moves, target, host)
        far = lax.fori_loop(0, len(host).bit_length(), lambda _, up: take(up, up), above)
        looped = _scatter_max(jnp.ones_like(moves), far) & moves & (target != host)
        return moves & ~looped, looped.any()

    return lax.while_loop(lambda carry: carry[1], cancel, (moves, jnp.bool_(True)))[0]


def _any_of_guests(
    mask: UInt32[Array, " loci"], host: Int32[Array, " loci"], width: int
) -> UInt32[Array, " loci"]:
    """The OR of the masks of the loci that each locus hosts."""
    return _mask(_scatter_max(_bits(mask, width).T, host).T)


def _scatter_max(values: Array, index: Int32[Array, " loci"]) -> Array:
    return jnp.zeros_like(values).at[index].max(values, mode="promise_in_bounds", wrap_negative_indices=False)


def _rows(parents: Int32[Array, "slots loci"], index: Int32[Array, " loci"]) -> Int32[Array, "slots loci"]:
    return take(parents.T, index).T


def _bits(mask: UInt32[Array, " loci"], width: int) -> Bool[Array, "width loci"]:
    return (mask >> np.arange(width, dtype=np.uint32)[:, None]) & 1 > 0


def _mask(flags: Bool[Array, "width loci"]) -> UInt32[Array, " loci"]:
    # A sum and not a chain of ORs: XLA would copy such a chain into every use, at ten times the cost.
    bits = flags.astype(jnp.uint32) << np.arange(len(flags), dtype=np.uint32)[:, None]
    return bits.sum(axis=0, dtype=jnp.uint32)


def _shared(these: Int32[Array, "width loci"], those: Int32[Array, "slots loci"]) -> UInt32[Array, " loci"]:
    """A mask of which of `these` are among `those`."""
    return _mask(reduce(jnp.logical_or, (these == other for other in those)))


def _ranks(mask: UInt32[Array, " loci"], width: int) -> Int32[Array, "width loci"]:
    """Each set bit's rank among the set bits, and -1 for the others."""
    lower = (np.uint32(1) << np.arange(width, dtype=np.uint32)[:, None]) - np.uint32(1)
    return jnp.where(_bits(mask, width), lax.population_count(mask & lower).astype(jnp.int32), -1)


def _one_of(mask: UInt32[Array, " loci"], word: UInt32[Array, " loci"], width: int) -> UInt32[Array, " loci"]:
    """One set bit at random, or 0."""
    return _mask(_ranks(mask, width) == noise.among(word, lax.population_count(mask)))


def _select(
    clique: Int32[Array, "width loci"], mask: UInt32[Array, " loci"], slots: int, none: int
) -> Int32[Array, "slots loci"]:
    """The masked members, moved to the first slots."""
    slot = np.arange(slots, dtype=np.int32)[:, None]
    ranked = zip(_ranks(mask, len(clique)), clique, strict=True)
    return reduce(jnp.minimum, (jnp.where(rank == slot, member, none) for rank, member in ranked))
