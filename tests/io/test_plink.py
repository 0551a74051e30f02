"""The spellings of PLINK's files and sample lists, and what those files cannot tell."""

import numpy as np
import pgenlib
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_formats import contents, folder, read, spelt  # noqa: F401

from ldjax import InputError, read_genotypes
from ldjax.panel import ABSENT
from ldjax.panel.matching.links import match

# ruff: noqa: F811

PED = "f a 0 0 1 0 A C G G 0 0; f b 0 0 2 0 A A T T C C; g c 0 0 2 0 0 0 0 0 C C"
MAP = "1 x 0 5; 1 y 0 6; 1 z 0 7"


@pytest.mark.parametrize(
    "files",
    [
        {"ped": "f a 0 0 1 0 AC GG 00; f b 0 0 2 0 AA TT CC; g c 0 0 2 0 00 00 CC"},
        {"ped": "f a 0 0 1 0 ACGG00; f b 0 0 2 0 A A TT C C; g c 0 0 2 0 0 0 0 0 C C"},
        {"ped": "f a 0 0 1 0 AC GG --; f b 0 0 2 0 AA TT CC; g c 0 0 2 0 -- NA CC"},
        {"ped": f"# made by hand; {PED}; #end"},
        {"ped": PED.replace("f a", "f,1 a")},
        *({"ped": PED.replace("0 0 0 0 C", f"{a} {a} {a} {a} C")} for a in ("-", "X", "*", "N", "nan")),
        {"ped": PED.replace("G 0 0", "G - -").replace("0 0 0 0 C", "- - - - C")},
        {"map": "1.0 x 0.0 5.0; 1.0 y 0.0 6.0; 1.0 z 0.0 7.0"},
        {"map": "1 x 5; 1 y 6; 1 z 7"},
        {"map": "#CHR SNP CM BP; 1 x 0 5 A C; 1 y 0.1 6 G T; 1 z 0 7 C 0"},
        {"map": "1 x 0 5; chr1 y 0 +6 # checked; 01 z 0 7"},
    ],
)
def test_spellings_of_ped_and_map(read, files):
    clean = read(ped=PED, map=MAP)
    data = read(**{"ped": PED, "map": MAP} | files)
    assert (contents(data), data.loci.alleles) == (contents(clean), clean.loci.alleles)
    assert data.loci.contig_names == ("1",)


def test_a_dash_is_a_deletion_where_the_calls_say_so(read):
    ped = "f a 0 0 0 0 - T - - A C; f b 0 0 0 0 - - G G {0} {0}"
    assert spelt(read(ped=ped.format("A"), map=MAP)) == ["-/T -|-", "-|- G|G", "A/C A|A"]
    assert spelt(read(ped=ped.format("-"), map=MAP)) == ["-/T -|-", ".|. G|G", "A/C .|."]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ped": "f a 0 0 0 0 10 12 11 11 13 13; f b 0 0 0 0 10 12 11"}, "line 2: found fewer values"),
        ({"map": "1 x 0 5; 1 my snp 0 6; 1 z 0 7"}, "line 2: .* hold a space"),
        ({"map": "1 x 0 5 000; 1 y 0 6 000; 1 z 0 7 000"}, "without spaces"),
    ],
)
def test_ambiguous_lines_are_refused(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**{"ped": PED, "map": MAP} | files)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a.psam", lambda text: "# a note\n##another\n" + text),
        (
            "a.psam",
            lambda text: text.replace("#IID", "#FID IID SID").replace("\np", "\n0 p").replace("NA", "s 0"),
        ),
        ("a.psam", lambda text: text.replace("NA", "NA surplus")),
        ("a.psam", lambda text: "".join(f"f p{i} 0 0 2 1 A C\n" for i in range(9))),
        ("a.pvar", lambda text: "# a note\n" + text),
        (
            "a.pvar",
            lambda text: text.replace("\n", " . a=b 0|1\n").replace(". a=b 0|1", "QUAL INFO FORMAT", 1),
        ),
        ("f.fam", lambda text: "FID IID PAT MAT SEX PHENO\n" + text),
        ("f.fam", lambda text: "#note\n" + text.replace("\n", " 1.5 2\n")),
        ("f.fam", lambda text: text.replace(" -9", "")),
        ("f.bim", lambda text: "#note\n" + text.replace("\n", " surplus\n")),
        ("f.bim", lambda text: text.replace(" 0 ", " ")),
    ],
)
def test_spellings_of_the_lists_of_people_and_sites(folder, name, change):
    clean = read_genotypes(folder / name)
    (folder / name).write_text(change((folder / name).read_text()))
    assert contents(read_genotypes(folder / name)) == contents(clean)


@pytest.mark.parametrize(
    "text",
    [
        "f a\ng c\n",
        "\ufeffg\tc\t0\t0\r\n\r\nf\ta\t0\t0\r\n",
        "FID IID\n# cases\nf a\ng c",
        "#FID\tIID\tSID\nf\ta\t0\ng\tc\t0\n",
        "#IID SEX\na 1\nc 2\n",
        '"FID","IID"\n"f","a"\n"g","c"\n',
        "0 a\nc c\n",
        "a\nc\n",
    ],
)
def test_a_list_for_keep_names_people_in_any_format(read, tmp_path, write_vcf, text):
    (keep := tmp_path / "keep.txt").write_text(text, encoding="utf-8")
    assert read({"samples": keep}, ped=PED, map=MAP).samples == ("a", "c")
    vcf = write_vcf("1 5 . A C GT 0|1 0|0 1|1")
    *head, last, record = vcf.read_text().splitlines()
    for names in ["a", "b", "c"], ["f_a", "f_b", "g_c"]:
        vcf.write_text("\n".join([*head, "\t".join(last.split("\t")[:9] + names), record, ""]))
        if "f" in text or names[0] == "a":
            assert read_genotypes(vcf, samples=keep).samples == (names[0], names[2])


