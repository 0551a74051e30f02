"""Two samplers of decomposable graphs, with probability proportional to `exp(score / T)`.

Thomas's sampler picks a pair of loci at random and adds or removes its edge. On many loci that nearly always
breaks decomposability or joins unrelated loci. ldjax's takes an edge away from a locus, and draws its
replacement from all legal ones in proportion to the target, which is a Gibbs step. `chordal` explains
*hinges* and *bridges*.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax import noise
from ldjax.chains.batching import batch_max
from ldjax.markov.bits import BIT, along, nth_bit, size_of, to_mask
from ldjax.markov.decomposable import chordal
from ldjax.markov.decomposable.chordal import MAX_DEGREE, Graph
from ldjax.markov.tally import Problem, Tally, tally
from ldjax.scores.counting import take
from ldjax.scores.families import family_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int32, UInt32

BRIDGE_EVERY = 4


def flip_step(
    problem: Problem, graph: Graph, key: Array, temperature: Array, flips: Int32[Array, ""]
) -> tuple[Graph, Tally]:
    """Thomas's move, `flips` times: a uniform pair of loci gains or loses its edge, if that is legal.

    The number is fixed beforehand. Stopping where the graph changes would favour graphs that change easily.
    """

    def try_some(carry: tuple[Array, Graph, Tally]) -> tuple[Array, Graph, Tally]:
        index, graph, total = carry
        words = noise.words(noise.fold_in(key, index), (3, min(len(graph.component) // 4, 64)))
        u = noise.among(words[0], problem.loci)
        v = (u + 1 + noise.among(words[1], problem.loci - 1)) % problem.loci
        threshold = temperature * jnp.log(noise.uniform(words[2]))
        graph, more = try_flips(problem, graph, u, v, threshold, flips - total.proposals)
        return index + 1, graph, jax.tree.map(jnp.add, total, more)

    nothing = tally(jnp.float32(0), proposals=0, legal=0, accepted=0, changed=0, capped=0)
    start = jnp.int32(0), graph, nothing
    return lax.while_loop(lambda carry: batch_max(carry[2].proposals < flips), try_some, start)[1:]


def try_flips(
    problem: Problem,
    graph: Graph,
    u: Int32[Array, " proposals"],
    v: Int32[Array, " proposals"],
    threshold: Float32[Array, " proposals"],
    due: Int32[Array, ""],
) -> tuple[Graph, Tally]:
    """Take proposals in turn, up to the first that may change the graph, and at most `due` of them.

    One passes if its gain beats its threshold. Nearly all uniform pairs are plainly illegal or poor
    bridges, so those are dismissed side by side.
    """
    none, index = graph.none, jnp.arange(len(u), dtype=jnp.int32)
    joined = (take(graph.neighbours, u) == v[:, None]).any(axis=1)
    near = joined | chordal.common(graph, u, v).any(axis=1)
    bridge = take(graph.component, u) != take(graph.component, v)
    full = jnp.maximum(chordal.degree(graph, u), chordal.degree(graph, v)) == MAX_DEGREE
    passes = _bridge_gains(problem, u, v, bridge) >= threshold
    count = jnp.minimum(jnp.where(near | bridge & (passes | full), index + 1, len(u)).min(), due)
    last = (count - 1).clip(0)
    ends, active = jnp.stack([u[last], v[last]]), count > 0

    shared = to_mask(chordal.common(graph, ends[0], ends[1]))
    hinge = jnp.where(shared > 0, graph.neighbours[ends[0], nth_bit(shared, jnp.int32(0))], none)
    local = chordal.around(graph, hinge[None])
    a, b = (local.members == ends[:, None]).argmax(axis=1).astype(jnp.int32).reshape(2, 1, 1)
    within = jnp.where(
        joined[last], chordal.may_part(graph, local, a, b), chordal.may_join(local.links, a, b)
    )[0, 0]
    legal = active & jnp.where(shared > 0, within, joined[last] | bridge[last])
    separator = _members(problem, graph.neighbours[ends[0]], shared, len(problem.slots))
    fits = joined[last] | ~full[last] & (size_of(shared) < len(problem.slots))
    gain = _edge_gains(problem, ends[:1], ends[1:], separator[None], (legal & fits)[None])[0]
    capped = legal & (gain == -jnp.inf)
    gain = jnp.where(joined[last], -gain, gain)
    accepted = legal & ~capped & (gain >= threshold[last])

    graph = chordal.flip(graph, ends, accepted & ~joined[last], accepted & joined[last])
    graph = chordal.merge(graph, ends, accepted & bridge[last])
    graph = chordal.split(graph, ends, accepted & joined[last] & (shared == 0))
    dismissed = (bridge & (index < last)).sum()
    counts = {"accepted": accepted, "changed": accepted, "capped": capped}
    return graph, tally(jnp.where(accepted, gain, 0), proposals=count, legal=dismissed + legal, **counts)


def redraw_step(problem: Problem, graph: Graph, key: Array, temperature: Array) -> tuple[Graph, Tally]:
    """ldjax's move: take out one edge of a locus or none, and draw what replaces it: an edge or none."""
    # All chains of a batch take the same branch, whatever their graphs.
    turn = (batch_max(graph.turn) + 1) % BRIDGE_EVERY
    return lax.cond(
        turn == 0, _redraw_bridge, _redraw_at_hinges, problem, graph._replace(turn=turn), key, temperature
    )


