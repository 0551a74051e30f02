"""Phasing by a vote among posterior draws, and drawing whole haplotypes given genotypes.

Each graph draws 32 pairs of haplotypes that agree with a person's calls. For each heterozygote, every draw
votes on whether its alleles are swapped relative to the heterozygote before it. Following the majority on
each such pair minimises the expected number of switch errors.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.evidence import FIXED, LOOSE, Group, Lanes, groups, phase_ties, previous_heterozygote
from ldjax.inference.junction_tree import Factors
from ldjax.inference.long_matches import switch_votes
from ldjax.inference.passes import DRAWS
from ldjax.inference.queries import draws, over_ensemble
from ldjax.model.model import Dag, Model
from ldjax.panel import Genotypes
from ldjax.panel.genotypes import ABSENT, MISSING
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8, UInt32

_MODEL_WEIGHT = 12
"""What unanimous draws count for among the neighbours' votes: about as much as all of one sweep."""


def phase(
    model: Model,
    genotypes: Genotypes,
    *,
    seed: int = 0,
    neighbours: bool = False,
    progress: Progress = silent,
) -> Genotypes:
    """Put each call's alleles in the order that most posterior draws of the model's graphs agree on.

    With `neighbours`, long matches among the people's own haplotypes have a vote too.
    """
    ballot, rng = PhaseVotes(genotypes), np.random.default_rng(seed)
    started = count()

    def poll(dag: Dag, optional: bool) -> None:
        progress("phasing", min(1, next(started) / len(model.ensemble)))
        ballot.poll(dag, rng, optional=optional)

    graphs = over_ensemble(model, poll)
    if neighbours and np.any(ballot.open):
        ballot.lead *= _MODEL_WEIGHT / (graphs * DRAWS / 2)
        typed = np.flatnonzero(genotypes.calls.max(axis=(1, 2)) >= 0)
        votes = np.zeros_like(ballot.lead)
        votes[typed] = switch_votes(genotypes.take(typed), rng, (ballot.lead * ballot.open)[typed])[0]
        ballot.add(votes)
    progress("phasing", 1.0)
    return ballot.result()


class PhaseVotes:
    """The votes so far on whether each call of unknown order is swapped relative to an earlier one."""

    def __init__(self, genotypes: Genotypes) -> None:
        self.genotypes, self.ties = genotypes, phase_ties(genotypes)
        self.earlier = _earlier(genotypes, self.ties)
        self.lead = np.zeros(self.earlier.shape, np.float32)
        """Half the margin by which the votes are for a switch."""

    def poll(
        self,
        dag: Dag,
        rng: np.random.Generator,
        filled: Int8[np.ndarray, "loci people 2"] | None = None,
        *,
        rough: bool = False,
        optional: bool = False,
    ) -> None:
        """Add the votes of one graph's draws. With `filled`, they take its alleles for the missing ones.

        `rough` draws ignore phase sets, which lets everyone share one junction tree. They get no say on the
        phase within a set. `optional` is as in `over_ensemble`.
        """
        genotypes, ties = self.genotypes, self.ties
        if ties is None:
            return
        follows = (ties >= 0) & (self.earlier == ties)
        if rough:
            ties = np.minimum(ties, LOOSE)
        if filled is not None:
            uncalled = (genotypes.calls[:, :, 0] == MISSING) & (genotypes.calls[:, :, 1] == MISSING)
            ties = np.where(uncalled & (filled[:, :, 0] != filled[:, :, 1]), np.int32(LOOSE), ties)
            genotypes = replace(genotypes, calls=filled)
        swapped = np.zeros((len(ties) + 1, genotypes.num_people), np.uint32)
        unphased = (group for group in groups(genotypes, ties) if group.copies == 2)
        for group, lanes, states in _draws(dag, genotypes, unphased, rng, optional):
            swapped[:-1, group.people[lanes]] = _swapped(group, lanes, states)
        switches = swapped[:-1] ^ np.take_along_axis(swapped, self.earlier, axis=0)
        switches *= ~follows
        self.lead += np.bitwise_count(switches).view(np.int8) - DRAWS // 2
        # One draw has a casting vote, or ties would keep the order in which the calls were written.
        self.lead += ((switches & 1).astype(np.float32) - 0.5) * np.float32(rng.random())

    @property
    def open(self) -> Bool[np.ndarray, "loci people"] | bool:
        """The calls whose order is voted on against the heterozygote before them."""
        if self.ties is None:
            return False
        return (self.ties == LOOSE) | (self.ties == np.arange(len(self.ties), dtype=np.int32)[:, None])

    def add(self, votes: Float[np.ndarray, "loci people"]) -> None:
        """Add votes from elsewhere, such as `switch_votes`, at the calls that are `open`."""
        self.lead += votes * self.open

    def result(self) -> Genotypes:
        """Give the genotypes phased as the majority has it."""
        calls, everyone = self.genotypes.calls, np.arange(self.genotypes.num_people)
        if self.ties is not None:
            swapped = np.zeros((len(calls) + 1, len(everyone)), bool)
            for v, (earlier, lead) in enumerate(zip(self.earlier, self.lead, strict=True)):
                swapped[v] = swapped[earlier, everyone] ^ (lead > 0)
            calls = np.where((swapped[:-1] & (self.ties != FIXED))[:, :, None], calls[:, :, ::-1], calls)
        return replace(self.genotypes, calls=calls, phased=np.ones(calls.shape[:2], bool), phase_sets=None)


