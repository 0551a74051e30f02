"""Moves over interval graphs, general or constrained.

A set of intervals is held as a row of events along the line: an interval opens, an interval closes,
or the line passes a locus's own position. The gap after each event has a set of open intervals, which
is a clique. Take one locus out, and the score of every place for its interval is a running sum along
the row. So a step cuts the row into windows and redraws one interval in each from all its places;
the windows cannot affect each other (Thomas's equation 9).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax import noise
from ldjax.markov.bits import along
from ldjax.scores.counting import Packed, take
from ldjax.scores.families import family_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float32, Int32

OPEN, CLOSE, PASS = range(3)
KINDS = 4
"""An event is `KINDS * locus + kind`."""


class Problem(NamedTuple):
    """What the moves read and never change: the haplotypes, the penalty and the limits on ends."""

    data: Packed
    alpha: Float32[Array, ""]
    alone: Float32[Array, " loci"]
    """The score of an isolated locus."""
    bounds: Int32[Array, "6 loci"]
    """Three inclusive ranges: of a locus's neighbours, and of `passed` where it opens and where it closes."""
    length: Int32[Array, ""]
    """Events, which lie between two runs of padding of at least a window each."""


class State(NamedTuple):
    """One chain's intervals, as a row of events."""

    event: Int32[Array, " events"]
    """An isolated locus keeps its two events, but is in no gap."""
    passed: Int32[Array, " events"]
    """Positions of loci to the left of the gap after each event; 0 for general intervals."""
    open: Int32[Array, "slots events"]
    """Intervals open in that gap, followed by `data.none`."""
    terms: Float32[Array, " windows"]

    @property
    def score(self) -> Float32[Array, ""]:
        """Counted from the score at the start."""
        return self.terms.sum(axis=-1)

    @property
    def width(self) -> int:
        """Events in a window. The first stays put, and gives the window its entry gap."""
        return len(self.event) // (len(self.terms) + 1)


def step(problem: Problem, key: Array, state: State, temperature: Float32[Array, ""]) -> tuple[State, None]:
    """Redraw one interval in every window. It anneals well, but is not a reversible sampler."""
    none, windows, width = problem.data.none, len(state.terms), state.width
    words = noise.words(key, (3, windows, width))
    shift = noise.among(words[2, 0, 0], width)
    event, passed, members = (
        lax.dynamic_slice_in_dim(row, shift, windows * width, -1).reshape(*row.shape[:-1], windows, width)
        for row in state[:3]
    )
    gap = jnp.arange(width, dtype=jnp.int32)
    locus = along(event, 1 + noise.among(words[2, :, 1:2], width - 1)) // KINDS
    covers = (members == locus).any(axis=0) & (locus != none)
    others = _without(members, locus, none)

    # An end that lies beyond the window stays there, and counts as event 0 or event width.
    opens = jnp.where(covers[:, :1], 0, _place_of(event, KINDS * locus + OPEN))
    closes = jnp.where(covers[:, -1:], width, _place_of(event, KINDS * locus + CLOSE))
    movable = (opens >= 0) & (closes >= 0) & (locus != none)
    bounds = take(problem.bounds.T, locus).transpose(2, 0, 1)
    first, last, opens_from, opens_to, closes_from, closes_to = bounds
    place = shift + width * jnp.arange(windows, dtype=jnp.int32)[:, None] + gap
    allowed = (
        movable
        & (place >= width - 1)
        & (place < width + problem.length)
        & (passed >= opens_from)
        & (passed <= closes_to)
        & (others[-1] == none)
        & ((others >= first) & (others <= last) | (others == none)).all(axis=0)
    )
    alone = take(problem.alone, locus)
    value, grows = _gap_scores(problem, locus, others, allowed, jnp.where(covers, -jnp.inf, alone))

    # An interval from gap a to gap b scores value[a] + climb[b] - climb[a].
    usable = value > -jnp.inf
    value = jnp.where(usable, value, 0)
    climb = jnp.where(grows & usable, value - jnp.roll(value, 1, axis=1), 0).cumsum(axis=1)
    gumbel = temperature * noise.gumbel(words[:2])
    may_open = usable & (passed <= opens_to) & ((opens > 0) | (gap == 0))
    may_close = usable & (passed >= closes_from) & ((closes < width) | (gap == width - 1))
    a, b, best = _best_span(
        jnp.where(may_open, value - climb + gumbel[0], -jnp.inf),
        jnp.where(may_close, climb + gumbel[1], -jnp.inf),
        usable,
    )
    moves = best > -jnp.inf
    joins = (best > alone) | (opens == 0) | (closes == width)
    b = jnp.where(joins, b, a)

    def score(a: Array, b: Array, joined: Array) -> Array:
        return jnp.where(joined, along(value - climb, a) + along(climb, b), alone)

    before = score(opens.clip(0), (closes - 1).clip(0), covers.any(axis=1, keepdims=True))
    gain = state.terms + jnp.where(moves, score(a, b, joins) - before, 0)[:, 0]

    # Put the two events in at their new places, and close the row up where they were.
    new_open = a + 1 - (opens <= a) - (closes <= a)
    new_close = b + 2 - (opens <= b) - (closes <= b)
    source = gap - (gap >= new_open) - (gap >= new_close)
    source += source >= opens
    source = (source + (source >= closes)).clip(0)
    inside = joins & (gap >= new_open) & (gap < new_close)
    rest = along(others, source[None])
    new_members = jnp.where(
        inside, jnp.concatenate([jnp.broadcast_to(locus, rest[:1].shape), rest[:-1]]), rest
    )
    new_event = jnp.where(gap == new_close, KINDS * locus + CLOSE, along(event, source))
    new_event = jnp.where(gap == new_open, KINDS * locus + OPEN, new_event)

    def written(row: Array, old: Array, new: Array) -> Array:
        kept = jnp.where(moves & (gap > 0), new, old)
        return lax.dynamic_update_slice_in_dim(row, kept.reshape(*row.shape[:-1], -1), shift, -1)

    return State(
        written(state.event, event, new_event),
        written(state.passed, passed, along(passed, source)),
        written(state.open, members, new_members),
        gain,
    ), None


