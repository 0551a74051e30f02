"""Running the samplers of a mixing study, and the searches whose scores they are judged by."""

import math
import time
import timeit
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, get_args

import numpy as np

from ldjax.chains.annealing import cooling
from ldjax.chains.driver import Chains
from ldjax.chains.kernel import Kernel
from ldjax.diagnostics.convergence import COUNTS, WARM_UP, Reference, graph_class
from ldjax.diagnostics.edge_counts import EdgeCounts
from ldjax.markov.interval.exact import fits
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.markov.samplers import Sampler
from ldjax.markov.search import EXACT_CLIQUE, EXACT_REACH, search
from ldjax.markov.settings import GraphClass, Settings
from ldjax.panel import Panel
from ldjax.runtime.progress import Progress
from ldjax.tasks.study.plan import MAX_THIN, Plan

WATCHED = 8
"""Chains whose graphs are fetched from the device."""
PILOT_SECONDS = 0.05
MOST_FLIPS = 2**14
"""In one step, so that Ctrl-C is heeded."""


class EdgeWatch:
    """Counts the first chains' edges `looks` times, evenly from the share `start` of a run to its end."""

    def __init__(self, kernel: Kernel, chains: Chains, looks: int, start: float):
        self._edges, self._chains, self._looked = kernel.edges, chains, 0
        self._due = np.linspace(1, start, looks, endpoint=False)[::-1]
        self.counts = EdgeCounts.empty(min(chains.count, WATCHED))

    def look(self, done: float) -> None:
        """Count the graphs if a look has come due, now that the share `done` of the run is over."""
        passed = int(np.searchsorted(self._due, done, "right"))
        if self._edges and passed > self._looked:
            states = map(self._chains.state, range(len(self.counts.counts)))
            self.counts, self._looked = self.counts.plus(list(map(self._edges, states))), passed


def run_chains(
    sampler: Sampler, plan: Plan, record: Callable[[dict[str, Any]], None], advanced: Callable[[float], None]
) -> EdgeCounts:
    """Hand each draw to `record`, and count edges at even steps after the warm-up.

    Annealed chains sample nothing, so only their last graphs are counted.
    """
    seed = int(np.random.SeedSequence([plan.seed, plan.part]).generate_state(1)[0])
    length = plan.seconds or plan.proposals or 0
    thin = -(-plan.proposals // plan.draws) if plan.proposals else _thin_for_time(sampler, plan)
    kernel, steps = paced(sampler, thin)
    chains = Chains(kernel, plan.chains, seed=seed)
    looks, start = (min(plan.edge_draws, 1), 1.0) if plan.anneal else (plan.edge_draws, WARM_UP)
    watch, spent, draw = EdgeWatch(kernel, chains, looks, start), 0.0, 0
    while spent < length:
        temperature = plan.temperature * (float(cooling(1, spent / length)) if plan.anneal else 1)
        draw, began, cpu_began = draw + 1, time.perf_counter(), time.process_time()
        info = chains.advance(math.ceil(draw * steps) - chains.steps, temperature)
        seconds = time.perf_counter() - began
        record(
            {name: getattr(info, name) for name in COUNTS}
            | {"seconds": seconds, "score": chains.scores(), "temperature": temperature}
            | {"cpu_seconds": time.process_time() - cpu_began}
        )
        spent += seconds if plan.seconds else thin
        watch.look(spent / length)
        advanced(min(spent / length, 1))
    return watch.counts


def paced(sampler: Sampler, proposals: int) -> tuple[Kernel, Fraction]:
    """The sampler's kernel, and how many of its steps make so many proposals, or else one."""
    flips = math.ceil(proposals / math.ceil(proposals / MOST_FLIPS))
    return sampler.kernel(flips), max(proposals / Fraction(sampler.proposals(flips)), Fraction(1))


def _thin_for_time(sampler: Sampler, plan: Plan) -> int:
    """From a short trial, the proposals between draws that fit about `plan.draws` into the time."""
    thin = 64
    while True:
        kernel, steps = paced(sampler, thin)
        trial = partial(Chains(kernel, plan.chains).advance, math.ceil(steps), plan.temperature)
        seconds = min(timeit.repeat(trial, number=1, repeat=2))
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
        Settings(graph, max_clique=target.max_clique, **shared)
        for graph in get_args(GraphClass)
        if graph in sampled
    ]
    loci, clique = len(panel.loci), min(EXACT_CLIQUE, target.max_clique)
    if "constrained" in sampled and fits(loci, EXACT_REACH[plan.effort], clique):
        searches.append(Settings("constrained", "exact", max_clique=clique, **shared))

    def reference(settings: Settings) -> Reference:
        found = search(
            panel, settings, progress=lambda stage, done: progress(f"{settings.graph}: {stage}", done)
        )
        source = "exact" if settings.method == "exact" else f"search at {plan.effort} effort"
        reach = min(found.settings.reach or loci, loci - 1)
        return Reference(settings.graph, source, found.score, reach, int(settings.max_clique or 0))

    return list(map(reference, searches))
