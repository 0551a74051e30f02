"""`Model`, the result of every search, and `Dag`, one graph with its tables."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ldjax.model.graphs import ragged
from ldjax.model.pytree import pytree
from ldjax.panel import Loci

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Int8

_STATIC = {"static": True}
"""Marks a field that JAX does not trace."""


@pytree
@dataclass(frozen=True, eq=False)
class Dag:
    """A directed acyclic graph over the loci, with sparse, smoothed conditional tables.

    With `N_jk` haplotypes that have parent state `j` and allele `k`, `q` parent states and `r`
    alleles (both as declared), and `w` the prior weight:

        P(k | j) = (N_jk + w / (q r)) / (N_j + w / q)

    The prior is one Dirichlet over whole haplotypes, so a decomposable graph gives the same
    distribution however its edges are directed.

    With `backoff = (w, c)` the prior leans instead towards what similar parent states show, which predicts
    better when tables are large. If `T_jk` of the states that differ from `j` at one parent show `k`:

        P(k | j) = (N_jk + w (T_jk + c / r) / (T_j + c)) / (N_j + w)

    With a prior weight of 0 nothing is smoothed: `P(k | j) = N_jk / N_j`. A parent state that was never seen,
    which only a general network can reach, then borrows from `T` or else from the locus's own frequencies.
    """

    parents: Int[np.ndarray, "loci slots"]
    """Each locus's parents, then -1. A parent may lie on either side in map order."""
    cell_start: Int[np.ndarray, " loci+1"]
    """Locus `v` owns cells `cell_start[v]` up to `cell_start[v + 1]`: those that were seen."""
    cell_alleles: Int8[np.ndarray, "cells slots+1"]
    """The locus's own allele, then its parents' by slot, with 0 in unused slots."""
    cell_counts: Int[np.ndarray, " cells"]
    prior_weight: float = 1.0
    backoff: Float[np.ndarray, " weights"] = field(default_factory=lambda: np.zeros(0))
    """Empty, for the Dirichlet prior, or `(w, c)`."""

    def __repr__(self) -> str:
        if not isinstance(self.parents, np.ndarray):  # JAX may put tracers, or any object, in the leaves.
            return f"Dag(parents of type {type(self.parents).__name__})"
        sizes = f"{len(self.parents):,} loci, {len(self.edges):,} edges, {len(self.cell_counts):,} seen cells"
        return f"Dag({sizes})"

    @property
    def edges(self) -> Int[np.ndarray, "edges 2"]:
        """Parent, then child."""
        child, slot = np.nonzero(self.parents >= 0)
        return np.stack([self.parents[child, slot], child], axis=1)

    @property
    def cell_locus(self) -> Int[np.ndarray, " cells"]:
        """The locus whose table each cell is in."""
        return np.repeat(np.arange(len(self.parents)), np.diff(self.cell_start))

    def cells_of(self, loci: Int[np.ndarray, " chosen"]) -> tuple[np.ndarray, np.ndarray]:
        """List the cells of some loci. Gives each one's index in `loci`, and its index among all cells."""
        row, rank = ragged(self.cell_start[loci + 1] - self.cell_start[loci])
        return row, self.cell_start[loci][row] + rank

    @property
    def unsmoothed(self) -> Dag:
        """The same graph with the observed frequencies as its tables."""
        return replace(self, prior_weight=0.0)


class Summary(NamedTuple):
    """The figures that a model's file gives without loading its arrays."""

    loci: int
    haplotypes: int
    edges: int
    score: float


@pytree
@dataclass(frozen=True, eq=False)
class Model:
    """A fitted graphical model of haplotype frequencies: loci, graphs over them, and their tables.

    Every search ends in this type. It is a JAX pytree whose leaves are the arrays of its graphs and extras,
    so it can be passed through `jax.jit` and `jax.grad`; see `log_prob`.

    Attributes:
        loci: The loci, in map order.
        num_haplotypes: How many haplotypes it was fitted to.
        best: The graph that scored best, with its tables. `best.edges` lists (parent, child) pairs.
        score: That graph's penalised likelihood, or its BDe score for a network, in float64.
        settings: What the search ran with, as JSON values with defaults resolved. `graph` names the class.
        predictors: Richer graphs, found under a lighter penalty, which `score`, `impute` and `phase` use.
        extras: Arrays that one kind of search keeps beside its graph, such as `intervals`.
        population: The richest graph, if any. `simulate`, `freq` and `pair_ld` use its observed frequencies.

    Examples:
        >>> model = ldjax.load_model("model.h5")
        >>> model.best.edges.shape[1]
        2
        >>> model.settings["graph"]
        'decomposable'
    """

    loci: Loci = field(metadata=_STATIC)
    num_haplotypes: int = field(metadata=_STATIC)
    best: Dag
    score: float = field(metadata=_STATIC)
    settings: Mapping[str, Any] = field(metadata=_STATIC)
    predictors: tuple[Dag, ...] = ()
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    population: Dag | None = None

    def __repr__(self) -> str:
        try:
            size = f"{self.summary.loci:,} loci, {self.summary.edges:,} edges"
        except TypeError:  # JAX may put tracers, or any object, in the leaves.
            size = f"{len(self.loci):,} loci"
        heading = f"Model({size}, {self.num_haplotypes:,} haplotypes, score {self.score:,.1f})"
        settings = " ".join(f"{name}={value}" for name, value in self.settings.items())
        return "\n  ".join([heading, *textwrap.wrap(settings, 76, max_lines=5)])

    @property
    def graphs(self) -> dict[str, Dag]:
        """Every graph, by its name in the model file."""
        names = graph_names(len(self.predictors), self.population is not None)
        return dict(zip(names, filter(None, (self.best, *self.predictors, self.population)), strict=True))

    @property
    def summary(self) -> Summary:
        """The size and score of the best graph."""
        edges = int(np.count_nonzero(self.best.parents >= 0))
        return Summary(len(self.loci), self.num_haplotypes, edges, self.score)

    @property
    def ensemble(self) -> tuple[Dag, ...]:
        """The graphs that imputation and phasing average over."""
        return self.predictors or (self.best,)

    @property
    def distribution(self) -> Dag:
        """The smoothed graph that gives the likelihood of new haplotypes."""
        return self.ensemble[0]


def graph_names(predictors: int, population: bool) -> list[str]:
    """Name a model's graphs as its file does: the best, the predictors, then the population graph."""
    return ["best", *(f"predictors/{number}" for number in range(predictors)), *["population"] * population]


def graph_fields(graphs: Mapping[str, Dag]) -> dict[str, Any]:
    """Turn graphs by name, as from `Model.graphs`, into keyword arguments of `Model`."""
    predictors = tuple(dag for name, dag in graphs.items() if name.startswith("predictors/"))
    return {"best": graphs["best"], "predictors": predictors, "population": graphs.get("population")}
