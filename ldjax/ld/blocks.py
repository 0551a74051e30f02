"""Cutting a chromosome into blocks."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Int, Int8

from ldjax.ld.pairs import d_prime
from ldjax.panel import Loci

STRONG = 0.8
"""The D' that Haploview's spine calls strong."""
MAX_LOCI = 256
"""The longest block."""
_CHUNK = 128


def earliest_starts(loci: Loci, max_bp: float) -> Int[np.ndarray, " loci"]:
    """For each locus, the first that may share a block with it: on its contig, and within `max_bp`."""
    return np.concatenate(
        [
            part.start + np.searchsorted(loci.position[part], loci.position[part] - max_bp)
            for part in loci.contig_slices()
        ]
    )


def strong_blocks(
    alleles: Iterable[Int8[np.ndarray, "some haplotypes"]], earliest: Int[np.ndarray, " loci"]
) -> list[range]:
    """The best cut into runs whose pairs have a mean D' of STRONG or more; runs of one locus are left out.

    A run of `k` loci is worth `k - 1` times its mean D', so it takes in a locus only if that dilutes it
    little. The loci come in pieces, in map order. Of cuts that tie, the one with the shorter run is taken.
    """
    best, start = np.zeros(len(earliest) + 1), np.zeros(len(earliest) + 1, int)
    inside = np.zeros(len(earliest))  # the sum of D' for the run from each locus up to the current one
    for locus, row in enumerate(_rows(alleles)):
        first = max(int(earliest[locus]), locus - MAX_LOCI + 1)
        inside[first:locus] += np.cumsum(row[::-1][: locus - first])[::-1]
        size = np.arange(locus + 1 - first, 0, -1)
        worth = 2 * inside[first : locus + 1] / size
        totals = np.where(worth >= STRONG * (size - 1) - 1e-9, best[first : locus + 1] + worth, -np.inf)[::-1]
        start[locus + 1], best[locus + 1] = locus - totals.argmax(), totals.max()
    runs, stop = [], len(earliest)
    while stop:
        runs.append(range(start[stop], stop))
        stop = start[stop]
    return [run for run in reversed(runs) if len(run) > 1]


def _rows(alleles: Iterable[np.ndarray]) -> Iterator[Float[np.ndarray, " earlier"]]:
    """For each locus, D' with those just before it. A pair that has none neither makes nor breaks a block."""
    recent = None
    for piece in alleles:
        for at in range(0, len(piece), _CHUNK):
            new = piece[at : at + _CHUNK]
            recent = new if recent is None else np.concatenate([recent[-MAX_LOCI:], new])
            for end, row in enumerate(
                np.nan_to_num(d_prime(new, recent), nan=STRONG), len(recent) - len(new)
            ):
                yield row[:end]
