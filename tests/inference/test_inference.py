"""Every query against the sum over all haplotypes."""

import itertools
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare
from small_models import (
    consistent,
    enumerate_model,
    genotypes_of,
    joint,
    random_genotypes,
    random_model,
)

from ldjax.inference import queries
from ldjax.inference.dosages import impute
from ldjax.inference.frequencies import commonest
from ldjax.inference.likelihood import log_likelihood
from ldjax.inference.phase_votes import draw, phase
from ldjax.inference.simulation import simulate
from ldjax.panel import Loci
from ldjax.panel.genotypes import ABSENT, MISSING

RADICES = [[2] * 7, [2, 3, 2, 2, 5], [4, 1, 2, 3, 2, 2], [3, 2]]
seeds, radices = st.integers(0, 10**6), st.sampled_from(RADICES)
backoffs, missing_rates = st.sampled_from([(), (0.7, 0.6)]), st.sampled_from([0, 0.03, 0.25])


def assert_fits(counts, chance):
    """Chi-square, with the rare outcomes pooled."""
    assert not counts[chance == 0].any()
    expected = chance / chance.sum() * counts.sum()
    common = expected >= 5
    observed, expected = (np.append(x[common], x[~common].sum()) for x in (counts, expected))
    assert common.sum() > 1
    assert chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 1e-4


def trees(shared):
    """Force one junction tree on each group, or one on each pattern of missing calls."""
    parts = (lambda *_: []) if shared else (lambda _, tree: queries._by_missing_loci(tree.group))
    return patch.object(queries, "_cheaper_parts", parts)


def with_unseen_alleles(rng, model, genotypes):
    """Declare 9 alleles at one locus and 5 at the next, and scatter the seen ones among them."""
    radix, dag, calls = model.loci.num_alleles.copy(), model.best, genotypes.calls.copy()
    family = np.column_stack([np.arange(len(radix)), dag.parents]).repeat(np.diff(dag.cell_start), axis=0)
    cells, radix[:2] = dag.cell_alleles.copy(), (9, 5)
    for v in 0, 1:
        code = np.append(rng.permutation(radix[v]), [ABSENT, MISSING])
        cells[family == v], calls[v] = code[cells[family == v]], code[calls[v]]
    loci = Loci.evenly_spaced(radix)
    model = replace(model, loci=loci, best=replace(dag, cell_alleles=cells))
    return model, replace(genotypes, loci=loci, calls=calls)


@given(seeds, radices, st.booleans(), backoffs, missing_rates)
def test_likelihood_and_dosage_equal_the_sums(seed, radix, decomposable, backoff, missing):
    rng = np.random.default_rng(seed)
    model = random_model(rng, radix, decomposable, backoff)
    assert_equal_to_the_sums(model, random_genotypes(rng, model.loci, 12, missing))


@settings(max_examples=25)
@given(seeds, st.sampled_from([[2, 3, 2], [3, 1, 2, 2], [5, 2]]), backoffs, st.booleans(), st.booleans())
def test_separate_trees_and_merged_alleles_change_nothing(seed, radix, backoff, shared, unseen):
    rng = np.random.default_rng(seed)
    model = random_model(rng, radix, False, backoff)
    genotypes = random_genotypes(rng, model.loci, 12, 0.15)
    with trees(shared):
        assert_equal_to_the_sums(
            *(with_unseen_alleles(rng, model, genotypes) if unseen else (model, genotypes))
        )


@pytest.mark.parametrize("shared", [True, False])
def test_draws_fit_with_separate_trees_and_merged_alleles(shared):
    rng = np.random.default_rng(5)
    model = random_model(rng, [3, 1, 2, 2], backoff=(5.0, 5.0))
    calls = np.array(
        [
            [[MISSING, MISSING], [0, 0], [0, 1], [1, 0]],
            [[2, 1], [MISSING, 0], [1, 0], [MISSING, 1]],
            [[MISSING, 2], [0, 0], [MISSING, MISSING], [0, 1]],
        ]
    )
    model, genotypes = with_unseen_alleles(rng, model, genotypes_of(model.loci, calls.swapaxes(0, 1)))
    haplotypes, chance = enumerate_model(model)
    with trees(shared):
        drawn = draw(model.best, genotypes.take_people(np.arange(24_000) % 3), rng)
    for person in range(3):
        pairs = joint(haplotypes, chance, genotypes, person)
        haplotype = np.ravel_multi_index(drawn[:, person::3], model.loci.num_alleles)
        cell = np.ravel_multi_index(haplotype.T, pairs.shape)
        assert_fits(np.bincount(cell, minlength=pairs.size), pairs.ravel())


def assert_equal_to_the_sums(model, genotypes):
    radix, (haplotypes, chance) = model.loci.num_alleles, enumerate_model(model)
    assert chance.sum() == pytest.approx(1)
    scores, imputed = log_likelihood(model, genotypes), impute(model, genotypes)
    carries = np.array([haplotypes[:, v] == a for v, r in enumerate(radix) for a in range(1, r)])
    diploid = np.repeat(genotypes.calls[:, :, 1] != ABSENT, np.array(radix) - 1, axis=0)
    for person in range(12):
        pairs = joint(haplotypes, chance, genotypes, person)
        assert scores[person] == pytest.approx(np.log(pairs.sum()), abs=1e-4)
        dosage = (
            carries @ pairs.sum(axis=1) + diploid[:, person] * (carries @ pairs.sum(axis=0))
        ) / pairs.sum()
        np.testing.assert_allclose(imputed.dosage[:, person], dosage, atol=2e-5)
    calls, known = imputed.genotypes.calls, genotypes.calls != MISSING
    assert np.array_equal(calls[known], genotypes.calls[known])
    assert (calls[~known] >= 0).all()
    np.testing.assert_allclose(
        imputed.frequency, imputed.dosage.sum(axis=1) / (12 + diploid.sum(axis=1)), atol=1e-5
    )


