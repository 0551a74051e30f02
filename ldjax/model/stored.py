"""Reading a model a segment at a time, so that a whole genome's need not fit in memory."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ldjax.model.model import Dag, Model, Summary, graph_fields, graph_names
from ldjax.model.pytree import pytree
from ldjax.model.segments import closed, cut, part_of_extra
from ldjax.panel import Loci
from ldjax.panel.variants.locus_map import LociInMemory, LocusMap

if TYPE_CHECKING:
    from jaxtyping import Int


class StoredModel(LocusMap):
    """A model, in memory or in a file, from which any thread may fetch any segment of loci."""

    settings: Mapping[str, Any]
    num_haplotypes: int
    score: float
    num_predictors: int
    has_population: bool
    _observed: str | None = None
    """In what `observed` returns, the graph that stands alone."""

    @staticmethod
    def of(model: Model) -> StoredModel:
        return _InMemory(model)

    def observed(self) -> StoredModel:
        """Give a view that describes the population: the richest graph alone, without smoothing."""
        view = copy(self)
        view._observed = "population" if self.has_population else self._graphs(1)[-1]
        view.num_predictors, view.has_population = 0, False
        return view

    def take(self, span: slice, *, keep_outside: bool = False, predictors: int | None = None) -> Model:
        """Fetch the model of a segment, with all its graphs or else the best and so many `predictors`.

        Its score is the whole model's. Parents outside the segment are summed out of the counts. With
        `keep_outside` they stay, and all parents are indices into the whole model, as in extras.
        """
        (start, stop), loci = self.bounds(span), self.take_loci(span)
        graphs = {name: self._families(name, start, loci, keep_outside) for name in self._graphs(predictors)}
        if not keep_outside and len(loci) < len(self):
            graphs = {name: closed(dag, start) for name, dag in graphs.items()}
        if self._observed:
            graphs = {"best": graphs[self._observed].unsmoothed}
        rest = {"score": self.score, "settings": self.settings, "extras": self._extras(start, stop)}
        return Model(loci, self.num_haplotypes, **graph_fields(graphs), **rest)  # type: ignore[arg-type]

    def parents(self, span: slice, *, predictors: int = sys.maxsize) -> list[Int[np.ndarray, "loci slots"]]:
        """Give a segment's parents in the best graph and each predictor, as indices into the whole model."""
        return [self._parents(graph, *self.bounds(span)) for graph in self._graphs(predictors)]

    def edges(self, span: slice) -> Int[np.ndarray, "edges 2"]:
        """Give the best graph's (parent, child) pairs whose child lies in a segment."""
        start, stop = self.bounds(span)
        parents = self._parents("best", start, stop)
        child, slot = np.nonzero(parents >= 0)
        return np.stack([parents[child, slot], start + child], axis=1)

    def _graphs(self, predictors: int | None) -> list[str]:
        if self._observed:
            return [self._observed]
        if predictors is None:
            return graph_names(self.num_predictors, self.has_population)
        return graph_names(min(predictors, self.num_predictors), False)

    @abstractmethod
    def _parents(self, graph: str, start: int, stop: int) -> Int[np.ndarray, "loci slots"]: ...

    @abstractmethod
    def _families(self, graph: str, start: int, loci: Loci, keep_outside: bool) -> Dag: ...

    @abstractmethod
    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]: ...


class _InMemory(LociInMemory, StoredModel):
    """A `Model`, for code that takes a `StoredModel`."""

    def __init__(self, model: Model):
        super().__init__(model.loci)
        self._model, self._dags, self.num_predictors = model, model.graphs, len(model.predictors)
        self.has_population = model.population is not None
        self.settings, self.num_haplotypes, self.score = model.settings, model.num_haplotypes, model.score

    def _parents(self, graph: str, start: int, stop: int) -> Int[np.ndarray, "loci slots"]:
        return self._dags[graph].parents[start:stop]

    def _families(self, graph: str, start: int, loci: Loci, keep_outside: bool) -> Dag:
        return cut(self._dags[graph], start, start + len(loci))

    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]:
        return {
            name: np.asarray(array)[part_of_extra(name, np.shape(array), len(self), start, stop)]
            for name, array in self._model.extras.items()
        }


Opener = Callable[[], AbstractContextManager[StoredModel]]


@pytree
class LazyModel(Model):
    """A model that loads its arrays when one of them is first used."""

    opener: Opener | None = None
    """`None` in a copy by `dataclasses.replace`, which has its arrays."""

    @classmethod
    def of(cls, opener: Opener, summary: Summary, settings: Mapping[str, Any]) -> LazyModel:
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
    population = cached_property(lambda self: self._whole.population)  # type: ignore[assignment]
    summary = cached_property(lambda self: super().summary)  # type: ignore[assignment]

    def __reduce__(self) -> tuple[type[Model], tuple[Any, ...]]:
        return Model, tuple(getattr(self, field.name) for field in fields(Model))
