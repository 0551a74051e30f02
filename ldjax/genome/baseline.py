"""Markov chains of a fixed order, to compare fitted models with."""

from collections.abc import Iterator

import numpy as np

from ldjax.genome.alternation import MARGINS, spans
from ldjax.genome.cohort_phase import completed
from ldjax.genome.model_pieces import WindowFit, WindowGraph, pieces
from ldjax.genome.ploidy_parts import announce_parts, merge_parts, panels
from ldjax.markov.settings import Settings
from ldjax.model.graphs import markov_parents
from ldjax.model.model import Model
from ldjax.model.tables import count_tables, table_scores
from ldjax.panel import Genotypes
from ldjax.panel.store import Store
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.runner import Runner

MAX_ORDER = 100
_CALLS = 2**23
"""Loci times people in a window."""


def baseline_pieces(store: Store, order: int, seed: int, runner: Runner) -> Iterator[Model]:
    """Fit a Markov chain of the given order along each contig, as models of consecutive segments."""
    if min(order, len(store) - 1) > MAX_ORDER:
        raise InputError(f"the order of a Markov chain must be at most {MAX_ORDER}, not {order}")
    windows = spans(len(store), max(_CALLS // store.num_people, MARGINS * MAX_ORDER), MAX_ORDER)
    with completed(store, Settings(seed=seed), runner) as filled:
        announce_parts(filled)
        jobs = ((filled.take(slice(span.start, span.stop)), order, seed) for span in windows)
        counted = runner.map(_chain, jobs, stage="counting", count=len(windows), keep=False)
        yield from pieces(filled, windows, counted)


def _chain(filled: Genotypes, order: int, seed: int) -> WindowFit:
    """Count and score one window's chain. Its first loci lack parents, so the window before owns them."""
    settings, loci = Settings(seed=seed), len(filled.loci)
    members, dags, scores = [], [], np.zeros(loci)
    for member, panel in panels(filled):
        index = np.flatnonzero(member)
        own = markov_parents(panel.loci.take(index), order)
        parents = np.full((loci, own.shape[1]), -1, np.int32)
        parents[index] = np.append(index, -1)[own]
        members.append(member)
        dags.append(count_tables(panel, parents))
        scores[member] = table_scores(dags[-1], settings.alpha(panel.num_haplotypes))[member]
    described = {"graph": "markov", "order": order, "penalty": settings.penalty, "seed": seed}
    graph = WindowGraph(merge_parts(filled, members, dags), owned=np.arange(loci) >= MAX_ORDER)
    return WindowFit({"best": graph}, scores, described)
