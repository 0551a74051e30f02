"""ldjax's reversible moves for sets of intervals. They have the same target as Thomas's, in `samplers`.

A *redraw* scores a grid of left and right ends around an interval's own, and draws from it in proportion to
the target. A *jump* offers a general interval a place beside that of a locus in strong LD with it.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax import noise
from ldjax.markov.bits import along, to_mask
from ldjax.markov.interval.samplers import (
    CROSSED,
    Ends,
    Proposal,
    find_nearby,
    is_allowed,
    score_terms,
    try_move,
)
from ldjax.markov.tally import Problem, Tally, tally
from ldjax.scores.counting import take

CANDIDATES = 8
JUMPS = 12
ANYWHERE = 6
"""Shares of jumps that go anywhere on the line, beside one share for each partner."""
NEAREST, FURTHEST = 1.0, 6.0
"""How far a redraw looks, in spacings. It is drawn afresh, since fixed steps would keep ends on a lattice."""


def num_movers(ends: Ends) -> int:
    """Intervals that one step redraws."""
    return min(ends.shape[1] // 24, 64)


def jump_and_redraw_step(problem: Problem, ends: Ends, key: Array, temperature: Array) -> tuple[Ends, Tally]:
    """Several jumps and then the redraws: for general intervals, which must also travel along the line."""

    def jump(ends: Ends, number: Array) -> tuple[Ends, Tally]:
        return try_move(problem, ends, *propose_jump(problem, ends, noise.fold_in(key, number), temperature))

    ends, jumps = jax.lax.scan(jump, ends, jnp.arange(JUMPS))
    ends, redraws = redraw_step(problem, ends, key, temperature)
    return ends, jax.tree.map(lambda many, one: many.sum() + one, jumps, redraws)


def propose_jump(problem: Problem, ends: Ends, key: Array, temperature: Array) -> Proposal:
    """A new length from the prior, and a new midpoint: uniform, or under a correlated partner's interval."""
    words = noise.words(key, (7,))
    locus = noise.among(words[0], problem.loci)
    partners = problem.partners[locus]
    margin = (problem.spacing / 4).astype(jnp.int32)
    starts, stops = take(ends.T, partners).T
    # A locus that lacks partners has itself in their place, which stands for anywhere.
    first = jnp.append(jnp.where(partners == locus, 0, starts - margin), jnp.zeros(ANYWHERE, jnp.int32))
    width = jnp.where(partners == locus, problem.line, stops - starts + 2 * margin)
    width = jnp.append(width, jnp.full(ANYWHERE, problem.line))
    pick = noise.among(words[1], len(first))
    middle = first[pick] + noise.among(words[2], width[pick], words[3])
    length = noise.exponential(words[4], words[5], problem.mean)
    left, right = ends[:, locus]
    middles = jnp.stack([left + (right - left) // 2, middle])[:, None]
    back, forth = jnp.where((middles >= first) & (middles < first + width), 1 / width, 0).sum(axis=1)
    threshold = temperature * jnp.log(noise.uniform(words[6]) * forth / back)
    return locus, middle - length // 2 + jnp.stack([0, length]), threshold


def redraw_step(problem: Problem, ends: Ends, key: Array, temperature: Array) -> tuple[Ends, Tally]:
    """Redraw several intervals at once, each from a grid of left and right ends.

    Each end's candidates are evenly spaced around a random centre, with the present end among them, so
    the grid is as likely from any of its points and may be sampled by the target alone. An interval moves
    only if its grid is clear of every earlier one's.
    """
    movers = num_movers(ends)
    words = noise.words(key, (movers, 4 + CANDIDATES**2))
    # Spread evenly along the map, from a random start.
    offsets = jnp.arange(movers) * problem.loci // movers
    locus = (noise.among(words[0, 0], problem.loci) + offsets) % problem.loci
    sight = problem.spacing * NEAREST * (FURTHEST / NEAREST) ** noise.uniform(words[:, 1])
    stride, own = (2 / CANDIDATES * sight).astype(jnp.int32), noise.among(words[:, 2:4], CANDIDATES)
    away = np.arange(CANDIDATES, dtype=np.int32) - own[..., None]
    grid = take(ends.T, locus)[..., None] + away * stride[:, None, None]
    low, high = grid[:, :, 0].min(axis=1), grid[:, :, -1].max(axis=1)
    clash = (low[:, None] <= high) & (high[:, None] >= low) | (locus[:, None] == locus)
    clear = ~(clash & np.tri(movers, k=-1, dtype=bool)).any(axis=1)

    def redraw(locus: Array, grid: Array, own: Array, words: Array, clear: Array) -> tuple[Array, ...]:
        left, right = grid
        near = find_nearby(problem, ends, locus, left[:1], right[-1:])
        crossing = clear & (near.left > left[0]) & near.meeting(left[0], right[-1])
        value, crossed, rise, few = score_terms(
            problem, near, locus, left, crossing, CROSSED["redraw"], clear
        )
        opens = along(near.left, crossed)
        barred = rise == -jnp.inf
        passed = opens <= jnp.stack([left, right - 1])[..., None]
        climb, bars = jnp.where(passed & ~barred, rise, 0).sum(axis=2), to_mask(passed & barred)
        score = jnp.where(bars[0][:, None] == bars[1], (value - climb[0])[:, None] + climb[1], -jnp.inf)
        score = jnp.where(left[:, None] < right, score, problem.alone[locus])
        prior = -((right - right[0]) - (left - left[0])[:, None]) / problem.mean
        weight = score + temperature * (prior + noise.gumbel(words).reshape(score.shape))
        best = jnp.where(is_allowed(problem, locus, left[:, None], right), weight, -jnp.inf).argmax()
        moves = clear & near.complete & few
        a, b = jnp.where(moves, jnp.stack([best // CANDIDATES, best % CANDIDATES]), own)
        changed = (near.meeting(left[a], right[b]) != near.meeting(left[own[0]], right[own[1]])).any()
        gain = jnp.where(moves, score[a, b] - score[own[0], own[1]], 0)
        return jnp.stack([left[a], right[b]]), gain, moves, changed

    new, gain, moves, changed = jax.vmap(redraw)(locus, grid, own, words[:, 4:], clear)
    ends = ends.at[:, jnp.where(moves, locus, ends.shape[1])].set(new.T, mode="drop")
    return ends, tally(
        gain, proposals=movers, legal=clear, accepted=moves, changed=changed, capped=clear & ~moves
    )
