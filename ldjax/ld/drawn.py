"""Haplotypes drawn from a model, from which its LD is measured as a panel's would be."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.simulation import simulate
from ldjax.ld.markers import Markers, from_haplotypes
from ldjax.model.model import Model

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8

DRAWS = 2**14
"""The standard error of r is then about 0.008."""
BLOCK_DRAWS = 2**13
"""A D' between common alleles is then known to about 0.02."""


def varying(model: Model) -> Bool[np.ndarray, " loci"]:
    """Mark the loci that showed more than one allele in the model's panel."""
    own, count = model.best.cell_alleles[:, 0], len(model.loci)
    locus, one = model.best.cell_locus, np.zeros(count, np.int8)
    one[locus] = own
    return np.bincount(locus, own != one[locus], count) > 0


def draws(
    model: Model, index: Int[np.ndarray, " kept"], count: int, seed: int
) -> Iterator[Int8[np.ndarray, "some haplotypes"]]:
    """Draw `count` haplotypes, and give their alleles at the loci of `index`, a few loci at a time."""
    done = 0
    for piece in simulate(model, count, seed) if len(index) else ():
        here = index[slice(*np.searchsorted(index, [done, done + len(piece)]))]
        if len(here):
            yield piece if len(here) == len(piece) else piece[here - done]
        if (done := done + len(piece)) > index[-1]:
            return


def drawn_markers(model: Model, index: Int[np.ndarray, " kept"], seed: int) -> Markers:
    """Pack `DRAWS` drawn haplotypes at the loci of `index`, for counting pairs."""
    return from_haplotypes(model.loci.take(index), draws(model, index, DRAWS, seed))
