"""The best constrained interval graph, by dynamic programming along the loci.

In the gap before locus `i`, the `reach + 1` loci behind may close and the `reach + 1` loci from `i` on
may open. The state is the set of open intervals. With `g(S)` the score of `S` as a clique less the
scores of its loci alone, opening `v` over `B` adds `g(B + v) - g(B)`, and closing adds nothing.
"""

from __future__ import annotations

import math
from functools import partial
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ldjax.markov.interval.intervals import Intervals
from ldjax.markov.search_setup import SearchSetup
from ldjax.runtime.devices import ONE_CORE, cores, spread
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress
from ldjax.scores.counting import Packed, take
from ldjax.scores.families import family_scores

if TYPE_CHECKING:
    from jaxtyping import Float32, Int8, Int32

MAX_REACH = 30
MAX_STATES = 2**19
MAX_CHOICES = 2**31
"""States times loci; a byte of memory each."""
TABLES = 2**17
"""Counted in one call."""
ENTERED = 127
"""The choice of a state that was reached by passing a locus, not by a move within the gap."""


class Lattice(NamedTuple):
    """The states of one gap, in an order in which every move goes forward. State `len(lowest)` is void."""

    sources: tuple[Int32[Array, "moves level"], ...]
    """By level: where each state can come from. Values from before an opening are kept in a second copy."""
    earlier: Int32[Array, " states"]
    """The state one gap back that has the same loci, but for the newest."""
    table: Int32[Array, " states"]
    """The state's column of `older`, if it has the newest locus; else -1."""
    older: Int32[Array, "slots tables"]
    """The other members' places in the window; -1 for none."""
    lowest: Int32[Array, " states"]
    highest: Int32[Array, " states"]


def count_states(reach: int, max_clique: int) -> int:
    """The sets of at most `max_clique` intervals that can be open in one gap."""
    return sum(math.comb(2 * reach + 2, size) for size in range(max_clique + 1))


