"""How likely new data is under a model."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from ldjax.io.output import PathLike, check_output, write_table
from ldjax.model.likelihood import log_likelihood
from ldjax.panel.matching import MIN_OVERLAP, match
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import ModelSource, Names, Source, as_model, read_genotypes


@dataclass(frozen=True, eq=False)
class Scores:
    """Log-likelihoods, in nats."""

    samples: tuple[str, ...]
    log_likelihood: Float[np.ndarray, " people"]
    """Of each person's calls, summed over whatever phase and alleles are unknown."""
    ploidy: Int[np.ndarray, " people"]
    num_loci: int
    """How many of the model's loci the data has."""

    @property
    def mean_log_likelihood(self) -> float:
        """For each haplotype."""
        return float(self.log_likelihood.sum() / self.ploidy.sum())

    def write(self, output: PathLike | None = None) -> None:
        """A table with a line for each person, to `output` or else to standard output."""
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
    progress: Progress = silent,
) -> Scores:
    """The log-likelihood of each person in `data`, or of each row if it is an array of haplotypes."""
    check_output(output, model, data, samples)
    model = as_model(model)
    target = read_genotypes(data, region=region, samples=samples, maf=maf, loci=model.loci)
    genotypes, _, used = match(target, model.loci, min_overlap)
    values = log_likelihood(model, genotypes, progress=progress)
    scores = Scores(genotypes.samples, values, 1 + genotypes.diploid, len(used))
    if output is not None:
        scores.write(output)
    return scores
