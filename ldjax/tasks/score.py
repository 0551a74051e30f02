"""How likely new data is under a model."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.query_windows import WINDOW, Target, Tile, flanked, open_target
from ldjax.inference.likelihood import leading_log_likelihood
from ldjax.io.inputs import ModelSource, Names, Source, open_model
from ldjax.io.output import PathLike, check_output, write_table
from ldjax.panel import Genotypes
from ldjax.panel.matching.links import MIN_OVERLAP
from ldjax.panel.matching.phase_transfer import set_keys, two_alleles
from ldjax.panel.ploidy import haplotypes_per_person
from ldjax.runtime.checks import check_window
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window, overlapping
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

    Example:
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
        """For each haplotype."""
        return float(self.log_likelihood.sum() / max(self.ploidy.sum(), 1))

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

    Example:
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
        typed = target.pairs.loci
        span = (
            slice(0, len(stored))
            if region is None
            else flanked(stored, slice(typed.item(0), typed.item(-1) + 1))
        )
        values = _log_likelihood(target, span, window or WINDOW, runner)
        scores = Scores(target.store.samples, values, haplotypes_per_person(target.store), len(typed))
    if output is not None:
        scores.write(output)
    return scores


def _log_likelihood(target: Target, span: slice, size: int, runner: Runner) -> Float[np.ndarray, " people"]:
    """The sum over windows of the log-likelihood of each, given what lies to its left."""
    windows, reached = _windows(target, span, size)
    blocks, people = target.blocks(windows), target.store.num_people
    tiles = zip(target.tiles(windows, blocks, predictors=1), product(reached, blocks), strict=True)
    jobs = ((tile, before) for tile, (before, _) in tiles)
    count, memory = len(windows) * len(blocks), target.memory(windows, blocks)
    found = runner.map(_score, jobs, stage="scoring", count=count, memory=memory, keep=False)
    total, sets = np.zeros(people), [[] for _ in blocks]  # type: ignore[var-annotated]
    for (_, (block, own)), (values, keys) in zip(
        product(windows, zip(blocks, sets, strict=True)), found, strict=True
    ):
        total[block] += values
        own.append(keys)
    for block, own in zip(blocks, sets, strict=True):
        total[block] += _log_orientations(np.unique(np.concatenate(own)), block.stop - block.start)
    return total


def _windows(target: Target, span: slice, size: int) -> tuple[list[Window], list[int]]:
    """The windows that have data, and how many loci of each the one before it has reached.

    A window ends at the last parent of any locus so far.
    """
    stored, windows, reached, high = target.stored, [], [], span.start
    for part in overlapping(span.stop - span.start, size, 0):
        core, before = slice(span.start + part.start, span.start + part.stop), high
        high = min(
            max(high, core.stop, int(stored.parents(core, predictors=1)[-1].max(initial=0)) + 1), span.stop
        )
        low = max(flanked(stored, core, target.pairs.loci).start, span.start)
        if len(target.pairs.loci[target.matched(low, high)]):
            windows.append(Window(low, core.start, core.stop, high))
            reached.append(before - low)
    return windows, reached


def _score(
    tile: Tile, reached: int, progress: Progress = silent
) -> tuple[Float[np.ndarray, " people"], Int[np.ndarray, " sets"]]:
    """What the core adds, as a mean over the orientations of phase sets; and those sets.

    A set that spans windows has one orientation in all of them, so only the caller can count them.
    """
    genotypes, people = tile.genotypes(), tile.typed.genotypes.num_people
    sets = _phase_sets(genotypes)
    value = leading_log_likelihood(tile.model, genotypes, tile.core.stop, progress) - _log_orientations(
        sets, people
    )
    if reached:
        before = genotypes.take(slice(reached))
        value -= leading_log_likelihood(tile.model, before, tile.core.start)
        value += _log_orientations(_phase_sets(before), people)
    return value, sets


def _phase_sets(genotypes: Genotypes) -> Int[np.ndarray, " sets"]:
    if genotypes.phase_sets is None:
        return np.zeros(0, np.int64)
    return np.unique(set_keys(genotypes, two_alleles(genotypes) & genotypes.phased))


def _log_orientations(sets: Int[np.ndarray, " sets"], people: int) -> Float[np.ndarray, " people"]:
    """Each set can lie two ways, but for one on each contig."""
    owner = sets >> 32
    return np.log(2) * np.bincount(owner[1:][np.diff(owner) == 0] % people, minlength=people)
