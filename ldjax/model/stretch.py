"""Models of which any stretch can be fetched."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from ldjax.model.model import Dag, Model
from ldjax.model.stretch_arrays import PER_LOCUS, closed, cut
from ldjax.panel import Loci
from ldjax.panel.locus_map import LocusMap


class StoredModel(LocusMap):
    """A model in memory or in a file. Any thread may fetch from it."""

    settings: Mapping[str, Any]
    num_haplotypes: int
    score: float
    num_predictors: int

    @staticmethod
    def of(model: Model) -> "StoredModel":
        return _InMemory(model)

    def take(self, span: slice, *, keep_outside: bool = False, predictors: int | None = None) -> Model:
        """The model of some loci, with at most so many `predictors`. Its score is the whole model's.

        Parents outside the stretch are summed out of the counts. With `keep_outside` they stay, and
        all parents are indices into the whole model, as those in extras always are.
        """
        start, stop = self.bounds(span)
        count = self.num_predictors if predictors is None else min(predictors, self.num_predictors)
        dags = [self._families(graph, start, stop) for graph in (None, *range(count))]
        best, *others = dags if keep_outside else [closed(dag, start) for dag in dags]
        loci, extras = self.take_loci(span), self._extras(start, stop)
        return Model(loci, self.num_haplotypes, best, self.score, self.settings, tuple(others), extras)

    @abstractmethod
    def _families(self, predictor: int | None, start: int, stop: int) -> Dag: ...

    @abstractmethod
    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]: ...


def part_of_extra(name: str, ndim: int, start: int, stop: int) -> tuple[slice, ...]:
    """The index that picks some loci from an extra."""
    if name not in PER_LOCUS or ndim <= (axis := PER_LOCUS[name][0]):
        return ()
    return (*[slice(None)] * axis, slice(start, stop))


class _InMemory(StoredModel):
    def __init__(self, model: Model):
        loci, self._model = model.loci, model
        self.contig_names, self.contig, self.position = loci.contig_names, loci.contig, loci.position
        self.has_ref, self.num_predictors = loci.has_ref, len(model.predictors)
        self.settings, self.num_haplotypes, self.score = model.settings, model.num_haplotypes, model.score

    def take_loci(self, span: slice) -> Loci:
        return self._model.loci.take(span)

    def _families(self, predictor: int | None, start: int, stop: int) -> Dag:
        return cut(self._model.best if predictor is None else self._model.predictors[predictor], start, stop)

    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]:
        extras = self._model.extras
        return {name: a[part_of_extra(name, np.ndim(a), start, stop)] for name, a in extras.items()}
