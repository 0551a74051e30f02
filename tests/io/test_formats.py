"""Every format of genotypes, on files written here."""

import codecs
import gzip
import subprocess
import sys
from compression import zstd
from dataclasses import replace

import numpy as np
import pgenlib
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ldjax
from ldjax import InputError, read_genotypes
from ldjax.io import bgzf
from ldjax.panel import Genotypes, Loci
from ldjax.panel.matching.links import match

PHASED = ["a.pgen", "b.haps", "c.hap", "d.haps", "e.phased"]
UNPHASED = ["f.bed", "g.ped", "h.ped", "i.hmp.txt"]
WITH_REF = ["a.pgen"]
ORDERED = [*WITH_REF, "c.hap", "d.haps", "f.bed"]
DUMP = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
PAIRS = [("G", "T"), ("C", "A"), ("T", "C"), ("A", "G")]


def cohort(seed=0, loci=6, people=9):
    rng = np.random.default_rng(seed)
    sites = Loci(
        ("7",),
        np.zeros(loci, np.int32),
        100 * np.arange(1, loci + 1),
        tuple(f"7:{100 * (v + 1)}_x" for v in range(loci)),
        tuple(PAIRS[v % 4] for v in range(loci)),
    )
    calls = rng.integers(0, 2, (loci, people, 2), dtype=np.int8)
    return Genotypes(sites, tuple(f"p{i}" for i in range(people)), calls, np.ones((loci, people), bool))


