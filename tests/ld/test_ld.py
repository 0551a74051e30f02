import csv
import errno
import io
import os
import shutil
import subprocess
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_helpers import mosaic

import ldjax
from ldjax.ld import confidence, rules
from ldjax.ld.haplotypes import block_haplotypes
from ldjax.ld.markers import from_genotypes
from ldjax.ld.statistics import estimate
from ldjax.ld.tags import strong_links
from ldjax.runtime.devices import spread

seeds = st.integers(0, 10**6)
RULES = {"gabriel": "GABRIEL", "spine": "SPINE", "four-gamete": "4GAM"}


@given(seeds)
def test_counts_equal_a_plain_version(seed):
    rng = np.random.default_rng(seed)
    data = mosaic(seed, 5, 12, phased=rng.random((12, 5)) < 0.7)
    data.calls[rng.random((5, 12)) < 0.1] = -1
    data.calls[:, :2, 1] = -2
    sets = rng.integers(seed % 2 + 1, size=(5, 12), dtype=np.int32)
    markers = from_genotypes(ldjax.Genotypes(data.loci, data.samples, data.calls, data.phased, sets))
    counts = markers.count(slice(None), slice(None))
    for i, j in combinations(range(5), 2):
        cells, unresolved = np.zeros(4), 0
        for person, (x, y) in enumerate(zip(data.calls[i], data.calls[j], strict=True)):
            known = data.phased[[i, j], person].all() and sets[i, person] == sets[j, person]
            if x[0] < 0 or y[0] < 0:
                continue
            if x[1] >= 0 and x[0] != x[1] and y[0] != y[1] and not known:
                unresolved += 1
                continue
            for a, b in zip(x[x >= 0], y[y >= 0], strict=True):
                cells[2 * (a == markers.major[i]) + (b == markers.major[j])] += 1
        assert counts.cells()[:, i, j].tolist() == cells.tolist()
        assert counts.at((i, j)).unresolved == unresolved


@given(seeds)
def test_the_estimate_is_at_least_as_likely_as_any_on_a_grid(seed):
    counts = from_genotypes(mosaic(seed, 6, 15, phased=False)).count(slice(None), slice(None))
    found = estimate(counts)
    for pair in zip(*np.nonzero(~np.isnan(found.d)), strict=True):
        p, q = found.p[pair[0], 0], found.q[0, pair[1]]
        x = np.append(np.linspace(max(0, p + q - 1), min(p, q), 300), p * q + found.d[pair])
        f = np.maximum([x, p - x, q - x, 1 - p - q + x], 1e-300)
        logs = counts.at(pair).cells() @ np.log(f) + counts.unresolved[pair] * np.log(
            f[0] * f[3] + f[1] * f[2] + 1e-300
        )
        assert logs[-1] >= logs.max() - 1e-6


@given(seeds, st.sampled_from([0.01, 0.3, 1]), st.booleans())
def test_a_least_r2_loses_no_pair_that_reaches_it(seed, r2, phased):
    counts = from_genotypes(mosaic(seed, 30, 20, phased, 0.05 * (seed % 2))).count(slice(None), slice(None))
    assert counts.may_reach(r2)[estimate(counts).r ** 2 >= r2 - 1e-9].all()
    assert r2 < 1 or counts.may_reach(r2)[~np.isnan(estimate(counts).d)].mean() < 0.8


@given(seeds, st.sampled_from([0, 0.2, 0.8, 1]), st.sampled_from([0, 0.01, 0.3]), st.booleans())
def test_comparing_only_like_frequencies_loses_no_link(seed, r2, missing, phased):
    rng = np.random.default_rng(seed)
    data = mosaic(seed, 600, 20, phased)
    # Nested carriers have the most LD that their frequencies allow, and some loci get a third allele.
    data.calls[:] = (rng.random((20, 2)) < rng.random((600, 1, 1))) * rng.integers(1, 3, (20, 2)) ** (
        seed % 2
    )
    data.calls[rng.random((600, 20)) < missing * rng.integers(2, size=(600, 1))] = -1
    markers, position = from_genotypes(data), data.loci.position
    reached = estimate(markers.count(slice(None), slice(None))).r ** 2 >= r2 - 1e-9
    links = strong_links(markers, 90_000, r2)
    expected = np.argwhere(reached & (abs(position[:, None] - position) <= 90_000))
    found = np.column_stack(links[:2])[np.lexsort((links.other, links.tag))]
    assert np.array_equal(*(pairs[pairs[:, 0] != pairs[:, 1]] for pairs in (found, expected)))


