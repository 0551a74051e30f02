"""Thomas's samplers of interval sets, with probability proportional to `exp(score / T)` times a prior.

Ends are whole numbers on a fine grid, so whether two intervals overlap never depends on rounding. An
interval is `[left, right)`. A constrained one is stored with half the minimal overlap trimmed from each end,
so that any overlap makes an edge; one that is too short then has `left >= right`, and meets nothing. In both
classes the prior's density is `exp(-(right - left) / mean)` wherever an interval is allowed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax import noise
from ldjax.markov.bits import along, first_set
from ldjax.markov.tally import Problem, Tally, tally
from ldjax.scores.counting import take
from ldjax.scores.families import family_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int32

NEARBY = 64
"""Intervals that a move can take into account."""
REACH = NEARBY // 4 - 1
"""Loci that an arm may cover. Intervals that meet are then under `NEARBY / 2` loci apart."""
CROSSED = {"general": 16, "constrained": 8, "redraw": 20}
"""Left ends of other intervals that one move may take in or give up."""

type Ends = Int32[Array, "2 loci"]
type Proposal = tuple[Int32[Array, ""], Int32[Array, "2"], Float32[Array, ""]]
"""A locus, its new ends, and the gain in score that the move needs to be accepted."""


class Nearby(NamedTuple):
    """Intervals other than the one that moves. An empty slot is inside out."""

    locus: Int32[Array, " nearby"]
    left: Int32[Array, " nearby"]
    right: Int32[Array, " nearby"]
    complete: Bool[Array, ""]

    def meeting(self, left: Array, right: Array) -> Bool[Array, " nearby"]:
        return jnp.maximum(self.left, left) < jnp.minimum(self.right, right)


def general_step(problem: Problem, ends: Ends, key: Array, temperature: Array) -> tuple[Ends, Tally]:
    """Thomas's move: a new uniform midpoint, a new exponential length, or both."""
    return try_move(problem, ends, *propose_general(problem, ends, key, temperature))


def constrained_step(problem: Problem, ends: Ends, key: Array, temperature: Array) -> tuple[Ends, Tally]:
    """Thomas's move: each arm grows or shrinks by an exponential amount, reflected at zero."""
    return try_move(problem, ends, *propose_constrained(problem, ends, key, temperature))