@pytest.mark.parametrize("decomposable", [True, False])
def test_probabilities_of_all_genotypes_add_to_one(decomposable):
    model = random_model(np.random.default_rng(1), [2, 3, 2, 2], decomposable, (0.7, 0.6))
    each = [itertools.combinations_with_replacement(range(r), 2) for r in model.loci.num_alleles]
    calls = np.array(list(itertools.product(*each))).transpose(1, 0, 2)
    assert np.exp(log_likelihood(model, genotypes_of(model.loci, calls))).sum() == pytest.approx(1, abs=1e-5)


@given(seeds, radices, st.booleans(), backoffs, st.sampled_from([1, 5, 300]))
def test_commonest_haplotypes_equal_the_sums(seed, radix, decomposable, backoff, top):
    rng = np.random.default_rng(seed)
    model = random_model(rng, radix, decomposable, backoff)
    index = rng.permutation(len(radix))[: rng.integers(1, len(radix) + 1)]
    haplotypes, chance = enumerate_model(model, observed=True)
    distinct, which = np.unique(haplotypes[:, index], axis=0, return_inverse=True)
    truth = np.bincount(which.ravel(), chance)
    found = commonest(model, index, top, beam=top + 8)
    np.testing.assert_allclose(found.frequency, np.sort(truth[truth > 0])[::-1][:top])
    by_haplotype = dict(zip(map(tuple, distinct), truth, strict=True))
    np.testing.assert_allclose(found.frequency, [by_haplotype.pop(tuple(h)) for h in found.haplotypes])


@pytest.mark.parametrize("radix", RADICES)
@pytest.mark.parametrize("decomposable", [True, False])
def test_simulated_haplotypes_fit(radix, decomposable):
    model = random_model(np.random.default_rng(2), radix, decomposable, (0.7, 0.6))
    drawn = np.concatenate(list(simulate(model, 400_000, seed=3)))
    chance = enumerate_model(model, observed=True)[1]
    assert_fits(np.bincount(np.ravel_multi_index(drawn, radix), minlength=len(chance)), chance)


@pytest.mark.parametrize("radix", RADICES[:2])
@pytest.mark.parametrize("person", range(6))
def test_posterior_draws_fit(radix, person):
    rng = np.random.default_rng(5)
    model = random_model(rng, radix, backoff=(5.0, 5.0))
    genotypes = random_genotypes(rng, model.loci, 6, 0.25)
    genotypes.calls[:5, 4] = [[0, 1], [1, 0], [0, 1], [MISSING, 1], [1, 0]]
    genotypes.phased[:5, 4], genotypes.phase_sets[:5, 4] = True, [1, 2, 1, 2, 1]
    haplotypes, chance = enumerate_model(model)
    copies = 400 if person == 4 else 20_000
    drawn = draw(model.best, genotypes.take_people(np.full(copies, person)), rng)
    pairs = joint(haplotypes, chance, genotypes, person)
    if person == 0:
        assert (drawn[:, :, 1] == ABSENT).all()
        pairs, drawn = pairs.sum(axis=1), drawn[:, :, :1]
    cell = np.ravel_multi_index(np.ravel_multi_index(drawn, radix).T, pairs.shape)
    assert_fits(np.bincount(cell, minlength=pairs.size), pairs.ravel())


@settings(max_examples=15)
@given(seeds, radices, missing_rates)
def test_phasing_keeps_the_calls_and_what_was_known(seed, radix, missing):
    rng = np.random.default_rng(seed)
    model = random_model(rng, radix)
    genotypes = random_genotypes(rng, model.loci, 12, missing)
    phased = phase(model, genotypes, seed=seed)
    assert np.array_equal(np.sort(phased.calls), np.sort(genotypes.calls))
    assert np.array_equal(phased.calls == ABSENT, genotypes.calls == ABSENT)
    assert phased.phased.all()
    haplotypes = enumerate_model(model)[0]
    for person in range(12):
        assert not (consistent(haplotypes, phased, person) & ~consistent(haplotypes, genotypes, person)).any()


def test_each_switch_follows_the_posterior():
    rng = np.random.default_rng(7)
    model = random_model(rng, [2] * 7)
    genotypes = genotypes_of(model.loci, rng.integers(2, size=(7, 200, 2)))
    calls = phase(replace(model, predictors=(model.best,) * 4), genotypes).calls
    haplotypes, chance = enumerate_model(model)
    checked = 0
    for person in range(200):
        first = joint(haplotypes, chance, genotypes, person).sum(axis=1)
        for u, v in itertools.pairwise(np.flatnonzero(calls[:, person, 0] != calls[:, person, 1])):
            together = first[haplotypes[:, u] == haplotypes[:, v]].sum() / first.sum()
            if abs(together - 0.5) > 0.2:
                assert (calls[u, person, 0] == calls[v, person, 0]) == (together > 0.5)
                checked += 1
    assert checked > 50


def test_dosages_average_over_the_ensemble():
    rng = np.random.default_rng(8)
    one, other = (random_model(rng, [2, 3, 2, 2, 2]) for _ in range(2))
    genotypes = random_genotypes(rng, one.loci, 12, 0.25)
    both = replace(one, predictors=(other.best, one.best))
    mean = (impute(one, genotypes).dosage + impute(other, genotypes).dosage) / 2
    np.testing.assert_allclose(impute(both, genotypes).dosage, mean, atol=1e-6)
    np.testing.assert_allclose(log_likelihood(both, genotypes), log_likelihood(other, genotypes))
