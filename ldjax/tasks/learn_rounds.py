"""Haplotypes from a cohort's own genotypes, by alternating draws with the structure search."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.model.evidence import FIXED, LOOSE
from ldjax.model.model import Dag
from ldjax.model.phase import Ballot, draw
from ldjax.model.smoothing import DEFAULT_BACKOFF
from ldjax.model.tables import count_tables
from ldjax.panel import Genotypes, Panel
from ldjax.panel.genotypes import ABSENT
from ldjax.progress import Progress, silent
from ldjax.shapes import Int, Int8

_FOLDS = 3
_MEMORY = 0.7
"""The share of its weight that a vote keeps from one round to the next."""
_FIRST_PENALTY, _LAST_PENALTY = 0.3, 0.1
"""A heavier start can lock the whole cohort into one wrong phase across a region."""


class _Recipe(NamedTuple):
    rounds: int
    sweeps: int
    clique: int


_RECIPES = {"fast": _Recipe(5, 100, 6), "default": _Recipe(10, 200, 7), "thorough": _Recipe(24, 600, 8)}


def phase_cohort(genotypes: Genotypes, settings: Settings, *, progress: Progress = silent) -> Genotypes:
    """The same calls, with their alleles in phase. Missing alleles stay missing."""
    ballot = Ballot(genotypes)
    phased = ballot.result()
    if ballot.ties is not None:
        for fold in _alternate(genotypes, settings, progress):
            phased.calls[:, fold.people] = fold.ballot.result().calls
    return phased


def fill_cohort(
    genotypes: Genotypes, settings: Settings, *, progress: Progress = silent
) -> Int8[np.ndarray, "loci people 2"]:
    """The calls in phase, with every missing allele drawn. Each person has one ploidy throughout."""
    if genotypes.why_not_haplotypes() is None:
        return genotypes.calls
    calls = np.empty_like(genotypes.calls)
    for fold in _alternate(genotypes, settings, progress):
        calls[:, fold.people] = fold.haplotypes
    return calls


class _Fold:
    """Some of the people, their current haplotypes, and the votes on their phase."""

    def __init__(
        self,
        genotypes: Genotypes,
        people: Int[np.ndarray, " some"],
        guess: Int8[np.ndarray, "loci people 2"],
        rng: np.random.Generator,
    ) -> None:
        self.people, self.ballot, self.rng = people, Ballot(genotypes.take_people(people)), rng
        self.filled = guess[:, people]
        """The calls in their written order, with the missing alleles as last drawn."""
        self.haplotypes = self.filled
        if self.ballot.ties is not None:
            swap = (self.ballot.ties == LOOSE) & rng.integers(2, size=self.ballot.ties.shape, dtype=bool)
            self.haplotypes = np.where(swap[:, :, None], self.filled[:, :, ::-1], self.filled)

    def update(self, dags: list[Dag], memory: float, rough: bool) -> None:
        """Phase given the filled genotypes, then fill given the phase: far cheaper than both at once."""
        ballot, written = self.ballot, self.ballot.genotypes.calls
        ballot.lead *= memory
        for dag in dags:
            ballot.poll(dag, self.rng, self.filled, rough=rough)
        phased = ballot.result()
        self.haplotypes = draw(dags[0], phased, self.rng) if written.min() < 0 else phased.calls
        swapped = phased.calls[:, :, :1] != written[:, :, :1]
        self.filled = np.where(swapped, self.haplotypes[:, :, ::-1], self.haplotypes)


def _alternate(genotypes: Genotypes, settings: Settings, progress: Progress) -> list[_Fold]:
    """Update each fold in turn under graphs learned from the others, so that no error supports itself."""
    recipe, rng = _RECIPES[settings.effort], np.random.default_rng(settings.seed)
    guess = _first_guess(genotypes, rng)
    count, order = min(_FOLDS, genotypes.num_people), rng.permutation(genotypes.num_people)
    folds = [_Fold(genotypes, np.sort(order[k::count]), guess, rng) for k in range(count)]
    # Data that is nearly complete and phased starts near its answer.
    unknown = np.count_nonzero(genotypes.calls != guess) / 2 + sum(
        np.count_nonzero(fold.ballot.ties != FIXED) for fold in folds if fold.ballot.ties is not None
    )
    share = min(1, unknown / (1 + np.count_nonzero(guess[:, :, 0] != guess[:, :, 1])))
    rounds, found = max(2, round(recipe.rounds * share**0.25)), None
    short = Settings(max_clique=recipe.clique, sweeps=recipe.sweeps, chains=2)
    for number in range(rounds):
        penalty = _FIRST_PENALTY * (_LAST_PENALTY / _FIRST_PENALTY) ** min(1, 2 * (number + 1) / rounds)
        for k, fold in enumerate(folds):
            progress("phasing", (number + k / count) / rounds)
            panel = _panel(genotypes, [other for other in folds if other is not fold] or folds)
            now = replace(short, penalty=penalty, seed=int(rng.integers(2**32)))
            # A graph from poorly phased data can leave blocks unlinked for good, so each round starts
            # again from the Chow-Liu forest.
            found = search(panel, now, start=found, afresh=k == 0)
            # Early votes soon fade, so one graph is enough for them.
            graphs = found.chain_parents if 2 * number >= rounds else [found.parents]
            dags = [count_tables(panel, parents, backoff=DEFAULT_BACKOFF) for parents in graphs]
            fold.update(dags, memory=_MEMORY if number > 1 else 0, rough=number < rounds - 1)
    progress("phasing", 1.0)
    return folds


def _first_guess(genotypes: Genotypes, rng: np.random.Generator) -> Int8[np.ndarray, "loci people 2"]:
    """The calls, each missing allele replaced by one of those seen at its locus, or by REF if none was."""
    guess, present = genotypes.calls.copy(), genotypes.diploid[:, None] | [True, False]
    for calls in guess:
        if (unknown := (calls < 0) & present).any():
            seen = calls[calls >= 0]
            calls[unknown] = rng.choice(seen, np.count_nonzero(unknown)) if len(seen) else 0
    return guess


def _panel(genotypes: Genotypes, folds: list[_Fold]) -> Panel:
    """The folds' haplotypes, in the order of the people."""
    order = np.argsort(np.concatenate([fold.people for fold in folds]))
    slots = np.concatenate([fold.haplotypes for fold in folds], axis=1).reshape(len(genotypes.loci), -1)
    columns = (2 * order[:, None] + np.arange(2)).ravel()
    return Panel(genotypes.loci, np.take(slots, columns[slots[0, columns] != ABSENT], axis=1))
