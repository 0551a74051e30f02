"""A model's log-probability as a JAX function."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

from ldjax.model.model import Dag, Model

if TYPE_CHECKING:
    from jaxtyping import Float, Int


def log_prob(model: Model) -> Callable[[Int[Array, " loci"]], Float[Array, ""]]:
    """Make a JAX function that gives the log-probability of one complete haplotype, as `score` does.

    It compares the haplotype with each combination of alleles that the model counted, so a locus may have any
    number of parents. The formulas are those of `Dag`.

    Args:
        model: A fitted model. It may be traced, for example to differentiate by its smoothing weights.

    Returns:
        A function from an allele for each of the model's loci, as an index into that locus's alleles, to a
        log-probability in nats. It gives NaN if an allele is missing or out of range.

    Examples:
        >>> model = ldjax.load_model("model.h5")
        >>> haplotypes = ldjax.simulate(model, 5)  # haplotypes x loci
        >>> values = jax.jit(jax.vmap(ldjax.log_prob(model)))(haplotypes)
        >>> bool((values < 0).all())
        True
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
