"""Neither an index nor BCF changes any result."""

import gzip
import random
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ldjax import InputError, read_genotypes
from ldjax.io import bgzf
from ldjax.io.source import input_file
from ldjax.io.vcf import records as vcf_records
from ldjax.io.vcf.records import VcfFile

HEADER = [f"##contig=<ID={name},length=300000000>" for name in "123"]


def positions(path, region):
    with input_file(path) as file:
        vcf = VcfFile(file)
        return [record.position for record in vcf.records(vcf.region(region))]


@pytest.mark.parametrize("name", ["calls.bcf", "calls.dat", "calls.BCF", "calls.vcf.gz"])
def test_a_bcf_of_any_name_with_a_record_at_position_zero(write_vcf, bcftools, tmp_path, name):
    places = "1 5", "2 0", "2 7", "3 9"
    text = write_vcf(*(f"{place} . A C GT 0|1" for place in places), header=HEADER)
    bcftools("view", "-Ob", text, "-o", tmp_path / "made.bcf")
    bcftools("index", path := (tmp_path / "made.bcf").rename(tmp_path / name))
    assert [positions(path, region) for region in ("1", "2", "2:1-", "3")] == [[5], [0, 7], [7], [9]]


@pytest.mark.parametrize("marked", [1, 6])
def test_leading_phase_marks_in_an_indexed_file(write_vcf, bcftools, tmp_path, monkeypatch, marked):
    monkeypatch.setattr(vcf_records, "BLOCK_BYTES", 40)
    text = write_vcf(*(f"2 {at} . A C GT {'|' * (at == marked)}0|1" for at in range(1, 9)), header=HEADER)
    (path := tmp_path / "calls.vcf.gz").write_bytes(bgzf.compress(text.read_bytes()) + bgzf.END_MARKER)
    bcftools("index", "-t", path)
    assert positions(path, "2") == list(range(1, 9))


def random_vcf(rng, path, count, people):
    """Sorted records of every kind that changes how BCF stores a site or a call."""
    lines = ["##fileformat=VCFv4.2", *HEADER]
    # So many keys that the later ones take two bytes.
    lines += [
        f'##INFO=<ID=K{i},Number=.,Type=String,Description="ID=x">' for i in range(rng.choice([1, 200]))
    ]
    lines += [f'##INFO=<ID={key},Number=.,Type=Integer,Description="">' for key in ("END", "SVLEN")]
    lines += ['##INFO=<ID=PR,Number=0,Type=Flag,Description="Provisional reference allele">']
    lines += [f'##FILTER=<ID={key},Description="">' for key in "qr"]
    types = {"GT": "String", "PS": rng.choice(["Integer", "String"]), "PSL": "String", "DP": "Integer"}
    types["GQ"], types["AD"] = rng.choices(["Integer", "Float"], k=2)
    lines += [f'##FORMAT=<ID={key},Number=.,Type={kind},Description="">' for key, kind in types.items()]
    lines += ["\t".join([*vcf_records.FIXED_COLUMNS, *"abcdefgh"[:people]])]
    many = ",".join("C" * n for n in range(1, 71))
    values = {
        "PS": [".", "0", "7", "300", "70000"],
        "PSL": [".", "a,b", "b,a", "c,."],
        "AD": ["1", "1,.,300", "."],
    }
    values["GQ"] = [".", "0", "7", "0.123456789" if types["GQ"] == "Float" else "1234567"]
    for contig, at in sorted(
        (rng.choice("13"), rng.randint(1, 2 ** rng.choice([4, 16, 28]))) for _ in range(count)
    ):
        alt = rng.choice(["C", "C", "C,G", ".", "<NON_REF>", "<DEL>,<INS>", many])
        alleles = [".", "0", str(0 if alt == "." else alt.count(",") + 1)]
        info = [f"END={at + rng.choice([30, 70000])}", "SVLEN=-300,.", "K0=" + "x" * 200]
        info = rng.sample(info, rng.randrange(4)) + ["PR"] * (rng.random() < 0.02)
        keys = ["GT"] * (rng.random() < 0.95) + rng.sample(
            ["PS", "PSL", "DP", "GQ", "AD"], rng.randrange(4)
        ) or ["DP"]
        ploidies = rng.choice([[2], [2], [1], [1, 2]])

        def value(key, alleles=alleles, ploidies=ploidies):
            if key == "GT":
                return rng.choice("|/").join(rng.choices(alleles, k=rng.choice(ploidies)))
            return rng.choice(values.get(key, [".", "0", "30", "1000"]))

        cells = [":".join(map(value, keys[: rng.randint(1, 5)])) for _ in range(people - 1)]
        site = contig, str(at), rng.choice([".", "rs1", "é" * 70]), rng.choice(["A", "A" * 15]), alt, "1.5"
        fixed = *site, rng.choice([".", "PASS", "q;r"]), ";".join(info) or ".", ":".join(keys)
        lines.append("\t".join([*fixed, *cells, ":".join(map(value, keys))]))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def outcome(path, **options):
    try:
        return asdict(read_genotypes(path, **options))
    except InputError as error:
        return str(error).replace(str(path), "the file")


