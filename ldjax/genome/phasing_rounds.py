"""Phasing one window of a cohort from its own genotypes, by a kind of stochastic EM.

Long matches between people give the first haplotypes. The people are then split into folds. In each round,
every fold in turn is phased and filled again by draws from graphs that were fitted to the other folds'
haplotypes, so that nobody's errors can support themselves. Votes on phase add up over the rounds, and the
older ones fade.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.inference.evidence import previous_heterozygote
from ldjax.inference.long_matches import switch_votes
from ldjax.inference.phase_votes import PhaseVotes, draw
from ldjax.inference.seen_alleles import CalledOnly
from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.model.model import Dag
from ldjax.model.smoothing import DEFAULT_BACKOFF
from ldjax.model.tables import count_tables
from ldjax.panel import Genotypes, Panel
from ldjax.panel.genotypes import ABSENT, MISSING
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Int8

_FOLDS = 3
_MEMORY = 0.7
"""The share of its weight that a vote keeps from one round to the next."""
_PENALTY = 0.1
_NEIGHBOUR_WEIGHT = 4
"""What a vote of the neighbouring haplotypes counts for, beside the draws of two graphs."""


class _PhasingEffort(NamedTuple):
    """What an effort spends: rounds over all folds, and the sweeps and largest clique of each search."""

    rounds: int
    sweeps: int
    clique: int
    exact: bool
    """Whether the last round heeds phase sets, which takes a junction tree for each person."""


_EFFORTS = {
    "fast": _PhasingEffort(1, 100, 6, False),
    "default": _PhasingEffort(2, 200, 7, False),
    "thorough": _PhasingEffort(6, 600, 8, True),
}


def phase_cohort(genotypes: Genotypes, settings: Settings, *, progress: Progress = silent) -> Genotypes:
    """Give the same calls with their alleles in phase. Missing alleles stay missing."""
    cohort = CalledOnly(genotypes)
    ballot = PhaseVotes(cohort.genotypes)
    phased = ballot.result()
    if ballot.ties is not None:
        for fold in _run_rounds(cohort.genotypes, settings, progress):
            phased.calls[:, fold.people] = fold.ballot.result().calls
    return replace(phased, loci=genotypes.loci, calls=cohort.restored(phased.calls))


def fill_cohort(
    genotypes: Genotypes, settings: Settings, *, progress: Progress = silent
) -> Int8[np.ndarray, "loci people 2"]:
    """Phase the calls, and draw each missing allele from those called. Ploidy must not vary by locus."""
    if genotypes.why_not_haplotypes() is None:
        return genotypes.calls
    cohort, calls = CalledOnly(genotypes), np.empty_like(genotypes.calls)
    for fold in _run_rounds(cohort.genotypes, settings, progress):
        calls[:, fold.people] = fold.haplotypes
    return cohort.restored(calls)


class _Fold:
    """Some of the people, their current haplotypes, and the votes on their phase."""

    def __init__(
        self,
        genotypes: Genotypes,
        people: Int[np.ndarray, " some"],
        votes: Float[np.ndarray, "loci people"],
        guess: Int8[np.ndarray, "loci people 2"],
        rng: np.random.Generator,
    ) -> None:
        own = genotypes.take_people(people)
        self.people, self.ballot, self.rng = people, PhaseVotes(own), rng
        self.ballot.add(_NEIGHBOUR_WEIGHT * votes[:, people])
        self.standing = self.ballot.lead.copy()
        """The neighbours' votes, which do not fade."""
        self.filled = guess[:, people]
        """The calls in their written order, with the missing alleles as last drawn."""
        swapped = np.pad(self.ballot.result().calls[:, :, 0] != own.calls[:, :, 0], ((0, 1), (0, 0)))
        follows = np.take_along_axis(swapped, previous_heterozygote(own), axis=0)
        uncalled = (own.calls[:, :, 0] == MISSING) & (own.calls[:, :, 1] == MISSING)
        swap = np.where(uncalled, follows, swapped[:-1])
        self.haplotypes = np.where(swap[:, :, None], self.filled[:, :, ::-1], self.filled)

    def update(self, dags: list[Dag], rough: bool) -> None:
        """Phase given the filled genotypes, then fill given the phase: far cheaper than both at once."""
        ballot, written = self.ballot, self.ballot.genotypes.calls
        ballot.lead = _MEMORY * ballot.lead + (1 - _MEMORY) * self.standing
        for dag in dags:
            ballot.poll(dag, self.rng, self.filled, rough=rough)
        phased = ballot.result()
        self.haplotypes = draw(dags[0], phased, self.rng) if written.min() < 0 else phased.calls
        swapped = phased.calls[:, :, :1] != written[:, :, :1]
        self.filled = np.where(swapped, self.haplotypes[:, :, ::-1], self.haplotypes)


def _run_rounds(genotypes: Genotypes, settings: Settings, progress: Progress) -> list[_Fold]:
    """Run the rounds, and give the folds with their final haplotypes."""
    effort, rng = _EFFORTS[settings.effort], np.random.default_rng(settings.seed)
    votes, guess = switch_votes(genotypes, rng)
    count, order = min(_FOLDS, genotypes.num_people), rng.permutation(genotypes.num_people)
    folds = [_Fold(genotypes, np.sort(order[k::count]), votes, guess, rng) for k in range(count)]
    del votes, guess
    short, found = Settings(max_clique=effort.clique, sweeps=effort.sweeps, chains=2, penalty=_PENALTY), None
    for number in range(effort.rounds):
        for k, fold in enumerate(folds):
            progress("phasing", (number + k / count) / effort.rounds)
            panel = _panel(genotypes, [other for other in folds if other is not fold] or folds)
            # A graph from poorly phased data can leave blocks unlinked for good, so each round starts
            # again from the Chow-Liu forest.
            found = search(panel, replace(short, seed=int(rng.integers(2**32))), start=found, afresh=k == 0)
            # Early votes fade, so one graph is enough for them.
            graphs = found.chain_parents if 2 * number >= effort.rounds else [found.parents]
            dags = [count_tables(panel, parents, backoff=DEFAULT_BACKOFF) for parents in graphs]
            fold.update(dags, rough=not effort.exact or number < effort.rounds - 1)
    progress("phasing", 1.0)
    return folds


def _panel(genotypes: Genotypes, folds: list[_Fold]) -> Panel:
    """Gather the folds' haplotypes, in the order of the people."""
    order = np.argsort(np.concatenate([fold.people for fold in folds]))
    slots = np.concatenate([fold.haplotypes for fold in folds], axis=1).reshape(len(genotypes.loci), -1)
    columns = (2 * order[:, None] + np.arange(2)).ravel()
    return Panel(genotypes.loci, np.take(slots, columns[slots[0, columns] != ABSENT], axis=1))
