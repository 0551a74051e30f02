"""K2GA (Larranaga et al. 1996): a genetic algorithm over orderings, whose fitness is K2's score.

An individual is an ordering of the loci. In each generation, couples are drawn by fitness, their orderings
are crossed and mutated, and the best children replace the worst individuals.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.network.k2 import empty_memo, k2
from ldjax.network.problem import Problem
from ldjax.network.settings import Settings
from ldjax.runtime.progress import Progress
from ldjax.scores.bde import UNIT

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


class Population(NamedTuple):
    """Orderings of the loci, and the score of the network that K2 builds under each."""

    orderings: Int[Array, "*runs individuals loci"]
    fitness: Int[Array, "*runs individuals"]


def order_crossover(
    first: Int[Array, " loci"], second: Int[Array, " loci"], chosen: Bool[Array, " loci"]
) -> Int[Array, " loci"]:
    """OX2: the loci at the chosen positions of `second` take, in `first`, the order they have there."""
    moved = jnp.zeros_like(chosen).at[second].set(chosen)[first]
    in_order = second[jnp.argsort(~chosen, stable=True)]
    return jnp.where(moved, in_order[jnp.cumsum(moved) - 1], first)


def displace(
    ordering: Int[Array, " loci"], start: Int[Array, ""], stop: Int[Array, ""], to: Int[Array, ""]
) -> Int[Array, " loci"]:
    """Displacement mutation: cut out `ordering[start:stop]` and put it back so that it begins at `to`."""
    at, length = jnp.arange(len(ordering)), stop - start
    rest = jnp.where(at < to, at, at - length)
    rest = jnp.where(rest < start, rest, rest + length)
    return ordering[jnp.where((at >= to) & (at < to + length), start + at - to, rest)]


def roulette(fitness: Int[Array, " individuals"], draws: Float[Array, " picks"]) -> Int[Array, " picks"]:
    """Draw individuals in proportion to their lead over the worst, plus one nat: scores are negative."""
    wheel = jnp.cumsum(fitness - fitness.min() + UNIT)
    return (draws[:, None] * wheel[-1] >= wheel[:-1]).sum(1)


def replace(current: Population, offspring: Population, count: int) -> Population:
    """The best child replaces the worst individual, the second the second worst, ..., where it is better."""
    worst = jnp.argsort(current.fitness, stable=True)[:count]
    best = jnp.argsort(-offspring.fitness, stable=True)[:count]
    size = len(current.fitness)
    keep = jnp.arange(size)
    keep = keep.at[worst].set(jnp.where(offspring.fitness[best] > current.fitness[worst], size + best, worst))
    return jax.tree.map(lambda old, new: jnp.concatenate([old, new])[keep], current, offspring)


def breed(
    current: Population, draws: Float[Array, "couples 2 loci+6"], crossover_rate: float, mutation_rate: float
) -> Int[Array, "children loci"]:
    """Two children of each couple, from uniform draws. Both are crossed at the same positions."""
    n = current.orderings.shape[1]
    couples = current.orderings[roulette(current.fitness, draws[..., 0].ravel())].reshape(-1, 2, n)
    chosen = (draws[:, 0, 6:] < 0.5) & (draws[:, 0, 1:2] < crossover_rate)

    def child(first: Array, second: Array, chosen: Array, draws: Array) -> Array:
        crossed = order_crossover(first, second, chosen)
        ends = (draws[3:5] * n).astype(int)
        start, stop = ends.min(), ends.max() + 1
        to = (draws[5] * (n - stop + start + 1)).astype(int)
        return displace(crossed, start, stop, jnp.where(draws[2] < mutation_rate, to, start))

    first, second = couples.reshape(-1, n), couples[:, ::-1].reshape(-1, n)
    return jax.vmap(child)(first, second, jnp.repeat(chosen, 2, axis=0), draws.reshape(len(first), -1))


_breed_runs = jax.jit(jax.vmap(breed, (0, 0, None, None)))
_replace_runs = jax.jit(jax.vmap(replace, (0, 0, None)), static_argnums=2)


@jax.enable_x64()
def evolve(
    problem: Problem, settings: Settings, progress: Progress
) -> tuple[Int[np.ndarray, "dags loci slots"], Float[np.ndarray, "runs generations 2"]]:
    """Every distinct best DAG that any run met, and each run's best and mean fitness by generation."""
    n = len(problem)
    scorer, allowed = problem.scorer(np.arange(n)), jax.device_put(problem.allowed_pairs())
    generators = np.random.default_rng(settings.seed).spawn(settings.chains or 1)
    memo = empty_memo(n)
    optimal: dict[bytes, np.ndarray] = {}
    best, trace = -np.inf, []

    unordered = np.tile(np.arange(n, dtype=np.int32), (settings.population, 1))
    orderings = jax.device_put(np.stack([rng.permuted(unordered, axis=1) for rng in generators]))
    current = None
    for generation in range(settings.generations + 1):
        memo, parents, fitness = k2(scorer, allowed, memo, orderings, problem.max_parents)
        scored = Population(orderings, fitness)
        current = scored if current is None else _replace_runs(current, scored, settings.replacements)
        draws = np.stack([rng.random((settings.couples, 2, n + 6)) for rng in generators])
        orderings = _breed_runs(current, draws, settings.crossover_rate, settings.mutation_rate)

        scores = np.asarray(fitness)
        if scores.max() > best:
            best, optimal = scores.max(), {}
        for dag in -np.sort(-np.asarray(parents)[scores == best]):
            optimal.setdefault(dag.tobytes(), dag)
        nats = np.asarray(current.fitness) / UNIT
        trace.append([nats.max(1), nats.mean(1)])
        progress("evolving orderings", (generation + 1) / (settings.generations + 1))
    return np.stack(list(optimal.values())), np.transpose(trace, (2, 0, 1))