def write_all(folder, data, order=slice(None)):
    """The same people in every format, with the sites in some order."""

    def write(name, rows):
        (folder / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))

    data = data.take(order)
    sites = list(zip(data.loci.ids, data.loci.position, data.loci.alleles, strict=True))
    people, flat = data.samples, data.calls.reshape(len(sites), -1)
    bases = np.take_along_axis(np.array(data.loci.alleles), flat, axis=1)
    digits = np.vectorize(" ACGT".index)(bases)
    pedigree = [(name, name, 0, 0, 0, -9) for name in people]
    with pgenlib.PgenWriter(bytes(folder / "a.pgen"), len(people), len(sites), False, 2, True) as writer:
        writer.append_alleles_batch(flat.astype(np.int32), True)
    write("a.pvar", [["#CHROM POS ID REF ALT"], *((7, at, name, *pair) for name, at, pair in sites)])
    write("a.psam", [["#IID SEX"], *((name, "NA") for name in people)])
    write("b.haps", [(people[h // 2], people[h // 2], *row) for h, row in enumerate(digits.T)])
    write("c.hap", flat)
    write("c.legend", [["id position a0 a1"], *((name, at, *pair) for name, at, pair in sites)])
    write("c.sample", [["sample population group sex"], *((name, "x x 2") for name in people)])
    write("d.haps", [(7, name, at, *pair, *row) for (name, at, pair), row in zip(sites, flat, strict=True)])
    write("d.sample", [["ID_1 ID_2 missing"], ["0 0 0"], *(("f", name, 0) for name in people)])
    heading = ["rsID position_b36", *(f"{name}_A {name}_B" for name in people)]
    write("e.phased", [heading, *((*site[:2], *row) for site, row in zip(sites, bases, strict=True))])
    bits = np.array([[1, 1], [0, 1], [0, 0]])[data.calls.sum(axis=2)].reshape(len(sites), -1)
    (folder / "f.bed").write_bytes(b"\x6c\x1b\x01" + np.packbits(bits, axis=1, bitorder="little").tobytes())
    write("f.bim", [(7, name, 0, at, *pair[::-1]) for name, at, pair in sites])
    write("f.fam", pedigree)
    for name, table in ("g.ped", bases), ("h.ped", digits):
        write(name, [(*row, *table[:, 2 * i : 2 * i + 2].ravel()) for i, row in enumerate(pedigree)])
    write("g.map", [(7, name, 0, at) for name, at, _ in sites])
    for name in "b.info", "h.info":
        write(name, [site[:2] for site in sites])
    dump = [
        (name, "/".join(pair), 7, at, "+ . . . . . .", *map("".join, row.reshape(-1, 2)))
        for (name, at, pair), row in zip(sites, bases, strict=True)
    ]
    write("i.hmp.txt", [(DUMP, *people), *dump])


def spelt(data):
    """Each call as text; an unphased heterozygote has its alleles in the order of the alphabet."""

    def call(names, pair, phased):
        alleles = [(*names, ".")[a] for a in pair if a > -2]
        return "|".join(alleles) if phased or len(set(alleles)) == 1 else "/".join(sorted(alleles))

    rows = zip(data.loci.alleles, data.calls.tolist(), data.phased.tolist(), strict=True)
    return [" ".join(call(names, *own) for own in zip(*row, strict=True)) for names, *row in rows]


def contents(data):
    return data.samples, data.loci.ids, data.loci.position.tolist(), spelt(data)


def as_held_by(name, data):
    return data if name in PHASED else replace(data, phased=np.zeros_like(data.phased))


@pytest.fixture
def folder(tmp_path):
    write_all(tmp_path, cohort())
    return tmp_path


@pytest.fixture
def read(tmp_path):
    """Writes files such as ped="line; line", and reads the first."""

    def call(options=None, stem="x", **files):
        for suffix, text in files.items():
            (tmp_path / f"{stem}.{suffix}").write_text(text.replace("; ", "\n") + "\n", encoding="utf-8")
        return read_genotypes(tmp_path / f"{stem}.{next(iter(files))}", **(options or {}))

    return call


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 999), loci=st.sampled_from([1, 2, 7, 300]), people=st.sampled_from([1, 2, 13]))
def test_every_format_gives_the_same_panel_whatever_the_order_of_sites(tmp_path, seed, loci, people):
    data = cohort(seed, loci, people)
    write_all(tmp_path, data, np.random.default_rng(seed).permutation(loci))
    for name in PHASED + UNPHASED:
        found = read_genotypes(tmp_path / name)
        assert contents(found) == contents(as_held_by(name, data)), name
        assert found.loci.has_ref == (name in WITH_REF)
        if name in ORDERED:
            assert (found.loci.alleles, found.loci.contig_names) == (data.loci.alleles, ("7",))


@pytest.mark.parametrize("name", PHASED + UNPHASED)
def test_filters_and_matching_work_on_every_format(folder, name):
    data = as_held_by(name, cohort())
    options = {"region": "7:200-500", "samples": "p7,p1,p2,p4", "maf": 0.3}
    expected = read_genotypes(data, **options)
    assert 0 < len(expected.loci) < 4
    assert contents(read_genotypes(folder / name, **options)) == contents(expected)
    assert contents(match(read_genotypes(folder / name), data.loci).genotypes) == contents(data)
    with pytest.raises(InputError, match="not in the data: x, y"):
        read_genotypes(folder / name, samples="x,p1,y")


def tabs(text):
    return text.replace(b" ", b"\t")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r").rstrip(),
        lambda text: b"\n" + tabs(text).replace(b"\n", b"\t\t\n\t\n"),
        lambda text: text.replace(b" ", b",").replace(b"\n", b",\n") + b",,,\n",
        lambda text: b'"' + text.rstrip().replace(b" ", b'";"').replace(b"\n", b'"\n"') + b'"',
        lambda text: text.replace(b" ", b"  "),
        gzip.compress,
    ],
)
def test_other_ways_of_saving_give_the_same(folder, save):
    for path in folder.iterdir():
        if path.suffix not in (".bed", ".pgen"):
            path.write_bytes(save(path.read_bytes()))
    for name in PHASED + UNPHASED:
        assert contents(read_genotypes(folder / name)) == contents(as_held_by(name, cohort())), name


def test_a_vcf_saved_by_a_spreadsheet(write_vcf):
    path = write_vcf("1 5 rs1 A C,G GT 0|2 1|1", '1 6 a"b A C GT 0|1 1|1')
    expected = contents(read_genotypes(path))
    rows = [(line.split("\t") + [""] * 10)[:11] for line in path.read_text().splitlines()]
    with path.open("w") as stream:
        for row in rows:
            cells = ('"' + cell.replace('"', '""') + '"' if {*cell} & {*',"'} else cell for cell in row)
            stream.write("\t".join(cells) + "\r\n")
    assert contents(read_genotypes(path)) == expected


