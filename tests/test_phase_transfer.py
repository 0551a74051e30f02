"""Known phase survives at sites and alleles that a model lacks."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import ldjax
from ldjax.panel import Genotypes, Loci
from ldjax.panel.phase_transfer import marks_of, rephased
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
