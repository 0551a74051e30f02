"""What a model says of its population: observed frequencies, on a rich graph."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ldjax
from ldjax.markov.founders import with_founders
from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.model.graphs import parent_lists, perfect_order
from ldjax.scores.likelihood import graph_score


def copies_of(founders, loci, copies, seed=0, alleles=2):
    return np.repeat(np.random.default_rng(seed).integers(alleles, size=(founders, loci)), copies, axis=0)


def r2(haplotypes):
    return np.corrcoef(haplotypes.T)[np.triu_indices(haplotypes.shape[1], 1)] ** 2


@pytest.fixture(scope="module")
def haplotypes(examples):
    """Real SNPs, then ten singletons and two sites that do not vary."""
    real = ldjax.read_genotypes(examples / "eur1k_train.vcf.gz").to_panel().alleles[:200].T
    return np.hstack([real, np.eye(600, 10, dtype=np.int8), np.tile([0, 1], (600, 1))])


@pytest.mark.parametrize("window", [None, 128])
def test_simulated_people_keep_the_panels_ld_and_frequencies(haplotypes, window, tmp_path):
    ldjax.fit(haplotypes, tmp_path / "model.h5", window=window)
    drawn = ldjax.simulate(tmp_path / "model.h5", 10_000)
    real, simulated = r2(haplotypes[:, :200]), r2(drawn[:, :200])
    assert simulated[real > 0.8].mean() > 0.97 * real[real > 0.8].mean()
    assert window or simulated.mean() > 0.9 * (real.mean() - 1 / 600)
    assert drawn[:, 200:210].mean() == pytest.approx(1 / 600, rel=0.15)
    assert (drawn[:, 210:] == [0, 1]).all()
    model = ldjax.load_model(tmp_path / "model.h5")
    assert perfect_order(parent_lists(model.population.parents)) is not None
    assert np.array_equal(ldjax.simulate(model, 10_000), drawn)


def test_an_old_model_gives_its_observed_frequencies():
    model = ldjax.load_model(Path(__file__).parents[1] / "data" / "format1.h5")
    for snp in model.loci.ids[::6]:
        copies = model.num_haplotypes * ldjax.freq(model, snps=[snp]).frequency
        np.testing.assert_allclose(copies, copies.round())
    assert model.population is None


def test_a_new_haplotype_still_has_a_probability():
    model = ldjax.fit(copies_of(2, 30, 20), effort="fast")
    assert np.isfinite(ldjax.score(model, copies_of(5, 30, 1, seed=1)).log_likelihood).all()
    assert ldjax.freq(model).frequency == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("how", [{"effort": "fast"}, {"graph": "constrained", "method": "exact"}])
@pytest.mark.parametrize("founders", [4, 12])
def test_founders_keep_their_frequencies_over_a_long_region(founders, how):
    panel = copies_of(founders, 600, 120 // founders)
    found = ldjax.freq(ldjax.fit(panel, **how))
    assert found.frequency == pytest.approx([1 / founders] * founders) and found.remainder == 0
    assert set(map(bytes, found.haplotypes)) == set(map(bytes, panel.astype(np.int8)))


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(2, 40), st.integers(2, 8), st.integers(1, 30), st.integers(2, 4))
def test_the_founders_graph_is_decomposable_and_keeps_its_limits(seed, founders, clique, reach, alleles):
    panel = ldjax.from_haplotypes(copies_of(founders, 40, 3, seed, alleles)).to_panel()
    panel = replace(panel, loci=replace(panel.loci, contig=np.arange(40) // 25, contig_names=("1", "2")))
    empty = np.full((40, 1), -1, np.int32)
    parents = with_founders(panel, empty, clique, reach)
    child, slot = np.nonzero(parents >= 0)
    assert perfect_order(parent_lists(parents)) is not None and slot.max(initial=0) < clique - 1
    assert (child - parents[child, slot] <= reach).all() and (child // 25 == parents[child, slot] // 25).all()
    assert graph_score(panel, parents, 0) >= graph_score(panel, empty, 0)


def test_people_who_are_all_different_are_no_founders():
    assert ldjax.fit(copies_of(20, 100, 2), effort="fast").population is None


def test_ties_do_not_cost_the_list_its_commonest_haplotypes():
    """Every haplotype of this model is equally common, and its two halves must agree at the middle locus."""
    bits = np.array(list(np.ndindex(2, 2, 2, 2)))
    found = ldjax.freq(ldjax.baseline(np.tile(bits, 10)[:, np.arange(80) // 2], order=2), top=5)
    assert found.log_frequency == pytest.approx([-40 * np.log(2)] * 5)


def test_richer_graphs_link_loci_of_many_alleles_that_bic_leaves_apart():
    rng = np.random.default_rng(0)
    columns = [rng.integers(20, size=600)]
    for _ in range(5):
        inherited = rng.permutation(20)[columns[-1]]
        columns.append(np.where(rng.random(600) < 0.2, rng.integers(20, size=600), inherited))
    panel, new = np.split(np.array(columns).T, [400])
    model = ldjax.fit(panel)
    assert [len(dag.edges) for dag in model.graphs.values()] == [0, 5, 5, 5, 5]
    assert ldjax.score(model, new).mean_log_likelihood > -0.6 * 6 * np.log(20)
    assert ldjax.freq(model).frequency[0] > 0.01


def test_founders_keep_their_frequencies_despite_allele_errors():
    founders = copies_of(8, 400, 1, seed=8)
    panel = np.repeat(founders, 25, axis=0) ^ (np.random.default_rng(0).random((200, 400)) < 3e-4)
    listed = ldjax.freq(ldjax.fit(panel, effort="fast"), top=8).frequency
    observed = (panel[:, None] == founders).all(axis=2).mean(axis=0)
    assert listed == pytest.approx(np.sort(observed)[::-1], rel=0.15)


def test_rare_near_proxies_keep_their_edge_however_hot_the_search(haplotypes):
    rare = np.arange(600)[:, None] < [15, 15, 15, 16, 16, 16]
    panel = ldjax.from_haplotypes(np.hstack([haplotypes[:, :60], rare])).to_panel()
    start = search(panel, Settings(effort="fast"))
    hot = Settings(penalty=0.01, temperature=1000, sweeps=30)
    for seed in range(4):
        parents = search(panel, replace(hot, seed=seed), start=start, keep_proxies=True).parents
        assert 60 in parents[63] or 63 in parents[60]
