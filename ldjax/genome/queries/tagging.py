"""Choose tag SNPs among the loci of genotypes or of a model.

The pairwise method covers each locus with one tag in strong LD with it. The model method adds the tags that
most improve imputation from all tags together. A model comes with flanks around the region, which inform the
imputation but are neither tags nor tagged.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.genome.ld_source import LdSource
from ldjax.io.inputs import Names, as_names
from ldjax.ld.drawn import drawn_markers
from ldjax.ld.markers import from_genotypes
from ldjax.ld.tags import best_tags, pairwise_tags, strong_links
from ldjax.model.model import Model
from ldjax.panel import Genotypes, Loci
from ldjax.panel.variants.lookup import find_loci
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class Tagging(NamedTuple):
    """The fields of `ldjax.Tags` that a method decides."""

    tags: Int[np.ndarray, " tags"]
    r2: Float[np.ndarray, " loci"]
    best_tag: Int[np.ndarray, " loci"]
    best_tag_r2: Float[np.ndarray, " loci"]


class TagProblem:
    """The loci to be tagged, which of them must or may not be tags, and how many tags there may be."""

    def __init__(
        self, source: LdSource, budget: int | None, force: Names | None, exclude: Names | None, seed: int
    ):
        data, own = source.model(whole=True) if source.is_model else (source.genotypes(), slice(None))
        self.data, self._seed = data, seed
        self._index = index = np.arange(len(data.loci))[own]
        self._markers = drawn_markers(data, index, seed) if isinstance(data, Model) else from_genotypes(data)
        self.loci, self._budget = self._markers.loci, budget or len(index)
        self._forced, self._allowed = _named(self.loci, force), ~_named(self.loci, exclude)
        if both := [self.loci.labels[v] for v in np.flatnonzero(self._forced & ~self._allowed)]:
            raise InputError(f"these SNPs are both forced and excluded: {', '.join(both)}")
        if (forced := self._forced.sum()) > self._budget:
            raise InputError(f"the budget of {self._budget:,} is less than the {forced:,} forced tags")

    def by_pairs(self, r2: float, max_bp: float) -> Tagging:
        """Tags until each locus has one within `max_bp` that reaches `r2`."""
        links = strong_links(self._markers, max_bp, r2)
        taken = pairwise_tags(links, self._budget, self._forced, self._allowed)
        best, best_r2 = best_tags(self._markers, max_bp, taken, links)
        return Tagging(np.flatnonzero(taken), best_r2, best, best_r2)

    def by_model(self, model: Model, r2: float | None, max_bp: float, progress: Progress) -> Tagging:
        """Tags until the model imputes each locus with `r2`; without that, for the best mean r2."""
        from ldjax.ld.tags_model import model_tags  # It imports JAX.

        varying, forced, allowed = map(self._flanked, (self._markers.maf > 0, self._forced, self._allowed))
        taken, reached = model_tags(model, varying, r2, self._budget, forced, allowed, self._seed, progress)
        taken, reached = taken[self._index], reached[self._index]
        return Tagging(np.flatnonzero(taken), reached, *best_tags(self._markers, max_bp, taken, None))

    def test_r2(self, model: Model, others: Genotypes, tagging: Tagging) -> Float[np.ndarray, " loci"]:
        """The r2 of each locus when other people are imputed from the tags alone."""
        from ldjax.ld.tags_model import imputation_r2

        return imputation_r2(model, others, self._flanked(tagging.tags))[self._index]

    def _flanked(self, some: np.ndarray) -> np.ndarray:
        """Some of the region's loci, as a mask over the region and its flanks."""
        return np.isin(np.arange(len(self.data.loci)), self._index[some])


def _named(loci: Loci, names: Names | None) -> np.ndarray:
    return np.isin(np.arange(len(loci)), [] if names is None else find_loci(loci, as_names(names)))
