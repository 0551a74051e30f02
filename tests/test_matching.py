import numpy as np
import pytest

from ldjax import InputError, read_genotypes
from ldjax.panel.lookup import find_loci
from ldjax.panel.matching import match


@pytest.fixture
def matched(write_vcf):
    """One person's calls on the model's loci. A site is "POS REF ALT"; a target's has a call too."""

    def call(model, target, min_overlap=0, contigs=("1", "1")):
        def read(contig, sites):
            rows = (site.split() for site in sites)
            return read_genotypes(write_vcf(*(f"{contig} {p} . {r} {a} GT {gt}" for p, r, a, gt in rows)))

        loci = read(contigs[0], [f"{site} 0|0" for site in model]).loci
        return match(read(contigs[1], target), loci, min_overlap).genotypes.calls[:, 0].tolist()

    return call


UNTYPED = [-1, -1]


@pytest.mark.parametrize(
    ("locus", "site", "calls", "tally"),
    [
        ("A C", "a c 0|1", [0, 1], "matched 2 of 2"),
        ("A C", "C A 0|1", [1, 0], "used 1 with REF and ALT swapped"),
        ("A C", "C A .|0", [-1, 1], "swapped"),
        ("A C", "C A 0", [1, -2], "swapped"),
        ("A T", "A T 0|1", [0, 1], "matched 2 of 2"),
        ("A T", "T A 0|1", UNTYPED, "left out 1 A/T or C/G"),
        ("C G", "G . 0|0", UNTYPED, "left out 1 A/T or C/G"),
        ("A C", "T G 0|1", UNTYPED, "left out 1 on the other strand"),
        ("A C", "G T 0|1", UNTYPED, "left out 1 on the other strand"),
        ("A C", "A G 0|1", UNTYPED, "left out 1 with other alleles"),
        ("A AT", "AT A 0|1", UNTYPED, "left out 1 indels"),
        ("A C", "A . 0|0", [0, 0], "some alleles in common"),
        ("A C,G", "A G 1|0", [2, 0], "some alleles in common"),
        ("A C,G", "A G,C 1|2", [2, 1], "some alleles in common"),
        ("A C", "A G,C 1|2", [0, 1], "some alleles in common"),
    ],
)
def test_alleles(matched, caplog, locus, site, calls, tally):
    assert matched(["1 A G", f"2 {locus}"], ["1 A G 1|1", f"2 {site}"]) == [[1, 1], calls]
    assert tally in caplog.text


def test_one_flipped_site_puts_every_ambiguous_one_in_doubt(matched):
    model, target = ["1 A G", "2 A T", "3 C G", "4 A C"], ["1 A G 0|1", "2 A T 0|1", "3 C G 0|1"]
    assert matched(model, target) == [[0, 1], [0, 1], [0, 1], UNTYPED]
    assert matched(model, [*target, "4 T G 0|1"]) == [[0, 1], UNTYPED, UNTYPED, UNTYPED]


def test_records_at_one_position_find_their_own_locus(matched):
    model = ["5 A AT", "5 A C", "5 A C", "5 AT A"]
    target = ["5 AT A 1|1", "5 A C 0|1", "5 A C 1|0", "5 A AT 0|0"]
    assert matched(model, target) == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_a_split_multiallelic_site_is_not_read_as_ref(matched):
    assert matched(["1 A G", "2 A C,G"], ["1 A G 0|0", "2 A C 0|0", "2 A G 1|1"])[1] == [2, 2]


def test_untyped_loci_take_the_nearest_ploidy(matched):
    calls = matched([f"{at} A G" for at in (1, 2, 3, 8, 9, 10)], ["2 A G 0|1", "9 A G 1"])
    assert [second for _, second in calls] == [-1, 1, -1, -2, -2, -2]


def test_contigs(matched, caplog):
    assert matched(["1 A G"], ["1 A G 0|1"], contigs=("11", "chr11")) == [[0, 1]]
    assert "chr11 for 11" in caplog.text
    with pytest.raises(InputError, match=r"\(12\) and the model \(11\) share no contig"):
        matched(["1 A G"], ["1 A G 0|1"], contigs=("11", "12"))


@pytest.mark.parametrize(
    ("positions", "enough"),
    [
        (range(1000, 2000, 100), True),  # a sparse array
        (range(1000, 2000), True),  # sequence, with many more sites
        (range(0, 20000, 50), True),  # a whole chromosome
        (range(1500, 1530, 10), True),  # a few loci
        (range(1000, 2000, 11), False),  # another build, with chance matches
        (range(1970, 3000, 10), False),  # the next region
        (range(5000, 6000, 10), False),
    ],
)
def test_low_overlap_stops(matched, positions, enough):
    model, target = [f"{at} A G" for at in range(1000, 2000, 10)], [f"{at} A G 0|1" for at in positions]
    if enough:
        assert [0, 1] in matched(model, target, min_overlap=0.25)
    else:
        with pytest.raises(InputError, match="too little overlap; matched"):
            matched(model, target, min_overlap=0.25)


def test_finding_loci_by_name(write_vcf):
    records = "1 5 rs1;rs9 A C", "1 7 rs2 A C", "1 7 . A G", "1 9 rs2 A C"
    loci = read_genotypes(write_vcf(*(f"{record} GT 0|1" for record in records))).loci
    assert np.array_equal(find_loci(loci, ["chr1:9", "1:7:A:G", "rs9", "rs1"]), [3, 2, 0])
    with pytest.raises(InputError, match=r"not in the model or data: rs7, \.$"):
        find_loci(loci, ["rs7", "rs1", "."])
    with pytest.raises(InputError, match=r"rs2 \(1:7:A:C or 1:9:A:C\), 1:7 \("):
        find_loci(loci, ["rs2", "1:7"])
