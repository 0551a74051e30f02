"""Cutting a query on a model into windows of loci and blocks of people."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ldjax.engine.windows import Window, overlapping
from ldjax.model.model import Model
from ldjax.model.stretch import StoredModel
from ldjax.panel import Genotypes
from ldjax.panel.layout import Typed, gather
from ldjax.panel.matching import Pairs, check_overlap, pair
from ldjax.panel.store import Store
from ldjax.shapes import Int
from ldjax.tasks.inputs import Names, Source, is_array, open_genotypes

WINDOW = 10_000
FLANK_LOCI, FLANK_EDGES = 1024, 4
"""A flank has at least so many loci, and so many times the length of the longest edge that it flanks."""
FLANK_SITES, MOST_FOR_SITES = 100, 4096
"""It grows until it holds so many typed sites, or so many loci."""
TILE_CALLS = 2**25
"""Loci times people in one job."""
_PEOPLE_STEP = 128
_BYTES_PER_CALL, _BYTES_PER_JOB = 24, 2**29


class Written(NamedTuple):
    """What went to a file, and was never in memory all at once."""

    num_people: int
    num_loci: int


class Tile(NamedTuple):
    """One job's share: a window of the model, and some people's calls in it."""

    model: Model
    typed: Typed
    core: slice

    def genotypes(self) -> Genotypes:
        return self.typed.laid_on(self.model.loci)


def flanked(stored: StoredModel, span: slice, typed: Int[np.ndarray, " typed"] | None = None) -> slice:
    """A stretch with enough around it that the rest of the model, and of the data, hardly matter to it."""
    if span.stop - span.start == len(stored):
        return span
    longest = max(longest_edge(stored, part) for part in stored.spans(None, span))
    near = stored.around(span, max(FLANK_LOCI, FLANK_EDGES * longest))
    if typed is None:
        return near
    far, (first, last) = stored.around(span, MOST_FOR_SITES), np.searchsorted(typed, [span.start, span.stop])
    outer = typed[max(first - FLANK_SITES, 0) : last + FLANK_SITES]
    outer = outer[(outer >= far.start) & (outer < far.stop)]
    return slice(int(outer.min(initial=near.start)), int(outer.max(initial=near.stop - 1)) + 1)


def longest_edge(stored: StoredModel, span: slice) -> int:
    child = np.arange(span.start, span.stop)[:, None]
    return max(int(np.abs(child - own).max(where=own >= 0, initial=0)) for own in stored.parents(span))


@dataclass(frozen=True, eq=False)
class Target:
    """People's genotypes, matched to a model."""

    stored: StoredModel
    store: Store
    pairs: Pairs

    def windows(self, span: slice, size: int | None) -> list[Window]:
        """Windows whose cores cover a stretch of the model."""
        cores = overlapping(span.stop - span.start, size or WINDOW, 0)
        found = []
        for core in (slice(span.start + w.start, span.start + w.stop) for w in cores):
            wide = flanked(self.stored, core, self.pairs.loci)
            found.append(Window(wide.start, core.start, core.stop, wide.stop))
        return found

    def blocks(self, windows: list[Window]) -> list[slice]:
        """Near-equal blocks of people, small enough for the widest window."""
        people = self.store.num_people
        count = -(-people * _widest(windows) // TILE_CALLS)
        step = -(-people // (count * _PEOPLE_STEP)) * _PEOPLE_STEP
        return [slice(start, min(start + step, people)) for start in range(0, people, step)]

    def memory(self, windows: list[Window], blocks: list[slice]) -> int:
        return _BYTES_PER_JOB + _BYTES_PER_CALL * _widest(windows) * blocks[0].stop

    def matched(self, start: int, stop: int) -> slice:
        """Which of the pairs lie in a stretch of the model."""
        return slice(*np.searchsorted(self.pairs.loci, [start, stop]).tolist())

    def tiles(
        self, windows: list[Window], blocks: list[slice], predictors: int | None = None
    ) -> Iterator[Tile]:
        """Each block of each window in turn."""
        for window in windows:
            model = replace(self.stored.take(window.span, predictors=predictors), extras={})
            inside = self.matched(window.low, window.high)
            # The nearest site on either side gives the ploidy, however far it is.
            chosen = slice(max(inside.start - 1, 0), inside.stop + 1)
            row = self.pairs.loci[chosen] - window.low
            places = np.stack([model.loci.contig, model.loci.position])[:, row.clip(0, len(model.loci) - 1)]
            for end in 0, -1:
                places[:, end] = self.stored.place(int(window.low + row[end]))
            for people in blocks:
                genotypes = gather(self.store, self.pairs.sites[chosen], people)
                typed = Typed(genotypes, row, places[0], places[1], self.store.diploid[people])
                yield Tile(model, typed, window.core)


@contextmanager
def open_target(
    stored: StoredModel,
    data: Source,
    region: str | None,
    samples: Names | None,
    maf: float,
    min_overlap: float,
) -> Iterator[Target]:
    """Read all of the data, and refuse it if too little of it matches the model."""
    check_overlap(min_overlap)
    columns = stored.take_loci(slice(None)) if is_array(data) else None
    with open_genotypes(data, region=region, samples=samples, maf=maf, loci=columns) as store:
        if columns is not None and len(store) == len(stored):
            yield Target(stored, store, Pairs(np.arange(len(store)), np.arange(len(store))))
        else:
            yield Target(stored, store, pair(store, stored, min_overlap))


def _widest(windows: list[Window]) -> int:
    return max(window.high - window.low for window in windows)