@given(st.integers(0, 10**6))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)
def test_a_bcf_from_bcftools_equals_its_vcf(bcftools, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(vcf_records, "BLOCK_BYTES", rng.choice([50, 2000, 2**20]))
    text = random_vcf(rng, tmp_path / "a.vcf", 30, rng.randint(1, 5))
    bcftools("view", text, rng.choice(["-Ob", "-Ou"]), "-o", tmp_path / "a.dat")
    for options in {}, {"samples": "a", "region": "3:10-"}, {"maf": 0.2}:
        np.testing.assert_equal(outcome(tmp_path / "a.dat", **options), outcome(text, **options))
    with input_file(tmp_path / "a.dat") as file:
        vcf = VcfFile(file)
        region = vcf.region("3:10-")
        assert [record[:2] for record in vcf.records(region)] == [
            site for block in vcf.blocks(region) for site in block.sites()
        ]
    *header, _ = bcftools("view", "-h", "--no-version", tmp_path / "a.dat").encode().splitlines()
    assert vcf.meta == header


@pytest.mark.parametrize(
    ("name", "kind"), [("a.vcf.gz", "-t"), ("a.vcf.gz", "-c"), ("a.bcf", "-c"), ("a.bcf", "-m9")]
)
def test_an_index_finds_what_bcftools_does_and_skips_the_rest(bcftools, tmp_path, monkeypatch, name, kind):
    rng, path = random.Random(0), tmp_path / name
    bcftools("view", random_vcf(rng, tmp_path / "a.vcf", 600, 1), "-o", path)
    bcftools("index", kind, path)
    monkeypatch.setattr(vcf_records, "BLOCK_BYTES", 2**13)
    sites = [line.split() for line in bcftools("query", "-f", r"%CHROM %POS\n", path).splitlines()]
    with input_file(path) as file:
        vcf = VcfFile(file)
        for contig, at in rng.sample(sites, 25):
            start, end = max(0, int(at) - rng.randrange(2)), int(at) + rng.choice([0, 10**4, 10**7])
            region = vcf.region(f"{contig}:{start}-{end}")
            expected = [(contig, int(p)) for c, p in sites if c == contig and start <= int(p) <= end]
            assert [site for block in vcf.blocks(region) for site in block.sites()] == expected
            assert vcf._starts(region)
        assert vcf._starts(vcf.region("3:200000000-")) > vcf._starts(vcf.region("3"))


@pytest.mark.parametrize("name", ["a.vcf.gz", "a.bcf"])
def test_a_damaged_index_or_another_files_is_not_used(bcftools, tmp_path, name):
    path, other = tmp_path / name, tmp_path / f"other.{name}"
    for seed, made in enumerate([path, other]):
        bcftools("view", random_vcf(random.Random(seed), tmp_path / "a.vcf", 300, 2), "-o", made)
    expected = outcome(path, region="3:20-")
    bcftools("index", other)
    index = (tmp_path / f"{other.name}.csi").read_bytes()
    for wrong in b"", b"text", index[:100], gzip.compress(gzip.decompress(index)[:300]), index:
        (tmp_path / f"{name}.csi").write_bytes(wrong)
        np.testing.assert_equal(outcome(path, region="3:20-"), expected)


def test_a_cut_or_damaged_bcf_gives_one_error(bcftools, tmp_path):
    rng, path = random.Random(1), tmp_path / "a.dat"
    bcftools("view", random_vcf(rng, tmp_path / "a.vcf", 8, 3), "-Ob", "-o", path)
    whole = gzip.decompress(path.read_bytes())
    body = 9 + int.from_bytes(whole[5:9], "little")
    for size in 4, 8, 50, body - 1, body + 3, body + 33, len(whole) - 1:
        path.write_bytes(whole[:size])
        assert "truncated" in outcome(path)
    refused = 0
    for _ in range(100):
        at = rng.randrange(body, len(whole))
        path.write_bytes(whole[:at] + bytes([rng.randrange(256)]) + whole[at + 1 :])
        refused += isinstance(outcome(path), str)
    assert refused


def test_a_polyploid_call_in_a_bcf_matters_only_if_it_is_read(write_vcf, bcftools, tmp_path):
    bcftools("view", write_vcf("1 9 . A C GT 0|1|1 0|1", header=HEADER), "-o", path := tmp_path / "a.bcf")
    assert "1:9: a call has more than two alleles" in outcome(path)
    assert read_genotypes(path, samples="b").calls.tolist() == [[[0, 1]]]


@pytest.mark.parametrize(("version", "phased"), [(b"4.3", False), (b"4.4", True)])
def test_the_first_alleles_phase_bit_counts_from_vcf_4_4_on(write_vcf, bcftools, tmp_path, version, phased):
    bcftools("view", write_vcf("1 9 . A C GT 0/1", header=HEADER), "-o", path := tmp_path / "a.bcf")
    whole = gzip.decompress(path.read_bytes()).replace(b"VCFv4.2", b"VCFv" + version)
    path.write_bytes(whole.removesuffix(b"\x02\x04") + b"\x03\x04")
    assert read_genotypes(path).phased.tolist() == [[phased]]
