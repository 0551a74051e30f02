import gzip
import os
import random
import re
import shutil
import threading

import cyvcf2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ldjax import InputError, read_genotypes
from ldjax.io.bgzf import END_MARKER
from ldjax.io.inputs import read_data
from ldjax.panel import Panel

PS = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'
RECORDS = [
    "2 10 rs1 A C GT 0|1 1|1",
    "2 20 . AT A,<DEL> GT 0|2 2|0",
    "2 20 . A G GT 0|0 0|1",
    "2 30 rs1 C . GT 0|0 0/0",
    "10 5 rs5 G T GT 1|0 0|0",
]


def contents(genotypes):
    loci = genotypes.loci
    sites = [(loci.describe(v), loci.ids[v]) for v in range(len(loci))]
    return sites, genotypes.samples, genotypes.calls.tolist(), genotypes.phased.tolist()


def test_every_kind_of_site_is_kept_with_a_unique_label(write_vcf):
    panel = read_data(write_vcf(*RECORDS))
    assert panel.loci.labels == ("2:10:A:C", "2:20:A:G", "2:20:AT:A:<DEL>", "2:30:C", "rs5")
    assert panel.alleles.tolist() == [[0, 1, 1, 1], [0, 0, 0, 1], [0, 2, 2, 0], [0, 0, 0, 0], [1, 0, 0, 0]]


def test_identical_records_are_both_kept(write_vcf):
    loci = read_genotypes(write_vcf("1 5 . A C GT 0|1", "1 5 . A C GT 1|1")).loci
    assert loci.labels == ("1:5:A:C", "1:5:A:C#2")


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_records_does_not_matter(write_vcf, seed):
    shuffled = random.Random(seed).sample(RECORDS, len(RECORDS))
    assert contents(read_genotypes(write_vcf(*shuffled))) == contents(read_genotypes(write_vcf(*RECORDS)))


def test_contigs_come_in_the_order_of_the_header(write_vcf):
    header = ["##contig=<ID=10>", "##contig=<ID=unused>", "##contig=<ID=2>"]
    assert read_genotypes(write_vcf(*RECORDS, header=header)).loci.contig_names == ("10", "2")


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"\t\n\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\t0|", b"\t|0|"),
    ],
    ids=["plain gzip", "CRLF", "no last newline", "blank lines", "byte order mark", "VCF 4.4"],
)
def test_other_ways_of_saving_give_the_same(write_vcf, save):
    path = write_vcf(*RECORDS)
    clean = contents(read_genotypes(path))
    path.write_bytes(save(path.read_bytes()))
    assert contents(read_genotypes(path)) == clean


def test_a_pipe_gives_the_same(write_vcf, tmp_path):
    path, pipe = write_vcf(*RECORDS), tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    assert contents(read_genotypes(pipe, region="2")) == contents(read_genotypes(path, region="2"))


ALLELE = st.sampled_from([".", "0", "1", "9", "10"])
CALL = st.tuples(ALLELE, st.sampled_from("|/"), ALLELE).map("".join) | st.sampled_from(["0", "2", "10"])
LAYOUT = st.sampled_from([("GT", "{}"), ("GT:DP", "{}:12"), ("GT:DP", "{}"), ("DP:GT", "1:{}")])


