"""JunctionTree at its edges: extreme evidence, long chromosomes, wide families and compiled code."""

from collections import Counter
from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_models import genotypes_of, model_of, plain_chance, random_genotypes, random_model

from ldjax.inference import junction_tree, passes
from ldjax.inference.dosages import impute
from ldjax.inference.frequencies import commonest
from ldjax.inference.likelihood import haplotype_log_likelihood, log_likelihood
from ldjax.inference.phase_votes import phase
from ldjax.inference.seen_alleles import CalledOnly
from ldjax.inference.simulation import simulate
from ldjax.model.graphs import markov_parents
from ldjax.model.tables import count_tables
from ldjax.panel import ABSENT, MISSING, Loci, Panel
from ldjax.runtime.errors import InputError


def founder_panel(rng, loci, alleles=2):
    founders = rng.integers(alleles, size=(loci, 9), dtype=np.int8)
    return Panel(Loci.evenly_spaced([alleles] * loci), founders[:, rng.integers(9, size=64)])


def haploids(loci, alleles):
    return genotypes_of(loci, np.stack([alleles, np.full_like(alleles, ABSENT)], axis=2))


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([0, 1, 3, 38]))
def test_tables_hold_the_cells_that_were_seen(seed, alleles, most):
    rng = np.random.default_rng(seed)
    panel, parents = founder_panel(rng, 42, alleles), np.full((42, 38), -1)
    for v in range(42):
        parents[v, : min(v, most)] = rng.permutation(v)[:most]
    dag = count_tables(panel, parents)
    for v in range(42):
        family, cells = [v, *parents[v, : min(v, most)]], slice(*dag.cell_start[v : v + 2])
        keys = map(tuple, dag.cell_alleles[cells, : len(family)])
        counted = dict(zip(keys, dag.cell_counts[cells], strict=True))
        assert counted == Counter(map(tuple, panel.alleles[family].T))


@pytest.mark.parametrize("backoff", [(), (0.7, 0.6)])
def test_wide_families_score_and_simulate_from_sparse_tables(backoff):
    rng = np.random.default_rng(0)
    panel = founder_panel(rng, 45, 3)
    model = model_of(panel, markov_parents(panel.loci, 38), backoff)
    radix, new = model.loci.num_alleles, panel.alleles[:, :6].copy()
    new[rng.random(new.shape) < 0.03] = 2
    plain = [sum(np.log(plain_chance(model.best, radix, v, h)) for v in range(45)) for h in new.T]
    np.testing.assert_allclose(log_likelihood(model, haploids(model.loci, new)), plain)
    if not backoff:
        drawn = np.concatenate(list(simulate(model, 4000, seed=0)))
        expected = np.exp(haplotype_log_likelihood(model.best, radix, panel.alleles[:, :1]))[0]
        assert (drawn == panel.alleles[:, :1]).all(axis=0).mean() == pytest.approx(expected, abs=0.025)


def grid_parents(side):
    """Two parents each, yet no small cliques."""
    v = np.arange(side * side)
    return -np.sort(-np.stack([np.where(v % side, v - 1, -1), np.maximum(v - side, -1)], axis=1))


@pytest.mark.parametrize("wide", [True, False])
def test_large_cliques_are_refused(wide):
    panel = founder_panel(np.random.default_rng(0), 900)
    model = model_of(panel, markov_parents(panel.loci, 38) if wide else grid_parents(30))
    unknown = haploids(model.loci, np.full((900, 1), MISSING))
    for query in impute, log_likelihood, lambda model, _: commonest(model, np.array([899]), 1):
        with pytest.raises(InputError, match="too large for exact inference"):
            query(model, unknown)


def test_a_predictor_that_is_too_large_is_left_out_with_a_notice(caplog):
    rng = np.random.default_rng(0)
    panel = founder_panel(rng, 40)
    small, large = (model_of(panel, markov_parents(panel.loci, order)) for order in (1, 30))
    genotypes = random_genotypes(rng, panel.loci, 4, 0.2)
    for predictors in (large.best,), (large.best, small.best):
        caplog.clear()
        model = replace(small, predictors=predictors)
        assert np.array_equal(impute(model, genotypes).dosage, impute(small, genotypes).dosage)
        assert caplog.text.count("too large") == 1
        assert np.array_equal(phase(model, genotypes).calls, phase(small, genotypes).calls)


