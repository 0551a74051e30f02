"""Laying people's genotypes on a model's loci."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.loci import Loci
from ldjax.panel.store import Store, block_loci
from ldjax.panel.verdicts import upper
from ldjax.shapes import Bool, Int


def gather(store: Store, sites: Int[np.ndarray, " sites"], people: slice = slice(None)) -> Genotypes:
    """Some sites in any order, however far apart. They have phase sets if any of the store's have."""
    order = np.argsort(sites, kind="stable")
    pieces = []
    for run in np.split(
        sites[order], np.flatnonzero(np.diff(sites[order] // block_loci(store.num_people))) + 1
    ):
        low, high = (int(run[0]), int(run[-1]) + 1) if len(run) else (0, 1)
        piece = store.take(slice(low, high), people)
        pieces.append(piece if len(run) == high - low else piece.take(run - low))
    found = Genotypes.joined(pieces)
    if store.has_phase_sets and found.phase_sets is None:
        found = replace(found, phase_sets=np.zeros(found.phased.shape, np.int32))
    return found.take(np.argsort(order)) if (np.diff(order) < 0).any() else found


def recoded(target: Genotypes, loci: Loci) -> Genotypes:
    """The same calls in the allele codes of `loci`, which has one for each site."""
    calls, exact = target.calls, not (target.loci.has_positions and loci.has_positions)
    if target.loci.alleles != loci.alleles:
        calls = calls.copy()
        for site, (ours, theirs) in enumerate(zip(target.loci.alleles, loci.alleles, strict=True)):
            if ours != theirs:
                if not exact:
                    ours, theirs = upper(ours), upper(theirs)
                codes = [theirs.index(allele) if allele in theirs else MISSING for allele in ours]
                calls[site] = np.array([*codes, ABSENT, MISSING], np.int8)[calls[site]]
    return replace(target, loci=loci, calls=calls)


class Typed(NamedTuple):
    """Calls at the sites that match a stretch of a model, in the model's order and their own allele codes."""

    genotypes: Genotypes
    row: Int[np.ndarray, " sites"]
    """Each site's locus in the stretch. A site outside it tells only of ploidy."""
    contig: Int[np.ndarray, " sites"]
    """As the model has it, like `position`."""
    position: Int[np.ndarray, " sites"]
    diploid: Bool[np.ndarray, " people"]
    """The ploidy on a contig without sites."""

    def inside(self, count: int) -> slice:
        """The sites at the first `count` loci."""
        return slice(*np.searchsorted(self.row, [0, count]).tolist())

    def laid_on(self, loci: Loci) -> Genotypes:
        """On all of the loci, in their allele codes, and missing where there is no site."""
        inside, shape = self.inside(len(loci)), (len(loci), self.genotypes.num_people)
        if len(rows := self.row[inside]) == len(loci):
            return recoded(self.genotypes.take(inside), loci)
        target = recoded(self.genotypes.take(inside), loci.take(rows))
        calls, phased = np.full((*shape, 2), MISSING, np.int8), np.zeros(shape, bool)
        haploid = self.genotypes.calls[:, :, 1] == ABSENT
        if haploid.any() or not self.diploid.all():
            # An untyped locus has the ploidy of the nearest typed one, as X changes ploidy along its length.
            for span in loci.contig_slices():
                here = np.flatnonzero(self.contig == loci.contig[span.start])
                typed = self.position[here]
                nearest = np.searchsorted((typed[1:] + typed[:-1]) / 2, loci.position[span])
                absent = haploid[here[nearest]] if len(here) else ~self.diploid
                calls[span, :, 1] = np.where(absent, np.int8(ABSENT), np.int8(MISSING))
        calls[rows], phased[rows] = target.calls, target.phased
        phase_sets = None
        if target.phase_sets is not None:
            phase_sets = np.zeros(shape, np.int32)
            phase_sets[rows] = target.phase_sets
        return Genotypes(loci, target.samples, calls, phased, phase_sets)
