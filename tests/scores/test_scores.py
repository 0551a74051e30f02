"""Counts and penalised likelihood against plain NumPy."""

from collections import Counter

import jax
import numpy as np
import plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldjax.markov import pairs
from ldjax.scores.cells import seen_cells
from ldjax.scores.counting import count_cells, pack, relabel
from ldjax.scores.families import family_scores
from ldjax.scores.likelihood import graph_score

seeds = st.integers(0, 2**32 - 1)
scores_on_device = jax.jit(family_scores)


def random_families(rng, loci, slots, count=70):
    chosen = np.array([rng.permutation(loci)[: slots + 1] for _ in range(count)], np.int32)
    chosen[:, 1:][np.arange(slots) >= rng.integers(0, slots + 1, (count, 1))] = -1
    return chosen[:, 0], chosen[:, 1:]


@pytest.mark.parametrize(
    ("haplotypes", "planes"), [(1, 2), (31, 3), (129, 5), (600, 6), (1025, 5), (1100, 9), (1024, 7)]
)
def test_cells_are_counted(haplotypes, planes):
    codes = np.random.default_rng(haplotypes).integers(0, 2, (planes, haplotypes), np.int8)
    rows = np.stack([np.arange(planes), np.arange(planes)[::-1]], axis=1)
    counts = jax.jit(count_cells)(pack(codes), rows)
    for table, order in zip(counts.T, rows.T, strict=True):
        assert (
            table.tolist() == np.bincount(2 ** np.arange(planes) @ codes[order], minlength=2**planes).tolist()
        )


@pytest.mark.parametrize("most_alleles", [2, 5])
@settings(max_examples=15)
@given(seed=seeds, haplotypes=st.integers(60, 128), alpha=st.floats(0, 5))
def test_families_score_a_clique_less_its_separator(most_alleles, seed, haplotypes, alpha):
    rng = np.random.default_rng(seed)
    alleles = plain.linked_alleles(
        seed, 12, haplotypes, [most_alleles, *rng.integers(1, most_alleles + 1, 11)]
    )
    child, parents = random_families(rng, 12, 3)
    data = pack(relabel(alleles))
    floor = np.full(len(child), -np.inf, np.float32)
    found = scores_on_device(
        data, np.float32(alpha), child, np.where(parents < 0, data.none, parents).T, floor
    )
    expected = [
        plain.h(alleles, [v, *row[row >= 0]], alpha) - plain.h(alleles, row[row >= 0], alpha)
        for v, row in zip(child, parents, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-3)


def test_only_families_below_their_floor_are_skipped():
    data = pack(relabel(plain.linked_alleles(0, 12, 100)))
    child, parents = random_families(np.random.default_rng(0), 12, 3)
    arguments = data, np.float32(9), child, np.where(parents < 0, data.none, parents).T
    full = np.asarray(scores_on_device(*arguments, np.full(len(child), -np.inf, np.float32)))
    pruned = np.asarray(scores_on_device(*arguments, np.full(len(child), -50, np.float32)))
    skipped = np.isinf(pruned)
    assert skipped.any() and (full[skipped] < -50).all()
    assert (pruned[~skipped] == full[~skipped]).all()


@pytest.mark.parametrize("levels", [2, [2, 1, 3, 5, 2, 4, 2]])
def test_pair_gains(levels):
    alleles, locus = plain.linked_alleles(1, 7, 101, levels), np.arange(7)
    found = pairs.gains(pack(relabel(alleles)), 1.5, locus, locus)
    for u, v in zip(*np.triu_indices(7, 1), strict=True):
        gain = plain.h(alleles, [u, v], 1.5) - plain.h(alleles, [u], 1.5) - plain.h(alleles, [v], 1.5)
        assert found[u, v] == pytest.approx(gain, abs=1e-3)
        assert found[v, u] == pytest.approx(gain, abs=1e-3)


@given(seed=seeds, haplotypes=st.integers(1, 70))
def test_a_graph_scores_the_same_however_the_data_is_written(seed, haplotypes):
    rng = np.random.default_rng(seed)
    alleles = plain.linked_alleles(seed, 9, haplotypes, rng.integers(1, 6, 9))
    parents = np.full((9, 3), -1)
    for locus in range(1, 9):
        host = rng.integers(locus)
        clique = [host, *parents[host][parents[host] >= 0]]
        kept = rng.permutation(clique)[: rng.integers(4)]
        parents[locus, : len(kept)] = kept
    expected = plain.scorer(alleles, 2.0)(plain.graph_of(parents))
    renamed = np.array([rng.permutation(7)[row] for row in alleles])[:, rng.permutation(haplotypes)]
    assert graph_score(plain.panel_of(alleles), parents, 2.0) == pytest.approx(expected)
    assert graph_score(plain.panel_of(renamed), parents, 2.0) == pytest.approx(expected)


@given(st.integers(0, 2**32 - 1), st.integers(1, 200), st.sampled_from([2, 3]))
def test_the_cells_that_are_seen_are_those_of_a_plain_count(seed, haplotypes, most):
    rng = np.random.default_rng(seed)
    alleles = rng.integers(rng.choice([1, 2, 2, most], (12, 1)), size=(12, haplotypes)).astype(np.int8)
    others = (np.arange(12)[:, None] + rng.permutation(11) + 1) % 12
    parents = np.where(np.arange(11) < rng.integers(12, size=(12, 1)), others, -1)
    start, seen, counts = seen_cells(alleles, parents)
    for locus, family in enumerate(parents):
        columns = [*(alleles[p] if p >= 0 else 0 * alleles[0] for p in family), alleles[locus]]
        cells = slice(*start[locus : locus + 2])
        found = zip(map(tuple, np.roll(seen[cells], -1, axis=1)), counts[cells], strict=True)
        assert list(found) == sorted(Counter(zip(*columns, strict=True)).items())