@pytest.mark.parametrize("name", PHASED + UNPHASED)
def test_a_truncated_file_is_an_error(folder, name):
    whole = (folder / name).read_bytes()
    cuts = [whole[:-3], whole[:-4]]
    if name not in ("a.pgen", "f.bed"):
        cuts += [gzip.compress(whole)[:-9], bgzf.compress(whole)]
    for cut in cuts:
        (folder / name).write_bytes(cut)
        with pytest.raises(InputError, match="truncated"):
            read_genotypes(folder / name)


@pytest.mark.parametrize(
    "name",
    ["a.pvar", "a.psam", "b.info", "b.haps", "c.legend", "c.hap", "c.sample", "d.sample", "f.bim", "g.map"],
)
def test_files_of_a_set_must_agree(folder, name):
    path = folder / name
    path.write_text("".join(path.read_text().splitlines(True)[:-1]))
    with pytest.raises(InputError, match=name):
        read_genotypes(path)


def test_a_set_goes_by_any_of_its_files_or_its_stem(folder):
    for name in "f", "f.bim", "f.fam", "a", "c.legend", "d.sample", "b.info", "g.map":
        assert read_genotypes(folder / name).num_people == 9
    (folder / "g.ped").rename(folder / "f.PED")
    with pytest.raises(InputError, match=r"could mean .*f\.bed or .*f\.PED"):
        read_genotypes(folder / "f")
    with pytest.raises(InputError, match=r"needs f\.map or f\.info beside it"):
        read_genotypes(folder / "f.PED")
    with pytest.raises(InputError, match=r"there is no g\.ped"):
        read_genotypes(folder / "g.map")


def test_no_file_of_an_input_set_is_overwritten(folder):
    for source in "f.bed", "f":
        with pytest.raises(InputError, match="it is an input"):
            ldjax.baseline(folder / source, folder / "f.bim")


def test_founders_only_unless_others_are_asked_for(read, caplog):
    files = {"ped": "f 1 0 0 1 0 A A; f 2 0 0 2 0 A C; f 3 1 2 1 0 A C; g 1 0 0 1 0 C C", "map": "1 rs1 0 5"}
    assert read(**files).samples == ("f_1", "f_2", "g_1")
    assert "kept 3 founders; left out 1" in caplog.text
    assert read({"samples": "all"}, **files).num_people == 4
    assert read({"samples": "f_3"}, **files).samples == ("f_3",)
    with pytest.raises(InputError, match="no founders"):
        read(ped="f 3 1 2 1 0 A C")


def test_every_kind_of_site_in_a_ped(read, caplog):
    data = read(
        ped="f a 0 0 0 0 AT A 9.3 11 G G 0 0 0 C A A A C; f b 0 0 0 0 A A 12 12 G G 0 0 T T A A A A",
        map="1 $x 0 1; 1 . 0 2; 1 =y 0 3; 1 d 0 4; 1 d 0 1e+05; 1 skipped 0 -7; 0 unplaced 0 0",
    )
    assert spelt(data) == ["A/AT A|A", "11/9.3 12|12", "G|G G|G", ".|. .|.", "./C T|T"]
    assert data.loci.labels == ("$x", "1:2:12:9.3:11", "=y", "1:4:N", "1:100000:T:C")
    assert "left out 2 without a position" in caplog.text


def test_headings_above_a_ped_are_not_a_person(read):
    data = read(ped="FID IID PAT MAT SEX PHENO rs1_a rs1_b; f a 0 0 0 0 A C", map="1 rs1 0 5")
    assert (data.samples, data.loci.alleles) == (("a",), (("A", "C"),))


def test_digits_are_bases_only_in_haploviews_files(read):
    ped = "f a 0 0 0 0 1 2 3 4"
    assert spelt(read(ped=ped, info="a 1; b 2")) == ["A/C", "G/T"]
    assert spelt(read(ped="f a 0 0 0 0 1 2 2 2")) == ["1/2", "2|2"]
    assert spelt(read(ped=ped, map="1 a 0 1; 1 b 0 2")) == ["1/2", "3/4"]


@pytest.mark.parametrize(
    ("contig", "males", "expected"),
    [
        ("X", "A A; C C", "A C A/C"),
        ("chr23", "A A; C C", "A C A/C"),
        ("23", "A A; C C", "A C A/C"),
        ("23", "A C; C C", "A/C C|C A/C"),
        ("X", "A C; A C", "A/C A/C A/C"),
        ("7", "A A; C C", "A|A C|C A/C"),
    ],
)
def test_males_are_haploid_where_the_contig_and_their_calls_say_so(read, contig, males, expected):
    first, second = males.split("; ")
    ped = f"f a 0 0 1 0 {first}; f b 0 0 1 0 {second}; f c 0 0 2 0 A C"
    assert spelt(read(ped=ped, map=f"{contig} rs1 0 5")) == [expected]


