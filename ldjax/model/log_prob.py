"""A model's log-probability as a JAX function. Importing this module also makes a `Model` a pytree."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array

from ldjax.model.model import Dag, Model
from ldjax.model.stored import LazyModel

if TYPE_CHECKING:
    from jaxtyping import Float, Int


def log_prob(model: Model) -> Callable[[Int[Array, " loci"]], Float[Array, ""]]:
    """Make a function that gives the log-probability of one complete haplotype, in nats, as `score` does.

    The function takes an allele for each of the model's loci, as an index into that locus's alleles, and
    gives NaN if one is missing or out of range. It compares the haplotype with each combination of alleles
    that the model counted, so a locus may have any number of parents. The formulas are those of `Dag`.

    `model` may itself be traced, for example to differentiate by its smoothing weights.

    Example:
        values = jax.jit(jax.vmap(ldjax.log_prob(model)))(haplotypes)  # haplotypes x loci
    """
    dag: Dag = jax.tree.map(jnp.asarray, model.distribution)
    num_loci, num_alleles = len(model.loci), jnp.asarray(model.loci.num_alleles)
    cell_locus = jnp.repeat(
        jnp.arange(num_loci), jnp.diff(dag.cell_start), total_repeat_length=len(dag.cell_counts)
    )
    log_states = jnp.log(num_alleles[dag.parents]).sum(axis=1, where=dag.parents >= 0)

    def by_locus(values: Array) -> Array:
        return jax.ops.segment_sum(values.astype(float), cell_locus, num_loci, indices_are_sorted=True)

    def of_haplotype(haplotype: Int[Array, " loci"]) -> Float[Array, ""]:
        haplotype = jnp.asarray(haplotype)
        if haplotype.shape != (num_loci,):
            raise ValueError(f"a haplotype of this model has shape ({num_loci},), not {haplotype.shape}")
        alleles = haplotype.astype(jnp.int8)
        # A cell has 0 in the slots that hold no parent.
        state = jnp.where(dag.parents >= 0, alleles[dag.parents], 0)
        distance = jnp.zeros(len(cell_locus), jnp.int16)
        for slot in range(state.shape[1]):
            distance += state[:, slot][cell_locus] != dag.cell_alleles[:, slot + 1]
        shows = alleles[cell_locus] == dag.cell_alleles[:, 0]
        counts = dag.cell_counts * (distance == 0)
        own, total = by_locus(counts * shows), by_locus(counts)
        if len(dag.backoff):
            (weight, flat), near = dag.backoff, distance == 1
            prior = (by_locus(near & shows) + flat / num_alleles) / (by_locus(near) + flat)
            logs = jnp.log((own + weight * prior) / (total + weight))
        else:
            # In logarithms, since a state's share of the prior underflows when there are many parents.
            log_weight = jnp.log(dag.prior_weight) - log_states
            logs = jnp.logaddexp(jnp.log(own), log_weight - jnp.log(num_alleles))
            logs -= jnp.logaddexp(jnp.log(total), log_weight)
        return jnp.where(((haplotype >= 0) & (haplotype < num_alleles)).all(), logs.sum(), jnp.nan)

    return of_haplotype


_STATIC = "loci", "num_haplotypes", "score"
_ARRAYS = tuple(field.name for field in fields(Model) if field.name not in (*_STATIC, "settings"))


def _flatten(model: Model) -> tuple[list[Any], tuple[Any, ...]]:
    # What is static must be hashable, so the settings go as text.
    settings = json.dumps(dict(model.settings), default=lambda number: number.item())
    return [getattr(model, name) for name in _ARRAYS], (settings, *(getattr(model, name) for name in _STATIC))


def _unflatten(static: tuple[Any, ...], arrays: Any) -> Model:
    values = dict(zip((*_STATIC, *_ARRAYS), (*static[1:], *arrays), strict=True))
    return Model(settings=json.loads(static[0]), **values)


jax.tree_util.register_dataclass(Dag)
for _kind in Model, LazyModel:
    jax.tree_util.register_pytree_node(_kind, _flatten, _unflatten)