def draw(dag: Dag, genotypes: Genotypes, rng: np.random.Generator) -> Int8[np.ndarray, "loci people 2"]:
    """Draw everyone's haplotypes from the exact posterior. Only the wholly haploid keep `ABSENT`."""
    drawn = np.full(genotypes.calls.shape, ABSENT, np.int8)
    for group, lanes, states in _draws(dag, genotypes, groups(genotypes, phase_ties(genotypes)), rng):
        first, sizes = group.first_state, 1 << group.variable_bits
        # A swap inverts every bit that may move, and the spare last row serves loci without a variable.
        value = np.zeros((len(first), states.shape[1]), np.int8)
        for state in range(1, sizes.max(initial=0)):
            which = np.flatnonzero(sizes > state)
            value[which] += state * (states[first[which] + state] & 1).astype(np.int8)
        value[group.copies * group.free.sum() :] *= -1
        called, movable = group.alleles(lanes)
        alleles = called ^ (value[group.variable] & movable)
        drawn[:, group.people[lanes], group.slots[lanes].T] = alleles
    return drawn


def _draws(
    dag: Dag, genotypes: Genotypes, chosen: Iterable[Group], rng: np.random.Generator, optional: bool = False
) -> Iterator[tuple[Group, Lanes, UInt32[np.ndarray, "states lanes"]]]:
    """Yield each group's batches of lanes with their draws, as from `queries.draws`."""
    factors = Factors(dag, genotypes.loci.num_alleles)
    for group in chosen:
        for lanes, states in draws(factors, group, rng, optional):
            yield group, lanes, states


def _swapped(
    group: Group, lanes: Lanes, states: UInt32[np.ndarray, "states lanes"]
) -> UInt32[np.ndarray, "loci lanes"]:
    """Set a bit for each draw in which a call's alleles are not in their written order."""
    assert group.ties is not None
    variable = np.where(group.swap[:, None] >= 0, group.swap[:, None], group.variable)
    first, second = np.where(variable >= 0, group.first_state[variable], 0).T
    unmoved = np.where(group.calls[:, 0, lanes] >= 0, states[first], states[second])
    return np.where(group.ties[:, lanes] == FIXED, np.uint32(0), ~unmoved)


def _earlier(
    genotypes: Genotypes, ties: Int[np.ndarray, "loci people"] | None
) -> Int[np.ndarray, "loci people"]:
    """Find the locus that each call is phased against; -1 stands for the phase that is taken as written."""
    if ties is None:
        return np.full(genotypes.phased.shape, -1, np.int32)
    earlier, index = previous_heterozygote(genotypes), np.arange(len(ties), dtype=np.int32)[:, None]
    earlier[ties == FIXED] = -1
    return np.where((ties >= 0) & (ties < index), ties, earlier)
