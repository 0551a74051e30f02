"""Fitting a Bayesian network to any number of loci, window by window.

The annealing search runs on overlapping windows, in the order of `alternation`, and `ldjax.network.seams`
hands each window's ends to its neighbours. The other searches take whole contigs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.genome import alternation
from ldjax.genome.cohort_phase import window_seed
from ldjax.genome.ploidy_parts import panels
from ldjax.model.model import Model
from ldjax.model.ploidy import ploidy_extras
from ldjax.model.segments import cut
from ldjax.model.smoothing import DEFAULT_BACKOFF
from ldjax.model.tables import count_tables
from ldjax.network import seams
from ldjax.network.seams import OrderingState
from ldjax.network.search import NetworkSearchResult, search, search_window
from ldjax.network.settings import GENETIC, Settings
from ldjax.network.stored import Networks
from ldjax.panel import Genotypes, Panel
from ldjax.panel.ploidy import haplotypes_per_person
from ldjax.panel.store import Store
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Sizing

if TYPE_CHECKING:
    from jaxtyping import Int

_SIZING = Sizing(2**24, 1024, 8192)
_BYTES_PER_CALL, _BYTES_PER_JOB = 24, 2**28


class _Placement(NamedTuple):
    """Where a window lies: its first locus, the loci that it answers for, and whether it is the only one."""

    low: int
    """Its first locus, among all."""
    own: slice
    alone: bool
    num_haplotypes: int


class _WindowNetwork(NamedTuple):
    """A window's piece of the model, and the state of its two ends for its neighbours."""

    piece: Model
    ends: tuple[OrderingState, OrderingState] | None


def network_pieces(store: Store, settings: Settings, runner: Runner, window: int | None) -> Iterator[Model]:
    """Yield the models of consecutive segments. The store must be complete, and the settings resolved."""
    # Only the annealing joins loci of different windows: the other searches get whole contigs.
    reach = settings.reach or 0 if settings.search == "anneal" else 0
    size = _size(store, reach, window)
    if reach:
        spans = alternation.spans(len(store), size, seams.margin(reach))
    elif settings.search == "exact":
        spans = alternation.whole_contigs(store.contig_slices(), size)
    else:  # K2 and K2GA take all their few loci at once.
        spans = [range(len(store))]
    num_haplotypes, of_ploidy = int(haplotypes_per_person(store).sum()), ploidy_extras(store)

    def arguments(number: int, left: _WindowNetwork | None, right: _WindowNetwork | None) -> tuple:
        span = spans[number]
        placement = _Placement(span.start, seams.owned(spans, number, reach), len(spans) == 1, num_haplotypes)
        handed = (side.ends[end] if side and side.ends else None for side, end in ((left, 1), (right, 0)))
        return store.take(slice(span.start, span.stop)), settings, placement, *handed

    memory = _BYTES_PER_JOB + _BYTES_PER_CALL * store.num_people * max(map(len, spans))
    for result in alternation.alternate(
        runner, _search, arguments, len(spans), stage="searching", memory=memory
    ):
        piece, recorded = result.piece, {**result.piece.settings, "window": size}
        yield replace(piece, settings=recorded, extras={**piece.extras, **of_ploidy})


def _size(store: Store, reach: int, window: int | None) -> int:
    """Choose the windows' length, which must leave room for the margins that the reach needs."""
    least = alternation.MARGINS * seams.margin(reach)
    if window and window < min(least, len(store)):
        notice(f"a reach of {reach} needs windows of up to {least:,} loci, so they are that long")
    return max(window or _SIZING.loci(store.num_people), least)


def _search(
    genotypes: Genotypes,
    settings: Settings,
    placement: _Placement,
    left: OrderingState | None,
    right: OrderingState | None,
    progress: Progress = silent,
) -> _WindowNetwork:
    """Search one window, each pattern of ploidy apart. Barely called loci stay without edges."""
    count, reach, own = len(genotypes.loci), settings.reach or 0, placement.own
    seeded, held = replace(settings, seed=window_seed(settings.seed, placement.low)), None
    if settings.search == "anneal" and not placement.alone:
        held = seams.taken_over(count, settings.max_parents or 1, reach, left, right)
    parts = []
    for members, panel in panels(genotypes):
        if not members.any():
            continue
        index = np.flatnonzero(members)
        span = slice(int(index[0]), int(index[-1]) + 1)
        if held is None:
            found = search(panel.take(span), seeded, progress=progress)
        else:
            loci = np.arange(span.start, span.stop)
            counted = (loci >= own.start) & (loci < own.stop) & members[span]
            found, state = search_window(
                panel.take(span), seeded, held.take(span).only(members[span]), counted
            )
            held.put(index, state.take(index - span.start))
        parts.append((index, found))
    networks, score = _side_by_side(count, parts), sum(found.score for _, found in parts)
    handed = seams.ends(held, reach) if held is not None and left is None else None
    return _WindowNetwork(_piece(genotypes, settings, placement, networks, score), handed)


def _side_by_side(count: int, parts: list[tuple[Int[np.ndarray, " part"], NetworkSearchResult]]) -> Networks:
    """Join the networks of the ploidy parts: every best one of the largest, with each other's first."""
    main = max(parts, key=lambda part: len(part[0]))[1].networks if parts else None
    slots = max((found.networks.dags.shape[2] for _, found in parts), default=1)
    dags = np.full((len(main.dags) if main else 1, count, slots), -1, np.int32)
    strengths = np.zeros(dags.shape)
    for index, found in parts:
        some = slice(None if found.networks is main else 1), index - index[0]
        parents = found.networks.dags[some]
        dags[:, index, : parents.shape[2]] = np.where(parents >= 0, parents + index[0], -1)
        strengths[:, index, : parents.shape[2]] = found.networks.strengths[some]
    return Networks(dags, strengths, main.fitness if main else np.zeros((0, 0, 2)))


def _piece(
    genotypes: Genotypes, settings: Settings, placement: _Placement, networks: Networks, score: float
) -> Model:
    """Count the tables of the window's own loci, as a model whose parents are indices into the whole."""
    own, alleles = placement.own, genotypes.calls.reshape(len(genotypes.loci), -1)
    skipped = alleles < 0 if alleles.min() < 0 else None
    panel = Panel(genotypes.loci, alleles if skipped is None else np.maximum(alleles, 0))
    tables = count_tables(panel, networks.dags[0], float(settings.sample_size), skipped=skipped)
    dags = np.where(networks.dags >= 0, networks.dags + placement.low, -1)[:, own]
    # BDe favours large, nearly empty tables, and under its own prior an unseen parent state says nothing.
    tables = replace(cut(tables, own.start, own.stop), parents=dags[0], backoff=np.array(DEFAULT_BACKOFF))
    used = {
        name: np.asarray(value).item()
        for name, value in asdict(settings).items()
        if name not in GENETIC or settings.search == "k2ga"
    }
    kept = slice(None if placement.alone else 1)
    extras = Networks(dags[kept], networks.strengths[kept, own], networks.fitness).as_extras()
    loci = genotypes.loci.take(own)
    return Model(
        loci, placement.num_haplotypes, tables, float(score), {"graph": "network", **used}, extras=extras
    )
