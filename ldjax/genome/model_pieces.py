"""Joining the graphs of overlapping windows into consecutive pieces of one model.

Where two windows overlap, each locus takes its parents and table from the odd window if that one searched it
again, and otherwise from the even one (see `alternation`).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ldjax.genome.ploidy_parts import chosen
from ldjax.model.model import Dag, Model, graph_fields
from ldjax.model.ploidy import ploidy_extras
from ldjax.model.segments import cut
from ldjax.panel.ploidy import haplotypes_per_person
from ldjax.panel.store import Store

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64


class Layer(NamedTuple):
    """One graph on a window's loci."""

    dag: Dag
    owned: Bool[np.ndarray, " loci"]
    """Where an odd window overlaps an even one, these families are the odd one's."""
    intervals: Float64[np.ndarray, "loci 2"] | None = None
    """Likewise, the ends that are finite."""


class Learned(NamedTuple):
    """What one window's searches found: its graphs, their scores, and the settings that they used."""

    layers: dict[str, Layer]
    """By the names of `Model.graphs`."""
    scores: Float64[np.ndarray, " loci"]
    """Of each locus in the best graph."""
    settings: dict[str, Any]


def pieces(store: Store, spans: Sequence[range], results: Iterable[Learned]) -> Iterator[Model]:
    """Yield the models of consecutive segments, for `write_pieces`. Settings are the first window's."""
    haplotypes, of_ploidy = int(haplotypes_per_person(store).sum()), ploidy_extras(store)

    def piece(learned: Learned, start: int) -> Model:
        graphs = graph_fields({name: layer.dag for name, layer in learned.layers.items()})
        ends = learned.layers["best"].intervals
        loci = store.take_loci(slice(start, start + len(learned.scores)))
        extras = of_ploidy | ({} if ends is None else {"intervals": ends})
        score = float(learned.scores.sum())
        return Model(loci, haplotypes, score=score, settings=learned.settings, extras=extras, **graphs)

    shared, done = None, 0
    for number, (span, learned) in enumerate(zip(spans, results, strict=True)):
        if shared is not None:
            mine = _stretch(learned, span, span.start, done)
            yield piece(_overlaid(shared, mine) if number % 2 else _overlaid(mine, shared), span.start)
        stop = spans[number + 1].start if number + 1 < len(spans) else span.stop
        yield piece(_stretch(learned, span, done, stop), done)
        shared, done = _stretch(learned, span, stop, span.stop) if stop < span.stop else None, span.stop


def _stretch(learned: Learned, span: range, start: int, stop: int) -> Learned:
    """Cut the loci `start:stop` from the window on `span`, with parents as indices into the whole."""
    rows, layers = slice(start - span.start, stop - span.start), {}
    for name, (dag, owned, ends) in learned.layers.items():
        dag = cut(dag, rows.start, rows.stop)
        dag = replace(dag, parents=np.where(dag.parents < 0, -1, dag.parents + span.start))
        layers[name] = Layer(dag, owned[rows], None if ends is None else ends[rows] + span.start)
    return Learned(layers, learned.scores[rows], learned.settings)


def _overlaid(even: Learned, odd: Learned) -> Learned:
    """Merge two windows' graphs on the loci that they share. The odd window has its way where it owns."""
    layers = {}
    for name, under in even.layers.items():
        over = odd.layers[name]
        ends = over.intervals
        if ends is not None and under.intervals is not None:
            ends = np.where(np.isfinite(ends), ends, under.intervals)
        layers[name] = Layer(chosen([under.dag, over.dag], over.owned.astype(int)), under.owned, ends)
    return Learned(layers, np.where(odd.layers["best"].owned, odd.scores, even.scores), even.settings)
