import numpy as np
import pytest

from ldjax import InputError, Loci, from_genotypes, from_haplotypes, read_genotypes
from ldjax.io.inputs import read_data


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_rows_are_haplotypes(dtype):
    panel = read_data(np.array([[0, 1], [0, 0], [0, 1]], dtype))
    assert panel.alleles.tolist() == [[0, 0, 0], [1, 0, 1]]
    assert panel.loci.num_alleles.tolist() == [2, 2]


@pytest.mark.parametrize(
    "array", [[[0, -1]], [[0, np.nan]], np.ma.array(np.uint8([[0, 200]]), mask=[[False, True]])]
)
def test_ways_to_mark_a_missing_allele(array):
    assert from_haplotypes(array).calls[:, 0, 0].tolist() == [0, -1]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([0, 1], "haplotypes x loci"),
        (np.zeros((0, 3)), "haplotypes x loci"),
        ([[0, 0.5]], "holds 0.5"),
        ([[0, 256]], "holds 256"),
        ([[0, -9]], "holds -9"),
        ([[0, np.inf]], "holds inf"),
        ([["A", "C"]], "must be numbers"),
        ([[0, 1], [0]], "differ in length"),
        (None, "must be numbers"),
    ],
)
def test_bad_arrays(array, message):
    with pytest.raises(InputError, match=message):
        read_genotypes(array)


def test_an_array_must_fit_its_loci():
    with pytest.raises(InputError, match="2 columns, but there are 3 loci"):
        from_haplotypes([[0, 1]], loci=Loci.evenly_spaced([2, 2, 2]))
    with pytest.raises(InputError, match="column 1 holds allele 2"):
        from_haplotypes([[0, 2]], loci=Loci.evenly_spaced([2, 2]))
    with pytest.raises(InputError, match="never fall"):
        from_haplotypes([[0, 1]], positions=[5, 2])


def test_genotypes_are_unphased_unless_said_otherwise():
    calls = [[[0, 1], [1, 0]], [[1, -2], [0, -2]]]
    assert from_genotypes(calls).why_not_haplotypes() == "2 unphased heterozygotes"
    assert from_genotypes(calls, phased=True).to_panel().alleles.tolist() == [[0, 1, 1], [1, 0, 0]]


def test_filters_apply_to_arrays():
    data = from_haplotypes([[0, 1, 0, 1], [0, 0, 1, 0], [1, 0, 0, 0]], positions=[10, 20, 30, 40])
    read = read_genotypes(data, region="1:10-30", samples=["0", "1"], maf=0.1)
    assert read.loci.position.tolist() == [20, 30]
    assert read.to_panel().alleles.tolist() == [[1, 0], [0, 1]]


def test_dosages_get_a_notice_and_can_be_converted(caplog):
    dosages = np.array([[0, 1, 2, np.nan], [2, 0, 1, 1]])
    from_haplotypes(dosages)
    assert "if they are dosages" in caplog.text
    masked = np.ma.masked_invalid(dosages)
    calls = from_genotypes(np.ma.stack([masked > 0, masked > 1], axis=2)).calls
    assert calls[:, 0].tolist() == [[0, 0], [1, 0], [1, 1], [-1, -1]]


@pytest.mark.parametrize("shape", [(5, 3), (4, 4), (1, 3), (3, 1)])
def test_calls_with_loci_first_are_not_taken_for_people(shape):
    given = np.random.default_rng(0).integers(0, 2, (*shape, 2), dtype=np.int8)
    for data in from_genotypes(given), read_genotypes(from_genotypes(given), samples="all"):
        for calls in data.calls, data.calls[:3]:
            with pytest.raises(InputError, match=r"pass calls\.transpose"):
                from_genotypes(calls)
        assert np.array_equal(from_genotypes(calls=data.calls.transpose(1, 0, 2)).calls, data.calls)
        assert from_genotypes(given).num_people == shape[0]


def test_data_prints_as_a_few_lines():
    genotypes = from_genotypes(np.arange(2000).reshape(10, 100, 2) % 2)
    assert repr(genotypes).splitlines() == [
        "Genotypes of 10 people: 0, 1, 2, ...",
        "  Loci: 100 loci on 1:1-100",
        "  Not haplotypes: 1,000 unphased heterozygotes",
    ]
    assert repr(read_data(np.eye(3, dtype=int))) == "Panel of 3 haplotypes\n  Loci: 3 loci on 1:1-3"
