"""An index changes no result."""

import pytest

from ldjax.io import bgzf
from ldjax.io.source import input_file
from ldjax.io.vcf import records as vcf_records
from ldjax.io.vcf.records import VcfFile

HEADER = ["##contig=<ID=1>", "##contig=<ID=2>", "##contig=<ID=3>"]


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
    monkeypatch.setattr(vcf_records, "BATCH_BYTES", 40)
    text = write_vcf(*(f"2 {at} . A C GT {'|' * (at == marked)}0|1" for at in range(1, 9)), header=HEADER)
    (path := tmp_path / "calls.vcf.gz").write_bytes(bgzf.compress(text.read_bytes()) + bgzf.END_MARKER)
    bcftools("index", "-t", path)
    assert positions(path, "2") == list(range(1, 9))
