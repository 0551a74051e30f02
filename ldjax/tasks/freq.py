"""The commonest haplotypes over some loci."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, Int8

from ldjax.checks import check_whole
from ldjax.errors import InputError
from ldjax.io.output import PathLike, check_output, write_table
from ldjax.model.frequencies import commonest
from ldjax.notices import notice
from ldjax.panel import ABSENT, Genotypes, Loci
from ldjax.panel.lookup import find_loci
from ldjax.panel.matching import match
from ldjax.panel.region import loci_in_region
from ldjax.tasks.inputs import ModelSource, Names, Source, as_model, as_names, read_genotypes

MAX_TOP = 1000


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Haplotypes, commonest first."""

    snps: tuple[str, ...]
    alleles: tuple[tuple[str, ...], ...]
    """The alleles of each SNP, REF first."""
    haplotypes: Int8[np.ndarray, "found snps"]
    """Index into `alleles`."""
    log_frequency: Float[np.ndarray, " found"]
    observed: Int[np.ndarray, " found"] | None = None
    """How often the data shows each, among `num_observed` haplotypes."""
    num_observed: int = 0

    @property
    def frequency(self) -> Float[np.ndarray, " found"]:
        return np.exp(self.log_frequency)

    @property
    def remainder(self) -> float:
        """The frequency of all other haplotypes together."""
        return max(0.0, 1 - float(self.frequency.sum()))

    def spelt(self) -> list[list[str]]:
        """The haplotypes with their alleles written out."""
        return [
            [names[a] for names, a in zip(self.alleles, row, strict=True)] for row in self.haplotypes.tolist()
        ]

    def write(self, output: PathLike | None = None) -> None:
        """A table with a column for each SNP, and a last line for all other haplotypes."""
        columns: dict[str, list] = {
            "rank": [*range(1, len(self.haplotypes) + 1), "other"],
            "frequency": [f"{value:.6g}" for value in (*self.frequency, self.remainder)],
            "log_frequency": [*(f"{value:.4f}" for value in self.log_frequency), "NA"],
        }
        if self.observed is not None:
            columns["observed"] = [*self.observed.tolist(), self.num_observed - int(self.observed.sum())]
        spelt = [*self.spelt(), ["."] * len(self.snps)]
        rows = ([*figures, *alleles] for *figures, alleles in zip(*columns.values(), spelt, strict=True))
        write_table(output, [*columns, *self.snps], rows)


def freq(
    model: ModelSource,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    snps: Names | None = None,
    top: int = 20,
    data: Source | None = None,
    samples: Names | None = None,
) -> Frequencies:
    """The `top` commonest haplotypes over a region, over some SNPs, or else over all the loci.

    With `data`, each comes with the number of times that it is seen there.
    """
    if region is not None and snps is not None:
        raise InputError("give a region or SNPs, not both")
    if samples is not None and data is None:
        raise InputError("samples can only be chosen from data")
    check_whole("top", top, 1, MAX_TOP)
    check_output(output, model, data, snps, samples)
    model = as_model(model)
    loci = model.loci
    if snps is not None:
        index = find_loci(loci, as_names(snps))
    else:
        index = np.arange(len(loci)) if region is None else loci_in_region(loci, region)
    seen = None if data is None else _count(read_genotypes(data, samples=samples, loci=loci), loci, index)

    found = commonest(model, index, top)
    rows = found.haplotypes.astype(np.int8)
    result = Frequencies(
        snps=tuple(loci.labels[v] for v in index),
        alleles=tuple(loci.alleles[v] for v in index),
        haplotypes=rows,
        log_frequency=np.asarray(found.log_frequency, np.float64),
        observed=None if seen is None else np.array([seen[row.tobytes()] for row in rows]),
        num_observed=0 if seen is None else seen.total(),
    )
    if output is not None:
        result.write(output)
    return result


def _count(target: Genotypes, loci: Loci, index: Int[np.ndarray, " chosen"]) -> Counter[bytes]:
    """The haplotypes of people whose calls at the chosen loci leave no doubt about them."""
    genotypes, _, used = match(target, loci, min_overlap=0)
    if absent := [loci.labels[v] for v in index[~np.isin(index, used)]]:
        raise InputError(f"these SNPs are not in the data: {', '.join(absent)}")
    calls = genotypes.calls[index]
    haploid = (calls[:, :, 1] == ABSENT).all(axis=0)
    complete = (calls[:, :, 0] >= 0).all(axis=0) & (haploid | (calls[:, :, 1] >= 0).all(axis=0))
    heterozygous = (calls[:, :, 0] != calls[:, :, 1]) & ~haploid
    sets = 0 if genotypes.phase_sets is None else genotypes.phase_sets[index]
    block = np.broadcast_to((loci.contig[index, None].astype(np.int64) << 32) + sets, heterozygous.shape)
    first_block = block[heterozygous.argmax(axis=0), np.arange(genotypes.num_people)]
    in_phase = (genotypes.phased[index] & (block == first_block)).all(axis=0, where=heterozygous)
    counted = complete & (in_phase | (heterozygous.sum(axis=0) == 1))
    if not counted.all():
        notice(
            f"the observed counts leave out {np.count_nonzero(~counted):,} of {len(counted):,} people, "
            "whose alleles or phase are unknown at these SNPs; that favours homozygotes"
        )
    haplotypes = np.concatenate([calls[:, counted, 0].T, calls[:, counted & ~haploid, 1].T])
    return Counter(row.tobytes() for row in haplotypes)
