"""What a model keeps of a network search, beside its one graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ldjax.model.model import Model
from ldjax.model.stored import StoredModel
from ldjax.network.pdag import Pdag, group
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Float, Int

Classes = Literal["superimposed", "markov"]


@dataclass(frozen=True, eq=False)
class Networks:
    """The distinct networks that share the best score. The first is the model's own graph."""

    dags: Int[np.ndarray, "dags loci slots"]
    """Each locus's parents by falling index, then -1."""
    strengths: Float[np.ndarray, "dags loci slots"]
    fitness: Float[np.ndarray, "runs generations 2"]
    """Best and mean fitness of the genetic algorithm; empty for the other searches."""

    def as_extras(self) -> dict[str, np.ndarray]:
        return {f"network/{name}": array for name, array in asdict(self).items()}


def check_network(settings: Mapping[str, Any]) -> None:
    if settings.get("graph") != "network":
        raise InputError("this model is no Bayesian network; make one with `ldjax network`")


def read_networks(stored: StoredModel, span: slice) -> Networks:
    """The edges among some loci, which are counted from the first. The tables are never held whole."""
    parts = []
    for some in stored.spans(within=span):
        piece = stored.take(some, keep_outside=True)
        networks = networks_of(piece, len(stored))
        dags = np.where(
            (networks.dags >= span.start) & (networks.dags < span.stop), networks.dags - span.start, -1
        )
        order = np.argsort(-dags, axis=2, kind="stable")
        parts.append([np.take_along_axis(each, order, axis=2) for each in (dags, networks.strengths)])
    dags, strengths = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    return Networks(dags, strengths, networks.fitness)


def networks_of(model: Model, num_loci: int | None = None) -> Networks:
    """A model's networks, checked for damage. For a segment of a model, `num_loci` is the whole's length."""
    check_network(model.settings)
    dags, strengths, fitness = (
        np.asarray(model.extras.get(f"network/{name}", ())) for name in ("dags", "strengths", "fitness")
    )
    sound = (
        dags.dtype.kind == "i"
        and dags.shape == strengths.shape
        and np.array_equal(dags[:1], model.best.parents[None])
        and ((dags >= -1) & (dags < (num_loci or len(model.loci)))).all()
        and (dags[..., 1:] <= dags[..., :-1]).all()
        and np.isfinite(strengths).all()
        and fitness.shape[2:] == (2,)
    )
    if not sound:
        raise InputError("the model file is damaged: its networks are inconsistent")
    return Networks(dags, strengths, fitness)


def pdags_of(networks: Networks, settings: Mapping[str, Any], classes: Classes | None = None) -> list[Pdag]:
    """Group the networks into PDAGs: by default as the paper does for K2GA, else by Markov equivalence."""
    markov = classes == "markov" if classes else settings.get("search") != "k2ga"
    return group(networks.dags, networks.strengths, markov=markov)
