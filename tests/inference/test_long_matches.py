"""Phase and missing alleles from long matches, on people who copy a few founders."""

from dataclasses import replace

import numpy as np
import pytest
from small_models import genotypes_of

from ldjax.inference.long_matches import switch_votes
from ldjax.inference.phase_votes import PhaseVotes
from ldjax.panel import ABSENT, MISSING, Loci


@pytest.fixture
def truth():
    rng = np.random.default_rng(0)
    calls = rng.integers(2, size=(200, 6), dtype=np.int8)[:, rng.integers(6, size=(60, 2))]
    return genotypes_of(Loci.evenly_spaced([3] * 200), calls, True)


def switch_error(truth, calls):
    person, locus = np.nonzero(((truth.calls[..., 0] != truth.calls[..., 1]) & (calls.min(axis=2) >= 0)).T)
    return np.diff(truth.calls[locus, person, 0] != calls[locus, person, 0])[np.diff(person) == 0].mean()


def test_founders_are_recovered_through_gaps_and_beside_haploids(truth):
    calls, rng = np.sort(truth.calls), np.random.default_rng(1)
    calls[:, :5] = np.where([True, False], truth.calls[:, :5], ABSENT)
    hidden = (rng.random((200, 60)) < 0.05) & (np.arange(60) >= 5)
    calls[hidden], calls[100, 5:] = MISSING, MISSING
    ballot = PhaseVotes(given := genotypes_of(truth.loci, calls))
    votes, filled = switch_votes(given, rng)
    ballot.add(votes)
    assert switch_error(truth, ballot.result().calls) < 0.02
    assert np.array_equal(filled[calls != MISSING], calls[calls != MISSING]) and filled[:, 5:].min() == 0
    assert (filled.sum(axis=2) == truth.calls.sum(axis=2))[hidden].mean() > 0.9


def test_known_phase_is_not_voted_on(truth):
    calls = truth.calls.copy()
    calls[:, :3] = np.random.default_rng(1).permuted(calls[:, :3], axis=2)
    phased = np.broadcast_to(np.arange(60) < 3, (200, 60)) & (np.arange(200) % 7 > 0)[:, None]
    ballot = PhaseVotes(given := replace(truth, calls=calls, phased=phased))
    ballot.add(switch_votes(given, np.random.default_rng(2))[0])
    assert np.array_equal(ballot.result().calls[phased], calls[phased])
