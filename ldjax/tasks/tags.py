"""Tag SNPs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldjax.genome import ld_source as inputs
from ldjax.io.inputs import Names, Source, as_names, is_array, read_genotypes
from ldjax.io.output import PathLike, check_outputs, replacing, with_endings, write_table, write_text
from ldjax.ld.drawn import drawn_markers
from ldjax.ld.markers import from_genotypes
from ldjax.ld.tags import best_tags, pairwise_tags, strong_links
from ldjax.markov.settings import Effort, Settings
from ldjax.model.model import Model
from ldjax.panel import Loci
from ldjax.panel.matching.links import match
from ldjax.panel.variants.lookup import find_loci
from ldjax.runtime.checks import check_choice, check_number, check_whole
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Float, Int

DEFAULT_R2 = 0.8


@dataclass(frozen=True, eq=False)
class Tags:
    """Indices refer to `loci`. An r2 is NaN at a locus that does not vary."""

    loci: Loci
    tags: Int[np.ndarray, " tags"]
    r2: Float[np.ndarray, " loci"]
    """What the method reached: with the best tag, or by imputing the model's draws from all tags."""
    best_tag: Int[np.ndarray, " loci"]
    """-1 if no tag is within the window."""
    best_tag_r2: Float[np.ndarray, " loci"]
    test_r2: Float[np.ndarray, " loci"] | None = None

    def write(self, path: PathLike | None = None) -> None:
        """A line for every locus."""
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
    """Choose tags until every locus reaches `r2` (0.8) or `budget` is spent; write `output`.tags(.tsv).

    Given a budget and no `r2`, the model method raises the mean r2 instead. `test` is other people, who are
    imputed from the tags alone. Where a model is needed and `data` is not one, it is fitted.
    """
    check_choice("method", method, ["pairwise", "model"])
    threshold = DEFAULT_R2 if r2 is None else r2
    check_number("r2", threshold, 0, 1)
    if budget is not None:
        check_whole("budget", budget, 1, 10**9)
    span, settings = inputs.max_bp(max_kb), Settings(effort=effort, seed=seed)
    paths = [] if output is None else with_endings(output, ".tags", ".tags.tsv")
    check_outputs(paths, data, samples, force, exclude, test)

    progress("reading", 0.0)
    with running(device=device), inputs.open_input(data, region, samples, maf, ignore_phase) as opened:
        source, own = opened.model(whole=True) if opened.is_model else (opened.genotypes(), slice(None))
        index = np.arange(len(source.loci))[own]
        markers = drawn_markers(source, index, seed) if isinstance(source, Model) else from_genotypes(source)
        loci, most = markers.loci, budget or len(index)
        forced, excluded = (_named(loci, names) for names in (force, exclude))
        if both := [loci.labels[v] for v in np.flatnonzero(forced & excluded)]:
            raise InputError(f"these SNPs are both forced and excluded: {', '.join(both)}")
        if forced.sum() > most:
            raise InputError(f"the budget of {most:,} is less than the {forced.sum():,} forced tags")
        others = None
        if test is not None:
            columns = opened.stored.take_loci(slice(None)) if is_array(test) else None
            others = match(read_genotypes(test, region=region, loci=columns), source.loci).genotypes

        def widened(mask: np.ndarray) -> np.ndarray:
            return np.isin(np.arange(len(source.loci)), index[mask])

        if method == "model" or others is not None:
            from ldjax.ld.tags_model import imputation_r2, model_tags
            from ldjax.tasks.fit import fit

            model = (
                source
                if isinstance(source, Model)
                else fit(source, effort=settings.effort, seed=seed, device=device, progress=progress)
            )
        if method == "model":
            aim, masks = r2 if budget else threshold, map(widened, (forced, ~excluded))
            found = model_tags(
                model, widened(markers.maf > 0), aim, most, next(masks), next(masks), seed, progress
            )
            (taken, reached), links = (each[index] for each in found), None
        else:
            links = strong_links(markers, span, threshold)
            taken, reached = pairwise_tags(links, most, forced, ~excluded), None
        best, best_r2 = best_tags(markers, span, taken, links)
        result = Tags(loci, np.flatnonzero(taken), best_r2 if reached is None else reached, best, best_r2)
        if others is not None:
            result = replace(result, test_r2=imputation_r2(model, others, widened(taken))[index])
    if paths:
        # Neither takes the place of an older file until both are complete.
        with replacing(paths[0]) as listing, replacing(paths[1]) as table:
            write_text(listing, (loci.labels[v] for v in result.tags))
            result.write(table)
    return result


def _named(loci: Loci, names: Names | None) -> np.ndarray:
    return np.isin(np.arange(len(loci)), [] if names is None else find_loci(loci, as_names(names)))
