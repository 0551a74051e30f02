from dataclasses import replace

import numpy as np
import pytest

import ldjax
from ldjax import InputError, read_genotypes
from ldjax.panel.matching.links import match
from ldjax.panel.variants.contigs import contig_kind, same_contigs
from ldjax.panel.variants.lookup import find_loci


def write_sites(write_vcf, contig, sites, name="input.vcf"):
    path = write_vcf(f"{contig} 1 . A C GT 0", name=name)
    lines = path.read_text().splitlines()[:-1]
    for place, ref, rest, call in map(str.split, sites):
        (position, _, label), (alt, _, info) = place.partition("="), rest.partition(";")
        keys = "GT:GQ" if ":" in call else "GT"
        lines.append("\t".join([contig, position, label or ".", ref, alt, ".", ".", info or ".", keys, call]))
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def matched(write_vcf):
    """One person's calls on the model's loci. A site is "POS REF ALT", and a target's has a call too.

    ALT may be followed by `;INFO`, and POS by `=ID`. `no_ref` names the sides that do not know their REF.
    """

    def call(model, target, min_overlap=0, contigs=("1", "1"), no_ref=()):
        def read(side, contig, sites):
            found = read_genotypes(write_sites(write_vcf, contig, sites))
            return replace(found, loci=replace(found.loci, has_ref=side not in no_ref))

        loci = read("model", contigs[0], [f"{site} 0|0" for site in model]).loci
        return match(read("target", contigs[1], target), loci, min_overlap).genotypes.calls[:, 0].tolist()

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
    assert matched(["1 A G", f"2 {locus}"], ["1 A G 1|0", f"2 {site}"]) == [[1, 0], calls]
    assert tally in caplog.text


@pytest.mark.parametrize(
    ("model", "site", "calls"),
    [
        (["2 G A", "2 G C"], "2 A G,C 0|2", [[1, 0], [0, 1]]),
        (["2 G A", "2 G C"], "2 A G,C 1|1", [[0, 0], [0, 0]]),
        (["2 G A"], "2 A G,C 2|0", [[0, 1]]),
        (["2 G A,C"], "2 A G,T 0|1", [UNTYPED]),  # two alleles in common on either strand
        (["2 G C"], "2 C T,G 0|2", [UNTYPED]),  # G>A,C on the other strand
    ],
)
def test_a_swapped_site_with_more_alleles_than_its_locus(matched, model, site, calls):
    assert matched(["1 A G", *model], ["1 A G 1|1", site]) == [[1, 1], *calls]


@pytest.mark.parametrize("segment", [1, 2**15])
@pytest.mark.parametrize(
    ("first", "second", "calls"),
    [
        ("1/1", "1/1", [1, 1]),
        ("1|0", "1|0", [1, 0]),
        ("1|0", "0|1", [0, 0]),
        ("1|1", "1|0", [1, 0]),
        ("1/1", "0/0", [0, 0]),
        ("1", "1", [1, -2]),
        ("1", "0", [0, -2]),
        ("./.", "./.", UNTYPED),
    ],
)
def test_snps_call_the_substitution_that_they_make_up(matched, monkeypatch, segment, first, second, calls):
    monkeypatch.setattr("ldjax.panel.matching.links._SEGMENT_LOCI", segment)
    assert matched(["8 ATC GTT"], [f"8 A G {first}", f"10 C T {second}"]) == [calls]


def test_snps_call_a_substitution_only_if_all_are_there_and_call_nothing_else(matched):
    assert sorted(matched(["8 AC GT"], ["8 A G 0/1", "9 C T 0/1"])[0]) == [0, 1]
    assert matched(["1 A G", "8 AC GT"], ["1 A G 0|1", "8 A G 1|1"]) == [[0, 1], UNTYPED]
    found = matched(["8 A G", "8 AC GT", "9 C T"], ["8 A G 1|1", "9 C T 1|1"])
    assert found == [[1, 1], UNTYPED, [1, 1]]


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


