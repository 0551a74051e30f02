"""Cutting a query on a model into tiles: a window of loci for a batch of people.

LD fades with distance, so a window with wide enough flanks gives practically the same answer as the whole
model. The flanks grow with the model's longest edge, and where typed sites are sparse.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.io.inputs import Names, Source, is_array, open_genotypes
from ldjax.model.model import Model
from ldjax.model.ploidy import model_haploid_segments
from ldjax.model.stored import StoredModel
from ldjax.panel import Genotypes
from ldjax.panel.matching.layout import TypedCalls
from ldjax.panel.matching.links import Pairs, check_overlap, identity_links, link
from ldjax.panel.matching.matched_calls import MatchedCalls
from ldjax.panel.matching.target_ploidy import target_ploidy
from ldjax.panel.ploidy import Ploidy
from ldjax.panel.store import Store
from ldjax.panel.variants.contigs import find_contig
from ldjax.panel.variants.region import ModelRegion, Region
from ldjax.runtime.windows import Window, overlapping

if TYPE_CHECKING:
    from jaxtyping import Int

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
    """The size of a result that a command streamed to a file instead of returning it.

    Attributes:
        num_people: How many people were written.
        num_loci: How many loci were written.

    Examples:
        >>> written = ldjax.impute("model.h5", "target.vcf.gz", "imputed.vcf.gz")
        >>> written.num_loci == len(ldjax.load_model("model.h5").loci)
        True
    """

    num_people: int
    num_loci: int


class Tile(NamedTuple):
    """The input of one job: a window of the model, some people's calls in it, and its core."""

    model: Model
    typed: TypedCalls
    core: slice

    def genotypes(self) -> Genotypes:
        return self.typed.laid_on(self.model.loci)


def flanked(stored: StoredModel, span: slice, typed: Int[np.ndarray, " typed"] | None = None) -> slice:
    """Widen a segment until the rest of the model, and of the `typed` loci, hardly matter to it."""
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
    """Measure, in loci, the longest edge into a segment in the best graph or a predictor."""
    child = np.arange(span.start, span.stop)[:, None]
    return max(int(np.abs(child - own).max(where=own >= 0, initial=0)) for own in stored.parents(span))


@dataclass(frozen=True, eq=False)
class Target:
    """People's genotypes, matched to a model."""

    stored: StoredModel
    calls: MatchedCalls

    @property
    def store(self) -> Store:
        """The data as it was read."""
        return self.calls.source

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.calls.site, self.calls.locus)

    @cached_property
    def ploidy(self) -> Ploidy:
        return target_ploidy(self.store, self.stored, model_haploid_segments(self.stored), *self.pairs)

    def windows(self, span: slice, size: int | None) -> list[Window]:
        """Cut windows whose cores cover a segment of the model."""
        cores = overlapping(span.stop - span.start, size or WINDOW, 0)
        found = []
        for core in (slice(span.start + w.start, span.start + w.stop) for w in cores):
            wide = flanked(self.stored, core, self.pairs.loci)
            found.append(Window(wide.start, core.start, core.stop, wide.stop))
        return found

    def blocks(self, windows: list[Window]) -> list[slice]:
        """Split the people into near-equal batches, small enough for the widest window."""
        people = self.store.num_people
        count = -(-people * _widest(windows) // TILE_CALLS)
        step = -(-people // (count * _PEOPLE_STEP)) * _PEOPLE_STEP
        return [slice(start, min(start + step, people)) for start in range(0, people, step)]

    def memory(self, windows: list[Window], blocks: list[slice]) -> int:
        """Estimate the bytes that the largest tile needs."""
        return _BYTES_PER_JOB + _BYTES_PER_CALL * _widest(windows) * blocks[0].stop

    def matched(self, start: int, stop: int) -> slice:
        """Find the matched sites, among `pairs`, that lie in the model's loci `start:stop`."""
        return slice(*np.searchsorted(self.pairs.loci, [start, stop]).tolist())

    def tiles(
        self, windows: list[Window], blocks: list[slice], predictors: int = sys.maxsize
    ) -> Iterator[Tile]:
        """Yield a tile for each batch of people in each window, window by window."""
        for window in windows:
            model = replace(self.stored.take(window.span, predictors=predictors), extras={})
            inside = self.matched(window.low, window.high)
            row = self.pairs.loci[inside] - window.low
            for people in blocks:
                typed = TypedCalls(
                    self.calls.take(inside, people), row, self.ploidy.take(window.span, people)
                )
                yield Tile(model, typed, window.core)


@contextmanager
def open_target(
    stored: StoredModel,
    data: Source,
    region: str | None,
    samples: Names | None,
    maf: float,
    min_overlap: float,
    *,
    region_of_data: bool = False,
) -> Iterator[Target]:
    """Read all of the data, and refuse it if too little of it matches the model.

    The `region` chooses the model's loci, and so all sites that call them, unless it is the `region_of_data`.
    """
    check_overlap(min_overlap)
    within = None
    if (
        region is not None
        and not region_of_data
        and find_contig(Region.contig_in(region) or "", stored.contig_names)
    ):
        region = ModelRegion.of(region, stored.contig_names)
        within = region.region
    columns = stored.take_loci(slice(None)) if is_array(data) else None
    with open_genotypes(data, region=region, samples=samples, maf=maf, loci=columns) as store:
        if columns is not None and len(store) == len(stored):
            links = identity_links(columns)
        else:
            links = link(store, stored, min_overlap, within)
        yield Target(stored, MatchedCalls(store, stored, links))


def _widest(windows: list[Window]) -> int:
    return max(window.high - window.low for window in windows)
