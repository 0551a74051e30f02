"""Fitting the two smoothing weights, `Dag.backoff`, to held-out haplotypes.

A graph is searched for on most of the panel, and its tables are counted both there and on the rest. The
weights are those under which the first counts predict the second best, found by gradient descent.

Leave-one-out would not do. The graph was chosen for having few exceptions among those very haplotypes, so the
weight `w` would come out at less than half of what new haplotypes need.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from ldjax.model.model import Dag
from ldjax.model.smoothing import DEFAULT_BACKOFF, backed_off, dense_counts, neighbours, small_tables

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_STATES = 2**14
"""Parent states that the fit looks at: plenty for two weights."""
_STEPS = 60


def fit_backoff(pairs: Sequence[tuple[Dag, Dag]], num_alleles: Int[np.ndarray, " loci"]) -> list[float]:
    """Fit `(w, c)` to pairs of one graph's tables: on the searched haplotypes, and on those held out."""
    # One shape of table row is enough, so only loci with the commonest number of alleles take part.
    alleles = max(2, int(np.bincount(num_alleles).argmax()))
    parts = [np.zeros((3, 0, alleles))]
    for seen, unseen in pairs:
        loci = np.flatnonzero(small_tables(seen, num_alleles) & (num_alleles == alleles))
        loci = loci[:: 1 + 4 * len(pairs) * len(loci) // _STATES]
        searched, held_out = dense_counts(seen, num_alleles, loci), dense_counts(unseen, num_alleles, loci)
        for (_, counts), (_, new) in zip(searched, held_out, strict=True):
            parts.append(np.stack([counts, neighbours(counts), new])[:, new.any(axis=-1)])
    states = np.concatenate(parts, axis=1, dtype=np.float32)
    most = 2 * _STATES // states.shape[2]  # As many cells as for SNPs.
    states = states[:, :: 1 + states.shape[1] // most]
    weights = _descend(np.pad(states, ((0, 0), (0, most - states.shape[1]), (0, 0))))
    return np.asarray(weights, np.float64).round(4).tolist()


@jax.jit
def _descend(states: Float[Array, "3 states alleles"]) -> Float[Array, " 2"]:
    """Maximise the held-out likelihood with Adam. The three rows are `N`, `T` and the held-out counts."""
    counts, near, new = states
    default = jnp.log(jnp.array(DEFAULT_BACKOFF))
    optimiser = optax.adam(optax.cosine_decay_schedule(0.3, _STEPS), b2=0.9)

    def loss(logs: Array) -> Array:
        # The normal prior keeps the weights near their defaults when few haplotypes were held out.
        chance = backed_off(counts, near, jnp.exp(logs))
        return 0.5 * jnp.sum((logs - default) ** 2) - jnp.sum(new * jnp.log(chance))

    def step(_: int, state: tuple[Array, optax.OptState]) -> tuple[Array, optax.OptState]:
        change, inner = optimiser.update(jax.grad(loss)(state[0]), state[1])
        return state[0] + change, inner

    return jnp.exp(lax.fori_loop(0, _STEPS, step, (default, optimiser.init(default)))[0])