@pytest.mark.parametrize(
    ("model", "target", "calls"),
    [
        # Split and repeated records.
        (["5 A C,G"], ["5 A C 1|.", "5 A G .|1"], [[1, 2]]),
        (["5 A C,G"], ["5 A C 1/1", "5 A G 0/1"], [UNTYPED]),
        (["5 A C,G"], ["5 A C 0", "5 A G 1"], [[2, -2]]),
        (["5 A C,G"], ["5 C A 0|1", "5 C G 1|0"], [UNTYPED]),
        (["5 A C"], ["5 A C 0/0", "5 A C 0/1"], [[0, 1]]),
        (["5 A C", "5 A C"], ["5 A C 1|0"], [[1, 0], [1, 0]]),
        (["5 A C", "5 A C,G"], ["5 A C 1|1", "5 A C,G 0|2"], [[1, 1], [0, 2]]),
        # An overlapping deletion is no variant of its own.
        (["5 A C,*", "5 AT A,*"], ["5 A C,* 1|2"], [[1, 2], UNTYPED]),
        (["5 A C,*"], ["5 A * 0|1"], [[-1, 2]]),
        # Padding, and substitutions of several bases.
        (["5 AT GT"], ["5 A G 0|1"], [[0, 1]]),
        (["5 AT A"], ["5 GT G 0|1"], [UNTYPED]),
        (["5 A G", "6 C T"], ["5 AC GT 0|1"], [[0, 1], [0, 1]]),
        (["5 A G", "5 AC GT"], ["5 AC GT 0|1"], [UNTYPED, [0, 1]]),
        # gVCF.
        (["5 A C", "5 A G"], ["5 A G,<NON_REF> 1|2"], [[0, -1], [1, -1]]),
        (["4 A C", "6 G T", "7 A C"], ["4 A <*>;END=6 0|0"], [[0, 0], [0, 0], UNTYPED]),
        (["4 A C", "6 G T"], ["4 A <*>;END=6 0|0:0"], [UNTYPED, UNTYPED]),
        (["6 G T"], ["4 A <*>;END=6 0|0:30"], [[0, 0]]),
        (["6 G T"], ["4 A .;END=6 0|0"], [[0, 0]]),
        (["6 G T"], ["4 A <*>;END=6 0|0", "6 G T ./."], [[0, 0]]),
        (["6 G <DEL>;END=90"], ["4 A <*>;END=6 0|0"], [UNTYPED]),
        # Symbolic alleles.
        (["5 A <DEL>;END=105"], ["5 N <DEL>;SVLEN=-100 0|1"], [[0, 1]]),
        (["5 A <DEL>;END=105"], ["5 A <DEL>;END=5005 0|1"], [UNTYPED]),
        (["5 A <DEL>;END=105", "5 A <DEL>;END=205"], ["5 A <DEL>;END=205 0|1"], [UNTYPED, [0, 1]]),
        (["5 A <DEL>;END=105", "5 A <DEL>;END=205"], ["5 A <DEL> 0|1"], [UNTYPED, UNTYPED]),
        (["5 A <DEL>"], ["5 A <DEL>;END=105 0|1"], [[0, 1]]),
        (["5 A <DEL>"], ["5 A <DEL>;END=105 0|1", "5 A <DEL>;END=205 1|1"], [UNTYPED]),
        (["5 A <DEL>,<DEL>;SVLEN=7,9"], ["5 A <DEL>;SVLEN=9 0|1"], [[0, 2]]),
        (["5 A <DEL>,<DEL>;SVLEN=7,9"], ["5 A <DEL> 0|1"], [UNTYPED]),
    ],
)
def test_sites_written_in_other_ways(matched, model, target, calls):
    assert matched(["1 A G", *model], ["1 A G 1|1", *target])[1:] == calls