def test_a_family_in_a_list_must_be_the_right_one(read):
    files = {"ped": "f 1 0 0 0 0 A A; g 1 0 0 0 0 A C; g 2 0 0 0 0 C C", "map": "1 x 0 5"}
    assert read({"samples": ["g 1"]}, **files).samples == ("g_1",)
    with pytest.raises(InputError, match="not in the data: f 2, h 1"):
        read({"samples": ["f 2", "g 2", "h 1"]}, **files)


@pytest.mark.parametrize(
    ("provisional", "info", "has_ref"),
    [(False, ".", True), (True, ".", False), (None, "AC=1;PR", False), (None, "PRE", True)],
)
def test_a_provisional_ref_is_no_ref(read, tmp_path, provisional, info, has_ref):
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 1, 1, provisional) as writer:
        writer.append_biallelic(np.int8([1]))
    data = read(pvar=f"#CHROM POS ID REF ALT INFO; 1 5 . A C {info}", psam="#IID; a")
    assert data.loci.has_ref == has_ref


def test_a_pvar_keeps_lengths_and_refuses_a_position_with_spaces(read, tmp_path):
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 1, 1, False) as writer:
        writer.append_biallelic(np.int8([1]))
    data = read(pvar="#CHROM POS ID REF ALT INFO; 1 5 . A <DEL> END=105", psam="#IID; a")
    assert data.loci.alleles == (("A", "<DEL:SVLEN=100>"),)
    with pytest.raises(InputError, match="without spaces"):
        read(pvar="#CHROM POS ID REF ALT; 1 1 001 760 . A C")


def test_an_indel_of_a_bim_matches_in_either_order(read, tmp_path, write_vcf):
    loci = read_genotypes(write_vcf("1 5 . A AT GT 0|1", "1 6 . A T GT 0|1", "1 7 . A C GT 0|1")).loci
    (tmp_path / "x.bed").write_bytes(b"\x6c\x1b\x01\x03\x03\x03")
    data = read(bim="1 . 0 5 A AT; 1 . 0 6 A T; 1 . 0 7 A C", fam="f a 0 0 0 0")
    assert spelt(match(data, loci).genotypes) == ["AT|AT", "T|T", "C|C"]


def test_a_call_with_only_a_dosage_is_the_nearest_genotype(read, tmp_path, caplog):
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 6, 1, False, dosage_present=True) as writer:
        writer.append_dosages(np.float32([0.3, 0.7, 1.0, 1.8, 1.5, -9]))
    data = read(pvar="#CHROM POS ID REF ALT; 1 5 . A C", psam="#IID; a; b; c; d; e; f")
    assert spelt(data) == ["A|A A/C A/C C|C .|. .|."]
    assert "3 calls of" in caplog.text and "--hard-call-threshold" in caplog.text


def study(read, sites, haploid, seed=0, males=12):
    """Ploidy by site in a ped of 24 people, of whom `haploid(site)` are written as homozygotes."""
    bases = np.random.default_rng(seed).choice(["A", "C"], (24, len(sites), 2))
    for v, site in enumerate(sites):
        bases[: haploid(site), v, 1] = bases[: haploid(site), v, 0]
    ped = "; ".join(f"f p{i} 0 0 {1 + (i >= males)} 0 {' '.join(row.ravel())}" for i, row in enumerate(bases))
    data = read(ped=ped, map="; ".join(f"{contig} . 0 {position}" for contig, position in sites))
    return (data.calls[:, :, 1] == ABSENT).sum(axis=1).tolist()


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 99),
    contig=st.sampled_from(["23", "X"]),
    sizes=st.tuples(*[st.sampled_from([0, 5, 20])] * 3).filter(any),
    starts=st.sampled_from([(2_699_000, 2_699_600, 154_931_044), (100, 9_000, 20_000)]),
)
def test_males_are_haploid_between_the_pseudoautosomal_ends(read, seed, contig, sizes, starts):
    sites = [(contig, start + v) for start, size in zip(starts, sizes, strict=True) for v in range(size)]
    found = study(read, sites, lambda site: 12 * (starts[1] <= site[1] < starts[2]), seed)
    assert found == [0] * sizes[0] + [12] * sizes[1] + [0] * sizes[2]


def test_a_few_homozygous_loci_amid_diploid_ones_stay_diploid(read):
    sites = [("X", 1000 * v) for v in range(1, 50)]
    assert not any(study(read, sites, lambda site: 12 * (20_000 < site[1] < 28_000)))


def test_codes_23_to_26_are_autosomes_in_other_species(read):
    def sites(*contigs, start=1):
        return [(contig, start + v) for contig in contigs for v in range(10)]

    assert study(read, sites("26"), lambda _: 24) == [24] * 10
    assert not any(study(read, sites("23", "24", "25", "26"), lambda _: 0))
    assert not any(study(read, sites("23", "24", "26", "29"), lambda site: 24 * (site[0] != "29")))
    assert not any(study(read, sites("1", "23", "24", "26", start=10**6), lambda _: 24))
    one_bull = sites("23", start=10**7) * 9 + sites("23", start=2 * 10**7) * 9
    assert not any(study(read, one_bull, lambda site: int(site[1] >= 2 * 10**7), males=1))


def test_females_have_no_y(read):
    ped = "f a 0 0 1 0 A A; f b 0 0 0 0 C C; f c 0 0 2 0 0 0; f d 0 0 2 0 A A"
    for contig in "Y", "24":
        assert spelt(read(ped=ped, map=f"{contig} x 0 5")) == ["A C . ."]
