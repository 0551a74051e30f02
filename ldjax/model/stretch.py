"""Models of which any stretch can be fetched."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from ldjax.model.model import Dag, Model, Summary
from ldjax.model.stretch_arrays import closed, cut, part_of_extra
from ldjax.panel import Loci
from ldjax.panel.locus_map import LocusMap
from ldjax.shapes import Int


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
        (start, stop), loci = self.bounds(span), self.take_loci(span)
        dags = [self._families(graph, start, loci, keep_outside) for graph in self._graphs(predictors)]
        best, *others = (
            dags if keep_outside or len(loci) == len(self) else [closed(dag, start) for dag in dags]
        )
        extras = self._extras(start, stop)
        return Model(loci, self.num_haplotypes, best, self.score, self.settings, tuple(others), extras)

    def parents(self, span: slice, *, predictors: int | None = None) -> list[Int[np.ndarray, "loci slots"]]:
        """In the best graph, then in each predictor, as indices into the whole model."""
        return [self._parents(graph, *self.bounds(span)) for graph in self._graphs(predictors)]

    def edges(self, span: slice) -> Int[np.ndarray, "edges 2"]:
        """Parent, then child, for the children in a stretch of the best graph."""
        start, stop = self.bounds(span)
        parents = self._parents(0, start, stop)
        child, slot = np.nonzero(parents >= 0)
        return np.stack([parents[child, slot], start + child], axis=1)

    def _graphs(self, predictors: int | None) -> range:
        """The best graph is number 0, and the predictors follow."""
        return range(
            1 + (self.num_predictors if predictors is None else min(predictors, self.num_predictors))
        )

    @abstractmethod
    def _parents(self, graph: int, start: int, stop: int) -> Int[np.ndarray, "loci slots"]: ...

    @abstractmethod
    def _families(self, graph: int, start: int, loci: Loci, keep_outside: bool) -> Dag: ...

    @abstractmethod
    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]: ...


class _InMemory(StoredModel):
    def __init__(self, model: Model):
        loci, self._model, self._dags = model.loci, model, (model.best, *model.predictors)
        self.contig_names, self.contig, self.position = loci.contig_names, loci.contig, loci.position
        self.has_ref, self.num_predictors = loci.has_ref, len(model.predictors)
        self.settings, self.num_haplotypes, self.score = model.settings, model.num_haplotypes, model.score

    def take_loci(self, span: slice) -> Loci:
        return self._model.loci.take(span)

    def _parents(self, graph: int, start: int, stop: int) -> Int[np.ndarray, "loci slots"]:
        return self._dags[graph].parents[start:stop]

    def _families(self, graph: int, start: int, loci: Loci, keep_outside: bool) -> Dag:
        return cut(self._dags[graph], start, start + len(loci))

    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]:
        return {
            name: np.asarray(array)[part_of_extra(name, np.shape(array), len(self), start, stop)]
            for name, array in self._model.extras.items()
        }


Opener = Callable[[], AbstractContextManager[StoredModel]]


class LazyModel(Model):
    """A model that loads its arrays when one of them is first used."""

    opener: Opener | None = None
    """`None` in a copy by `dataclasses.replace`, which has its arrays."""

    @classmethod
    def of(cls, opener: Opener, summary: Summary, settings: Mapping[str, Any]) -> "LazyModel":
        model = object.__new__(cls)
        vars(model).update(opener=opener, summary=summary, settings=settings)
        vars(model).update(num_haplotypes=summary.haplotypes, score=summary.score)
        return model

    @cached_property
    def _whole(self) -> Model:
        assert self.opener is not None
        with self.opener() as stored:
            return stored.take(slice(None))

    # Unlike a property, each of these gives way to a value that the instance has.
    loci = cached_property(lambda self: self._whole.loci)  # type: ignore[assignment]
    best = cached_property(lambda self: self._whole.best)  # type: ignore[assignment]
    predictors = cached_property(lambda self: self._whole.predictors)  # type: ignore[assignment]
    extras = cached_property(lambda self: self._whole.extras)  # type: ignore[assignment]
    summary = cached_property(lambda self: super().summary)  # type: ignore[assignment]

    def __reduce__(self) -> tuple[type[Model], tuple[Any, ...]]:
        return Model, tuple(getattr(self, field.name) for field in fields(Model))
