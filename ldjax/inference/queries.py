"""Exact likelihoods, posteriors and draws for a group of people, from the cheapest junction trees.

One tree for the whole group is quickest to build, but it must treat an allele as unknown if anyone lacks it.
Where that makes it too large or slow, people who lack the same loci get a tree of their own. Alleles that are
never seen are merged first. Neither changes a probability, and results are always numbered by the states of
the whole group.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.evidence import Group, Lanes
from ldjax.inference.junction_tree import Factors, JunctionTree
from ldjax.inference.seen_alleles import MergedAlleles
from ldjax.model.graphs import TooLargeError, ragged
from ldjax.model.model import Dag, Model
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Shaped, UInt32

# Costs, in units of one row of a tree run for one lane.
_TREE_COST, _LOCUS_COST, _ROW_COST = 2**19, 2**14, 32
"""The cost of building a tree: a fixed part, one for each locus, and one for each row."""
_SHORT = 256
"""The most loci at which a graph that could be left out is worth a tree for each person."""


def over_ensemble(
    model: Model, work: Callable[[Dag, bool], None], warn: Callable[[str], None] = notice
) -> int:
    """Run `work` on each predictor that is small enough, or else on the best graph. Returns on how many.

    `work` is also told whether the graph is optional, that is, whether another can take its place.
    """
    used = 0
    for dag in model.predictors:
        with suppress(TooLargeError):
            work(dag, True)
            used += 1
    if not used:
        work(model.best, False)
    if used < len(model.predictors):
        rest = "the others are" if used else "the best-scoring graph is"
        warn(f"some of the model's predictors are too large for this input; {rest} used")
    return used or 1


def log_likelihoods(factors: Factors, group: Group) -> Iterator[tuple[Lanes, Float[np.ndarray, " lanes"]]]:
    """Yield batches of lanes, each with its log-likelihoods."""
    for lanes, tree, _ in _trees(factors, group, optional=False):
        for batch, values in tree.map(tree.log_likelihood):
            yield (batch if tree.group is group else lanes[batch]), values


def marginals(
    factors: Factors, group: Group, rows: Int[np.ndarray, " states"], optional: bool = False
) -> Iterator[tuple[Lanes, Float[np.ndarray, "states lanes"]]]:
    """Yield batches of lanes with the posterior of the states `rows`, numbered by `group.first_state`."""
    for lanes, tree, merged in _trees(factors, group, optional):
        if tree.group is group:
            yield from tree.map(partial(tree.marginals, rows=rows))
            continue
        for batch, states in tree.map(partial(tree.marginals, rows=np.arange(tree.group.first_state[-1]))):
            found = _renumbered(states, tree.group, batch, group, lanes[batch], merged, merged.even_shares())
            yield lanes[batch], found[rows]


def draws(
    factors: Factors, group: Group, rng: np.random.Generator, optional: bool = False
) -> Iterator[tuple[Lanes, UInt32[np.ndarray, "states lanes"]]]:
    """Yield batches of lanes with 32 posterior draws. Bit `i` of a state says whether draw `i` takes it."""
    for lanes, tree, merged in _trees(factors, group, optional):
        keys = rng.integers(2**32, size=len(lanes), dtype=np.uint32)
        for batch, states in tree.map(partial(tree.draws, keys=keys)):
            if tree.group is group:
                yield batch, states
            else:
                shares = merged.drawn_shares(keys[batch], group.copies)
                found = _renumbered(states, tree.group, batch, group, lanes[batch], merged, shares)
                yield lanes[batch], found


def _trees(
    factors: Factors, group: Group, optional: bool
) -> Iterator[tuple[Int[np.ndarray, " lanes"], JunctionTree, MergedAlleles]]:
    """Yield junction trees that cover the group between them, each with its lanes and merged alleles.

    An `optional` graph that is too large raises `TooLargeError` before the first tree is given.
    """
    merged = MergedAlleles(factors.dag, factors.num_alleles, group)
    if len(merged.loci):
        factors, group = factors.merged(merged), merged.group(group)
    everyone, num_loci = np.arange(len(group.people)), len(group.bits)
    try:
        shared = JunctionTree(factors, group)
    except TooLargeError:
        if optional and num_loci > _SHORT:
            raise
        parts = _by_missing_loci(group)
        for lanes in parts if optional else ():
            JunctionTree(factors, group.take(lanes))
    else:
        parts = _cheaper_parts(factors, shared)
        if not parts:
            yield everyone, shared, merged
    for lanes in parts:
        yield lanes, JunctionTree(factors, group.take(lanes)), merged


def _cheaper_parts(factors: Factors, shared: JunctionTree) -> list[Int[np.ndarray, " lanes"]]:
    """Split the lanes into sets whose own trees cost less than the shared one; empty if they do not."""
    group = shared.group
    building, count = _TREE_COST + _LOCUS_COST * len(group.bits), len(group.people)
    budget = shared.num_rows * (_ROW_COST + count)
    if not group.free.any() or budget < building * count / 2:
        return []
    parts = _by_missing_loci(group)
    if budget < building * len(parts):
        return []
    typical = parts[len(parts) // 2]
    rows = JunctionTree(factors, group.take(typical)).num_rows
    return parts if len(parts) * (building + _ROW_COST * rows) + count * rows < budget else []


def _by_missing_loci(group: Group) -> list[Int[np.ndarray, " lanes"]]:
    """Split the lanes into sets that lack the same loci. Those that lack the most come first."""
    missing = group.calls.min(axis=1).T < 0
    packed = np.packbits(missing, axis=1)
    _, pattern, sizes = np.unique(packed, axis=0, return_inverse=True, return_counts=True)
    parts = np.split(np.argsort(pattern, kind="stable"), np.cumsum(sizes)[:-1])
    return sorted(parts, key=lambda lanes: -np.count_nonzero(missing[lanes[0]]))


def _renumbered(
    states: Shaped[np.ndarray, "part_states lanes"],
    part: Group,
    batch: slice,
    whole: Group,
    lanes: Int[np.ndarray, " lanes"],
    merged: MergedAlleles,
    shares: Shaped[np.ndarray, "merged alleles #copies #lanes"],
) -> Shaped[np.ndarray, "states lanes"]:
    """Move the results of a `part`'s own tree into the rows that its `lanes` have in the `whole` group.

    `shares` divides a merged allele's probability, or its draws, among the alleles that it stands for. The
    rows of a variable that changes nothing in a lane mean nothing there, as in any group.
    """
    found, lane = np.zeros((whole.first_state[-1], len(lanes)), states.dtype), np.arange(len(lanes))

    # Phase that is unknown in the part is a swap in the whole too, or else moves both alleles.
    loci = np.flatnonzero((part.swap >= 0) & (whole.swap >= 0))
    source, target = part.first_state[part.swap[loci]], whole.first_state[whole.swap[loci]]
    found[target], found[target + 1] = states[source], states[source + 1]
    loci = np.flatnonzero((part.swap >= 0) & ~part.free & whole.free)
    source, calls = part.first_state[part.swap[loci]], whole.calls[:, :, lanes][loci].clip(0)
    for target in whole.first_state[whole.variable[loci]].T:
        found[target] = states[source]
        found[target[:, None] + (calls[:, 0] ^ calls[:, -1]), lane] = states[source + 1]

    loci = np.flatnonzero(part.free & (part.bits == whole.bits))
    variable, state = ragged(np.repeat(1 << whole.bits[loci], whole.copies))
    source, target = (group.first_state[group.variable[loci].ravel()] for group in (part, whole))
    found[target[variable] + state] = states[source[variable] + state]

    shares = np.broadcast_to(shares, (*shares.shape[:2], whole.copies, len(lanes)))
    copy = np.arange(whole.copies)[:, None]
    for row in np.flatnonzero(part.free[merged.loci]):
        locus = merged.loci[row]
        state = np.arange(1 << whole.bits[locus])[:, None, None]
        allele = state ^ whole.calls[locus][:, lanes].clip(0)
        own_state = merged.codes[row, allele] ^ part.calls[locus, :, batch].clip(0)
        source, target = (group.first_state[group.variable[locus], None] for group in (part, whole))
        found[target + state, lane] = states[source + own_state, lane] * shares[row, allele, copy, lane]
    return found
