"""Windows that each phase well, up to an exchange of the haplotypes, join without a switch."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import genotypes_of

import ldjax
from ldjax.genome.cohort_phase import completed
from ldjax.genome.ligation import Ligation, PhaseSwaps
from ldjax.markov.settings import Settings
from ldjax.panel import ABSENT, MISSING, Loci
from ldjax.panel.store import Store
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.windows import overlapping


def scrambled(rng, share_known):
    """True haplotypes on two contigs, and the same calls with order known only within some phase sets."""
    loci = replace(Loci.evenly_spaced([2] * 40), contig_names=("1", "2"), contig=np.arange(40) // 23)
    truth, sets = (
        rng.integers(2, size=(40, 6, 2), dtype=np.int8),
        rng.integers(5, size=(40, 6), dtype=np.int32),
    )
    known = rng.random((40, 6)) < share_known
    turned = np.where(known, (rng.random((5, 6)) < 0.5)[sets, np.arange(6)], rng.random((40, 6)) < 0.5)
    return truth, genotypes_of(loci, np.where(turned[..., None], truth[..., ::-1], truth), known, sets)


def ligated(data, windows, solve):
    ligation, cores = Ligation(), []
    for window in windows:
        calls = solve(window)
        turns = PhaseSwaps.between(data.take(window.span), calls, np.arange(window.low, window.high))
        exchanged = ligation.exchanges(turns, window.start, window.stop)
        cores.append(np.where(exchanged[..., None], calls[window.core, :, ::-1], calls[window.core]))
    return np.concatenate(cores)


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0, 0.3, 1]))
def test_right_windows_give_a_right_whole(seed, size, share_known):
    rng = np.random.default_rng(seed)
    truth, data = scrambled(rng, share_known)
    data.phase_sets[:] += 1

    def solve(window):
        return np.where(rng.random((6, 1)) < 0.5, truth[window.span, :, ::-1], truth[window.span])

    calls = ligated(data, overlapping(40, size, 25), solve)
    for span in data.loci.contig_slices():
        same, mirrored = (
            (calls[span] == other).all(axis=(0, 2)) for other in (truth[span], truth[span, :, ::-1])
        )
        assert (same | mirrored).all()


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(0, 5))
def test_known_phase_outlives_windows_that_are_wrong(seed, size, margin):
    rng = np.random.default_rng(seed)
    data = scrambled(rng, 0.5)[1]
    calls = ligated(data, overlapping(40, size, margin), lambda w: rng.permuted(data.calls[w.span], axis=2))
    turned = calls[:, :, 0] != data.calls[:, :, 0]
    known = data.phased & (calls[:, :, 0] != calls[:, :, 1])
    assert not turned[known & (data.phase_sets == 0)].any()
    fates = {}
    for v, person in np.argwhere(known):
        key = data.loci.contig[v], person, data.phase_sets[v, person]
        assert fates.setdefault(key, turned[v, person]) == turned[v, person]


def test_a_cohort_is_completed_across_windows_and_patterns_of_ploidy(examples):
    truth = ldjax.read_genotypes(examples / "eur1k_train.vcf.gz").take(slice(60))
    calls = np.sort(truth.calls)
    hidden = np.random.default_rng(0).random(truth.phased.shape) < 0.02
    calls[hidden], calls[7, 2:], calls[59, 0, 1] = MISSING, MISSING, ABSENT
    store = Store.of(genotypes_of(truth.loci, calls))
    with completed(store, Settings(effort="fast"), Runner(), window=30) as filled:
        result = filled.take(slice(None))
    assert result.phased.all() and result.phase_sets is None
    assert np.array_equal(result.calls[7], calls[7]) and result.calls[59, 0, 1] == ABSENT
    assert np.count_nonzero(np.delete(result.calls, 7, axis=0) < 0) == 1
    called = calls.min(axis=2) >= 0
    assert np.array_equal(np.sort(result.calls)[called], calls[called])
    counted = called & (calls[:, :, 0] != calls[:, :, 1])
    counted[[7, 59]] = False
    agrees = result.calls[:, :, 0] == truth.calls[:, :, 0]
    switches = [
        agrees[left[-1], person] != agrees[30 + right[0], person]
        for person in range(truth.num_people)
        if len(left := np.flatnonzero(counted[:30, person]))
        and len(right := np.flatnonzero(counted[30:, person]))
    ]
    assert len(switches) > 50 and np.mean(switches) < 0.15