def propose_general(problem: Problem, ends: Ends, key: Array, temperature: Array) -> Proposal:
    """A uniform locus with a new midpoint, a new length or both, drawn from the prior."""
    words = noise.words(key, (7,))
    locus, kind = noise.among(words[0], problem.loci), noise.among(words[1], 4)
    left, right = ends[:, locus]
    middle = jnp.where(kind == 0, left + (right - left) // 2, noise.among(words[2], problem.line, words[3]))
    length = jnp.where(kind == 1, right - left, noise.exponential(words[4], words[5], problem.mean))
    left = middle - length // 2
    return locus, jnp.stack([left, left + length]), temperature * jnp.log(noise.uniform(words[6]))


def propose_constrained(problem: Problem, ends: Ends, key: Array, temperature: Array) -> Proposal:
    """A uniform locus with both arms changed. The threshold allows for the prior on their lengths."""
    assert problem.limits is not None
    words = noise.words(key, (4, 2))
    locus, outward = noise.among(words[0, 0], problem.loci), np.array([-1, 1], np.int32)
    root = problem.limits[locus, 1:3]
    arms = (ends[:, locus] - root) * outward
    moved = arms + jnp.where(words[1] & 1, 1, -1) * noise.exponential(words[2], words[3], problem.spacing)
    moved = jnp.where(moved < 0, -1 - moved, moved)
    threshold = temperature * (jnp.log(noise.uniform(words[0, 1])) + (moved - arms).sum() / problem.mean)
    return locus, root + moved * outward, threshold


def try_move(
    problem: Problem,
    ends: Ends,
    locus: Int32[Array, ""],
    new: Int32[Array, "2"],
    threshold: Float32[Array, ""],
) -> tuple[Ends, Tally]:
    """Move one interval if the gain beats the threshold. Every cap treats a move and its reverse alike."""
    new = new.astype(ends.dtype)
    left, right = jnp.stack([ends[:, locus], new], axis=1)
    near = find_nearby(problem, ends, locus, left, right)
    inside = (near.left > left[:, None]) & (near.left < right[:, None]) & (near.left < near.right)
    limit = CROSSED["general" if problem.limits is None else "constrained"]
    value, crossed, rise, few = score_terms(problem, near, locus, left, inside[0] != inside[1], limit)
    value = jnp.where(left < right, value, problem.alone[locus])
    gain = value[1] - value[0] + jnp.where(along(inside[1], crossed), rise, -rise).sum()
    capped = ~(near.complete & few & is_allowed(problem, locus, new[0], new[1]) & (gain > -jnp.inf))
    accepted = ~capped & (gain >= threshold)
    changed = accepted & (near.meeting(left[0], right[0]) != near.meeting(left[1], right[1])).any()
    ends = ends.at[:, locus].set(jnp.where(accepted, new, jnp.stack([left[0], right[0]])))
    return ends, tally(
        jnp.where(accepted, gain, 0), proposals=1, legal=1, accepted=accepted, changed=changed, capped=capped
    )


def is_allowed(problem: Problem, locus: Array, left: Array, right: Array) -> Array:
    """Whether the prior allows a locus these ends."""
    if problem.limits is None:
        middle = left + (right - left) // 2
        return (left <= right) & (middle >= 0) & (middle < problem.line)
    lowest, root_left, root_right, highest = problem.limits[locus]
    return (left >= lowest) & (left <= root_left) & (right >= root_right) & (right <= highest)


def find_nearby(
    problem: Problem, ends: Ends, locus: Array, left: Int32[Array, " spans"], right: Int32[Array, " spans"]
) -> Nearby:
    """The other intervals that meet any of some spans. For the constrained class that takes no search."""
    if problem.limits is None:
        meets = (jnp.maximum(ends[0], left[:, None]) < jnp.minimum(ends[1], right[:, None])).any(axis=0)
        others, count = first_set(meets & (jnp.arange(len(meets)) != locus), NEARBY)
        others, complete = others.clip(0), count <= NEARBY
        both = take(ends.T, others).T
        used = count > np.arange(NEARBY)
    else:
        start = (locus - NEARBY // 2).clip(0, ends.shape[1] - NEARBY)
        others, complete = start + np.arange(NEARBY, dtype=np.int32), jnp.bool_(True)
        both = jax.lax.dynamic_slice_in_dim(ends, start, NEARBY, 1)
        used = others != locus
    return Nearby(others, both[0], jnp.where(used, both[1], both[0]), complete)


def score_terms(
    problem: Problem,
    near: Nearby,
    locus: Array,
    points: Int32[Array, " points"],
    crossing: Bool[Array, " nearby"],
    limit: int,
    wanted: Array | bool = True,
) -> tuple[Float32[Array, " points"], Int32[Array, " limit"], Float32[Array, " limit"], Bool[Array, ""]]:
    """The terms from which the score of a locus's interval follows, wherever its ends are put.

    An interval scores a `value` where it opens, and a `rise` for each left end that it then takes in. Gives
    the values at some points, the crossing intervals and their rises, and whether those fitted the limit.
    """
    none, slots = problem.data.none, len(problem.slots)
    crossed, count = first_set(crossing, limit)
    at = jnp.concatenate([points, along(near.left, crossed)])[:, None]
    # Of intervals that open at one place, the lower locus opens first.
    rank = jnp.concatenate([jnp.full_like(points, NEARBY), crossed])[:, None]
    earlier = (near.left < at) | (near.left == at) & (np.arange(NEARBY) < rank)
    places, size = first_set(earlier & (near.right > at), slots)
    over = jnp.where(places < 0, none, take(near.locus, places.clip(0)))
    opened = jnp.hstack([along(near.locus, crossed)[:, None], over[len(points) :, :-1]])
    fits = (crossed >= 0) & (size[len(points) :] < slots)
    floor = jnp.where(
        jnp.concatenate([wanted & (size[: len(points)] <= slots), fits, fits]), -jnp.inf, jnp.inf
    )
    scores = family_scores(
        problem.data, problem.alpha, jnp.full(len(floor), locus), jnp.vstack([over, opened]).T, floor
    )
    value, without, with_it = jnp.split(scores, [len(points), len(points) + limit])
    rise = jnp.where(with_it > -jnp.inf, with_it - without, -jnp.inf)
    return value, crossed, jnp.where(crossed < 0, 0, rise), count <= limit
