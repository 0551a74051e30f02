import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ldjax import Genotypes, Loci, read_genotypes
from ldjax.io import bgzf
from ldjax.io.vcf.writer import Dosages, write_genotypes


def random_genotypes(seed, num_loci, people, most_alleles):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, most_alleles + 1, num_loci)
    calls = rng.integers(-1, counts[:, None, None], (num_loci, people, 2)).astype(np.int8)
    haploid = (rng.random(people) < 0.2) & np.ones((num_loci, 1), bool)
    calls[haploid, 1] = -2
    phased = (rng.random((num_loci, people)) < 0.5) & ~haploid
    alleles = tuple(tuple("A" * (k + 1) for k in range(count)) for count in counts)
    contig = (np.arange(num_loci) >= num_loci / 2).astype(np.int32)
    loci = Loci(("chr1", "HLA-A:2"), contig, np.arange(1, num_loci + 1), ("é",) * num_loci, alleles)
    sets = rng.integers(0, 12, phased.shape).astype(np.int32) if seed % 2 else None
    rows = (counts - 1).sum()
    dosage = rng.random((rows, people), np.float32) * 2
    dosages = Dosages(dosage, rng.random(rows), rng.random(rows), rng.random(num_loci) < 0.5)
    return Genotypes(loci, tuple(f"p {i}" for i in range(people)), calls, phased, sets), dosages


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 5), st.sampled_from([1, 2, 4, 12, 127]))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_cells_match_a_plain_formatter(tmp_path, seed, num_loci, people, most_alleles):
    genotypes, dosages = random_genotypes(seed, num_loci, people, most_alleles)
    write_genotypes(tmp_path / "out.vcf", genotypes, dosages)
    records = [line.split("\t") for line in (tmp_path / "out.vcf").read_text().splitlines() if line[0] != "#"]
    rows = np.split(dosages.dosage, np.cumsum(genotypes.loci.num_alleles - 1)[:-1])
    assert len(records) == num_loci
    for v, record in enumerate(records):
        assert ("IMP" in record[7]) != dosages.typed[v]
        for person, cell in enumerate(record[9:]):
            alleles = [str(a).replace("-1", ".") for a in genotypes.calls[v, person] if a != -2]
            fields = [
                "/|"[int(genotypes.phased[v, person])].join(alleles),
                ",".join(f"{value:.2f}" for value in rows[v][:, person]) or ".",
            ]
            if genotypes.phase_sets is not None:
                fields.append(str(genotypes.phase_sets[v, person] * genotypes.phased[v, person] or "."))
            assert cell == ":".join(fields)


@pytest.mark.parametrize("seed", [0, 1])
def test_bcftools_indexes_a_file_of_many_blocks_and_it_reads_back(tmp_path, bcftools, seed):
    genotypes, dosages = random_genotypes(seed, 1200, 500, 3)
    path = tmp_path / "out.vcf.gz"
    write_genotypes(path, genotypes, dosages)
    bcftools("index", "--tbi", path)
    bcftools("view", path, "-o", tmp_path / "out.bcf")
    read = read_genotypes(tmp_path / "out.bcf")
    assert (read.samples, read.loci.alleles) == (genotypes.samples, genotypes.loci.alleles)
    assert np.array_equal(read.calls, genotypes.calls) and np.array_equal(read.phased, genotypes.phased)
    assert np.array_equal(read_genotypes(path, region="chr1:500-510").calls, genotypes.calls[499:510])


def test_bytes_that_do_not_compress_still_fit_their_blocks():
    noise = np.random.default_rng(0).bytes(200_000)
    assert gzip.decompress(bgzf.compress(noise) + bgzf.END_MARKER) == noise
