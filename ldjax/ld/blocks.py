"""The block rule for Bayesian networks: runs of loci whose mean D' is strong. Others are in `rules`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ldjax.ld.pairs import d_prime

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Int8

STRONG = 0.8
"""The D' that Haploview's spine calls strong."""
MAX_LOCI = 256
"""The longest block."""
_TILE = 128


def earliest_starts(
    contig: Int[np.ndarray, " loci"], position: Int[np.ndarray, " loci"], max_bp: float
) -> Int[np.ndarray, " loci"]:
    """For each locus, find the first that may share a block with it: on its contig, within `max_bp`."""
    bounds = pairwise([0, *(np.flatnonzero(np.diff(contig)) + 1), len(contig)])
    return np.concatenate([a + np.searchsorted(position[a:b], position[a:b] - max_bp) for a, b in bounds])


def strong_runs(
    alleles: Iterable[Int8[np.ndarray, "some haplotypes"]], earliest: Int[np.ndarray, " loci"]
) -> Float[np.ndarray, "3 runs"]:
    """Give the first locus, last locus and worth of each run whose mean D' is `STRONG` or more.

    A run of `k` loci is worth `k - 1` times its mean D', so it takes in a locus only if that dilutes it
    little. The loci come in pieces, in map order; the runs go by last locus, the shortest first.
    """
    runs: list[np.ndarray] = [np.zeros((3, 0))]
    inside = np.zeros(len(earliest))  # the sum of D' for the run from each locus up to the current one
    for locus, row in enumerate(_rows(alleles)):
        first = max(int(earliest[locus]), locus - MAX_LOCI + 1)
        inside[first:locus] += np.cumsum(row[::-1][: locus - first])[::-1]
        back = np.arange(1, locus + 1 - first)
        worth = 2 * inside[locus - back] / (back + 1)
        runs.append(np.array([locus - back, 0 * back + locus, worth])[:, worth >= STRONG * back - 1e-9])
    return np.hstack(runs)


def _rows(alleles: Iterable[np.ndarray]) -> Iterator[Float[np.ndarray, " earlier"]]:
    """Yield each locus's D' with those just before it. An undefined D' is `STRONG`, which is neutral."""
    recent = None
    for piece in alleles:
        for at in range(0, len(piece), _TILE):
            new = piece[at : at + _TILE]
            recent = new if recent is None else np.concatenate([recent[-MAX_LOCI:], new])
            rows = np.nan_to_num(d_prime(new, recent), nan=STRONG)
            yield from (row[:end] for end, row in enumerate(rows, len(recent) - len(new)))