@given(
    st.integers(1, 4).flatmap(
        lambda n: st.lists(st.lists(CALL, min_size=n, max_size=n), min_size=1, max_size=20)
    ),
    LAYOUT,
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
def test_calls_match_a_plain_parser(write_vcf, rows, layout):
    keys, cell = layout
    # Each record has a contig of its own, so that no call is a stray among others.
    alts = ",".join("C" * n for n in range(1, 11))
    read = read_genotypes(
        write_vcf(
            *(f"{v} 1 . A {alts} {keys} {' '.join(map(cell.format, row))}" for v, row in enumerate(rows))
        )
    )
    plain = [[[*map(int, re.split("[|/]", call.replace(".", "-1"))), -2][:2] for call in row] for row in rows]
    called = np.max(plain, axis=2) >= 0
    assert np.array_equal(read.calls[called], np.array(plain)[called]) and (read.calls[~called] < 0).all()
    assert read.phased.tolist() == [["|" in call for call in row] for row in rows]


@pytest.mark.parametrize("name", ["chrx_mixed_ploidy", "mixed_phase_missing", "phase_sets"])
def test_calls_match_htslib(shared_data, name):
    path = shared_data / f"formats/vcf/{name}.vcf.gz"
    read = read_genotypes(path)
    records = sorted(cyvcf2.VCF(path), key=lambda record: (record.POS, record.REF, record.ALT))
    theirs = np.array([record.genotype.array() for record in records])
    assert np.array_equal(read.calls, theirs[:, :, :2])
    heterozygous = (read.calls.min(axis=2) >= 0) & (read.calls[:, :, 0] != read.calls[:, :, 1])
    assert np.array_equal(read.phased[heterozygous], theirs[heterozygous][:, 2])


@pytest.mark.parametrize(
    ("call", "phased"), [("|0|1", True), ("|0/1", True), ("/0|1", True), ("/0/1", False), ("|1", False)]
)
def test_one_phased_allele_places_the_other(write_vcf, call, phased):
    assert read_genotypes(write_vcf(f"1 1 . A C GT {call}")).phased.tolist() == [[phased]]


def test_psl_names_the_haplotype_of_each_allele(write_vcf):
    cells = ["|0|1:a,b", "|0|1:c,d", "|0|1:b,a", "/0|1:.,c", "|0/1:a,.", "0|1:.", "0|1", "|0|1:e,a"]
    read = read_genotypes(write_vcf(*(f"1 {v} . A C GT:PSL {cell} 0|1:b,a" for v, cell in enumerate(cells))))
    assert read.calls[:, :, 0].T.tolist() == [[0, 0, 1, 1, 0, 0, 0, 1], [0] * 8]
    assert read.phase_sets.T.tolist() == [[1, 3, 1, 3, 1, 0, 0, 1], [2] * 8]
    assert read.phased.all()


def test_ps_and_psl_may_share_a_record_but_never_a_set(write_vcf):
    path = write_vcf("1 1 . A C GT:PS:PSL 0|1:7:. 0|1:.:7,8", "1 2 . A C GT:PS:PSL 0|1:.:7,8 0|1:7")
    assert read_genotypes(path).phase_sets.tolist() == [[1, 2], [2, 1]]


def test_a_haploid_male_gives_one_haplotype(write_vcf):
    panel = read_data(write_vcf("X 1 . A C GT 1 0|1", "X 2 . A C GT 0 1|1"))
    assert panel.alleles.tolist() == [[1, 0, 1], [0, 1, 1]]


def test_a_bare_dot_takes_the_ploidy_of_the_persons_other_calls(write_vcf):
    path = write_vcf("X 1 . A C GT . . .", "X 2 . A C GT 1 0|1 .", "X 3 . A C GT . . .", "Y 1 . A C GT 1 . .")
    second = read_genotypes(path).calls[:, :, 1]
    assert second.tolist() == [[-2, -1, -1], [-2, 1, -1], [-2, -1, -1], [-2, -2, -2]]


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("0|1:.", "0/1:.", "1 unphased heterozygotes"),
        ("0|1:.", ".|1:.", "1 missing alleles"),
        ("0|1:1", "0|1:2", "more than one phase set"),
        ("0|1:0", "0|1:.", "more than one phase set"),
        ("0|1:.", "1:.", "haploid at some loci"),
    ],
)
@pytest.mark.parametrize("header", [[PS], []], ids=["PS declared", "PS undeclared"])
def test_unknown_phase_is_never_read_in_written_order(write_vcf, first, second, reason, header):
    data = read_data(write_vcf(f"1 1 . A C GT:PS {first}", f"1 2 . A C GT:PS {second}", header=header))
    with pytest.raises(InputError, match=reason):
        data.to_panel()


def test_one_phase_set_for_each_contig_is_full_phase(write_vcf):
    records = "1 1 . A C GT:PS 0|1:1", "1 2 . A C GT 1/1", "1 3 . A C GT:PS 1|0:1", "2 1 . A C GT:PS 0|1:7"
    assert isinstance(read_data(write_vcf(*records, header=[PS])), Panel)


def test_phase_sets_may_interleave(write_vcf):
    records = [f"1 {v + 1} . A C GT:PS 0|1:{ps} 0/1" for v, ps in enumerate([4, 9, 4, "."])]
    sets = read_genotypes(write_vcf(*records, header=[PS])).phase_sets
    assert sets.T.tolist() == [[1, 2, 1, 0], [0, 0, 0, 0]]