def test_phase_and_ploidy_are_per_call_in_haps(read):
    data = read(
        haps="X a 5 A C 1 0 1 - 1* 0* ? 1", sample="ID_1 ID_2 missing; 0 0 0; a a 0; b b 0; c c 0; d d 0"
    )
    assert spelt(data) == ["C|A C A/C .|C"]
    data = read(stem="y", haps="f a 1 h 0; f a 3 h 4; f b 1 2 4; f b 1 4 4", info="a 1; b 2; c 3")
    assert spelt(data) == ["A|G A|A", "C/T C|T", ".|T T|T"]


def test_bcftools_writes_a_missing_haploid_call_as_minus_one(read):
    assert spelt(read(haps="7 a 5 A C 1 - -1 - 0 -")) == ["C . A"]


def test_pgen_with_three_alleles_and_partial_phase(tmp_path, read):
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 3, 2, False, 3, True) as writer:
        writer.append_partially_phased(np.int32([2, 0, 1, 2, -9, -9]), np.uint8([1, 0, 0]), 3)
        writer.append_partially_phased(np.int32([0, 0, 0, 0, 0, 0]), np.uint8([0, 0, 0]), 2)
    data = read(pvar="#CHROM POS ID REF ALT; 1 5 . A C,<DEL>; 1 6 . G .", psam="#IID; a; b; c")
    assert spelt(data) == ["<DEL>|A <DEL>/C .|.", "G|G G|G G|G"]
    assert data.loci.alleles == (("A", "C", "<DEL>"), ("G",))


def test_a_pvar_compressed_with_zstd(folder):
    text = (folder / "a.pvar").read_bytes()
    (folder / "a.pvar").unlink()
    (folder / "a.pvar.zst").write_bytes(zstd.compress(text))
    assert contents(read_genotypes(folder / "a")) == contents(cohort())


def test_hapmap_strands_codes_pedigrees_and_duos(read):
    data = read(
        hmp=f"#@ f c a b 1 0; {DUMP} a b c; "
        "rs1 A/G 1 5 - . . . . . . R N A; rs2 C/T 1 6 + . . . . . . TT CT NN"
    )
    assert (data.samples, spelt(data)) == (("a", "b"), ["C/T .|.", "T|T C/T"])
    data = read(stem="hapmap3_chr10_yri", phased="rsID position_b36 a_A a_B a_b_A; rs1 5 C A C")
    assert (data.loci.contig_names, data.samples, spelt(data)) == (("chr10",), ("a", "a_b"), ["C|A C"])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("i.hmp.txt", "rs# ", "rs#\N{NO-BREAK SPACE}"),
        ("i.hmp.txt", "rs# alleles", " rs# variants"),
        ("i.hmp.txt", "rs# ", "marker "),
        ("e.phased", "rsID ", "rsID\N{NO-BREAK SPACE}"),
    ],
)
def test_hapmap_files_are_known_by_a_retyped_heading(folder, name, old, new):
    expected = contents(read_genotypes(folder / name))
    (folder / name).write_text((folder / name).read_text().replace(old, new), encoding="utf-8")
    assert contents(read_genotypes(folder / name)) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ped": "f a 0 0 0 0 A C", "map": "1 a 0 2.35E+08"}, "line 1: the position '2.35E"),
        ({"ped": "f a 0 0 0 0 A C", "info": "a\t235 400 729"}, "without spaces"),
        ({"ped": "f a 0 0 0 0 1.0 0.0", "info": "a 1"}, "'0.0' is not an allele"),
        ({"ped": "f a 0 0 0 0 A C; f a 0 0 0 0 A C", "info": "a 1"}, "more than once: f_a"),
        ({"ped": "f a 0 0 0 0 A C", "map": "1 a 0 0"}, "no sites to use.* 1 without a position"),
        ({"ped": "; ".join(f"f {i} 0 0 0 0 a{i} b{i}" for i in range(64)), "info": "a 1"}, "limit is 127"),
        ({"haps": "f a 1; f b 2", "info": "a 1"}, "second haplotype of a"),
        ({"haps": "1 a 5 A C 0 2"}, "'2' is not an allele"),
        ({"hap": "0 1"}, r"needs x\.legend"),
        ({"bed": "chr1 5 10"}, "not an uncompressed PLINK"),
        ({"hmp": f"{DUMP} a; rs1 A/G 1 5 + . . . . . . 1-Jan"}, "holds '1-Jan'"),
        ({"xlsx": "PK"}, "save its sheet"),
    ],
)
def test_refusals_name_the_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_utf16_is_refused_by_name(folder):
    for name, encoding in ("g.ped", "utf-16"), ("h.ped", "utf-16-le"), ("i.hmp.txt", "utf-16"):
        (folder / name).write_text((folder / name).read_text(), encoding=encoding)
        with pytest.raises(InputError, match="not UTF-8"):
            read_genotypes(folder / name)


