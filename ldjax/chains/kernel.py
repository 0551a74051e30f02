"""What a search or a sampler is: a pair of pure functions of one chain, in the manner of blackjax."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class Kernel(NamedTuple):
    """How one chain starts and moves. `jax.vmap`, `ldjax.sample` and `ldjax.anneal` make many of it.

    A state is a pytree of fixed-shape arrays with an attribute `score`, for which higher is better. If a
    float32 is too coarse for the score, give the state `terms` too: an array whose sum the driver takes as
    the score, in float64.

    Arrays that a function closes over become constants of the compiled code. Bind large ones with
    `jax.tree_util.Partial` instead, and data of the same shapes will share that code.

    Attributes:
        init: `init(key)` gives a first state.
        step: `step(key, state, temperature)` gives the next state, and `info`: a pytree of counts or flags.
        edges: `edges(state)` gives one chain's graph on the host, as edges x 2 with the lower locus first.

    Examples:
        >>> from collections import namedtuple
        >>> State = namedtuple("State", "score")
        >>> def step(key, state, temperature):
        ...     return State(-temperature * jax.random.exponential(key)), None
        >>> kernel = ldjax.Kernel(lambda key: State(np.float32(0)), step)
        >>> ldjax.sample(kernel, chains=2, draws=10).score.shape
        (10, 2)
    """

    init: Callable[[Array], Any]
    step: Callable[[Array, Any, Any], tuple[Any, Any]]
    edges: Callable[[Any], Int[np.ndarray, "edges 2"]] | None = None

    def __repr__(self) -> str:
        return f"Kernel(init, step{', edges' if self.edges else ''})"


def starting_at(state: Any) -> Callable[[Array], Any]:
    """An `init` that gives every chain the same state."""
    return Partial(_given, state)


def _given(state: Any, key: Array) -> Any:
    return state


def score_terms(state: Any) -> Float[Array, " terms"]:
    """The numbers that add up to the score of one chain's state."""
    return jnp.ravel(state.terms if hasattr(state, "terms") else state.score)
