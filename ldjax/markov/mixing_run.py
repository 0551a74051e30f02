"""Running a sampler to a plan, and finding the scores to judge it by."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from ldjax.engine.annealing import temperature_at
from ldjax.markov.exact import fits
from ldjax.markov.mixing_edges import EdgeCounts
from ldjax.markov.mixing_plan import CLASSES, MAX_THIN, Plan, graph_class
from ldjax.markov.mixing_summary import COUNTS, WARM_UP, Reference
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.markov.samplers import Sampler, sample
from ldjax.markov.search import EXACT_CLIQUE, EXACT_REACH, search
from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.progress import Progress

WATCHED = 8
"""Chains whose graphs are fetched from the device."""
PILOT_SECONDS = 0.05


def run_chains(
    sampler: Sampler, plan: Plan, record: Callable[[dict[str, Any]], None], advanced: Callable[[float], None]
) -> EdgeCounts:
    """Hand each draw to `record`, and count edges at even steps after the warm-up.

    Annealed chains sample nothing, so only their last graphs are counted.
    """
    seed = int(np.random.SeedSequence([plan.seed, plan.part]).generate_state(1)[0])
    length = plan.seconds or plan.proposals or 0
    thin = -(-plan.proposals // plan.draws) if plan.proposals else _thin_for_time(sampler, plan)
    looks, start = (min(plan.edge_draws, 1), 1.0) if plan.anneal else (plan.edge_draws, WARM_UP)
    due = np.linspace(1, start, looks, endpoint=False)[::-1]
    edges, looked = EdgeCounts.empty(min(plan.chains, WATCHED)), 0
    spent = temperature = began = 0.0

    def temperatures() -> Iterator[float]:
        nonlocal temperature, began
        while spent < length:
            cooled = float(temperature_at(np.float32(spent / length))) if plan.anneal else 1  # type: ignore[arg-type]
            # A stretch starts as soon as it has its temperature, and compilation is over by then.
            temperature, began = plan.temperature * cooled, time.process_time()
            yield temperature

    for draw in sample(sampler, chains=plan.chains, thin=thin, temperatures=temperatures(), seed=seed):
        spent += draw.seconds if plan.seconds else thin
        record(
            {name: getattr(draw, name) for name in ("seconds", "score", *COUNTS)}
            | {"temperature": temperature, "cpu_seconds": time.process_time() - began}
        )
        if (passed := int(np.searchsorted(due, spent / length, "right"))) > looked:
            edges, looked = edges.plus([draw.edges(chain) for chain in range(len(edges.counts))]), passed
        advanced(min(spent / length, 1))
    return edges


def _thin_for_time(sampler: Sampler, plan: Plan) -> int:
    """From a short trial, the proposals between draws that fit about `plan.draws` into the time."""
    thin = 64
    while True:
        trial = sample(
            sampler, chains=plan.chains, thin=thin, temperatures=repeat(plan.temperature, 2), seed=0
        )
        seconds = min(draw.seconds for draw in trial)
        if seconds >= PILOT_SECONDS:
            return min(max(round(thin / seconds * (plan.seconds or 0) / plan.draws), 1), MAX_THIN)
        thin *= 4


def find_references(panel: Panel, plan: Plan, target: SamplerSettings, progress: Progress) -> list[Reference]:
    """What `ldjax fit` finds in each class that is sampled, and the exact optimum of short reach."""
    if plan.effort == "none":
        return []
    shared: dict[str, Any] = dict(effort=plan.effort, penalty=target.penalty, seed=plan.seed)
    sampled = set(map(graph_class, plan.samplers))
    searches = [
        Settings(graph, max_clique=target.max_clique, **shared) for graph in CLASSES if graph in sampled
    ]
    loci, clique = len(panel.loci), min(EXACT_CLIQUE, target.max_clique)
    if "constrained" in sampled and fits(loci, EXACT_REACH[plan.effort], clique):
        searches.append(replace(searches[-1], method="exact", max_clique=clique))

    def reference(settings: Settings) -> Reference:
        found = search(
            panel, settings, progress=lambda stage, done: progress(f"{settings.graph}: {stage}", done)
        )
        source = "exact" if settings.method == "exact" else f"search at {plan.effort} effort"
        reach = min(found.settings.reach or loci, loci - 1)
        return Reference(settings.graph, source, found.score, reach, int(settings.max_clique or 0))

    return list(map(reference, searches))
