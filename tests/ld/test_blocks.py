from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_helpers import linked_panel

import ldjax
from ldjax.io.export.blocks import BlockBatch, write_blocks
from ldjax.io.inputs import read_data
from ldjax.ld import blocks
from ldjax.ld.block_selection import Candidates, best_cut
from ldjax.ld.haplotypes import Haplotypes
from ldjax.ld.pairs import d_prime, d_prime_of_calls
from ldjax.runtime.windows import Window

seeds = st.integers(0, 10**6)


def strong_blocks(pieces, earliest):
    """The best cut, with the runs in two windows."""
    runs, n = blocks.strong_runs(pieces, earliest), len(earliest)
    windows = [Window(0, 0, n // 2, n // 2), Window(0, n // 2, n, n)]
    found = (Candidates(runs[:, (runs[1] >= w.start) & (runs[1] < w.stop)], True) for w in windows)
    return [range(block[0], block[-1] + 1) for block in best_cut(windows, found)]


def plain_d_prime(x, y):
    if len(set(x)) == 1 or len(set(y)) == 1:
        return np.nan
    total = 0
    for a in set(x):
        for b in set(y):
            p, q = np.mean(x == a), np.mean(y == b)
            d = np.mean((x == a) & (y == b)) - p * q
            total += (
                p * q * abs(d) / (min(p * (1 - q), (1 - p) * q) if d > 0 else min(p * q, (1 - p) * (1 - q)))
            )
    return total


@given(seeds)
def test_d_prime_equals_a_plain_version(seed):
    x = linked_panel(seed, [2, 3, 1, 2, 5]).alleles
    np.testing.assert_allclose(
        d_prime(x[:3], x), [[plain_d_prime(a, b) for b in x] for a in x[:3]], atol=1e-12
    )


def test_d_prime_of_calls_uses_the_haplotypes_that_both_loci_have():
    x = linked_panel(0, [2, 3, 2, 2]).alleles
    x[1:3, :10], x[3, 30:] = -2, -1
    expected = [[plain_d_prime(*np.array([a, b])[:, (a >= 0) & (b >= 0)]) for b in x] for a in x]
    np.testing.assert_allclose(d_prime_of_calls(x), expected, atol=1e-12)


def test_d_prime_equals_haploview(shared_data):
    panel = read_data(shared_data / "segments" / "enr131.vcf.gz")
    ours, index = d_prime(panel.alleles, panel.alleles), panel.loci.ids.index
    rows = [line.split() for line in (shared_data / "peers/haploview/enr131.LD").read_text().splitlines()[1:]]
    assert len(rows) == 300
    np.testing.assert_allclose(
        [ours[index(r[0]), index(r[1])] for r in rows], [float(r[2]) for r in rows], atol=6e-4
    )


@given(seeds, st.integers(1, 8))
def test_strong_blocks_are_the_best_of_all_cuts(seed, span):
    x = linked_panel(seed, [2, 2, 3, 2, 1, 2, 2, 2], noise=0.1).alleles
    ld = np.nan_to_num(d_prime(x, x), nan=0.8)

    def total(runs):
        means = {run: np.mean([ld[pair] for pair in combinations(run, 2)]) for run in runs if len(run) > 1}
        return sum((len(run) - 1) * mean if mean > 0.8 - 1e-9 else -np.inf for run, mean in means.items())

    every = [
        [range(*ends) for ends in pairwise([0, *cuts, 8])]
        for k in range(8)
        for cuts in combinations(range(1, 8), k)
    ]
    found = strong_blocks([x[:3], x[3:]], np.maximum(np.arange(8) - span + 1, 0))
    assert all(2 <= len(run) <= span for run in found)
    assert total(found) == pytest.approx(max(total(runs) for runs in every if max(map(len, runs)) <= span))


def test_a_block_is_whole_across_chunks_and_no_longer_than_the_limit():
    patterns = np.int8([[0, 0, 1, 1], [0, 1, 0, 1]])
    x = patterns[[0] * 100 + [1] * 200 + [0] * 300]
    found = strong_blocks([x[:450], x[450:]], np.zeros(600, int))
    assert found[:2] == [range(100), range(100, 300)]
    assert len(found) == 4
    assert sum(map(len, found[2:])) == 300
    assert max(map(len, found)) <= blocks.MAX_LOCI


def test_files_are_laid_out_as_plink_does(shared_data, examples, tmp_path):
    theirs, loci = shared_data / "peers/plink/eur1k.blocks", read_data(examples / "eur1k_train.vcf.gz").loci
    members = [
        np.array([loci.ids.index(name) for name in line.split()[1:]])
        for line in theirs.read_text().splitlines()
    ]
    none = Haplotypes(np.zeros((0, 0)), np.zeros(0))
    batches = (BlockBatch(loci, loci.labels, some, [none] * len(some)) for some in (members[:5], members[5:]))
    write_blocks(tmp_path / "ours", batches)
    assert (tmp_path / "ours.blocks").read_text() == theirs.read_text()
    assert (tmp_path / "ours.blocks.det").read_text() == theirs.with_suffix(".blocks.det").read_text()


@pytest.fixture
def two_blocks(write_vcf):
    """Two independent groups of proxies, a monomorphic site, and one more proxy on another contig."""
    first, second = ["0|0", "0|1", "1|1", "1|0"] * 5, ["0|0", "0|0", "0|0", "0|0", "1|1"] * 4
    rows = [first, first, ["0|0"] * 20, first, second, second, second]
    sites = ["1 1000", "1 2000", "1 2500", "1 9000", "1 10000", "1 11000", "2 11500"]
    return write_vcf(
        *(
            f"{site} s{i} A C GT {' '.join(row)}"
            for i, (site, row) in enumerate(zip(sites, rows, strict=True))
        )
    )


def test_blocks_command(cli, two_blocks, tmp_path):
    def listed(source, *options):
        assert cli("blocks", source, "--rule", "network", "-o", tmp_path / "out", *options).status == 0
        return (tmp_path / "out.blocks").read_text().splitlines()

    assert listed(two_blocks) == ["* s0 s1 s3", "* s4 s5"]
    assert listed(two_blocks, "--max-kb", 5) == ["* s0 s1", "* s4 s5"]
    assert listed(two_blocks, "--prune", 0) == ["* s0 s1", "* s4 s5"]
    ldjax.fit_network(two_blocks, tmp_path / "model.h5")
    assert listed(tmp_path / "model.h5", "--region", "1:2000-10000") == ["* s1 s3"]
    assert listed(tmp_path / "model.h5", "--region", "1:9500-", "--prune", 0) == ["* s4 s5"]
    assert listed(tmp_path / "model.h5", "--window", 2) == ["* s0 s1 s3", "* s4 s5"]
    assert listed(tmp_path / "model.h5") == ["* s0 s1 s3", "* s4 s5"]

    for options, cause in (
        (["--rule", "other"], "rule must be"),
        (["--rule", "network", "--max-kb", 0], "max_kb"),
        (["--rule", "network", "--prune", 25], "quantile"),
        (["--rule", "network", "--region", "2:1-5"], "no loci in region"),
        (["--rule", "network", "--window", 0], "window must be"),
        (["--rule", "spine"], "needs genotypes"),
    ):
        done = cli("blocks", tmp_path / "model.h5", "-o", tmp_path / "out", *options)
        assert done.status == 1
        assert cause in done.err
    assert (tmp_path / "out.blocks").read_text() == "* s0 s1 s3\n* s4 s5\n"


def test_both_rules_find_the_two_blocks_of_the_paper(shared_data):
    model = ldjax.fit_network(shared_data / "segments" / "enm010.vcf.gz")
    for prune in None, 0, 0.25, 0.5:
        found = ldjax.blocks(model, rule="network", prune=prune).members
        assert [block.tolist() for block in found] == [list(range(8)), list(range(8, 15))]