def _gap_scores(
    problem: Problem,
    locus: Int32[Array, "windows 1"],
    others: Int32[Array, "slots windows gaps"],
    allowed: Bool[Array, "windows gaps"],
    floor: Float32[Array, "windows gaps"],
) -> tuple[Float32[Array, "windows gaps"], Bool[Array, "windows gaps"]]:
    """The locus's score given each gap's intervals, and where an interval has just opened.

    A gap whose penalty alone is worse than isolating the locus is out of bounds, as `floor` says.
    """
    size = (others != problem.data.none).sum(axis=0, dtype=jnp.int32)
    previous = jnp.roll(size, 1, axis=1)
    gap = jnp.arange(size.shape[1], dtype=jnp.int32)
    # A gap with the same intervals as the one before it needs no table of its own.
    repeats = (
        (size == previous) & (gap > 0) & jnp.roll(allowed, 1, axis=1) & (floor == jnp.roll(floor, 1, axis=1))
    )
    floor = jnp.where(allowed & ~repeats, floor, jnp.inf)
    child = jnp.broadcast_to(locus, size.shape).ravel()
    value = family_scores(
        problem.data, problem.alpha, child, others[:-1].reshape(-1, size.size), floor.ravel()
    )
    value = along(value.reshape(size.shape), lax.cummax(jnp.where(repeats, 0, gap), axis=1))
    return jnp.where(allowed, value, -jnp.inf), (size > previous) & (gap > 0)


def _best_span(
    opening: Float32[Array, "windows gaps"],
    closing: Float32[Array, "windows gaps"],
    usable: Bool[Array, "windows gaps"],
) -> tuple[Int32[Array, "windows 1"], Int32[Array, "windows 1"], Float32[Array, "windows 1"]]:
    """The gaps a <= b, usable throughout, with the greatest `opening[a] + closing[b]`. Ties go left."""
    gap = jnp.arange(usable.shape[1], dtype=jnp.int32)
    since = lax.cummax(jnp.where(usable, 0, gap), axis=1)

    def combine(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(right[1], jnp.maximum(left[0], right[0]), right[0]), left[1] & right[1]

    total = lax.associative_scan(combine, (opening, usable), axis=1)[0] + closing
    b = total.argmax(axis=1, keepdims=True).astype(jnp.int32)
    a = jnp.where((gap <= b) & (gap >= along(since, b)), opening, -jnp.inf).argmax(axis=1, keepdims=True)
    return a.astype(jnp.int32), b, along(total, b)


def _place_of(
    event: Int32[Array, "windows gaps"], wanted: Int32[Array, "windows 1"]
) -> Int32[Array, "windows 1"]:
    """Where in each window a movable event is, or -1."""
    gap = jnp.arange(event.shape[1], dtype=jnp.int32)
    return jnp.where((event == wanted) & (gap > 0), gap, -1).max(axis=1, keepdims=True)


def _without(
    members: Int32[Array, "slots windows gaps"], locus: Int32[Array, "windows 1"], none: int
) -> Int32[Array, "slots windows gaps"]:
    """Each gap's open intervals, less that of the window's locus."""
    slot = np.arange(len(members), dtype=np.int32)[:, None, None]
    found = jnp.where(members == locus, slot, len(members)).min(axis=0)
    return jnp.where(slot >= found, jnp.concatenate([members[1:], jnp.full_like(members[:1], none)]), members)
