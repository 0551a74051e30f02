"""How likely new data is under a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.queries.scoring import log_likelihood
from ldjax.genome.query_windows import open_target
from ldjax.io.inputs import ModelSource, Names, Source, open_model
from ldjax.io.output import PathLike, check_output, write_table
from ldjax.panel.matching.links import MIN_OVERLAP
from ldjax.panel.ploidy import haplotypes_per_person
from ldjax.runtime.checks import check_window
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Float, Int


@dataclass(frozen=True, eq=False)
class Scores:
    """Log-likelihoods in nats, as `score` gives them.

    Attributes:
        samples: The people's names.
        log_likelihood: Of each person's calls, summed over whatever phase and alleles are unknown.
        ploidy: How many haplotypes each person has.
        num_loci: How many of the model's loci the data has.

    Examples:
        >>> ldjax.score("model.h5", "target.vcf.gz")
        Scores(202 people at 1,000 loci, mean log-likelihood -... per haplotype)
    """

    samples: tuple[str, ...]
    log_likelihood: Float[np.ndarray, " people"]
    ploidy: Int[np.ndarray, " people"]
    num_loci: int

    def __repr__(self) -> str:
        return (
            f"Scores({len(self.samples):,} people at {self.num_loci:,} loci, "
            f"mean log-likelihood {self.mean_log_likelihood:,.2f} per haplotype)"
        )

    @property
    def mean_log_likelihood(self) -> float:
        """The total log-likelihood over the number of haplotypes."""
        return float(self.log_likelihood.sum() / max(self.ploidy.sum(), 1))

    def write(self, output: PathLike | None = None) -> None:
        """Write a table with a line for each person, to `output` or else to standard output."""
        values = (f"{value:.4f}" for value in self.log_likelihood)
        rows = zip(self.samples, self.ploidy.tolist(), values, strict=True)
        write_table(output, ("sample", "haplotypes", "log_likelihood"), rows)


def score(
    model: ModelSource,
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    min_overlap: float = MIN_OVERLAP,
    window: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Scores:
    """Give the log-likelihood of new haplotypes or genotypes under a model.

    Unknown alleles and unknown phase are summed over.

    Args:
        model: A `Model`, or the path of one.
        data: A file of genotypes, `Genotypes`, or an array of haplotypes x the model's loci, with -1 for
            unknown.
        output: Where to write a table with a line for each person.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        min_overlap: Refuse the data if a smaller share of its sites matches the model's loci.
        window: How many loci to work on at a time; by default it comes from the data.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        A log-likelihood for each person, or for each row of an array.

    Examples:
        >>> scores = ldjax.score("model.h5", "target.vcf.gz")
        >>> scores.mean_log_likelihood < 0
        True
    """
    check_output(output, model, data, samples)
    check_window(window)
    with (
        running(device=device, progress=progress) as runner,
        open_model(model) as stored,
        open_target(stored, data, region, samples, maf, min_overlap) as target,
    ):
        values = log_likelihood(target, region is not None, window, runner)
        ploidy = haplotypes_per_person(target.store)
        scores = Scores(target.store.samples, values, ploidy, len(target.pairs.loci))
    if output is not None:
        scores.write(output)
    return scores