def test_remembered_intervals_equal_fresh_ones_on_several_threads():
    counts = from_genotypes(mosaic(0, 150, 30, True)).count(slice(None), slice(None))
    counts = counts.at(np.triu_indices(150, 1))
    expected, intervals = confidence.bounds(counts)[:, :2], confidence.Intervals()
    orders = np.random.default_rng(0).integers(len(expected), size=(8, 3000))
    unflipped = np.zeros(3000, bool)
    found = spread(lambda order: intervals(counts.at(order), unflipped, unflipped), orders)
    assert np.array_equal(found, expected[orders])


@given(seeds, st.sampled_from([8, 60, 2000]), st.booleans())
def test_the_short_cut_to_a_low_upper_bound_is_never_wrong(seed, people, phased):
    counts = from_genotypes(mosaic(seed, 40, people, phased, 0.02)).count(slice(None), slice(None))
    counts = counts.at(np.triu_indices(40, 1))
    full, quick = confidence.bounds(counts), confidence.bounds(counts, below=90)
    skipped = (full != quick).any(axis=1)
    assert (full[skipped, 1] < 90).all()
    assert people < 60 or skipped.sum() > 0.3 * (full[:, 1].view(np.uint8) < 90).sum()


@pytest.mark.parametrize("seed", range(3))
def test_gabriel_and_four_gamete_equal_plain_versions(seed):
    data, n = mosaic(seed, 150), 150
    pairs, position = ldjax.pair_ld(data, max_kb=60), data.loci.position
    low, high = np.full((2, n, n), np.nan)
    low[pairs.first, pairs.second], high[pairs.first, pairs.second] = pairs.low, pairs.high
    x = data.calls.reshape(n, -1)
    common = np.flatnonzero(abs(x.mean(1) - 0.5) <= 0.4501)
    rarest = np.min([(x == a) * 1.0 @ (x == b).T for a in (0, 1) for b in (0, 1)], axis=0) / x.shape[1]

    def gabriel(i, j):
        members = common[(common >= i) & (common <= j)]
        m, inner = len(members), np.ix_(members, members)
        strong = ((low[inner] > {2: 0.8, 3: 0.5, 4: 0.5}.get(m, 0.7)) & (high[inner] >= 0.98)).sum()
        informative = strong + (high[inner] < 0.9).sum()
        short = position[j] - position[i] <= {2: 20_000, 3: 30_000}.get(m, np.inf)
        return (
            short
            and informative >= {2: 1, 3: 3}.get(m, 6)
            and strong / informative > 0.95
            and members.tolist()
        )

    def gametes(i, j):
        return rarest[i : j + 1, i : j + 1].max() <= 0.01 and list(range(i, j + 1))

    strong = [(i, j) for i, j in np.argwhere((low >= 0.7) & (high >= 0.98)) if i in common and j in common]
    for rule, test, ends, place in (
        ("gabriel", gabriel, strong, position),
        ("four-gamete", gametes, np.argwhere(~np.isnan(low)), np.arange(n)),
    ):
        used, expected = set(), []
        for _, i, j in sorted(((place[j] - place[i], i, j) for i, j in ends), reverse=True):
            if not {i, j} & used and (members := test(i, j)):
                used.update(range(i, j + 1))
                expected.append(members)
        assert len(expected) > 3
        assert [b.tolist() for b in ldjax.blocks(data, rule=rule, max_kb=60).members] == sorted(expected)