@pytest.fixture(params=["text", "indexed", "bcf"])
def awkward_contigs(request, write_vcf):
    names = ["chr11", "HLA-A:1-5", "HLA-A"]
    records = [f"{name} {at} . ATTTTTTT A GT 0|1" for name in names for at in (4, 10, 20, 21)]
    if request.param == "text":
        return write_vcf(*records)
    bcftools = request.getfixturevalue("bcftools")
    text = write_vcf(*records, header=[f"##contig=<ID={name}>" for name in names])
    path = text.with_suffix(".bcf" if request.param == "bcf" else ".vcf.gz")
    bcftools("view", text, "-o", path)
    bcftools("index", path)
    return path


@pytest.mark.parametrize(
    ("region", "contig", "positions"),
    [
        ("chr11:10-20", "chr11", [10, 20]),
        ("11:10-1,000", "chr11", [10, 20, 21]),
        ("chr11:20-", "chr11", [20, 21]),
        ("chr11:20", "chr11", [20]),
        ("HLA-A:1-5", "HLA-A:1-5", [4, 10, 20, 21]),
        ("HLA-A:1-5:5-10", "HLA-A:1-5", [10]),
        ("HLA-A:1-6", "HLA-A", [4]),
    ],
)
def test_regions(awkward_contigs, caplog, region, contig, positions):
    loci = read_genotypes(awkward_contigs, region=region).loci
    assert (loci.contig_names, loci.position.tolist()) == ((contig,), positions)
    assert ("using chr11" in caplog.text) == region.startswith("11")


@pytest.mark.parametrize(
    ("region", "message"),
    [("7", "chr11, HLA-A:1-5, HLA-A"), ("chr11:9-2", "ends before"), ("chr11:50-60", "no sites")],
)
def test_impossible_regions(awkward_contigs, region, message):
    with pytest.raises(InputError, match=message):
        read_genotypes(awkward_contigs, region=region)


def test_a_stale_index_is_not_trusted(examples, bcftools, tmp_path):
    path = tmp_path / "panel.vcf.gz"
    shutil.copy(examples / "eur1k_test.vcf.gz", path)
    bcftools("index", path)
    os.utime(f"{path}.csi", (0, 0))
    shutil.copy(examples / "eur1k_train.vcf.gz", path)
    whole = read_genotypes(path)
    part = read_genotypes(path, region="20:1300000-")
    assert np.array_equal(part.calls, whole.calls[whole.loci.position >= 1_300_000])


@pytest.mark.parametrize("name", ["panel.vcf.gz", "panel.bcf"])
def test_damage_inside_an_indexed_region_is_an_error(examples, bcftools, tmp_path, name):
    path = tmp_path / name
    bcftools("view", examples / "eur1k_test.vcf.gz", "-o", path)
    bcftools("index", path)
    assert contents(read_genotypes(path, region="20")) == contents(read_genotypes(path))
    whole = path.read_bytes()
    path.write_bytes(whole[:20000] + bytes(10) + whole[20010:])
    os.utime(f"{path}.csi")
    with pytest.raises(InputError, match="damaged"):
        read_genotypes(path, region="20")


def test_a_ref_that_plink_flags_as_provisional_is_not_assumed(write_vcf):
    flag = '##INFO=<ID=PR,Number=0,Type=Flag,Description="Provisional reference allele, may not be based on">'
    path = write_vcf("1 1 . A C GT 0/1", header=[flag])
    assert read_genotypes(path).loci.has_ref
    path.write_text(path.read_text().replace(".\tGT", "PR\tGT"))
    assert not read_genotypes(path).loci.has_ref


def test_positions_past_32_bits(write_vcf):
    assert read_genotypes(write_vcf("1 5000000000 . A C GT 0|1")).loci.position.tolist() == [5_000_000_000]


def test_samples_come_in_file_order_from_a_list_or_a_file(write_vcf, tmp_path):
    path = write_vcf("1 1 . A C GT 0|0 0|1 1|1")
    listing = tmp_path / "keep.txt"
    listing.write_bytes(b"\xef\xbb\xbfc \r\n\r\na\r\n")
    for samples in "c, a", ["c", "a"], listing, str(listing):
        read = read_genotypes(path, samples=samples)
        assert (read.samples, read.calls.tolist()) == (("a", "c"), [[[0, 0], [1, 1]]])
    with pytest.raises(InputError, match="x, y"):
        read_genotypes(path, samples="x,a,y")


