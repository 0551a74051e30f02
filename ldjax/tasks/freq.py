"""The commonest haplotypes over some loci."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.queries.frequencies import count_haplotypes, model_around
from ldjax.genome.query_windows import open_target
from ldjax.inference.frequencies import MAX_TOP, commonest
from ldjax.io.inputs import ModelSource, Names, Source, as_names, open_model
from ldjax.io.output import PathLike, check_output, write_table
from ldjax.runtime.checks import check_whole
from ldjax.runtime.errors import InputError, listed
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Int8

MAX_SNPS = 100_000


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Haplotypes and their frequencies, commonest first, as `freq` gives them.

    Attributes:
        snps: The names of the SNPs.
        alleles: The alleles of each SNP, REF first.
        haplotypes: Haplotypes x SNPs, as indices into `alleles`.
        log_frequency: The natural logarithm of each haplotype's frequency.
        observed: How often the data shows each haplotype, if data was given.
        num_observed: How many haplotypes of the data were counted.

    Examples:
        >>> ldjax.freq("model.h5", snps=["rs4816142", "rs2207321"], top=2)
        Frequencies(2 haplotypes over 2 SNPs, with frequencies 0..., 0...)
    """

    snps: tuple[str, ...]
    alleles: tuple[tuple[str, ...], ...]
    haplotypes: Int8[np.ndarray, "found snps"]
    log_frequency: Float[np.ndarray, " found"]
    observed: Int[np.ndarray, " found"] | None = None
    num_observed: int = 0

    def __repr__(self) -> str:
        first = listed([f"{value:.3g}" for value in self.frequency], 5)
        return (
            f"Frequencies({len(self.haplotypes):,} haplotypes over {len(self.snps):,} SNPs, "
            f"with frequencies {first})"
        )

    @property
    def frequency(self) -> Float[np.ndarray, " found"]:
        return np.exp(self.log_frequency)

    @property
    def remainder(self) -> float:
        """The frequency of all other haplotypes together."""
        return max(0.0, round(1 - float(self.frequency.sum()), 12))

    def spelt(self) -> list[list[str]]:
        """The haplotypes with their alleles written out."""
        return [
            [names[a] for names, a in zip(self.alleles, row, strict=True)] for row in self.haplotypes.tolist()
        ]

    def write(self, output: PathLike | None = None) -> None:
        """Write a table with a column for each SNP, and a last line for all other haplotypes."""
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
    """List a model's commonest haplotypes over a region, over some SNPs, or over all its loci.

    Args:
        model: A `Model`, or the path of one.
        output: Where to write them as a table.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        snps: IDs or `CONTIG:POS`, or a file of them, in place of a region.
        top: How many haplotypes to list.
        data: Genotypes in which to count each haplotype too.
        samples: The people of `data` to count.

    Returns:
        The haplotypes and their frequencies, commonest first.

    Examples:
        >>> found = ldjax.freq("model.h5", snps=["rs4816142", "rs2207321"], top=2)
        >>> found.haplotypes.shape
        (2, 2)
    """
    if region is not None and snps is not None:
        raise InputError("give a region or SNPs, not both")
    if samples is not None and data is None:
        raise InputError("samples can only be chosen from data")
    check_whole("top", top, 1, MAX_TOP)
    check_output(output, model, data, snps, samples)
    with running(), open_model(model) as stored:
        if snps is not None:
            chosen = stored.find(as_names(snps))
        else:
            chosen = np.arange(*stored.bounds(stored.around(region)))
        if len(chosen) > MAX_SNPS:
            raise InputError(
                f"haplotypes are listed over at most {MAX_SNPS:,} SNPs, not {len(chosen):,}; choose a region"
            )
        local, index = model_around(stored.observed(), chosen)
        loci, seen = local.loci, None
        if data is not None:
            with open_target(stored, data, None, samples, 0.0, 0.0) as target:
                seen = count_haplotypes(target, loci.take(index), chosen)

    found = commonest(local, index, top)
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