def mean_proposals(graph: Graph) -> float:
    """In a step of `redraw_step`."""
    return ((BRIDGE_EVERY - 1) * _num_hinges(graph) + 1) / BRIDGE_EVERY


def _num_hinges(graph: Graph) -> int:
    return min(len(graph.component) // 16, 256)


def _redraw_at_hinges(problem: Problem, graph: Graph, key: Array, temperature: Array) -> tuple[Graph, Tally]:
    """Redraw an edge among each of several hinges' neighbours. Hinges that share none move at once."""
    none, hinges = graph.none, _num_hinges(graph)
    words = noise.words(key, (hinges, MAX_DEGREE + 4))
    hinge = noise.among(words[:, -1], problem.loci)
    local = chordal.around(graph, hinge)
    present = to_mask(local.members != none)[:, None]
    u = nth_bit(present, noise.among(words[:, -2:-1], size_of(present)))
    linked = along(local.links, u)
    old, takes_out = _pick_or_none(linked, words[:, -3:-2])
    may_leave = ~takes_out | chordal.may_part(graph, local, u, old)
    legal = local.apart[:, None] & (size_of(present) > 1) & may_leave

    slot = jnp.broadcast_to(np.arange(MAX_DEGREE, dtype=np.int32), local.links.shape)
    out = jnp.where(takes_out, take(jnp.asarray(BIT), u) | take(jnp.asarray(BIT), old), 0)
    links = jnp.where(out & BIT > 0, local.links & ~out, local.links)
    linked, degree = along(links, u), local.degree - (out & BIT > 0)
    possible = legal & ((present & ~linked) & BIT > 0) & (slot != u) & chordal.may_join(links, u, slot)
    shared = linked & links
    fits = (jnp.maximum(degree, along(degree, u)) < MAX_DEGREE) & (size_of(shared) + 1 < len(problem.slots))
    others = _members(problem, local.members[:, None], shared, len(problem.slots) - 1)
    separator = jnp.concatenate([jnp.broadcast_to(hinge[:, None, None], (*shared.shape, 1)), others], axis=2)
    locus = along(local.members, u)
    gains = _edge_gains(
        problem, jnp.broadcast_to(locus, shared.shape), local.members, separator, possible & fits
    )

    new, puts_in = _draw(gains, size_of(linked), words[:, : MAX_DEGREE + 1], temperature)
    before = jnp.where(legal & takes_out, along(local.members, old), none)
    after = jnp.where(legal & puts_in, along(local.members, new), none)
    changed = before != after
    loci = jnp.where(changed, jnp.hstack([locus, before, after]), none)
    nothing = jnp.full_like(locus, none)
    graph = chordal.rewire(
        graph,
        loci.ravel(),
        jnp.hstack([before, locus, nothing]).ravel(),
        jnp.hstack([after, nothing, locus]).ravel(),
    )
    gain = jnp.where(after != none, along(gains, new), 0) - jnp.where(before != none, along(gains, old), 0)
    capped = (possible & (gains == -jnp.inf)).any(axis=1)
    return graph, tally(gain, proposals=hinges, legal=legal, accepted=legal, changed=changed, capped=capped)


def _redraw_bridge(problem: Problem, graph: Graph, key: Array, temperature: Array) -> tuple[Graph, Tally]:
    """Redraw a bridge of one locus, among its best partners and some random loci, so that any can come."""
    none, words = graph.none, noise.words(key, (3, MAX_DEGREE + 1))
    u = noise.among(words[0, 0], problem.loci)
    partners = problem.partners[u]
    pool = jnp.concatenate([partners, noise.among(words[1, len(partners) : MAX_DEGREE], problem.loci)])
    repeated = ((pool[:, None] == pool) & np.tri(MAX_DEGREE, k=-1, dtype=bool)).any(axis=1)
    pool = jnp.where(repeated, u, pool)
    linked = to_mask((pool[:, None] == graph.neighbours[u]).any(axis=1))
    old, takes_out = _pick_or_none(linked, words[0, 1])
    ends = jnp.stack([u, pool[old]])
    legal = ~takes_out | ~chordal.common(graph, u, pool[old]).any()
    takes_out &= legal
    graph = chordal.split(chordal.flip(graph, ends, jnp.bool_(False), takes_out), ends, takes_out)

    possible = legal & (take(graph.component, pool) != graph.component[u])
    fits = jnp.maximum(chordal.degree(graph, pool), chordal.degree(graph, u)) < MAX_DEGREE
    gains = _bridge_gains(problem, jnp.full_like(pool, u), pool, possible & fits)
    (new,), (puts_in,) = _draw(gains, size_of(linked) - takes_out, words[2], temperature)
    ends = jnp.stack([u, pool[new]])
    graph = chordal.merge(chordal.flip(graph, ends, puts_in, jnp.bool_(False)), ends, puts_in)
    changed = jnp.where(takes_out, pool[old], none) != jnp.where(puts_in, pool[new], none)
    gain = jnp.where(puts_in, gains[new], 0) - jnp.where(takes_out, gains[old], 0)
    capped = (possible & (gains == -jnp.inf)).any()
    return graph, tally(gain, proposals=1, legal=legal, accepted=legal, changed=changed, capped=capped)


def _pick_or_none(linked: UInt32[Array, "*batch"], word: UInt32[Array, "*batch"]) -> tuple[Array, Array]:
    """One of `k` set bits, or none of them, each with probability `1 / (k + 1)`."""
    rank = noise.among(word, size_of(linked) + 1)
    return nth_bit(linked, rank), rank < size_of(linked)


def _draw(
    gains: Float32[Array, "*batch 32"], others: Array, words: UInt32[Array, "*batch 33"], temperature: Array
) -> tuple[Array, Array]:
    """An edge, and whether it beats none, each weighed by the chance that `_pick_or_none` undoes it."""
    luck = temperature * noise.gumbel(words)
    offers = gains + luck[..., :-1] + temperature * jnp.log((others + 1) / (others + 2))
    best = offers.argmax(axis=-1, keepdims=True).astype(jnp.int32)
    return best, offers.max(axis=-1, keepdims=True) > luck[..., -1:]


def _members(
    problem: Problem, loci: Int32[Array, "*batch 32"], mask: UInt32[Array, "*batch"], slots: int
) -> Int32[Array, "*batch slots"]:
    """The first of the masked loci, then "no locus"."""
    rank = jnp.arange(slots, dtype=jnp.int32)
    return jnp.where(
        rank < size_of(mask)[..., None], along(loci, nth_bit(mask[..., None], rank)), problem.data.none
    )


def _bridge_gains(
    problem: Problem, u: Array, v: Array, wanted: Bool[Array, " edges"]
) -> Float32[Array, " edges"]:
    """What each edge adds between loci that have no common neighbour; minus infinity if unwanted."""
    floor = jnp.where(wanted, -jnp.inf, jnp.inf)
    return family_scores(problem.data, problem.alpha, u, v[None], floor) - take(problem.alone, u)


def _edge_gains(
    problem: Problem,
    u: Array,
    v: Array,
    separator: Int32[Array, "*edges slots"],
    wanted: Bool[Array, "*edges"],
) -> Float32[Array, "*edges"]:
    """What each edge adds, given its ends' common neighbours; minus infinity if unwanted or too large."""
    without = separator.reshape(u.size, -1).T
    parents = jnp.hstack([jnp.vstack([v.reshape(1, -1), without[:-1]]), without])
    floor = jnp.tile(jnp.where(wanted, -jnp.inf, jnp.inf).ravel(), 2)
    scores = family_scores(problem.data, problem.alpha, jnp.tile(u.ravel(), 2), parents, floor)
    joined, apart = scores.reshape(2, *u.shape)
    return jnp.where(joined > -jnp.inf, joined - apart, -jnp.inf)
