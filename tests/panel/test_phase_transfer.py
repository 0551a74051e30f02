"""Known phase survives at sites and alleles that a model lacks."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import ldjax
from ldjax.panel import Genotypes, Loci
from ldjax.panel.matching.phase_transfer import marks_of, rephased
from ldjax.panel.store import Store


def known_pairs(genotypes):
    """For every two heterozygous calls in one phase set, whether their lower alleles are in cis."""
    sets = np.zeros(genotypes.phased.shape, int) if genotypes.phase_sets is None else genotypes.phase_sets
    low_first = genotypes.calls[:, :, 0] < genotypes.calls[:, :, 1]
    calls = np.argwhere(genotypes.phased & (genotypes.calls[:, :, 0] != genotypes.calls[:, :, 1])).tolist()
    return {
        (u, v, person): low_first[u, person] == low_first[v, person]
        for u, person in calls
        for v, other in calls
        if other == person and u < v and sets[u, person] == sets[v, person]
    }


@given(st.integers(0, 2**32 - 1))
def test_known_phase_is_kept_and_none_is_made_up(seed):
    rng = np.random.default_rng(seed)
    calls, sets = rng.integers(0, 2, (8, 5, 2), np.int8), rng.integers(0, 3, (8, 5), np.int32)
    target = Genotypes(Loci.evenly_spaced([2] * 8), tuple("abcde"), calls, rng.random((8, 5)) < 0.7, sets)
    sites = np.flatnonzero(rng.random(8) < 0.5)
    turned = np.where(target.phased, (rng.random((3, 5)) < 0.5)[sets, np.arange(5)], rng.random((8, 5)) < 0.5)
    after = np.where(turned[..., None], calls[..., ::-1], calls)
    marks = marks_of(np.ones((len(sites), 5), bool), turned[sites])
    with rephased(Store.of(target), sites, [marks[:2], marks[2:]]) as store:
        result = Genotypes.joined([store.take(slice(3)), store.take(slice(3, 8))])
    before, now = known_pairs(target), known_pairs(result)
    assert before.items() <= now.items()
    assert np.array_equal(result.calls[sites], after[sites])

    def tied_to_the_model(locus, person):
        return locus in sites or any((min(locus, v), max(locus, v), person) in before for v in sites)

    assert all(tied_to_the_model(u, p) and tied_to_the_model(v, p) for u, v, p in now.keys() - before.keys())


def test_the_file_keeps_phase_that_the_model_cannot_see(write_vcf, bcftools, tmp_path):
    panel = write_vcf("1 100 . A C GT 0|1 0|1 0|1", "1 200 . A C GT 0|1 0|1 0|1", name="panel.vcf")
    target = write_vcf(
        "1 100 . A C GT:PS 0/1:. 0|1:7 0|1:.",
        "1 150 . A C GT:PS 0|1:. 0|1:7 1|0:.",
        "1 160 . A C GT:PS 1|0:. 0|1:9 0/1:.",
        "1 200 . A C,G,T GT:PS 0/1:. 1|0:9 3|2:.",
        header=['##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'],
    )
    ldjax.phase(target, tmp_path / "out.vcf.gz", model=ldjax.baseline(panel, order=1))
    bcftools("index", tmp_path / "out.vcf.gz")
    before, now = (known_pairs(ldjax.read_genotypes(path)) for path in (target, tmp_path / "out.vcf.gz"))
    assert before.items() <= now.items()
    assert {(u, v) for u, v, person in now if person == 0} == {(0, 3), (1, 2)}
    assert now[0, 3, 0] and now[0, 3, 1]


def phased_records(write_vcf, tmp_path, *records, info=".", **options):
    model = ldjax.baseline(write_vcf("1 100 . A C GT 0|1", "1 200 . A C GT 0|1", name="panel.vcf"), order=1)
    target = write_vcf(*records)
    target.write_text(target.read_text().replace("\t.\tGT", f"\t{info}\tGT"))
    ldjax.phase(target, tmp_path / "out.vcf", model=model, **options)
    return [
        line.split("\t")[7:] for line in (tmp_path / "out.vcf").read_text().splitlines() if line[0] != "#"
    ]


def test_counts_are_true_of_the_people_who_are_written(write_vcf, tmp_path):
    record, info = (
        "1 100 . A C,G GT:DP 1/2:9 ./.:0 ./1:3 2/2:8",
        "DP=20;AC=2,3;DB;AN=5;AF=0.4,0.6;NS=3;AC_Het=1,1",
    )
    assert phased_records(write_vcf, tmp_path, record, info=info)[0][0] == info
    found = phased_records(write_vcf, tmp_path, record, info=info, samples="a,b,c")
    assert found[0][0] == "AC=2,1;DB;AN=3;AF=0.666667,0.333333;NS=2"


def test_every_field_that_names_a_phase_set_is_replaced(write_vcf, tmp_path):
    records = "1 100 . A C GT:PSL:DP:PSO:PSQ 0|1:p,q:7:1,1:9,9", "1 200 . A C GT:PSL:DP 1|0:r,s:8"
    (_, keys, first), (_, _, second) = phased_records(write_vcf, tmp_path, *records)
    assert keys == "GT:DP" and (first, second) in [("0|1:7", "0|1:8"), ("1|0:7", "1|0:8")]


def test_a_stray_haploid_call_stays_as_it_was_written(write_vcf, tmp_path):
    records = "1 100 . A C GT 1 0/1", "1 150 . A C GT 0/1 0/1", "1 200 . A C GT 0/1 0/1"
    assert phased_records(write_vcf, tmp_path, *records)[0][2] == "1"
