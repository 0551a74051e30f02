"""Tag SNPs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldjax.genome.ld_source import max_bp, open_input
from ldjax.genome.queries.tagging import TagProblem
from ldjax.io.inputs import Names, Source, is_array, read_genotypes
from ldjax.io.output import PathLike, check_outputs, replacing, with_endings, write_table, write_text
from ldjax.markov.settings import Effort, Settings
from ldjax.model.model import Model
from ldjax.panel import Loci
from ldjax.panel.matching.links import match
from ldjax.runtime.checks import check_choice, check_number, check_whole
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Float, Int

DEFAULT_R2 = 0.8


@dataclass(frozen=True, eq=False)
class Tags:
    """Tag SNPs, as `tags` gives them. An r2 is NaN at a locus that does not vary.

    Attributes:
        loci: The loci that `tags` and `best_tag` index.
        tags: The chosen loci.
        r2: What each locus reached: with its best tag, or by imputing the model's draws from all tags.
        best_tag: Each locus's best single tag, or -1 if none is within `max_kb`.
        best_tag_r2: The r2 with that tag.
        test_r2: The r2 of imputation in the `test` people, if any were given.

    Examples:
        >>> ldjax.tags("segment.vcf.gz", budget=5)
        Tags(5 tags for 48 loci; r2: mean 0..., least 0...)
    """

    loci: Loci
    tags: Int[np.ndarray, " tags"]
    r2: Float[np.ndarray, " loci"]
    best_tag: Int[np.ndarray, " loci"]
    best_tag_r2: Float[np.ndarray, " loci"]
    test_r2: Float[np.ndarray, " loci"] | None = None

    def __repr__(self) -> str:
        return f"Tags({self.summary()})"

    def summary(self) -> str:
        """One line with the number of tags, and the mean and least r2."""
        text = f"{len(self.tags):,} tags for {len(self.loci):,} loci"
        for name, values in ("r2", self.r2), ("test r2", self.test_r2):
            if values is not None and len(known := values[values >= 0]):
                text += f"; {name}: mean {known.mean():.3f}, least {known.min():.3f}"
        return text

    def write(self, path: PathLike | None = None) -> None:
        """Write a table with a line for every locus, to `path` or else to standard output."""
        loci, taken = self.loci, set(self.tags.tolist())
        figures = {"r2": self.r2, "best_tag_r2": self.best_tag_r2}
        figures |= {} if self.test_r2 is None else {"test_r2": self.test_r2}
        rows = (
            [loci.contig_names[loci.contig[v]], loci.position[v], loci.labels[v], int(v in taken)]
            + ["NA" if best < 0 else loci.labels[best]]
            + [f"{each[v]:.4f}".replace("nan", "NA") for each in figures.values()]
            for v, best in enumerate(self.best_tag.tolist())
        )
        write_table(path, ["contig", "position", "id", "is_tag", "best_tag", *figures], rows)


def tags(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    method: Literal["pairwise", "model"] = "pairwise",
    r2: float | None = None,
    budget: int | None = None,
    force: Names | None = None,
    exclude: Names | None = None,
    test: Source | None = None,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    ignore_phase: bool = False,
    max_kb: float = 500.0,
    effort: Effort = "default",
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Tags:
    """Choose tag SNPs until every locus reaches `r2` or the `budget` is spent.

    Where a model is needed and `data` is not one, it is fitted.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, `Genotypes`, a `Model`, or a model file.
        output: The prefix of the files `.tags` and `.tags.tsv`.
        method: `pairwise` predicts a locus from its best tag, and `model` imputes it from all tags.
        r2: What every locus should reach; by default 0.8. Given a budget and no `r2`, the model method raises
            the mean r2 instead.
        budget: The most tags.
        force: SNPs that must be tags.
        exclude: SNPs that may not be tags.
        test: Genotypes of other people, who are imputed from the tags alone.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        ignore_phase: Treat every call as unphased.
        max_kb: Compare only loci within this many kilobases.
        effort: How long to search if a model is fitted: `fast`, `default` or `thorough`.
        seed: The same seed repeats a run exactly.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The tags, and the r2 that every locus reaches.

    Examples:
        >>> len(ldjax.tags("segment.vcf.gz", budget=5).tags)
        5
    """
    check_choice("method", method, ["pairwise", "model"])
    threshold = DEFAULT_R2 if r2 is None else r2
    check_number("r2", threshold, 0, 1)
    if budget is not None:
        check_whole("budget", budget, 1, 10**9)
    span, settings = max_bp(max_kb), Settings(effort=effort, seed=seed)
    paths = [] if output is None else with_endings(output, ".tags", ".tags.tsv")
    check_outputs(paths, data, samples, force, exclude, test)

    progress("reading", 0.0)
    with running(device=device), open_input(data, region, samples, maf, ignore_phase) as source:
        problem = TagProblem(source, budget, force, exclude, seed)
        others = None
        if test is not None:
            columns = source.stored.take_loci(slice(None)) if is_array(test) else None
            others = match(read_genotypes(test, region=region, loci=columns), problem.data.loci).genotypes

        @cache
        def model() -> Model:
            from ldjax.tasks.fit import fit  # The pairwise method need not wait for this import.

            if isinstance(problem.data, Model):
                return problem.data
            return fit(problem.data, effort=settings.effort, seed=seed, device=device, progress=progress)

        if method == "model":
            tagging = problem.by_model(model(), r2 if budget else threshold, span, progress)
        else:
            tagging = problem.by_pairs(threshold, span)
        test_r2 = None if others is None else problem.test_r2(model(), others, tagging)
        result = Tags(problem.loci, *tagging, test_r2)
    if paths:
        # Neither takes the place of an older file until both are complete.
        with replacing(paths[0]) as listing, replacing(paths[1]) as table:
            write_text(listing, (result.loci.labels[v] for v in result.tags))
            result.write(table)
    return result
