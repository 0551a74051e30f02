"""Queries in small windows and blocks of people give what one window gives."""

import gzip
from dataclasses import replace

import numpy as np
import pytest
from small_models import genotypes_of, model_of, random_genotypes

import ldjax
from ldjax.genome import query_windows
from ldjax.genome.queries import imputation
from ldjax.inference import simulation
from ldjax.inference.dosages import _fill
from ldjax.inference.likelihood import log_likelihood
from ldjax.io.vcf.writer import write_genotypes
from ldjax.model.stored import StoredModel
from ldjax.panel import ABSENT, MISSING, Loci, Panel
from ldjax.panel.matching import links as matching
from ldjax.runtime import devices

COUNT, FIRST = 90, 60
"""Loci, and those on the first contig."""


@pytest.fixture(autouse=True)
def short_flanks(monkeypatch):
    for name, value in {"FLANK_LOCI": 14, "FLANK_SITES": 2, "MOST_FOR_SITES": 16}.items():
        monkeypatch.setattr(query_windows, name, value)


def weak_model(seed, leftward=0.5):
    """Weak LD, which a short flank outlasts. Each locus has parents to its left or to its right."""
    rng, v = np.random.default_rng(seed), np.arange(COUNT)
    alleles = (("A", "C"),) * 40 + (("A", "C", "G"),) + (("A", "C"),) * (COUNT - 41)
    loci = Loci(("1", "2"), (v >= FIRST).astype(np.int32), 10 * v + 1, tuple(f"rs{i}" for i in v), alleles)
    panel = rng.integers(2, size=(COUNT, 200), dtype=np.int8)
    for row in v[1:]:
        panel[row] = np.where(rng.random(200) < 0.5, panel[row - 1], panel[row])
    root = np.where(v < FIRST, round((1 - leftward) * (FIRST - 1)), FIRST + 10)
    near = v[:, None] + np.sign(root - v)[:, None] * [1, 2]
    parents = np.where(np.abs(root - v)[:, None] >= [1, 2], near, -1)
    return model_of(Panel(loci, panel), parents, (0.7, 0.6))


@pytest.fixture(scope="module")
def model():
    return weak_model(0)


@pytest.fixture(scope="module")
def people(model):
    """Haploid, phased, unphased, partly phased and of mixed ploidy, at two loci of three."""
    data = random_genotypes(np.random.default_rng(1), model.loci, 12, 0.03)
    data = data.take_people(np.flatnonzero(np.arange(12) % 6 != 4))
    return replace(data, phase_sets=None).take(np.flatnonzero(np.arange(COUNT) % 3 != 1))


def drawn(model, count):
    return genotypes_of(model.loci, ldjax.simulate(model, count).T.reshape(COUNT, count, 2), True)


def text(path):
    return gzip.decompress(path.read_bytes()).decode()


def test_imputation_has_no_seams(model, people):
    one, many = (ldjax.impute(model, people, window=size) for size in (None, 15))
    for name in "dosage", "frequency", "r2", "alt_start":
        np.testing.assert_allclose(getattr(many, name), getattr(one, name), atol=2e-3)
    assert np.array_equal(many.genotypes.phased, one.genotypes.phased)
    assert (many.genotypes.calls == one.genotypes.calls).mean() > 0.995
    assert np.array_equal(many.genotypes.calls == ABSENT, one.genotypes.calls == ABSENT)


def test_unphased_calls_round_the_dosage_even_where_a_window_has_no_heterozygote(model):
    typed = np.arange(0, FIRST, 2)
    calls = np.random.default_rng(0).integers(2, size=(len(typed), 8, 1), dtype=np.int8).repeat(2, axis=2)
    calls[:2] = [0, 1]
    found = ldjax.impute(model, genotypes_of(model.loci.take(typed), calls, False), window=15)
    snps = model.loci.num_alleles == 2
    dosage = found.dosage[found.alt_start[:-1][snps]]
    assert np.abs(found.genotypes.calls[snps].sum(axis=2) - dosage).max() <= 0.501


def test_rounding_does_not_break_a_tie_between_alleles():
    dosage = np.float32([0.4999999, 0.5000001, 0.9999999, 1.0000001])
    filled = _fill(np.full((1, 2, 4), MISSING, np.int8), dosage[None, None])
    assert filled[0].T.tolist() == [[0, 0], [0, 0], [0, 1], [0, 1]]