def test_too_many_alleles_in_a_vcf_are_refused(write_vcf):
    alts = ",".join("A" + "C" * n for n in range(1, 128))
    with pytest.raises(InputError, match="1:5 has 128 alleles, and the limit is 127"):
        read_genotypes(write_vcf(f"1 5 . A {alts} GT 0|1"))


def test_without_a_ref_the_other_sites_show_the_strand(read, write_vcf):
    loci = read_genotypes(write_vcf("1 1 . A T GT 0|1", "1 2 . A C GT 0|1", "1 3 . A G GT 0|1")).loci
    for calls, used in ("T T C C A G", [0, 1, 2]), ("T T G T A G", [2]):
        matched = match(read(ped=f"f a 0 0 0 0 {calls}", info="a 1; b 2; c 3"), loci, 0)
        assert matched.loci.tolist() == used
    with pytest.raises(InputError, match="1 A/T or C/G of unknown strand"):
        match(read(ped="f a 0 0 0 0 A T", info="a 1"), loci, 0)


def test_commands_take_other_formats(cli, folder):
    model, out = folder / "model.h5", folder / "out.vcf"
    assert cli("baseline", folder / "b.haps", "-o", model).status == 0
    assert not ldjax.load_model(model).loci.has_ref
    scores = {cli("score", model, folder / name).out for name in PHASED}
    assert len(scores) == 1 and "p8" in scores.pop()
    unphased = as_held_by("f.bed", cohort())
    for command in ("impute", model, folder / "g.ped"), ("phase", folder / "f.bed", "--model", model):
        assert cli(*command, "-o", out).status == 0
        assert spelt(as_held_by("f.bed", read_genotypes(out))) == spelt(unphased)
    assert read_genotypes(out).why_not_haplotypes() is None


def test_monomorphic_sites_and_haploid_males_survive_a_model(read, tmp_path):
    ped = "f a 0 0 1 0 A A G G T T; f b 0 0 1 0 C C G G C C; f c 0 0 2 0 A A G G T T"
    model = ldjax.baseline(read(ped=ped, map="X a 0 1; X b 0 2; X c 0 3"), order=0)
    ldjax.simulate(model, 2, tmp_path / "drawn.vcf")
    assert spelt(read_genotypes(tmp_path / "drawn.vcf"))[1] == "G G|G"
    target = read(ped="f a 0 0 1 0 C C; f b 0 0 2 0 A A", map="X a 0 1")
    ldjax.impute(model, target, tmp_path / "imputed.vcf")
    assert spelt(read_genotypes(tmp_path / "imputed.vcf"))[:2] == ["C A|A", "G G|G"]


def test_hundreds_of_contigs(read):
    contigs = [f"scaffold-{number}:a" for number in range(300)]
    files = {"ped": "f a 0 0 0 0" + " A C" * 300, "map": "; ".join(f"{name} . 0 5" for name in contigs[::-1])}
    assert list(read(**files).loci.contig_names) == contigs
    assert read({"region": "scaffold-26:a:1-9"}, **files).loci.labels == ("scaffold-26:a:5:A:C",)


def test_reading_a_vcf_loads_no_other_reader(write_vcf):
    code = "import sys, ldjax; ldjax.read_genotypes(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, write_vcf("1 5 . A C GT 0|1")], text=True)
    assert not {"pgenlib", "cyvcf2", "jax", "ldjax.io.readers.people"} & set(loaded.split())
