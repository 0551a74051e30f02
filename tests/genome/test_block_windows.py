"""Tiny windows against one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_helpers import mosaic

import ldjax
from ldjax.genome import block_windows, ld_source
from ldjax.genome.ld_source import LdSource
from ldjax.io.export.blocks import block_paths
from ldjax.ld.block_selection import Candidates, longest_first
from ldjax.ld.haplotypes import block_haplotypes
from ldjax.ld.rules import RULES
from ldjax.model.stored import StoredModel
from ldjax.runtime.windows import overlapping

seeds = st.integers(0, 10**6)


def untidy(seed, sets=False):
    """Three contigs, half calls, haploid calls, monomorphic loci, shared IDs, and a few unphased calls."""
    rng = np.random.default_rng(seed)
    data = mosaic(seed, 150, 30, phased=rng.random((30, 150)) < 0.99, missing=0.05)
    data.calls[rng.random(150) < 0.1] = 0
    data.calls[100:, :10, 1] = -2
    contig, ids = np.repeat([0, 1, 2], [90, 1, 59]), tuple(f"rs{v % 120}" for v in range(150))
    loci = replace(data.loci, contig_names=("1", "2", "X"), contig=contig, ids=ids)
    phase_sets = np.arange(150, dtype=np.int32)[:, None].repeat(30, 1) // 40 if sets else None
    return replace(data, loci=loci, phase_sets=phase_sets)


def written(data, prefix, **options):
    ldjax.blocks(data, prefix, **options)
    return [Path(path).read_text() for path in block_paths(prefix)]


@given(seeds, st.integers(1, 40))
def test_the_choice_among_candidates_is_that_of_one_greedy_pass(seed, size):
    rng = np.random.default_rng(seed)
    last = rng.integers(1, 80, 60)
    first, worth = np.maximum(last - rng.integers(1, 9, 60), 0), rng.integers(6, size=60)
    used, expected = set(), []
    for _, a, b in sorted(zip(worth, first, last, strict=True), reverse=True):
        if used.isdisjoint(run := range(a, b + 1)):
            used.update(run)
            expected.append(list(run))
    windows = overlapping(80, size, 8)
    found = (
        Candidates(
            np.array([first - w.low, last - w.low, worth])[:, (last >= w.start) & (last < w.stop)], True
        )
        for w in windows
    )
    assert [block.tolist() for block in longest_first(windows, found)] == sorted(expected)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("seed", "max_kb"), [(0, 6), (1, 25), (2, float("inf"))])
def test_the_files_do_not_depend_on_the_window(tmp_path, rule, seed, max_kb):
    data = untidy(seed, sets=seed == 2)
    whole = written(data, tmp_path / "one", rule=rule, max_kb=max_kb)
    assert len(whole[0].splitlines()) > 3
    for window in 4, 37:
        assert written(data, tmp_path / "many", rule=rule, max_kb=max_kb, window=window) == whole
    assert len(list(tmp_path.iterdir())) == 10


def test_a_spine_that_never_forgets_its_start_is_exact():
    """Among perfect proxies, each block ends one reach after the last."""
    data = np.tile([[0], [1]], (5, 60))
    found = ldjax.blocks(data, rule="spine", max_kb=0.006, window=10).members
    assert [(block[0], block[-1]) for block in found] == [(v, min(v + 6, 59)) for v in range(0, 60, 7)]


def test_a_failed_run_keeps_the_old_files_and_resumes(tmp_path, monkeypatch):
    data, options = untidy(0), {"rule": "four-gamete", "max_kb": 20, "window": 30}
    whole = written(data, tmp_path / "x", **options)
    with monkeypatch.context() as patch:
        patch.setattr(LdSource, "labels", lambda self, span: 1 / (span.start < 60) and ("a",) * 99)
        with pytest.raises(ZeroDivisionError):
            ldjax.blocks(data, tmp_path / "x", **options)
    assert [Path(path).read_text() for path in block_paths(tmp_path / "x")] == whole
    monkeypatch.setattr(block_windows, "four_gamete", None)
    assert written(data, tmp_path / "x", **options) == whole


def test_phase_sets_do_not_put_unphased_calls_in_phase():
    data = mosaic(1, 6, 100, phased=False)
    data.calls[:, ::2] = np.sort(data.calls[:, ::2])
    with_sets = replace(data, phase_sets=np.zeros(data.phased.shape, np.int32))
    (plain,), (other,) = (block_haplotypes(each, [np.arange(6)]) for each in (data, with_sets))
    np.testing.assert_array_equal(other.frequency, plain.frequency)


def test_pairs_do_not_depend_on_the_window(tmp_path, monkeypatch):
    def results():
        ldjax.pair_ld(untidy(0), tmp_path / "pairs.tsv", max_kb=15)
        pairs = ldjax.pair_ld(untidy(0), max_kb=15)
        return (tmp_path / "pairs.tsv").read_text(), pairs.first, pairs.second, pairs.counted, pairs.d

    whole = results()
    monkeypatch.setattr(LdSource, "window_size", lambda *_: 16)
    np.testing.assert_equal(results(), whole)


def test_a_region_of_a_model_is_read_alone_and_has_its_ld(tmp_path, monkeypatch):
    data = mosaic(1, 400, 200)
    path, take, spans = tmp_path / "model.h5", StoredModel.take, []
    ldjax.baseline(data, path, order=4)
    monkeypatch.setattr(ld_source, "_MODEL_FLANK", 30)
    monkeypatch.setattr(
        StoredModel, "take", lambda *given, **how: spans.append(given[:2]) or take(*given, **how)
    )
    region = f"1:{data.loci.position[200]}-{data.loci.position[204]}"
    np.testing.assert_allclose(
        ldjax.pair_ld(path, region=region).r, ldjax.pair_ld(data, region=region).r, atol=0.08
    )
    assert len(ldjax.tags(path, region=region).loci) == 5
    assert ldjax.plot(path, region=region).axes
    assert ldjax.plot(data, region=region, model=path).axes
    assert {(span.start, span.stop) for whole, span in spans if len(whole) == 400} == {(170, 235), (200, 205)}