def test_lost_sites_are_counted_by_reason(write_vcf, caplog):
    records = "1 1 . A C GT 0|0 0|1", "1 2 . A C GT 1|1 1|1", "1 3 . A C DP 3 4", "1 4 . A C,G GT 0|2 2|."
    assert read_genotypes(write_vcf(*records), maf=0.25).loci.position.tolist() == [1, 4]
    assert "1 without a GT field, 1 with MAF below 0.25" in caplog.text
    with pytest.raises(InputError, match="3 with MAF below"):
        read_genotypes(write_vcf(*records), maf=0.4)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 9 . A C GT 0|2 0|0", "1:9 that ALT does not list"),
        ("1 9 . A C GT 0|256 0|0", "1:9 that ALT does not list"),
        ("1 9 . A C GT 0|1|1 0|0", "1:9: 0.1.1 has more than two alleles"),
        ("1 9 . A C GT 0|1", "1:9 has 1 sample columns"),
        ("1 9 . A C GT 0|1 0|0 1|1", "1:9 has 3 sample columns"),
        ("1 9 . A C GT 0 1 0|0", "1:9 has 3 sample columns"),
        ("1 9 . A C GT A|C 0|0", "not a call"),
        ("1 9e3 . A C GT 0|1 0|0", "whole number in POS"),
    ],
)
def test_bad_records(write_vcf, capfd, record, message):
    with pytest.raises(InputError, match=message):
        read_genotypes(write_vcf("1 1 . A C GT 0|1 0|0", record))
    assert capfd.readouterr().err == ""


def test_files_that_are_not_vcf(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("hello\n")
    for name, message in ("absent", "No such"), ("empty", "is empty"), ("text", "not a VCF"), (".", "direct"):
        with pytest.raises(InputError, match=message):
            read_genotypes(tmp_path / name)


def test_truncation_is_always_an_error(examples, write_vcf, tmp_path):
    blocked = (examples / "eur1k_test.vcf.gz").read_bytes()
    plain = gzip.compress(gzip.decompress(blocked), 1)
    first_block = int.from_bytes(blocked[16:18], "little") + 1
    text = write_vcf(*RECORDS).read_bytes()
    cuts = [blocked[:first_block], blocked[:-28], blocked[:30000], blocked[:30000] + END_MARKER]
    cuts += [plain[:30000], plain[:-4], *(text[:-n] for n in range(2, 12))]
    for cut in cuts:
        (tmp_path / "cut").write_bytes(cut)
        with pytest.raises(InputError, match="truncated"):
            read_genotypes(tmp_path / "cut")


def test_bcf_gives_the_same_as_vcf(shared_data):
    vcf = read_genotypes(shared_data / "segments/enr131.vcf.gz")
    assert contents(read_genotypes(shared_data / "formats/enr131/enr131.bcf")) == contents(vcf)


def test_the_specifications_files_are_read_or_refused_for_a_stated_limit(shared_data):
    causes = {
        "body_alt": "1:1900 that ALT does not list",
        "header_000": "has no samples",
        "header_001": "no sites to use",
        "meta_": "has no samples",
        "ploidy_": "more than two alleles",
        "zero_length": "6 without a GT field",
    }
    paths = sorted(shared_data.glob("formats/vcf_spec/*/passed/*.vcf"))
    assert paths
    for path in paths:
        if cause := next((cause for part, cause in causes.items() if part in path.name), None):
            with pytest.raises(InputError, match=cause):
                read_genotypes(path)
        else:
            records = [line.split("\t") for line in path.read_text().splitlines() if line[:1] not in "#"]
            expected = [int(record[1]) for record in records if "GT" in record[8].split(":")]
            assert sorted(read_genotypes(path).loci.position.tolist()) == sorted(expected)


@pytest.mark.parametrize("key", ["GQ", "DP", "MIN_DP"])
def test_a_reference_block_without_reads_is_missing(write_vcf, key):
    path = write_vcf(f"1 1 . A <*> GT:{key} 0/0:0 0/0:10", f"1 2 . A C GT:{key} 0/0:0 0/0:10")
    assert read_genotypes(path).calls[:, :, 0].tolist() == [[-1, 0], [0, 0]]
