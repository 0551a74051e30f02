"""Haplotypes drawn from a model, which stand for it in statistics of many loci."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int, Int8

from ldjax.ld.markers import Markers, from_haplotypes
from ldjax.model.model import Model
from ldjax.model.simulate import simulate

DRAWS = 2**14
"""The standard error of r is then about 0.008."""


def varying(model: Model) -> Bool[np.ndarray, " loci"]:
    """Which loci showed more than one allele in the model's data."""
    own, starts = model.best.cell_alleles[:, 0], model.best.cell_start[:-1]
    return np.minimum.reduceat(own, starts) < np.maximum.reduceat(own, starts)


def draws(
    model: Model, index: Int[np.ndarray, " kept"], count: int, seed: int
) -> Iterator[Int8[np.ndarray, "some haplotypes"]]:
    """Some loci, a few at a time. Those that were monomorphic stay so, although the model smooths them."""
    varies, only, done = varying(model), model.best.cell_alleles[model.best.cell_start[:-1], 0], 0
    for piece in simulate(model, count, seed) if len(index) else ():
        here = index[slice(*np.searchsorted(index, [done, done + len(piece)]))]
        if len(here):
            yield np.where(varies[here, None], piece[here - done], only[here, None])
        if (done := done + len(piece)) > index[-1]:
            return


def drawn_markers(model: Model, index: Int[np.ndarray, " kept"], seed: int) -> Markers:
    return from_haplotypes(model.loci.take(index), draws(model, index, DRAWS, seed))
