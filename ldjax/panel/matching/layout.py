"""Fetching a target's calls by site, and laying them on all of a model's loci, typed or not."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING, Genotypes
from ldjax.panel.ploidy import Ploidy
from ldjax.panel.store import Store, block_loci
from ldjax.panel.variants.loci import Loci
from ldjax.panel.variants.locus_map import take_scattered

if TYPE_CHECKING:
    from jaxtyping import Int


def gather(store: Store, sites: Int[np.ndarray, " sites"], people: slice = slice(None)) -> Genotypes:
    """Fetch the genotypes at any sites, in any order and with repeats."""
    found = take_scattered(partial(store.take, people=people), sites, block_loci(store.num_people))
    if store.has_phase_sets and found.phase_sets is None:
        found = replace(found, phase_sets=np.zeros(found.phased.shape, np.int32))
    return found


class TypedCalls(NamedTuple):
    """Calls at the typed loci of a segment of a model, in the model's order and allele codes."""

    genotypes: Genotypes
    row: Int[np.ndarray, " sites"]
    """Each site's locus in the segment."""
    ploidy: Ploidy
    """Each person's ploidy along the segment."""

    def laid_on(self, loci: Loci) -> Genotypes:
        """The genotypes at all of the segment's `loci`, missing where the target has no site."""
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