def test_people_get_their_own_trees_when_a_shared_one_is_too_large():
    panel = founder_panel(np.random.default_rng(0), 20)
    model = model_of(panel, markov_parents(panel.loci, 12), (0.7, 0.6))
    calls = panel.alleles[:, :40].reshape(20, 20, 2).copy()
    calls[np.arange(20), np.arange(20)] = MISSING
    genotypes = genotypes_of(model.loci, calls)
    alone = genotypes.take_people([3])
    assert log_likelihood(model, genotypes)[3] == pytest.approx(log_likelihood(model, alone)[0])
    np.testing.assert_allclose(impute(model, genotypes).dosage[:, 3:4], impute(model, alone).dosage)


def test_alleles_that_are_never_seen_take_no_room():
    # Four loci of 127 alleles would need a table of 2^28 cells.
    seen = founder_panel(np.random.default_rng(0), 6, 3)
    panel = Panel(Loci.evenly_spaced([127] * 6), seen.alleles * np.int8(60))
    model = model_of(panel, markov_parents(panel.loci, 3), (0.7, 0.6))
    completions = panel.alleles[:, :1].repeat(127, axis=1)
    completions[2] = np.arange(127)
    logs = haplotype_log_likelihood(model.best, model.loci.num_alleles, completions)
    completions[2] = MISSING
    observed, total = haploids(model.loci, completions[:, :1]), np.logaddexp.reduce(logs)
    assert log_likelihood(model, observed)[0] == pytest.approx(total, abs=1e-4)
    dosage = impute(model, observed).dosage.reshape(6, 126)[2]
    np.testing.assert_allclose(dosage, np.exp(logs - total)[1:], atol=1e-5)


def test_a_cohort_is_recoded_without_its_uncalled_alleles_and_back():
    calls = [[[7, 2], [MISSING, ABSENT]], [[1, 1], [1, ABSENT]], [[MISSING] * 2] * 2, [[0, 1], [1, 0]]]
    genotypes = genotypes_of(Loci.evenly_spaced([9, 2, 2, 2]), calls)
    cohort = CalledOnly(genotypes)
    assert cohort.genotypes.loci.alleles == (("2", "7"), ("1",), ("0",), ("0", "1"))
    assert cohort.genotypes.calls[:2].tolist() == [[[1, 0], [MISSING, ABSENT]], [[0, 0], [0, ABSENT]]]
    assert cohort.restored(cohort.genotypes.calls).tolist() == calls


def test_evidence_far_below_the_smallest_float_is_weighed_exactly():
    # 401 perfect proxies of an unobserved locus disagree, which the panel never showed.
    panel = Panel(Loci.evenly_spaced([2] * 402), np.tile(np.arange(1000, dtype=np.int8) % 2, (402, 1)))
    model = model_of(panel, np.array([[-1], *[[0]] * 401]))
    both = np.repeat([[0, 1], [0, 0], [1, 1]], [1, 200, 201], axis=0).astype(np.int8)
    complete = haplotype_log_likelihood(model.best, model.loci.num_alleles, both)
    assert complete.max() < -1500
    observed = haploids(model.loci, np.vstack([[MISSING], both[1:, :1]]))
    assert log_likelihood(model, observed)[0] == pytest.approx(np.logaddexp(*complete), abs=1e-2)
    chance = np.exp(complete[0] - np.logaddexp(*complete))
    assert 1 - impute(model, observed).dosage[0, 0] == pytest.approx(chance, rel=1e-2)


def test_a_long_chromosome_keeps_its_precision():
    rng = np.random.default_rng(0)
    panel = founder_panel(rng, 12_000)
    model = model_of(panel, markov_parents(panel.loci, 1))
    alleles = rng.integers(2, size=(12_000, 1), dtype=np.int8)
    alleles[rng.random(alleles.shape) < 0.9] = MISSING
    forward, expected = np.ones(1), 0.0
    for v, allele in enumerate(alleles[:, 0]):
        counts = np.zeros((len(forward), 2))
        np.add.at(counts, (panel.alleles[v - 1] * (v > 0), panel.alleles[v]), 1)
        counts += 1 / counts.size
        forward = (
            forward @ (counts / counts.sum(axis=1, keepdims=True)) * ((allele < 0) | (np.arange(2) == allele))
        )
        expected, forward = expected + np.log(forward.sum()), forward / forward.sum()
    assert expected < -800
    assert log_likelihood(model, haploids(model.loci, alleles))[0] == pytest.approx(expected, abs=2e-3)


