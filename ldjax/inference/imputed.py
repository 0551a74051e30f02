"""The results of imputation, and their parts for some loci or some people."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel import Genotypes, Loci

if TYPE_CHECKING:
    from jaxtyping import Float, Int


@dataclass(frozen=True, eq=False)
class Imputed:
    """What `impute` returns: genotypes and dosages at every locus of a model.

    Attributes:
        genotypes: The called alleles as given, and the likeliest allele for each missing one. Imputed calls
            are phased for people whose phase was all known. Only the Y of someone who has none stays missing.
        dosage: ALT alleles x people: the expected number of copies, or NaN on a Y that someone lacks.
        frequency: Each ALT allele's frequency among these people.
        r2: Each ALT allele's estimated squared correlation with the truth, as Beagle's DR2.
        alt_start: Locus `v` has the ALT alleles `alt_start[v]` up to `alt_start[v + 1]`. For SNPs, row `v`.

    Examples:
        >>> imputed = ldjax.impute("model.h5", "target.vcf.gz")
        >>> imputed.dosage.shape == (len(imputed.r2), imputed.genotypes.num_people)
        True
    """

    genotypes: Genotypes
    dosage: Float[np.ndarray, "alts people"]
    frequency: Float[np.ndarray, " alts"]
    r2: Float[np.ndarray, " alts"]
    alt_start: Int[np.ndarray, " loci+1"]

    def __repr__(self) -> str:
        return (
            f"Imputed({self.genotypes.num_people:,} people, {len(self.genotypes.loci):,} loci, "
            f"{np.count_nonzero(self.r2 >= 0.8):,} of {len(self.r2):,} ALT alleles with r2 >= 0.8)"
        )


class DosageSums(NamedTuple):
    """Sums over people from which allele frequencies and r2 follow. Those of different people add up."""

    moments: Float[np.ndarray, "5 alts"]
    """Sums over lanes of the dosage d and the number of copies c, then of d d, d c and c c."""
    alleles: Int[np.ndarray, "2 loci"]
    """Above 0 where any was called, and where any was missing."""

    @classmethod
    def added(cls, parts: Sequence[DosageSums]) -> DosageSums:
        return cls(*(np.sum(arrays, axis=0) for arrays in zip(*parts, strict=True)))

    def quality(self, loci: Loci) -> tuple[Float[np.ndarray, " alts"], Float[np.ndarray, " alts"]]:
        """Give each ALT allele's frequency, and its r2: the dosages' variance over that of true alleles."""
        dose, copies, dose_squared, dose_by_copies, copies_squared = self.moments
        frequency = dose / np.maximum(copies, 1)
        spread = dose_squared - 2 * frequency * dose_by_copies + frequency**2 * copies_squared
        most = copies * frequency * (1 - frequency)
        typed = np.repeat(self.alleles[1] == 0, loci.num_alleles - 1)
        return frequency, np.where(typed, most > 0, np.clip(spread / np.maximum(most, 1e-12), 0, 1))


class Posterior(NamedTuple):
    """The imputed genotypes and dosages of one window and some people, to be joined into an `Imputed`."""

    genotypes: Genotypes
    dosage: Float[np.ndarray, "alts people"]
    sums: DosageSums

    def take(self, span: slice) -> Posterior:
        alts = slice(*alt_starts(self.genotypes.loci)[[span.start, span.stop]])
        sums = DosageSums(self.sums.moments[:, alts], self.sums.alleles[:, span])
        return Posterior(self.genotypes.take(span), self.dosage[alts], sums)

    def imputed(self) -> Imputed:
        loci = self.genotypes.loci
        return Imputed(self.genotypes, self.dosage, *self.sums.quality(loci), alt_starts(loci))

    @classmethod
    def joined(cls, windows: Sequence[Sequence[Posterior]]) -> Posterior:
        """Join consecutive windows, each of which is a list of parts for consecutive people."""
        parts = [cls._side_by_side(blocks) for blocks in windows]
        if len(parts) == 1:
            return parts[0]
        sums = (np.concatenate(arrays, axis=1) for arrays in zip(*(part.sums for part in parts), strict=True))
        genotypes = Genotypes.joined([part.genotypes for part in parts])
        return cls(genotypes, np.concatenate([part.dosage for part in parts]), DosageSums(*sums))

    @classmethod
    def _side_by_side(cls, blocks: Sequence[Posterior]) -> Posterior:
        if len(blocks) == 1:
            return blocks[0]
        parts = [block.genotypes for block in blocks]
        sets = [part.phase_sets for part in parts if part.phase_sets is not None]
        genotypes = Genotypes(
            parts[0].loci,
            tuple(name for part in parts for name in part.samples),
            np.hstack([part.calls for part in parts]),
            np.hstack([part.phased for part in parts]),
            np.hstack(sets) if sets else None,
        )
        return cls(
            genotypes, np.hstack([b.dosage for b in blocks]), DosageSums.added([b.sums for b in blocks])
        )


def alt_starts(loci: Loci) -> Int[np.ndarray, " loci+1"]:
    """Give the row of each locus's first ALT allele, and then the number of rows."""
    return np.concatenate([[0], np.cumsum(loci.num_alleles - 1)])