def test_a_window_cannot_claim_phase_or_ploidy_that_the_rest_denies(model):
    calls = np.full((4, 3, 2), [0, 1], np.int8)
    calls[:2, 2, 1] = ABSENT
    phased, sets = np.ones((4, 3), bool), np.zeros((4, 3), np.int32)
    phased[1, 0], sets[1, 1] = False, 5
    data = genotypes_of(model.loci.take(np.array([0, 59, 60, 89])), calls, phased, sets)
    found = ldjax.impute(model, data, window=10).genotypes
    untyped = np.setdiff1d(np.arange(COUNT), [0, 59, 60, 89])
    assert (found.phased[untyped] == [False, False, True]).all()
    assert np.array_equal(found.calls[:, 2, 1] == ABSENT, np.arange(COUNT) < FIRST)


@pytest.mark.parametrize("name", ["out.vcf", "out.vcf.gz"])
def test_blocks_of_people_give_the_same_records(model, monkeypatch, tmp_path, bcftools, name):
    truth = drawn(model, 24)
    data, path = truth.take(slice(None, None, 2)), tmp_path / name
    whole = ldjax.impute(model, data, window=45)
    monkeypatch.setattr(query_windows, "TILE_CALLS", 500)
    monkeypatch.setattr(query_windows, "_PEOPLE_STEP", 8)
    np.testing.assert_allclose(ldjax.impute(model, data, window=45).dosage, whole.dosage, atol=1e-6)
    assert ldjax.impute(model, data, path, window=45) == (24, COUNT)
    assert np.array_equal(ldjax.read_genotypes(path).calls, whole.genotypes.calls)
    for fields, expected in (r"[%DS ]\n", whole.dosage), (r"%AF\n", whole.frequency), (r"%DR2\n", whole.r2):
        rows = [
            np.loadtxt(line.split(), delimiter=",", ndmin=2)
            for line in bcftools("query", "-f", fields, path).splitlines()
        ]
        np.testing.assert_allclose(np.hstack(rows).T.squeeze(), expected, atol=0.0051)
    assert ldjax.score(model, truth, window=45).log_likelihood == pytest.approx(log_likelihood(model, truth))


def test_a_stopped_run_resumes_to_the_same_file(model, people, monkeypatch, tmp_path):
    ldjax.impute(model, people, tmp_path / "whole.vcf.gz", window=15)
    computed, posterior = [], imputation.posterior
    monkeypatch.setattr(imputation, "posterior", lambda *a, **k: computed.append(1) or posterior(*a, **k))

    def stop(stage, done):
        if stage == "imputing" and done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ldjax.impute(model, people, tmp_path / "out.vcf.gz", window=15, progress=stop)
    assert not (tmp_path / "out.vcf.gz").exists()
    computed.clear()
    ldjax.impute(model, people, tmp_path / "out.vcf.gz", window=15)
    assert len(computed) <= 3 and text(tmp_path / "out.vcf.gz") == text(tmp_path / "whole.vcf.gz")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_contig_without_data_is_named(model, people, caplog):
    found = ldjax.impute(model, people.take(np.flatnonzero(people.loci.contig == 0)))
    assert "no site on the model's contig 2," in caplog.text
    assert len(found.genotypes.loci) == COUNT and found.r2[found.alt_start[FIRST] :].max() < 0.5


def test_the_strand_is_judged_on_the_whole_input(monkeypatch):
    monkeypatch.setattr(matching, "_SEGMENT_LOCI", 2)
    alleles = (("A", "T"), *(("A", "C"),) * 8)
    loci = Loci(("1",), np.zeros(9, np.int32), np.array([1, 2, 3, 3, 3, 4, 5, 6, 7]), (".",) * 9, alleles)
    for last, used in (("A", "C"), range(9)), (("T", "G"), range(1, 8)):
        data = genotypes_of(replace(loci, alleles=(*alleles[:8], last)), np.zeros((9, 1, 2)))
        found = matching.match(data, loci)
        assert found.sites.tolist() == found.loci.tolist() == list(used)


@pytest.mark.parametrize("size", [1, 7, 50])
def test_complete_haplotypes_score_exactly(size):
    model = weak_model(2)
    model.best.parents[3, 1] = 55
    data = drawn(model, 5)
    found = ldjax.score(model, data, window=size).log_likelihood
    np.testing.assert_allclose(found, log_likelihood(model, data), rtol=1e-12)


