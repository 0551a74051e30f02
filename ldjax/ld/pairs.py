"""D' between loci with any number of alleles, from phased haplotypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.seen_alleles import called_alleles
from ldjax.scores.packed import count_shared, packed_words

if TYPE_CHECKING:
    from jaxtyping import Float, Int8


def d_prime(
    left: Int8[np.ndarray, "left haplotypes"], right: Int8[np.ndarray, "right haplotypes"]
) -> Float[np.ndarray, "left right"]:
    """Give |D'| for every pair of a left and a right locus; NaN where one is monomorphic.

    Past two alleles it is Hedrick's: the mean over pairs of alleles, weighted by their frequencies.
    """
    m = left.shape[1]
    (rows, row_starts), (columns, column_starts) = _carriers(left), _carriers(right)
    both = count_shared(rows, columns).astype(float) / m
    p, q = np.bitwise_count(rows).sum(axis=1)[:, None] / m, np.bitwise_count(columns).sum(axis=1) / m
    d = both - p * q
    largest = np.where(d > 0, np.minimum(p * (1 - q), (1 - p) * q), np.minimum(p * q, (1 - p) * (1 - q)))
    weighted = p * q * np.divide(abs(d), largest, out=np.full(d.shape, np.nan), where=largest > 0)
    return np.minimum(np.add.reduceat(np.add.reduceat(weighted, row_starts), column_starts, axis=1), 1)


def d_prime_of_calls(alleles: Int8[np.ndarray, "loci slots"]) -> Float[np.ndarray, "loci loci"]:
    """Give |D'| among loci that may lack alleles: each pair uses the haplotypes that both have."""
    kinds, kind = np.unique(alleles >= 0, axis=0, return_inverse=True)
    found = np.full((len(alleles), len(alleles)), np.nan)
    for a, b in np.ndindex(len(kinds), len(kinds)):
        if (shared := kinds[a] & kinds[b]).any():
            left, right = (alleles[kind == k][:, shared] for k in (a, b))
            found[np.ix_(kind == a, kind == b)] = d_prime(left, right)
    return found


def _carriers(alleles: Int8[np.ndarray, "loci haplotypes"]) -> tuple[np.ndarray, np.ndarray]:
    """Pack the carriers of each allele that is seen into a row of bits. Also gives each locus's first row."""
    locus, allele = np.nonzero(called_alleles(alleles, int(alleles.max()) + 1))
    rows = packed_words(alleles[locus] == allele[:, None].astype(np.int8))
    return rows, np.searchsorted(locus, np.arange(len(alleles)))
