import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ldjax
from ldjax.io.vcf.writer import write_genotypes

REGION = "20:1-1020000"


@pytest.fixture(scope="module")
def model_path(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("use") / "model.h5"
    ldjax.baseline(examples / "eur1k_train.vcf.gz", path, order=2, region=REGION)
    return path


@pytest.fixture(scope="module")
def model(model_path):
    return ldjax.load_model(model_path)


@pytest.fixture(scope="module")
def truth(examples):
    return ldjax.read_genotypes(examples / "eur1k_test.vcf.gz", region=REGION)


@pytest.fixture
def saved(tmp_path):
    def save(genotypes):
        write_genotypes(tmp_path / "target.vcf", genotypes)
        return tmp_path / "target.vcf"

    return save


def unphased(genotypes):
    return replace(genotypes, calls=np.sort(genotypes.calls), phased=np.zeros_like(genotypes.phased))


def ref_alt_swapped(genotypes):
    """At every site where that is not ambiguous."""
    loci = genotypes.loci
    swap = np.array([set(pair) not in ({"A", "T"}, {"C", "G"}) for pair in loci.alleles])
    alleles = tuple(pair[::-1] if flag else pair for pair, flag in zip(loci.alleles, swap, strict=True))
    calls = np.where(swap[:, None, None], 1 - genotypes.calls, genotypes.calls)
    return replace(genotypes, loci=replace(loci, alleles=alleles, contig_names=("chr20",)), calls=calls)


def records(path):
    return [
        line.split("\t")
        for line in gzip.decompress(path.read_bytes()).decode().splitlines()
        if line[0] != "#"
    ]


def switch_error(truth, calls):
    switches = pairs = 0
    for person in range(truth.num_people):
        heterozygous = truth.calls[:, person, 0] != truth.calls[:, person, 1]
        agrees = (calls[:, person, 0] == truth.calls[:, person, 0])[heterozygous]
        switches, pairs = switches + np.count_nonzero(np.diff(agrees)), pairs + len(agrees[1:])
    return switches / pairs


def test_score_is_the_same_from_a_file_a_recoded_file_and_an_array(cli, model, model_path, truth, saved):
    found = json.loads(cli("score", model_path, saved(truth), "--json").out)
    assert (found["people"], found["haplotypes"], found["loci"]) == (202, 404, len(model.loci))
    assert found["mean_log_likelihood"] == pytest.approx(sum(found["log_likelihood"].values()) / 404)
    for data in saved(ref_alt_swapped(truth)), truth.to_panel().alleles.T:
        assert ldjax.score(model, data).mean_log_likelihood == pytest.approx(found["mean_log_likelihood"])


def test_score_prints_a_line_for_each_person(cli, model_path, truth, saved):
    lines = cli("score", model_path, saved(truth.take_people(slice(2)))).out.splitlines()
    assert [line.split("\t")[:2] for line in lines[:3]] == [
        ["sample", "haplotypes"],
        *([name, "2"] for name in truth.samples[:2]),
    ]
    assert lines[4].startswith("mean log likelihood")


def test_freq_counts_haplotypes_and_leaves_the_rest(cli, model, model_path, truth, saved):
    index = [7, 1, 2]
    snps = ",".join(model.loci.ids[v] for v in index)
    header, *rows, other = (
        line.split("\t")
        for line in cli(
            "freq", model_path, "--snps", snps, "--top", 3, "--data", saved(truth)
        ).out.splitlines()
    )
    assert header == ["rank", "frequency", "log_frequency", "observed", *snps.split(",")]
    seen = [[truth.loci.alleles[v][h[v]] for v in index] for h in truth.to_panel().alleles.T]
    assert [int(row[3]) for row in rows] == [seen.count(row[4:]) for row in rows]
    assert sum(int(row[3]) for row in [*rows, other]) == 404
    assert sum(float(row[1]) for row in [*rows, other]) == pytest.approx(1, abs=1e-5)


def test_freq_never_counts_unknown_phase(model, truth):
    index = [1, 2, 7]
    found = ldjax.freq(model, snps=[model.loci.ids[v] for v in index], data=unphased(truth))
    heterozygous = (truth.calls[index, :, 0] != truth.calls[index, :, 1]).sum(axis=0)
    assert found.num_observed == 2 * np.count_nonzero(heterozygous < 2) < 404


def test_freq_and_simulate_describe_one_distribution(model):
    found, drawn = ldjax.freq(model, top=4), ldjax.simulate(model, 50_000)
    seen = [(drawn == haplotype).all(axis=1).mean() for haplotype in found.haplotypes]
    assert seen == pytest.approx(found.frequency, abs=4 * np.sqrt(found.frequency[0] / len(drawn)))


def test_simulate_writes_what_it_would_return(cli, model, model_path, bcftools, tmp_path):
    path = tmp_path / "people.vcf.gz"
    assert cli("simulate", model_path, "-n", 30, "--seed", 4, "-o", path).status == 0
    bcftools("index", path)
    drawn = ldjax.simulate(model, 30, seed=4)
    assert np.array_equal(ldjax.read_genotypes(path).to_panel().alleles.T, drawn)
    assert not np.array_equal(ldjax.simulate(model, 30, seed=5), drawn)
    part = f"20:{model.loci.position[3]}-{model.loci.position[8]}"
    assert np.array_equal(ldjax.simulate(model, 30, seed=4, region=part), drawn[:, 3:9])


@pytest.mark.parametrize("prepare", [lambda data: data, unphased, ref_alt_swapped])
def test_impute_keeps_typed_calls_and_fills_the_rest(
    cli, model_path, truth, saved, bcftools, tmp_path, prepare
):
    typed = np.arange(len(truth.loci)) % 2 == 0
    path = tmp_path / "imputed.vcf.gz"
    assert (
        cli("impute", model_path, saved(prepare(truth.take(np.flatnonzero(typed)))), "-o", path).status == 0
    )
    bcftools("index", path)
    read, dose = ldjax.read_genotypes(path), truth.calls.sum(axis=2)
    assert (read.samples, read.loci.alleles) == (truth.samples, truth.loci.alleles)
    assert np.array_equal(read.calls.sum(axis=2)[typed], dose[typed]) and read.calls.min() == 0
    dosage = np.loadtxt(bcftools("query", "-f", r"[%DS ]\n", path).splitlines())
    assert np.array_equal(dosage[typed], dose[typed])
    assert ((dosage - dose)[~typed] ** 2).mean() < dose[~typed].var(axis=1).mean()
    assert ["IMP" in record[7] for record in records(path)] == (~typed).tolist()


def test_impute_writes_only_the_region(model, truth):
    found = ldjax.impute(model, truth, region=f"20:{model.loci.position[3]}-{model.loci.position[8]}")
    assert np.array_equal(found.genotypes.calls, truth.calls[3:9])
    assert np.allclose(found.dosage, truth.calls[3:9].sum(axis=2), atol=1e-4)


def test_phase_with_a_model_keeps_the_targets_own_alleles(model, truth):
    target = ref_alt_swapped(truth)
    phased = ldjax.phase(unphased(target), model=model)
    assert np.array_equal(np.sort(phased.calls), np.sort(target.calls)) and phased.phased.all()
    assert switch_error(target, phased.calls) < 0.5 * switch_error(target, unphased(target).calls)


def test_phase_changes_nothing_but_phase(cli, write_vcf, bcftools, tmp_path):
    panel = write_vcf(*(f"X {at} . A C GT 0|0 1|1 0|0 1|1" for at in (1, 2, 3, 5)), name="panel.vcf")
    ldjax.baseline(panel, tmp_path / "model.h5")
    header = [
        "##note=kept",
        '##FORMAT=<ID=XF,Number=1,Type=Float,Description="Kept">',
        '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">',
    ]
    target = write_vcf(
        "X 2 id2 A C GT:PS:XF 0/1:.:0.123456789 1:.:1.50 ./.",
        "X 1 id1 A C GT 1|0 1 0/0",
        "X 3 id3 C A,G GT:XF 0/1:1e-3 . 2/2",
        "X 4 id4 A C GT:PS 0/1 0 0|1:4",
        "X 5 id5 A C GT ./1 1 .",
        "X 6 id6 A C XF 1 2 3",
        header=header,
    )
    path = tmp_path / "phased.vcf.gz"
    assert cli("phase", target, "--model", tmp_path / "model.h5", "-o", path).status == 0
    assert [" ".join(record[2:5] + record[8:]) for record in records(path)] == [
        "id1 A C GT 1|0 1 0|0",
        "id2 A C GT:XF 1|0:0.123456789 1:1.50 ./.",
        "id3 C A,G GT:XF 0|1:1e-3 . 2|2",
        "id4 A C GT:PS 0/1:. 0:. 0|1:1",
        "id5 A C GT 1|. 1 .",
        "id6 A C XF 1 2 3",
    ]
    bcftools("index", path)
    assert "##note=kept" in bcftools("view", path)


def test_phase_from_the_cohort_alone(cli, truth, saved, bcftools, tmp_path):
    path = tmp_path / "phased.vcf.gz"
    assert cli("phase", saved(unphased(truth)), "--effort", "fast", "-o", path).status == 0
    bcftools("index", path)
    phased = ldjax.read_genotypes(path)
    assert np.array_equal(np.sort(phased.calls), np.sort(truth.calls)) and phased.samples == truth.samples
    assert phased.why_not_haplotypes() is None and switch_error(truth, phased.calls) < 0.05


def test_the_example_in_the_manual_runs(monkeypatch, capsys):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    exec((root / "docs" / "api.md").read_text().split("```python")[1].split("```")[0], {})
    assert -20 < float(capsys.readouterr().out.split()[0]) < 0