@pytest.mark.parametrize("name", ["enm010", "enr131", "enr321", "eur1k"])
def test_blocks_haplotypes_and_intervals_equal_haploview(shared_data, name):
    data = ldjax.read_genotypes(
        shared_data / ("panels/eur1k_train.vcf.gz" if name == "eur1k" else f"segments/{name}.vcf.gz")
    )
    for rule, suffix in RULES.items():
        found = ldjax.blocks(data, rule=rule)
        texts = (shared_data / f"peers/haploview/{name}.{suffix}blocks").read_text().split("MARKERS:")[1:]
        assert [(b + 1).tolist() for b in found.members] == [
            list(map(int, t.splitlines()[0].split())) for t in texts
        ]
        for own, text in zip(found.haplotypes, texts, strict=True):
            theirs = [float(part[:5]) for part in text.split("(")[1:]]
            np.testing.assert_allclose(own.frequency[: len(theirs)], theirs, atol=6e-4)
    if name != "eur1k":
        pairs = ldjax.pair_ld(data)
        theirs = np.loadtxt(shared_data / f"peers/haploview/{name}.LD", skiprows=1, usecols=range(2, 7)).T
        np.testing.assert_array_equal([pairs.low, pairs.high], theirs[3:])
        np.testing.assert_allclose(
            [pairs.d_prime, pairs.lod / 10, pairs.r2], theirs[:3] / [[1], [10], [1]], atol=5.1e-4
        )


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="plink1.9 is not installed")
@pytest.mark.parametrize("panel", ["eur1k_train", "ceu20k"])
def test_unphased_blocks_equal_plink(request, examples, tmp_path, panel):
    folder = examples if panel == "eur1k_train" else request.getfixturevalue("shared_data") / "panels"
    path = folder / f"{panel}.vcf.gz"
    flags = "--blocks", "no-pheno-req", "--memory", "500", "--out", "theirs"
    subprocess.run(["plink1.9", "--vcf", path, *flags], cwd=tmp_path, check=True, capture_output=True)
    ldjax.blocks(path, tmp_path / "ours", ignore_phase=True, max_kb=200)
    assert (tmp_path / "ours.blocks.det").read_text() == (tmp_path / "theirs.blocks.det").read_text()


@given(seeds)
def test_block_haplotypes_are_counted_or_estimated(seed):
    def listed(**how):
        (found,) = block_haplotypes(mosaic(seed, 6, 200, **how), [np.arange(6)])
        return Counter(dict(zip(map(tuple, found.alleles.tolist()), found.frequency, strict=True)))

    counts = Counter(map(tuple, mosaic(seed, 6, 200).calls.reshape(6, -1).T.tolist()))
    assert listed() == pytest.approx({key: count / 400 for key, count in counts.items()})
    estimated = listed(phased=False, missing=0.03)
    assert max(abs(estimated[key] - count / 400) for key, count in counts.items()) < 0.05


@pytest.fixture
def odd(write_vcf):
    return write_vcf(
        "1 10 =a$x$ A C GT 0|1 0|0 0|0 1|1",
        "1 20 <b' G T GT 1|0 1|1 1|1 0|0",
        "1 30 c G T GT 0|0 0|0 0|0 0|0",
        "1 40 d G T,A GT 0|2 0|0 0|0 2|2",
        "2 41 e G T GT 0|1 0|0 0|0 1|1",
    )


def test_ld_command_gives_signs_alleles_and_na(cli, odd):
    def table(*options):
        return list(csv.DictReader(io.StringIO(cli("ld", odd, *options).out), dialect="excel-tab"))

    rows = table()
    assert len(rows) == 6
    assert [[row[k] for k in ("id_a", "allele_a", "allele_b", "r", "d", "method")] for row in rows[:3]] == [
        ["'=a$x$", "C", "T", "-1", "-0.234375", "counts"],
        ["'=a$x$", "C", "G", "NA", "NA", "counts"],
        ["'=a$x$", "C", "A", "1", "0.234375", "counts"],
    ]
    assert [row["method"] for row in table("--ignore-phase", "--min-r2", 1)] == ["em"] * 3
    assert [row["id_b"] for row in table("--max-kb", 0.01)] == ["<b'", "c", "d"]
    assert cli("ld", odd, "--format", "plink").out.splitlines()[1].split()[-3:] == ["<b'", "1", "1"]