@pytest.mark.parametrize(
    ("no_ref", "model", "target", "calls"),
    [
        ("target", ["5 G GT", "5 GT G"], ["5 G GT 1|1"], [UNTYPED, UNTYPED]),
        ("target", ["5=ins G GT", "5=del GT G"], ["5=del G GT 1|1"], [UNTYPED, [0, 0]]),
        ("target", ["5 G GT"], ["5 G GT 1|1", "5 GT G 0|1"], [UNTYPED]),
        ("target", ["5 G C", "5 G T"], ["5 G . 0|0"], [UNTYPED, UNTYPED]),
        ("target", ["5 G C", "5 G T"], ["5 T C 0|1"], [[0, 1], [1, 0]]),
        ("target", ["5 GT G,GTT,CT"], ["5 G GT 0|1", "5 GT CT 1|0"], [[3, -1]]),
        ("model", ["5 G GT", "5 GT G"], ["5 G GT 1|1"], [UNTYPED, UNTYPED]),
        ("model", ["5 G GT"], ["5 G GT 1|1", "5 GT G 0|1"], [UNTYPED]),
        ("model", ["5 A G", "5 T G"], ["5 G T,A 1|2"], [[1, 0], [0, 1]]),
        ("model", ["5 A G,T"], ["5 G T 1|0", "5 G A 0|1"], [[2, 0]]),
        ("model", ["5 A G"], ["4 A <*>;END=6 0|0"], [UNTYPED]),
    ],
)
def test_without_ref_a_site_that_could_be_either_variant_is_left_out(matched, no_ref, model, target, calls):
    assert matched(["1 A G", *model], ["1 A G 1|1", *target], no_ref=[no_ref])[1:] == calls


def test_blocks_are_not_used_where_the_model_has_another_ref(matched, caplog):
    assert matched(["1 A G", "5 C T"], ["1 G A,<*> 0|0", "2 A <*>;END=9 0|0"]) == [[1, 1], UNTYPED]
    assert "left out 1 reference blocks" in caplog.text


def test_a_block_that_starts_long_before_a_region_calls_its_loci(write_vcf):
    panel = write_sites(write_vcf, "1", ["9000 A G 1|1", "9100 A G 1|1"], "panel.vcf")
    target = write_sites(write_vcf, "1", ["1 A <*>;END=9500 0/0"])
    for data in target, read_genotypes(target):
        found = ldjax.impute(ldjax.baseline(panel, order=1), data, region="1:9050-9200")
        assert found.genotypes.calls.tolist() == [[[0, 0]]]


def test_symbolic_alleles_keep_their_lengths(write_vcf, bcftools, tmp_path):
    sites = ["5 A <DEL>;END=105 0|1", "7 A C,<INS:ME>;SVLEN=.,300 2|1", "9 A <DUP> 0|1"]
    ldjax.baseline(write_sites(write_vcf, "1", sites), tmp_path / "model.h5", order=1)
    ldjax.simulate(tmp_path / "model.h5", 2, tmp_path / "out.vcf")
    written = bcftools("query", "-f", "%ALT %INFO/END %SVLEN\\n", tmp_path / "out.vcf")
    assert written.splitlines() == ["<DEL> 105 100", "C,<INS:ME> 7 .,300", "<DUP> . ."]
    assert find_loci(read_genotypes(tmp_path / "out.vcf").loci, ["1:5:A:<DEL>"]).tolist() == [0]


@pytest.mark.parametrize(
    ("ours", "theirs", "pairs"),
    [
        ("20 23 24 25 26", "chr20 chrX chrY chrM", "20=chr20 23=chrX 24=chrY 25=chrX 26=chrM"),
        ("chrX MT", "23 25 26", "chrX=23 chrX=25 MT=26"),
        ("PAR1 X PAR2", "X", "PAR1=X X=X PAR2=X"),
        ("XY", "PAR1 PAR2", "XY=PAR1 XY=PAR2"),
        ("23 25", "chr23", "23=chr23"),
        ("23 25 X", "X", "X=X"),
        ("23 25 27", "X", ""),
        ("1 chr1", "1", "1=1"),
    ],
)
def test_the_usual_names_of_a_contig(ours, theirs, pairs):
    assert list(map("=".join, same_contigs(ours.split(), theirs.split()))) == pairs.split()


def test_a_long_list_of_contigs_is_cut_short(write_vcf):
    many = write_vcf(*(f"scaffold{i} 1 . A C GT 0|1" for i in range(500)), name="many.vcf")
    with pytest.raises(InputError, match=r"scaffold29 and 470 more$"):
        read_genotypes(many, region="7")
    with pytest.raises(InputError, match=r"scaffold29 and 470 more\) and the model"):
        match(read_genotypes(many), read_genotypes(write_vcf("7 1 . A C GT 0|1")).loci)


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


def test_refseq_accessions_name_the_special_contigs():
    names = "NC_000023.11", "NC_000024.9", "NC_012920.1", "NC_000022.11"
    assert list(map(contig_kind, names)) == ["X", "Y", "MT", None]
