"""Votes on phase from the haplotypes that share the longest segments with a person's own.

A sweep along the loci keeps all haplotypes sorted by the alleles just passed, latest first (the positional
Burrows-Wheeler transform), so those that match furthest back are neighbours. Each heterozygote is put in the
order that its two haplotypes' neighbours suggest. Such matches reach much further than the cliques of a
graph.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.evidence import previous_heterozygote
from ldjax.panel import Genotypes
from ldjax.runtime.devices import check_stop

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8

_WEIGHTS = 1 / np.arange(1, 17, dtype=np.float32)
"""The weights of the nearest neighbours on either side, in the sorted haplotypes."""
_GAIN = 0.5
"""Turns a sum of weights into half of the log odds."""
_REPEATS = 2
"""The heterozygotes at a locus are each other's neighbours too, so they are settled together."""
_CERTAIN = 100
_SIGNS = np.array([-1, *[1] * 127, 0, 0], np.float32)
"""An allele as a vote: -1 for REF, 1 for any ALT, and 0, at the end, for absent and missing."""


def switch_votes(
    genotypes: Genotypes, rng: np.random.Generator, other: Float[np.ndarray, "loci people"] | None = None
) -> tuple[Float[np.ndarray, "loci people"], Int8[np.ndarray, "loci people 2"]]:
    """Vote on swapping each heterozygote relative to the one before. Also gives the calls filled in.

    A positive vote is for a swap. Filled alleles are in phase with the heterozygote before them as it is
    written. One sweep runs in each direction. A mistake spoils the matches that follow it, so each sweep
    heeds known phase, the `other` votes and those of the sweep before.
    """
    calls, previous = genotypes.calls, previous_heterozygote(genotypes)
    heterozygous = (calls[:, :, 0] != calls[:, :, 1]) & (calls[:, :, 0] >= 0) & (calls[:, :, 1] >= 0)
    later, person = np.nonzero(heterozygous & (previous >= 0))
    before = previous[later, person]
    tied = genotypes.phased[later, person] & genotypes.phased[before, person]
    if (sets := genotypes.phase_sets) is not None:
        tied &= sets[later, person] == sets[before, person]
    known = np.where(tied, np.float32(-_CERTAIN), 0 if other is None else other[later, person])
    votes = np.zeros(len(later), np.float32)
    slots = np.flatnonzero(genotypes.diploid[:, None] | [True, False])
    for along, locus in (slice(None, None, -1), before), (slice(None), later):
        prior = np.zeros(heterozygous.shape, np.float32)
        prior[locus, person] = known + votes
        found, filled = _sweep(calls[along], heterozygous[along], prior[along], rng.permutation(slots))
        votes += found[along][locus, person]
    prior[later, person] = votes
    return prior, filled


def _sweep(
    calls: Int8[np.ndarray, "loci people 2"],
    heterozygous: Bool[np.ndarray, "loci people"],
    prior: Float[np.ndarray, "loci people"],
    order: Int[np.ndarray, " haplotypes"],
) -> tuple[Float[np.ndarray, "loci people"], Int8[np.ndarray, "loci people 2"]]:
    """Sweep once, from haplotypes in `order`. Gives the votes, and the calls with their gaps filled."""
    slots = calls.reshape(len(calls), -1).copy()
    place, ranks, reach = np.zeros(slots.shape[1], np.intp), np.arange(len(order)), len(_WEIGHTS)
    kernel = np.concatenate([_WEIGHTS[::-1], [0], _WEIGHTS], dtype=np.float32)
    votes, padded = np.zeros(prior.shape, np.float32), np.zeros(len(order) + 2 * reach, np.float32)
    shown = padded[reach:-reach]
    # `order` lists slots. Where a person's heterozygote is turned, the two slots change places in it.
    for v, (row, low, high) in enumerate(zip(slots, slots.min(axis=1), slots.max(axis=1), strict=True)):
        if low == high >= 0:
            continue
        check_stop()
        people = np.flatnonzero(heterozygous[v])
        place[order] = ranks
        first, second = place[2 * people], place[2 * people + 1]
        _SIGNS.take(row.take(order), out=shown, mode="wrap")
        mean, written = (shown[first] + shown[second]) / 2, (shown[first] - shown[second]) / 2
        belief = odds = prior[v, people]
        for _ in range(_REPEATS):
            lean = np.tanh(-_GAIN * odds) * written
            shown[first], shown[second] = mean + lean, mean - lean
            around = np.convolve(padded, kernel, "valid")
            vote = (around[second] - around[first]) * written
            odds = belief + vote
        votes[v, people], turned = vote, odds > 0
        order[first[turned]] ^= 1
        order[second[turned]] ^= 1
        if low < 0:
            gaps = np.flatnonzero(row.take(order) < 0)
            commonest = high if high == 1 else np.bincount(row[row > 0], minlength=1).argmax()
            row[order[gaps]] = commonest * (around[gaps] > 0)
        order = order[np.argsort(row.take(order), kind="stable")]
    return votes, slots.reshape(calls.shape)
