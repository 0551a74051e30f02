"""Joining the graphs of overlapping windows into consecutive pieces of one model.

Where two windows overlap, each locus takes its parents and table from the odd window if that one searched it
again, and otherwise from the even one (see `alternation`).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ldjax.model.model import Dag, Model, graph_fields
from ldjax.model.ploidy import ploidy_extras
from ldjax.model.segments import cut, mix_families
from ldjax.panel.ploidy import haplotypes_per_person
from ldjax.panel.store import Store

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64


class WindowGraph(NamedTuple):
    """One graph on a window's loci."""

    dag: Dag
    owned: Bool[np.ndarray, " loci"]
    """Where an odd window overlaps an even one, these families are the odd one's."""
    intervals: Float64[np.ndarray, "loci 2"] | None = None
    """For the interval classes, each locus's two ends. An odd window owns those that are finite."""


class WindowFit(NamedTuple):
    """What one window's searches found: its graphs, their scores, and the settings that they used."""

    graphs: dict[str, WindowGraph]
    """By the names of `Model.graphs`."""
    scores: Float64[np.ndarray, " loci"]
    """Each locus's share of the best graph's score."""
    settings: dict[str, Any]


def pieces(store: Store, spans: Sequence[range], results: Iterable[WindowFit]) -> Iterator[Model]:
    """Yield the models of consecutive segments, for `write_pieces`. Settings are the first window's."""
    haplotypes, of_ploidy = int(haplotypes_per_person(store).sum()), ploidy_extras(store)

    def piece(fitted: WindowFit, start: int) -> Model:
        dags = graph_fields({name: graph.dag for name, graph in fitted.graphs.items()})
        ends = fitted.graphs["best"].intervals
        loci = store.take_loci(slice(start, start + len(fitted.scores)))
        extras = of_ploidy | ({} if ends is None else {"intervals": ends})
        score = float(fitted.scores.sum())
        return Model(loci, haplotypes, score=score, settings=fitted.settings, extras=extras, **dags)

    shared, done = None, 0
    for number, (span, fitted) in enumerate(zip(spans, results, strict=True)):
        if shared is not None:
            mine = _segment(fitted, span, span.start, done)
            yield piece(_overlaid(shared, mine) if number % 2 else _overlaid(mine, shared), span.start)
        stop = spans[number + 1].start if number + 1 < len(spans) else span.stop
        yield piece(_segment(fitted, span, done, stop), done)
        shared, done = _segment(fitted, span, stop, span.stop) if stop < span.stop else None, span.stop


def _segment(fitted: WindowFit, span: range, start: int, stop: int) -> WindowFit:
    """Cut the loci `start:stop` from the window on `span`, with parents as indices into the whole."""
    rows, graphs = slice(start - span.start, stop - span.start), {}
    for name, (dag, owned, ends) in fitted.graphs.items():
        dag = cut(dag, rows.start, rows.stop)
        dag = replace(dag, parents=np.where(dag.parents < 0, -1, dag.parents + span.start))
        graphs[name] = WindowGraph(dag, owned[rows], None if ends is None else ends[rows] + span.start)
    return WindowFit(graphs, fitted.scores[rows], fitted.settings)


def _overlaid(even: WindowFit, odd: WindowFit) -> WindowFit:
    """Merge two windows' graphs on the loci that they share. The odd window has its way where it owns."""
    graphs = {}
    for name, under in even.graphs.items():
        over = odd.graphs[name]
        ends = over.intervals
        if ends is not None and under.intervals is not None:
            ends = np.where(np.isfinite(ends), ends, under.intervals)
        graphs[name] = WindowGraph(
            mix_families([under.dag, over.dag], over.owned.astype(int)), under.owned, ends
        )
    return WindowFit(graphs, np.where(odd.graphs["best"].owned, odd.scores, even.scores), even.settings)