def fits(loci: int, reach: int, max_clique: int) -> bool:
    """Whether the exact method can run within its limits on memory."""
    return reach <= MAX_REACH and count_states(reach, max_clique) <= min(MAX_STATES, MAX_CHOICES // loci)


def check_fits(loci: int, reach: int, max_clique: int) -> None:
    reach = min(reach, loci - 1)
    if not fits(loci, reach, max_clique):
        raise InputError(
            f"the exact method would not fit in memory: reach {reach} and cliques of {max_clique} give "
            f"{count_states(reach, max_clique):,} states at each of {loci:,} loci. The limits are a reach of "
            f"{MAX_REACH}, {MAX_STATES:,} states and {MAX_CHOICES:,} states times loci"
        )


def best_constrained(setup: SearchSetup, reach: int, max_clique: int, progress: Progress) -> Intervals:
    """The intervals of the best constrained graph within a reach and a largest clique."""
    loci = len(setup.codes)
    check_fits(loci, reach, max_clique)
    reach = min(reach, loci - 1)
    masks, host_lattice = _lattice(reach, max_clique)
    lattice = jax.device_put(host_lattice)
    block = min(max(TABLES // lattice.older.shape[1], 1), 256)
    # Step `t` brings locus `t` into the window, and works in the gap before locus `t - reach`.
    newest = np.arange(-(-(loci + reach + 1) // block) * block, dtype=np.int32).reshape(-1, block)
    first, last = setup.span(np.arange(loci), loci).astype(np.int32)
    passed = (newest - reach - 1).clip(0, loci - 1)
    # What is open when a locus is passed must be on its contig; before the first locus, nothing may be.
    bounds = np.stack(
        [first[newest.clip(max=loci - 1)], first[passed], np.where(newest > reach, last[passed], -1)]
    )
    bounds -= newest - 2 * reach - 1
    alone = np.append(np.where(setup.polymorphic, setup.alone, np.inf), np.inf).astype(np.float32)

    def count(index: int) -> Array:
        locus = newest[index].clip(max=loci)
        gains = _gains(setup.data, np.float32(setup.alpha), lattice.older, locus, alone[locus], reach)
        return jax.block_until_ready(gains)

    empty = np.where(masks == 0, 0, -np.inf).astype(np.float32)
    carry, choices = (empty, empty), []
    for start in range(0, len(newest), 2 * cores()):
        progress("exact search", start / len(newest))
        indices = range(start, min(start + 2 * cores(), len(newest)))
        for index, gains in zip(indices, spread(count, indices), strict=True):
            carry, chosen = _sweep(lattice, carry, gains, bounds[:, index].T)
            choices.append(chosen)
    progress("exact search", 1.0)
    return _trace_back(
        [row for chosen in choices for row in np.asarray(chosen)], masks, host_lattice, loci, reach
    )


@partial(jax.jit, static_argnums=5, compiler_options=ONE_CORE)
def _gains(
    data: Packed,
    alpha: Float32[Array, ""],
    older: Int32[Array, "slots tables"],
    newest: Int32[Array, " steps"],
    alone: Float32[Array, " steps"],
    reach: int,
) -> Float32[Array, "steps tables"]:
    """`g(B + newest) - g(B)`. A locus that is monomorphic or off the map has `alone` infinite."""
    parents = jnp.where(
        older[:, None] < 0, data.none, (newest[:, None] + older[:, None] - 2 * reach - 1).clip(0)
    )
    child, floor = (jnp.repeat(values, older.shape[1]) for values in (newest, alone))
    # A clique that costs a locus more than isolating it would is in no optimum, so `alone` is a floor.
    scores = family_scores(data, alpha, child, parents.reshape(len(older), -1), floor)
    return (scores - floor).reshape(len(newest), -1)


@partial(jax.jit, compiler_options=ONE_CORE)
def _sweep(
    lattice: Lattice,
    carry: tuple[Float32[Array, " states"], Float32[Array, " states"]],
    gains: Float32[Array, "steps tables"],
    bounds: Int32[Array, "steps 3"],
) -> tuple[tuple[Array, Array], Int8[Array, "steps states"]]:
    """Carry each state's best score and its `g` over some gaps, and record how each was reached."""
    states = len(lattice.lowest)
    newest = lattice.table >= 0

    def gap(carry: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (best, clique), (gain, (contig_start, first, last)) = carry, inputs
        added = jnp.where(lattice.lowest >= contig_start, take(gain, lattice.table.clip(0)), -jnp.inf)
        clique = take(clique, lattice.earlier) + jnp.where(newest, added, 0)
        passes = ~newest & (lattice.lowest >= first) & (lattice.highest <= last)
        entry = jnp.where(passes, take(best, lattice.earlier) - best.max(), -jnp.inf)
        possible = clique > -jnp.inf

        values, chosen, start = jnp.full(2 * (states + 1), -jnp.inf, jnp.float32), [], 0
        for sources in lattice.sources:
            level = slice(start, start + sources.shape[1])
            offers = take(values, sources) + jnp.where(sources > states, clique[level], 0)
            value = jnp.where(possible[level], jnp.maximum(offers.max(axis=0), entry[level]), -jnp.inf)
            number = np.arange(len(sources), dtype=np.int32)[:, None]
            move = jnp.where(offers == value, number, ENTERED).min(axis=0)
            chosen.append(jnp.where(entry[level] == value, ENTERED, move).astype(jnp.int8))
            values = lax.dynamic_update_slice_in_dim(values, value, start, 0)
            before_opening = jnp.where(possible[level], value - clique[level], -jnp.inf)
            values = lax.dynamic_update_slice_in_dim(values, before_opening, states + 1 + start, 0)
            start = level.stop
        return (values[:states], clique), jnp.concatenate(chosen)

    return lax.scan(gap, carry, (gains, bounds))


def _lattice(reach: int, max_clique: int) -> tuple[np.ndarray, Lattice]:
    """The states as bit masks over the window, and the moves between them."""
    width, behind = 2 * reach + 2, (1 << (reach + 1)) - 1
    sets = [members for size in range(max_clique + 1) for members in combinations(range(width), size)]
    members = np.array([(*each, *[-1] * (max_clique - len(each))) for each in sets], np.int32)
    masks = np.where(members < 0, 0, np.int64(1) << members.clip(0)).sum(axis=1)
    level = np.bitwise_count(masks).astype(int) - 2 * np.bitwise_count(masks & behind)
    order = np.argsort(level, kind="stable")
    members, masks, level = members[order], masks[order], level[order]
    by_mask, void = np.argsort(masks), len(masks)

    def find(wanted: np.ndarray) -> np.ndarray:
        found = by_mask[np.searchsorted(masks, wanted, sorter=by_mask).clip(max=void - 1)]
        return np.where(masks[found] == wanted, found, void).astype(np.int32)

    bit = np.int64(1) << np.arange(width)[:, None]
    has, past = masks & bit > 0, bit <= behind
    sources = np.where(past == has, void, find(masks ^ bit))
    sources = np.where(has & ~past, sources + void + 1, sources)
    # Real sources first, so that each level can drop the rows that none of its states needs.
    sources = np.take_along_axis(sources, np.argsort(sources == void, axis=0, kind="stable"), axis=0)
    levels = [sources[:, a:b] for a, b in pairwise([0, *(np.flatnonzero(np.diff(level)) + 1), void])]

    newest = has[-1]
    arrays: dict[str, Any] = dict(
        sources=tuple(part[: max((part != void).sum(axis=0).max(), 1)] for part in levels),
        earlier=find((masks & ~bit[-1]) << 1),
        table=np.where(newest, np.cumsum(newest) - 1, -1).astype(np.int32),
        older=np.where(members == width - 1, -1, members)[newest, :-1].T,
        lowest=np.where(masks > 0, members[:, 0], 2**30).astype(np.int32),
        highest=np.where(masks > 0, members.max(axis=1), -(2**30)).astype(np.int32),
    )
    return masks, Lattice(**arrays)


def _trace_back(
    choices: list[np.ndarray], masks: np.ndarray, lattice: Lattice, loci: int, reach: int
) -> Intervals:
    """Follow the choices back from the empty set in the gap after the last locus."""
    intervals = np.repeat(np.arange(loci, dtype=np.float64)[:, None], 2, axis=1)
    rows = max(map(len, lattice.sources))
    sources = np.hstack([np.pad(part, ((0, rows - len(part)), (0, 0))) for part in lattice.sources])
    sources %= len(masks) + 1
    state = int(np.flatnonzero(masks == 0)[0])
    for gap in range(loci, -1, -1):
        place = float(gap)
        while (move := choices[gap + reach][state]) != ENTERED:
            source = sources[move, state]
            member = int(masks[state] ^ masks[source]).bit_length() - 1
            place -= 1 / (2 * reach + 3)
            intervals[gap - reach - 1 + member, int(member <= reach)] = place
            state = source
        state = int(lattice.earlier[state])
    return intervals
