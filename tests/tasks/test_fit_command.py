import json

import h5py
import numpy as np
import pytest

import ldjax

REGION = "20:1-1020000"


def test_a_file_and_an_array_give_one_model_that_names_nobody(cli, examples, tmp_path):
    source, path = examples / "eur1k_train.vcf.gz", tmp_path / "model.h5"
    assert cli("fit", source, "-o", path, "--region", REGION, "--effort", "fast", "--seed", 3).status == 0
    data = ldjax.read_genotypes(source, region=REGION)
    array = ldjax.from_haplotypes(data.to_panel().alleles.T, positions=data.loci.position)
    model = ldjax.fit(array, effort="fast", seed=3)

    found = json.loads(cli("info", path, "--json").out)
    assert (found["score"], found["loci"], found["haplotypes"]) == (model.score, len(data.loci), 600)
    edges = np.loadtxt(cli("export", path).out.splitlines()[1:], usecols=(0, 1), dtype=int)
    assert edges.tolist() == sorted(np.sort(model.best.edges).tolist())

    stored = [path.read_bytes()]
    with h5py.File(path) as file:
        file.visititems(lambda _, item: stored.append(item[()].tobytes()) if hasattr(item, "dtype") else None)
    assert b"rs7273237" in b"".join(stored)
    assert not any(name.encode() in b"".join(stored) for name in (*data.samples, source.name))


@pytest.mark.parametrize(
    "records",
    [
        ["1 5 . A C GT 0|1"],
        ["1 5 . A . GT 0 0", "1 6 . A C GT 1 1"],
        ["1 5 . A C GT 0/1 ./. 1", "1 6 . A C,G GT 0/2 ./1 0", "2 6 . A C GT ./. ./. ."],
    ],
    ids=["one locus and sample", "monomorphic", "unphased, missing and haploid"],
)
def test_the_smallest_inputs_work(write_vcf, records):
    model = ldjax.fit(write_vcf(*records), effort="fast")
    assert ldjax.simulate(model, 2).shape == (4, len(records))
    assert np.isfinite(ldjax.score(model, write_vcf(*records)).mean_log_likelihood)


def test_the_demo_says_what_it_found_and_draws_it(cli, tmp_path):
    printed = cli("demo", "-o", tmp_path / "demo").out
    found = ldjax.info(tmp_path / "demo" / "model.h5")
    assert f"{found['edges']:,} edges and scores {found['score']:,.0f}" in printed
    assert "independent gives -480.7" in printed
    assert (tmp_path / "demo" / "graph.png").read_bytes().startswith(b"\x89PNG")
