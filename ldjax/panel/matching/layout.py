"""Laying people's genotypes on a model's loci."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING, Genotypes
from ldjax.panel.ploidy import Ploidy
from ldjax.panel.store import Store, block_loci
from ldjax.panel.variants.loci import Loci

if TYPE_CHECKING:
    from jaxtyping import Int


def gather(store: Store, sites: Int[np.ndarray, " sites"], people: slice = slice(None)) -> Genotypes:
    """Any sites, in any order and with repeats. They have phase sets if any of the store's have."""
    order = np.argsort(sites, kind="stable")
    pieces = []
    for run in np.split(
        sites[order], np.flatnonzero(np.diff(sites[order] // block_loci(store.num_people))) + 1
    ):
        low, high = (int(run[0]), int(run[-1]) + 1) if len(run) else (0, 1)
        piece = store.take(slice(low, high), people)
        pieces.append(piece if np.array_equal(run, np.arange(low, high)) else piece.take(run - low))
    found = Genotypes.joined(pieces)
    if store.has_phase_sets and found.phase_sets is None:
        found = replace(found, phase_sets=np.zeros(found.phased.shape, np.int32))
    return found.take(np.argsort(order)) if (np.diff(order) < 0).any() else found


class Typed(NamedTuple):
    """Calls at the typed loci of a stretch of a model, in the model's order and allele codes."""

    genotypes: Genotypes
    row: Int[np.ndarray, " sites"]
    """Each site's locus in the stretch."""
    ploidy: Ploidy
    """Along the stretch."""

    def laid_on(self, loci: Loci) -> Genotypes:
        """On all of the loci, and missing where there is no site."""
        rows, shape = self.row, (len(loci), self.genotypes.num_people)
        if len(rows) == len(loci):
            return self.ploidy.marked(replace(self.genotypes, loci=loci))
        target = self.genotypes
        calls, phased = np.full((*shape, 2), MISSING, np.int8), np.zeros(shape, bool)
        calls[rows], phased[rows] = target.calls, target.phased
        phase_sets = None
        if target.phase_sets is not None:
            phase_sets = np.zeros(shape, np.int32)
            phase_sets[rows] = target.phase_sets
        return self.ploidy.marked(Genotypes(loci, target.samples, calls, phased, phase_sets))