def test_the_table_spells_the_returned_columns(tmp_path):
    data = mosaic(3, 300)
    pairs = ldjax.pair_ld(data)
    ldjax.pair_ld(data, tmp_path / "pairs.tsv")
    with (tmp_path / "pairs.tsv").open() as file:
        rows = list(csv.DictReader(file, dialect="excel-tab"))
    assert [int(row["position_b"]) for row in rows] == pairs.loci.position[pairs.second].tolist()
    for name in "haplotypes", "d", "d_prime", "low", "high", "r", "r2", "lod":
        written = [float(row[name].replace("NA", "nan")) for row in rows]
        np.testing.assert_allclose(written, getattr(pairs, name), rtol=5e-4 if name == "lod" else 5e-6)


@pytest.mark.parametrize("command", ["blocks", "tags"])
@pytest.mark.parametrize("prefix", ["-", "/dev/fd/1", "./", ".", ""])
def test_a_prefix_is_not_a_stream_or_a_folder(cli, odd, tmp_path, monkeypatch, command, prefix):
    monkeypatch.chdir(tmp_path)
    done = cli(command, odd, "-o", prefix)
    assert (done.status, "give a prefix" in done.err, list(tmp_path.iterdir())) == (1, True, [odd])


def test_a_full_disk_keeps_both_older_files_of_tags(odd, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    (tmp_path / "x.tags").write_text("older")
    monkeypatch.setattr(ldjax.Tags, "write", full)
    with pytest.raises(ldjax.InputError, match=r"x\.tags\.tsv: No space"):
        ldjax.tags(odd, tmp_path / "x")
    assert (tmp_path / "x.tags").read_text() == "older"


def test_block_files(cli, odd, tmp_path):
    assert cli("blocks", odd, "--rule", "four-gamete", "-o", tmp_path / "x").status == 0
    assert (tmp_path / "x.blocks.bed").read_text() == "1\t9\t40\tblock1\n"
    assert (tmp_path / "x.blocks.haplotypes.tsv").read_text().split()[3:] == [
        "1",
        "0.625",
        "A|T|G|G",
        "1",
        "0.375",
        "C|G|G|A",
    ]


@pytest.mark.parametrize("calls", ["0|1", "./.", "1", "0/1 1/1"])
@pytest.mark.parametrize("loci", [1, 2])
def test_the_least_data_works(cli, write_vcf, tmp_path, calls, loci):
    path = write_vcf(*(f"1 {at + 1} . A C GT {calls}" for at in range(loci)))
    assert len(cli("ld", path).out.splitlines()) == loci
    assert len(cli("tags", path).out.splitlines()) == loci + 1
    for rule in rules.RULES:
        assert cli("blocks", path, "--rule", rule, "-o", tmp_path / "x").status == 0
    assert ldjax.plot(path).axes


def test_ld_of_a_model_is_near_that_of_its_data():
    data = mosaic(1, 8, 300)
    ours, theirs = ldjax.pair_ld(ldjax.baseline(data, order=7)), ldjax.pair_ld(data)
    np.testing.assert_allclose(ours.r, theirs.r, atol=0.05)
    assert set(ours.method) == {"model"}


@given(seeds, st.sampled_from([0.5, 0.8, 1]))
def test_pairwise_tags_cover_every_locus_and_none_is_needless(seed, threshold):
    data = mosaic(seed, 20)
    found, x = ldjax.tags(data, r2=threshold), data.calls.reshape(20, -1)
    varies = np.flatnonzero(x.std(1))
    r2 = np.corrcoef(x[varies])[np.isin(varies, found.tags)] ** 2
    np.testing.assert_allclose(found.r2[varies], r2.max(0), atol=1e-9)
    covers = r2 >= threshold - 1e-9
    assert covers.any(0).all()
    assert (covers & (covers.sum(0) == 1)).any(1).all()


@given(seeds, st.integers(1, 8))
def test_the_best_tag_is_found_above_and_below_the_threshold(seed, budget):
    data = mosaic(seed, 150)
    found, x = ldjax.tags(data, r2=0.5, budget=budget), data.calls.reshape(150, -1)
    varies = np.flatnonzero(x.std(1))
    r2 = np.zeros((150, 150))
    r2[np.ix_(varies, varies)] = np.corrcoef(x[varies]) ** 2
    np.testing.assert_allclose(found.best_tag_r2[varies], r2[found.tags].max(0)[varies], atol=1e-9)
    some = varies[found.best_tag[varies] >= 0]
    np.testing.assert_allclose(r2[found.best_tag[some], some], found.best_tag_r2[some], atol=1e-9)


@pytest.mark.parametrize("method", ["pairwise", "model"])
def test_tags_obey_budget_force_and_exclude(examples, tmp_path, method):
    model = ldjax.baseline(examples / "eur1k_train.vcf.gz", order=3, region="20:1-1015000")
    names, test = model.loci.labels, examples / "eur1k_test.vcf.gz"
    free = ldjax.tags(model, method=method)
    assert len(free.tags) < 0.8 * len(names)
    assert free.r2.min() >= 0.8
    barred = [names[v] for v in free.tags if v]
    found = ldjax.tags(
        model, tmp_path / "x", method=method, budget=5, force=names[:1], exclude=barred, test=test
    )
    listed = (tmp_path / "x.tags").read_text().split()
    assert (len(listed), listed[0], set(listed) & set(barred)) == (5, names[0], set())
    np.testing.assert_allclose(found.test_r2[found.tags], 1, atol=1e-4)
    assert 0.4 < found.test_r2.mean() < 1
    with pytest.raises(ldjax.InputError, match="both forced and excluded"):
        ldjax.tags(model, force=names[:1], exclude=names[:2])


def test_figures_keep_names_as_text_and_refuse_early(cli, odd, tmp_path):
    assert "one contig" in cli("plot", odd, "-o", tmp_path / "x.png").err
    assert "suffix" in cli("plot", odd, "-o", tmp_path / "x.jpg").err
    with pytest.raises(ldjax.InputError, match="at most 5,000"):
        ldjax.plot(np.zeros((2, 5001), int))
    model = ldjax.baseline(odd)
    for suffix, magic in ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml"):
        figure = ldjax.plot(
            odd, tmp_path / f"x.{suffix}", region="1", model=model, rule="spine", title="$\\x$"
        )
        assert (tmp_path / f"x.{suffix}").read_bytes().startswith(magic)
    texts = {text.get_text(): text.get_parse_math() for axes in figure.axes for text in axes.texts}
    assert texts["=a$x$"] is False
    assert "1.00" in texts
    assert ldjax.plot(model, region="1:20-40").axes


@pytest.fixture
def exported(tmp_path):
    data = mosaic(2, 4, 50)
    model = ldjax.baseline(data, order=2)
    ldjax.export(model, tmp_path / "x.ld.par", format="ld.par")
    joint = np.exp(ldjax.score(model, np.array(list(np.ndindex(2, 2, 2, 2)))).log_likelihood).reshape(
        2, 2, 2, 2
    )
    return tmp_path / "x.ld.par", joint


def test_ld_par_factors_multiply_to_the_distribution(exported):
    path, joint = exported
    sizes, *lines = (line.split() for line in path.read_text().splitlines()[14:])
    factors = []
    for loci, table in zip(lines[::2], lines[1::2], strict=True):
        factors += np.array(table, float).reshape([int(sizes[int(v)]) for v in loci]), list(map(int, loci))
    np.testing.assert_allclose(np.einsum(*factors, range(4)), joint, atol=1e-9)


@pytest.mark.skipif("JPSGCS_JAR" not in os.environ, reason="JPSGCS_JAR does not name JPSGCS.jar")
def test_gene_drops_draws_from_the_model(exported, tmp_path):
    path, joint = exported
    (tmp_path / "in.ped").write_text("".join(f"1 {i} 0 0 0 0 0 1 1{' 1' * 8}\n" for i in range(1, 101)))
    command = ["java", "-cp", os.environ["JPSGCS_JAR"], "GeneDrops", path, "in.ped", "100", "out.ped"]
    subprocess.run(command, cwd=tmp_path, check=True)
    drawn, counts = np.loadtxt(tmp_path / "out.ped", int)[:, -8:].reshape(-1, 4, 2) - 1, np.zeros_like(joint)
    np.add.at(counts, tuple(drawn.swapaxes(0, 1)), 1)
    np.testing.assert_allclose(counts / 20_000, joint, atol=0.02)
