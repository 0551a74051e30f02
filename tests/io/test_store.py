"""Genotypes that are streamed in tiny blocks equal those that are held whole."""

import os
import re
import subprocess
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_formats import DUMP, PHASED, UNPHASED, as_held_by, cohort, contents, spelt, write_all

from ldjax import InputError, from_haplotypes, read_genotypes
from ldjax.io import bgzf
from ldjax.io.inputs import open_genotypes
from ldjax.panel import Genotypes, Loci
from ldjax.panel.store import Store, spooled
from ldjax.panel.variants.lookup import find_loci

with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
SEEDS = st.integers(0, 10**6)


@pytest.fixture
def tiny(monkeypatch):
    for name, value in {
        "panel.variants.spooled_loci.BLOCK_LOCI": 2,
        "panel.store.BLOCK_LOCI": 3,
        "runtime.scratch.MEMORY_BYTES": 500,
        "panel.arrays.FEWEST_COLUMNS": 1,
        "panel.variants.locus_map.SCAN_LOCI": 4,
        "io.readers.sites.BLOCK_LOCI": 4,
        "io.vcf.records.BLOCK_BYTES": 70,
    }.items():
        monkeypatch.setattr(f"ldjax.{name}", value)


def same(found, expected):
    np.testing.assert_equal(asdict(found), asdict(expected))


def random_loci(rng, count):
    contig = np.sort(rng.integers(0, 3, count)).astype(np.int32)
    position = rng.integers(1, 4, count)
    names = [".", "rs1", "rs2", "rs3;rs1", "é\t", "1:2:A:C", "1:2:A:C#2", *(f"u{v}" for v in range(20))]
    return Loci(
        ("1", "chr2", "a:1"),
        contig,
        position[np.lexsort((position, contig))],
        tuple(rng.choice(names[: rng.choice([1, 7, 27])], count).tolist()),
        tuple(("A", "C", "G")[:r] for r in rng.integers(1, 4, count)),
    )


def random_genotypes(rng):
    """Each kind of flaw is absent, rare or common."""
    count, people = rng.integers(1, 20), rng.integers(1, 12)

    def some(*shape):
        return rng.random(shape) < rng.choice([0, 0, 0.02, 0.5, 1])

    calls = rng.integers(0, rng.choice([1, 2, 3, 127]), (count, people, 2)).astype(np.int8)
    calls[some(count, people, 2) & some(1)] = -1
    calls[some(count, people) & some(1) | some(1, people) | some(count, 1) & some(1), 1] = -2
    loci = random_loci(rng, count)
    sets = (loci.contig[:, None] + 2**30 * some(count, 1) + np.zeros(people, int)).astype(np.int32)
    samples = tuple(map(str, range(people)))
    return Genotypes(
        loci, samples, calls, ~(some(count, people) & some(1)), sets if rng.random() < 0.5 else None
    )


def plainly_haplotypes(data):
    for person in range(data.num_people):
        calls = data.calls[:, person].tolist()
        mixed = [v for v, (first, second) in enumerate(calls) if second not in (first, -2)]
        sets = {
            (data.loci.contig[v], data.phase_sets is not None and data.phase_sets[v, person]) for v in mixed
        }
        if any(-1 in call for call in calls) or len({second == -2 for _, second in calls}) > 1:
            return False
        if not data.phased[mixed, person].all() or len(sets) > len(dict(sets)):
            return False
    return True


@settings(with_fixtures, max_examples=150)
@given(SEEDS)
def test_any_stretch_comes_back_as_it_went_in(tiny, seed):
    rng = np.random.default_rng(seed)
    data = random_genotypes(rng)
    cuts = [0, *np.sort(rng.integers(0, len(data.loci) + 1, 3)), None]
    with spooled(map(data.take, map(slice, cuts[:-1], cuts[1:], strict=True))) as spool:
        for store in spool, Store.of(data):
            span, people = slice(*rng.integers(-20, 20, 2)), slice(rng.integers(data.num_people), None)
            same(store.take(span), data.take(span))
            same(store.take(slice(None), people), data.take_people(people))
            assert store.is_haplotypes == plainly_haplotypes(data)
            assert store.diploid.tolist() == data.diploid.tolist()


@with_fixtures
@given(SEEDS)
def test_labels_regions_and_names_are_those_of_the_whole_map(tiny, seed):
    rng = np.random.default_rng(seed)
    loci = (data := random_genotypes(rng)).loci
    store, v = Store.of(data), rng.integers(len(loci))
    assert store.labels(slice(v, None)) == loci.labels[v:]
    on_contig = np.flatnonzero(loci.contig == loci.contig[v])
    inside = on_contig[loci.position[on_contig] == loci.position[v]]
    place = f"{loci.contig_names[loci.contig[v]]}:{loci.position[v]}"
    near = [u for u in on_contig if inside[0] - 2 <= u <= inside[-1] + 2]
    assert store.around(place, 2) == slice(near[0], near[-1] + 1)

    def outcome(find, *arguments):
        try:
            return [loci.describe(u) for u in find(*arguments)]
        except InputError as error:
            return str(error)

    for names in [place], [loci.describe(v).removeprefix("chr"), loci.labels[0]], ["rs3"], ["u1", "."], []:
        assert outcome(store.find, names) == outcome(find_loci, loci, names)