def test_incomplete_data_scores_as_in_one_window(model, people):
    sets = np.zeros(people.phased.shape, np.int32)
    sets[:, 1] = np.repeat([3, 0, 4, 5, 3, 3], 10)
    data = replace(people, phase_sets=sets)
    one, many = (ldjax.score(model, data, window=size).log_likelihood for size in (None, 15))
    np.testing.assert_allclose(many, one, atol=0.02)


def test_phase_follows_the_model_across_seams_and_keeps_sets_whole(monkeypatch, tmp_path, bcftools):
    loci = weak_model(0).loci
    model = model_of(
        Panel(loci, np.tile(np.arange(50, dtype=np.int8) % 2, (COUNT, 1))), weak_model(0).best.parents
    )
    calls = np.random.default_rng(0).permuted(np.full((COUNT, 16, 2), [0, 1], np.int8), axis=2)
    phased, sets = np.zeros((COUNT, 16), bool), np.zeros((COUNT, 16), np.int32)
    calls[[2, 57], :2], phased[[2, 57], :2], sets[:, 1] = [[[0, 1]], [[1, 0]]], True, 9
    # The file has its contigs in the other order, and its lines are shuffled.
    data = genotypes_of(loci, calls, phased, sets)
    write_genotypes(path := tmp_path / "in.vcf", data)
    lines = path.read_text().splitlines(keepends=True)
    lines[2:4] = lines[3], lines[2]
    path.write_text("".join([*lines[:-COUNT], *np.random.default_rng(0).permutation(lines[-COUNT:])]))
    monkeypatch.setattr(query_windows, "TILE_CALLS", 400)
    monkeypatch.setattr(query_windows, "_PEOPLE_STEP", 8)
    ldjax.phase(path, tmp_path / "out.vcf.gz", model=model, window=10)
    bcftools("index", tmp_path / "out.vcf.gz")
    first, second = (ldjax.read_genotypes(tmp_path / "out.vcf.gz", region=name) for name in "12")
    assert first.phased.all() and first.phase_sets is None
    assert (second.calls == second.calls[0]).all() and (first.calls == first.calls[0])[:, 2:].all()
    assert first.calls[[2, 57], 0, 0].tolist() == [0, 1] and first.calls[2, 1, 0] != first.calls[57, 1, 0]


def test_memory_changes_no_result(model, monkeypatch):
    truth = drawn(model, 20)
    data = replace(truth, phased=np.zeros_like(truth.phased))
    roomy = ldjax.phase(data, model=model).calls
    monkeypatch.setattr(devices, "memory", lambda: 1)
    assert np.array_equal(ldjax.phase(data, model=model).calls, roomy)


@pytest.mark.parametrize("leftward", [0, 0.5, 1])
def test_simulation_does_not_depend_on_the_stretch_that_is_read(monkeypatch, leftward):
    model = weak_model(3, leftward)
    whole = ldjax.simulate(model, 7, seed=1)
    monkeypatch.setattr(simulation, "_SEGMENT", 4)
    monkeypatch.setattr(simulation, "_ALLELES_AT_ONCE", 50)
    assert np.array_equal(ldjax.simulate(model, 7, seed=1), whole)
    assert (ldjax.simulate(model, 7, seed=1, region="1:251-341") == whole[:, 25:35]).mean() > 0.98


def test_a_query_reads_only_its_part_of_the_model(model, people, monkeypatch):
    monkeypatch.setattr("ldjax.genome.queries.frequencies.WINDOW", 5)
    take, read = StoredModel.take, set()
    monkeypatch.setattr(
        StoredModel, "take", lambda self, span, **k: read.update(range(COUNT)[span]) or take(self, span, **k)
    )
    region = "1:251-291"
    queries = {
        "freq": lambda: ldjax.freq(model, region=region).frequency,
        "snps": lambda: ldjax.freq(model, snps="rs75,rs26,rs25").frequency,
        "score": lambda: ldjax.score(model, people, region=region).log_likelihood,
        "impute": lambda: ldjax.impute(model, people, region=region).dosage,
    }
    near = {name: query() for name, query in queries.items()}
    ldjax.simulate(model, 1, region=region), ldjax.phase(people, model=model, region=region)
    assert read == {*range(11, 44), *range(61, 90)}
    monkeypatch.setattr(query_windows, "FLANK_LOCI", COUNT)
    for name, query in queries.items():
        np.testing.assert_allclose(near[name], query(), atol=2e-3)
