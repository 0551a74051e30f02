"""What a model keeps of a network search, beside its one graph."""

from dataclasses import asdict, dataclass

import numpy as np
from jaxtyping import Float, Int

from ldjax.errors import InputError
from ldjax.model.model import Model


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


def networks_of(model: Model) -> Networks:
    """Read them back, checking whatever is used as an index."""
    if model.settings.get("graph") != "network":
        raise InputError("this model is no Bayesian network; make one with `ldjax network`")
    dags, strengths, fitness = (
        np.asarray(model.extras.get(f"network/{name}", ())) for name in ("dags", "strengths", "fitness")
    )
    sound = (
        dags.dtype.kind == "i"
        and dags.shape == strengths.shape
        and np.array_equal(dags[:1], model.best.parents[None])
        and ((dags >= -1) & (dags < len(model.loci))).all()
        and (dags[..., 1:] <= dags[..., :-1]).all()
        and np.isfinite(strengths).all()
        and fitness.shape[2:] == (2,)
    )
    if not sound:
        raise InputError("the model file is damaged: its networks are inconsistent")
    return Networks(dags, strengths, fitness)