def plain_vcf(rows):
    """The sites, record numbers and calls of some records, by the rules of docs/inputs.md."""
    numbers = [number for number, row in enumerate(rows) if row[5] != "DP"]
    numbers.sort(key=lambda n: (int(rows[n][0]), int(rows[n][1]), rows[n][3:5], rows[n][2]))
    cells = [[cell.split(":")[0] for cell in rows[n][6:]] for n in numbers]
    calls = [[[*map(int, re.split("[|/]", c.replace(".", "-1"))), -1][:2] for c in row] for row in cells]
    return numbers, calls, [["|" in cell for cell in row] for row in cells]


@with_fixtures
@given(SEEDS)
def test_an_unsorted_vcf_with_ties_and_bare_dots_matches_a_plain_reader(tiny, write_vcf, seed):
    rng = np.random.default_rng(seed)
    spellings = ["0|1", "1|0", ".", "1/1", "0/1", ".", "./1", "."][: rng.integers(2, 9)]
    rows = []
    for number in range(rng.integers(1, 25)):
        keys = rng.choice(["GT", "GT", "GT:PS", "DP"]) if number else "GT"
        cells = [rng.choice(spellings) + f":{rng.integers(3)}" * (keys == "GT:PS") for _ in range(3)]
        site = (
            str(rng.choice(values)) for values in ([2, 10], [5, 6, 70], ["a", "b"], ["A", "AT"], ["C", "G"])
        )
        rows.append([*site, keys, *cells])
    numbers, calls, phased = plain_vcf(rows)
    with open_genotypes(write_vcf(*map(" ".join, rows))) as store:
        found = Genotypes.joined(list(store.pieces()))
        assert store.record_numbers.tolist() == numbers
    assert (found.calls.tolist(), found.phased.tolist()) == (calls, phased)
    assert [found.loci.describe(v) for v in range(len(numbers))] == [
        ":".join(rows[n][:2] + rows[n][3:5]) for n in numbers
    ]
    names = [cell.partition(":")[2] for n in numbers for cell in rows[n][6:]]
    sets = np.zeros(len(names)) if found.phase_sets is None else found.phase_sets.ravel()
    assert len({*zip(names, sets, strict=True), ("", 0)}) == len({*names, ""}) == len({*sets, 0})


@pytest.mark.parametrize("options", [{}, {"region": "7:300-1900", "samples": "p7,p1,p2,p4", "maf": 0.3}])
def test_every_format_in_tiny_blocks(tiny, tmp_path, options):
    data = cohort(1, 23)
    write_all(tmp_path, data, np.random.default_rng(0).permutation(23))
    for name in PHASED + UNPHASED:
        expected = read_genotypes(as_held_by(name, data), **options)
        with open_genotypes(tmp_path / name, **options) as store:
            assert contents(Genotypes.joined(list(store.pieces()))) == contents(expected), name
            assert store.is_haplotypes == (name in PHASED)


def test_bcf_and_an_index_in_tiny_blocks(request, examples, bcftools, tmp_path):
    source, region = examples / "eur1k_test.vcf.gz", "20:1000000-1010000"
    expected = read_genotypes(source, region=region)
    request.getfixturevalue("tiny")
    bcftools("view", "-t", "20:1-1020000", source, "-o", tmp_path / "a.bcf")
    same(read_genotypes(tmp_path / "a.bcf", region=region), expected)
    bcftools("index", tmp_path / "a.bcf")
    same(read_genotypes(tmp_path / "a.bcf", region=region), expected)


def test_rules_for_a_whole_contig_or_file_look_past_a_block(tiny, tmp_path, caplog):
    # One heterozygote is few for the contig, though not for its block.
    males = ["0 0 1 1"] * 11 + ["0 1 1 1"]
    lines = [f"{c} s{c}{v} {v + 1} A C {calls} 0 1" for v, calls in enumerate(males) for c in "X7"]
    (tmp_path / "x.haps").write_text("\n".join(lines))
    (tmp_path / "x.sample").write_text("ID_1 ID_2 sex\na a 1\nb b 1\nc c 2")
    autosome, x = ["A|A C|C A|C"] * 11 + ["A|C C|C A|C"], ["A C A|C"] * 11 + [". C A|C"]
    assert spelt(read_genotypes(tmp_path / "x.haps")) == autosome + x
    assert caplog.messages == ["reading 2 males as haploid on X, and their 1 heterozygous calls as missing"]
    rows = [f"rs{v} A/G 1 {v + 1} - . . . . . . AG" for v in range(7)]
    (tmp_path / "y.hmp").write_text("\n".join([f"{DUMP} a", *rows]))
    assert spelt(read_genotypes(tmp_path / "y.hmp")) == ["C/T"] * 7
    assert caplog.messages[1:] == ["turned the alleles of 7 sites from the - strand to the + strand"]


