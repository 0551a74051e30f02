"""Files that other programs wrote."""

import gzip

import numpy as np
import pytest

from ldjax import read_genotypes
from ldjax.panel.matching.links import match


@pytest.mark.parametrize(
    "name", ["haploview.haps", "impute.hap.gz", "shapeit.hap.gz", "plink2.pgen", "plink.bed", "plink.ped"]
)
def test_one_segment_in_every_format(shared_data, name):
    vcf = read_genotypes(shared_data / "segments/enr131.vcf.gz")
    found, _, used = match(read_genotypes(shared_data / "formats/enr131" / name), vcf.loci)
    assert (found.samples, len(used)) == (vcf.samples, 25)
    phased = not name.startswith("plink.")
    assert (found.why_not_haplotypes() is None) == phased
    assert np.array_equal(*(g.calls if phased else np.sort(g.calls) for g in (found, vcf)))


@pytest.mark.parametrize(
    ("name", "loci", "haplotypes", "missing"),
    [
        ("haploview/sample.ped", 20, 160, 204),
        ("haploview/sample.hmp", 31, 180, 40),
        ("hapmap3/chr10_asw.unr.phased.gz", 2000, 26, 0),
        ("hapmap3/chr10_yri.D.phased.gz", 2000, 12, 0),
        ("tassel/maize.hmp.txt.gz", 500, 562, 10134),
    ],
)
def test_sizes(shared_data, name, loci, haplotypes, missing):
    data = read_genotypes(shared_data / "formats" / name)
    found = len(data.loci), (1 + data.diploid).sum(), (data.calls == -1).sum()
    assert found == (loci, haplotypes, missing)


def test_hapmap_duos_match_a_plain_parser(shared_data):
    path = shared_data / "formats/hapmap3/chr10_yri.D.phased.gz"
    panel = read_genotypes(path).to_panel()
    found = [[names[a] for a in row] for names, row in zip(panel.loci.alleles, panel.alleles, strict=True)]
    assert found == [
        line.split()[2:] for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:]
    ]