def test_the_commonest_of_hundreds_of_loci_are_the_founders():
    panel = founder_panel(np.random.default_rng(1), 400)
    model = model_of(panel, markov_parents(panel.loci, 7), (0.7, 0.6))
    found = commonest(model, np.arange(400), 30)
    barely_smoothed = model_of(panel, model.best.parents, prior_weight=1e-12).best
    exact = haplotype_log_likelihood(barely_smoothed, model.loci.num_alleles, found.haplotypes.T)
    np.testing.assert_allclose(found.log_frequency, exact)
    founders = haplotype_log_likelihood(barely_smoothed, model.loci.num_alleles, panel.alleles)
    listed = {bytes(h) for h in found.haplotypes}
    assert founders.max() > exact[-1]
    assert all(bytes(h) in listed for h in panel.alleles.T[founders > exact[-1] + 1e-9])


def test_an_allele_that_the_panel_never_showed_is_possible():
    panel = Panel(Loci.evenly_spaced([2, 4, 2]), np.zeros((3, 50), np.int8))
    model = model_of(panel, markov_parents(panel.loci, 2), (0.7, 0.6))
    genotypes = genotypes_of(model.loci, [[[1, 0]], [[3, 2]], [[MISSING, MISSING]]])
    assert np.isfinite(log_likelihood(model, genotypes)).all()
    assert 0 < impute(model, genotypes).dosage[-1, 0] < 2


def test_imputed_calls_join_the_phase_set_of_the_others():
    model = random_model(np.random.default_rng(0), [2] * 3)
    calls = [[[0, 1], [0, 1]], [[MISSING, MISSING]] * 2, [[1, 0], [0, 1]]]
    sets = np.array([[7, 0], [0, 0], [7, 0]], np.int32)
    imputed = impute(
        model, genotypes_of(model.loci, calls, [[True, False], [False] * 2, [True, False]], sets)
    )
    assert imputed.genotypes.phased.tolist() == [[True, False]] * 3
    assert imputed.genotypes.phase_sets[:, 0].tolist() == [7, 7, 7]
    assert np.array_equal(imputed.genotypes.calls.sum(axis=2), imputed.dosage.round())


def test_r2_is_the_variance_of_the_allele_probabilities_over_its_greatest_value():
    rng = np.random.default_rng(3)
    panel = founder_panel(rng, 6)
    model, alleles = model_of(panel, markov_parents(panel.loci, 2)), panel.alleles.copy()
    alleles[3] = MISSING
    imputed = impute(model, haploids(model.loci, alleles))
    chance = imputed.dosage[3]
    assert imputed.r2[3] == pytest.approx(chance.var() / (chance.mean() * (1 - chance.mean())), abs=1e-5)
    assert imputed.r2[2] == 1


def test_the_passes_lower_for_cuda_and_other_models_do_not_trace_again(monkeypatch):
    def ask(seed):
        model = random_model(np.random.default_rng(seed), [2] * 7)
        genotypes = random_genotypes(np.random.default_rng(0), model.loci, 4, 0.25)
        impute(model, genotypes), phase(model, genotypes)

    ask(0)
    compiled = passes.upward._cache_size(), passes.downward._cache_size()
    calls = set()
    for kernel in passes.upward, passes.downward:

        def record(*arguments, kernel=kernel):
            calls.add((kernel, jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)))
            return kernel(*arguments)

        monkeypatch.setattr(junction_tree, kernel.__name__, record)
    ask(1)
    assert (passes.upward._cache_size(), passes.downward._cache_size()) == compiled
    assert len(calls) >= 3
    for kernel, shapes in calls:
        assert "stablehlo.while" in kernel.trace(*shapes).lower(lowering_platforms=("cuda",)).as_text()