def test_a_fault_in_a_late_block_is_found_before_any_work(tiny, write_vcf):
    good = [f"1 {v} . A C GT 0|1 1|1" for v in range(9)]
    for last, message in ("1 9 . A C GT 0|1 1", "middle of a call"), ("1 x . A C GT 0|1 0|1", "at '1.tx"):
        path = write_vcf(*good, last)
        path.write_text(path.read_text().rstrip())
        with pytest.raises(InputError, match=message), open_genotypes(path):
            pass


def test_an_array_in_tiny_blocks(tiny):
    array = np.random.default_rng(0).integers(-1, 3, (5, 11))
    found = read_genotypes(array, samples="1,3,4", region="1:2-10")
    assert np.array_equal(found.calls[:, :, 0].T, array[[1, 3, 4], 1:10])
    assert found.loci.num_alleles.tolist() == np.maximum(array.max(axis=0) + 1, 2)[1:10].tolist()
    array[2, 7] = 300
    with pytest.raises(InputError, match=r"holds 300 at \[2, 7\]"):
        from_haplotypes(array)


def test_genotypes_without_loci_are_refused():
    with pytest.raises(InputError, match="no sites"):
        read_genotypes(cohort().take(slice(0, 0)))


def test_threads_may_fetch_at_once(tiny):
    data = cohort(2, 200)
    spans = [slice(start, start + 50) for start in range(0, 200, 5)]
    with spooled([data]) as store, ThreadPoolExecutor(4) as threads:
        for span, found in zip(spans, threads.map(store.take, spans), strict=True):
            assert np.array_equal(found.calls, data.calls[span])
            assert found.phased.strides == (0, 0)


@pytest.mark.parametrize("kind", ["vcf", "bed", "memmap"])
def test_memory_follows_a_block_and_not_the_file(monkeypatch, tmp_path, kind):
    monkeypatch.setattr("ldjax.runtime.scratch.MEMORY_BYTES", 2**16)
    monkeypatch.setattr("ldjax.panel.store.BLOCK_CALLS", 2**15)
    monkeypatch.setattr("ldjax.io.vcf.records.BLOCK_BYTES", 2**16)
    loci, people = 5000, 1000
    source = tmp_path / f"x.{kind}"
    if kind == "vcf":
        head = "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *map(str, range(people))])
        lines = (f"1\t{v}\trs{v}\tA\tC\t.\t.\t.\tGT" + "\t0|1" * people for v in range(loci))
        source.write_bytes(bgzf.compress("\n".join([head, *lines, ""]).encode()) + bgzf.END_MARKER)
    elif kind == "bed":
        source.write_bytes(b"\x6c\x1b\x01" + b"\xaa" * (loci * people // 4))
        source.with_suffix(".bim").write_text("".join(f"1 rs{v} 0 {v + 1} A C\n" for v in range(loci)))
        source.with_suffix(".fam").write_text("".join(f"f {i} 0 0 0 0\n" for i in range(people)))
    else:
        source = np.memmap(source, np.int8, "w+", shape=(2 * people, loci))
        source[::2] = 1
    tracemalloc.start()
    try:
        with open_genotypes(source, maf=0.1) as store:
            assert sum(np.count_nonzero(piece.calls == 1) for piece in store.pieces()) == loci * people
        assert tracemalloc.get_traced_memory()[1] < 2 * loci * people / 4
    finally:
        tracemalloc.stop()


def test_the_spool_has_no_name_and_is_closed(tiny, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    with spooled([cohort(0, 200)]):
        assert (len(os.listdir("/dev/fd")), list(tmp_path.iterdir())) == (before + 2, [])  # noqa: PTH208
    assert len(os.listdir("/dev/fd")) == before  # noqa: PTH208


@pytest.mark.parametrize("piped", [False, True])
def test_a_full_temporary_disk_is_one_error(examples, tmp_path, piped):
    code = """if True:
        import resource, sys, ldjax.runtime.scratch
        ldjax.runtime.scratch.MEMORY_BYTES = 100
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        try:
            ldjax.read_genotypes(sys.argv[1])
        except ldjax.InputError as error:
            sys.exit(error)
    """
    path = examples / "eur1k_test.vcf.gz"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, "-" if piped else path],
        input=path.read_bytes(),
        capture_output=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert re.fullmatch(
        f"cannot write a temporary file in {tmp_path}: .*set TMPDIR.*\n", done.stderr.decode()
    )
    assert not list(tmp_path.iterdir())


def test_files_that_are_read_whole_have_a_limit(monkeypatch, tmp_path):
    write_all(tmp_path, cohort())
    (tmp_path / "t.csv").write_text("a,b\n" + "x,y\n" * 30)
    monkeypatch.setattr("ldjax.io.readers.linkage.MAX_ALLELES_HELD", 50)
    monkeypatch.setattr("ldjax.io.readers.table.MAX_CELLS", 50)
    for name in "g.ped", "b.haps", "t.csv":
        with pytest.raises(InputError, match=r"has over 50 .*the limit"):
            read_genotypes(tmp_path / name)
    assert len(read_genotypes(tmp_path / "g.ped", region="7:100-200").loci) == 2
