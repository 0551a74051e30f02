"""Predictors, baselines, and fitting from genotypes."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from small_models import check_model, genotypes_of, model_of, random_genotypes

import ldjax
from ldjax.genome.cohort_phase import completed
from ldjax.genome.phasing_rounds import phase_cohort
from ldjax.inference.likelihood import haplotype_log_likelihood, log_likelihood
from ldjax.markov.settings import Settings
from ldjax.model.backoff_fit import fit_backoff
from ldjax.model.graphs import markov_parents, parent_lists, perfect_order
from ldjax.model.smoothing import DEFAULT_BACKOFF, conditional
from ldjax.model.tables import count_tables
from ldjax.panel import ABSENT, MISSING, Loci, Panel
from ldjax.panel.store import Store
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.runner import Runner
from ldjax.scores.likelihood import graph_score

FAST = Settings(effort="fast")


def learn(data, settings):
    return ldjax.fit(data, **asdict(settings))


def learn_baseline(data, order):
    return ldjax.baseline(data, order=order)


@pytest.fixture(scope="module")
def halves(examples):
    return [ldjax.read_genotypes(examples / f"eur1k_{half}.vcf.gz") for half in ("train", "test")]


@pytest.fixture(scope="module")
def truth(halves):
    return halves[0].take(slice(0, 60))


def switch_error(truth, calls):
    flipped = (truth.calls[:, :, 0] != calls[:, :, 0]).T
    counted = ((truth.calls[:, :, 0] != truth.calls[:, :, 1]) & (calls.min(axis=2) >= 0)).T
    return np.concatenate([np.diff(f[c]) for f, c in zip(flipped, counted, strict=True)]).mean()


@pytest.mark.parametrize(("order", "expected"), [(0, -480.7), (1, -290.0), (5, -114.4)])
def test_baselines_give_the_known_held_out_likelihoods(halves, order, expected):
    model = learn_baseline(halves[0], order)
    assert log_likelihood(model, halves[1]).mean() / 2 == pytest.approx(expected, abs=0.05)
    assert model.score == pytest.approx(
        graph_score(halves[0].to_panel(), model.best.parents, 0.5 * np.log(600))
    )


def test_a_high_order_needs_no_dense_table_and_a_higher_one_is_refused(halves, truth):
    assert np.isfinite(learn_baseline(truth, 10**9).score)
    with pytest.raises(InputError, match="at most 100"):
        learn_baseline(halves[0], 101)


def test_a_chain_stops_at_the_end_of_a_contig():
    loci = replace(Loci.evenly_spaced([2] * 5), contig_names=("1", "2"), contig=np.array([0, 0, 0, 1, 1]))
    assert parent_lists(markov_parents(loci, 2)) == [[], [0], [1, 0], [], [3]]


def test_predictors_predict_better_and_leave_the_best_graph_alone(halves):
    train, test = (half.take(slice(0, 250)) for half in halves)
    panel, settings = train.to_panel(), Settings(reach=30, max_clique=5)
    model = learn(panel, settings)
    assert model.score == pytest.approx(graph_score(panel, model.best.parents, settings.alpha(600)))
    assert len({dag.parents.tobytes() for dag in model.predictors}) == 3
    for dag in model.predictors:
        assert perfect_order(parent_lists(dag.parents)) is not None
        assert np.abs(np.diff(dag.edges)).max() <= 30
        assert (dag.parents >= 0).sum(axis=1).max() < 5
        assert dag.cell_counts.sum() == panel.alleles.size
    assert log_likelihood(model, test).mean() > log_likelihood(replace(model, predictors=()), test).mean()


def test_the_fit_finds_the_weights_that_made_the_held_out_haplotypes(truth):
    panel, parents = truth.to_panel(), markov_parents(truth.loci, 4)
    source = model_of(panel, parents, (3.0, 2.0))
    drawn, rng = np.zeros((len(parents), 20_000), np.int8), np.random.default_rng(0)
    for v, own in enumerate(parent_lists(parents)):
        drawn[v] = rng.random(20_000) < conditional(source.best, panel.loci.num_alleles, v)[*drawn[own], 1]
    new = Panel(panel.loci, drawn)
    fitted = fit_backoff([(source.best, count_tables(new, parents))], panel.loci.num_alleles)
    np.testing.assert_allclose(fitted, (3.0, 2.0), rtol=0.2)
    assert fit_backoff([], panel.loci.num_alleles) == pytest.approx(DEFAULT_BACKOFF, rel=0.02)


def test_a_fit_from_unphased_incomplete_genotypes_is_nearly_that_from_haplotypes(halves, truth):
    calls, test = np.sort(truth.calls), halves[1].take(slice(0, 60)).to_panel()
    hidden = np.random.default_rng(0).random(truth.phased.shape) < 0.05
    calls[hidden] = MISSING
    with completed(Store.of(genotypes_of(truth.loci, calls)), FAST, Runner()) as store:
        panel = store.take(slice(None)).to_panel()
    filled = panel.alleles.reshape(calls.shape)
    assert np.array_equal(np.sort(filled)[~hidden], calls[~hidden])
    assert (filled.sum(axis=2) == truth.calls.sum(axis=2))[hidden].mean() > 0.9
    assert switch_error(truth, np.where(hidden[:, :, None], MISSING, filled)) < 0.04
    known, learned = (
        haplotype_log_likelihood(learn(p, FAST).best, test.loci.num_alleles, test.alleles).mean()
        for p in (truth.to_panel(), panel)
    )
    assert learned > 1.15 * known


def test_known_phase_stands_even_where_the_model_disagrees(truth):
    rng = np.random.default_rng(0)
    calls, sets = truth.calls.copy(), np.zeros(truth.phased.shape, np.int32)
    calls[:, :12], sets[:, :6] = rng.permuted(calls[:, :12], axis=2), rng.integers(1, 4, size=(60, 6))
    phased = np.zeros_like(truth.phased)
    phased[:, :12] = rng.random((60, 12)) < 0.8
    given = genotypes_of(truth.loci, calls, phased, sets)
    result = phase_cohort(given, FAST)
    assert np.array_equal(np.sort(result.calls), np.sort(calls))
    assert np.array_equal(result.calls, phase_cohort(given, FAST).calls)
    swapped, ordered = result.calls[:, :, 0] != calls[:, :, 0], phased & (calls[:, :, 0] != calls[:, :, 1])
    assert not swapped[ordered & (sets == 0)].any()
    for person in range(6):
        for name in 1, 2, 3:
            assert len(set(swapped[ordered[:, person] & (sets[:, person] == name), person])) <= 1


@pytest.mark.parametrize("people", [1, 2, 13])
def test_any_mix_of_calls_can_be_fitted_and_phased(people):
    rng = np.random.default_rng(people)
    genotypes = random_genotypes(rng, Loci.evenly_spaced([2, 3, 2, 1, 2, 2]), people, 0.1)
    model = learn_baseline(genotypes, 1)
    check_model(model)
    assert model.num_haplotypes == people + genotypes.diploid.sum()
    assert np.isfinite(log_likelihood(model, genotypes)).all()
    assert np.array_equal(phase_cohort(genotypes, FAST).calls == ABSENT, genotypes.calls == ABSENT)


def test_a_male_counts_once_where_he_is_haploid(truth):
    calls = truth.calls.copy()
    calls[20:, ::2, 1] = ABSENT
    given = replace(truth, calls=calls)
    model, apart = learn(given, FAST), [learn(given.take(s), FAST) for s in (slice(20), slice(20, 60))]
    assert model.score == pytest.approx(sum(part.score for part in apart), abs=1e-6)
    assert np.array_equal(model.best.edges, np.concatenate([apart[0].best.edges, apart[1].best.edges + 20]))
    locus = np.repeat(np.arange(60), np.diff(model.best.cell_start))
    assert np.bincount(locus, model.best.cell_counts).tolist() == [600] * 20 + [450] * 40


def test_a_barely_called_locus_counts_its_calls_alone(truth, caplog):
    calls = truth.calls.copy()
    calls[[5, 9]], calls[9, 0] = MISSING, 0
    model = learn(replace(truth, calls=calls), FAST)
    check_model(model)
    assert "2 loci have too few calls" in caplog.text
    assert not np.isin(model.best.edges, [5, 9]).any()
    np.testing.assert_allclose(conditional(model.best, model.loci.num_alleles, 5), [1 / 2, 1 / 2])
    np.testing.assert_allclose(conditional(model.best, model.loci.num_alleles, 9), [5 / 6, 1 / 6])
