"""A map of loci that is fetched in segments, for data and models too large to hold at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ldjax.panel.variants.labels import Labels
from ldjax.panel.variants.loci import VARIABLES_CONTIG, Loci, contig_runs
from ldjax.panel.variants.lookup import Candidates, find_loci
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int

SCAN_LOCI = 2**15
"""How many loci a scan of the whole map holds at a time."""


def take_scattered(take: Callable[[slice], Any], index: Int[np.ndarray, " chosen"], size: int) -> Any:
    """The loci or genotypes at any indices, repeats included, fetched by `take` at most `size` at a time."""
    if not len(index):
        return take(slice(0, 1)).take(index)
    ascending = (np.diff(index) > 0).all()
    distinct, back = (index, None) if ascending else np.unique(index, return_inverse=True)
    pieces = []
    for run in np.split(distinct, np.flatnonzero(np.diff(distinct // size)) + 1):
        piece = take(slice(int(run[0]), int(run[-1]) + 1))
        pieces.append(piece if run[-1] - run[0] + 1 == len(run) else piece.take(run - run[0]))
    found = pieces[0].joined(pieces)
    return found if back is None else found.take(back)


class LocusMap(ABC):
    """Loci in map order, whose IDs and alleles are fetched a segment at a time.

    A subclass sets the four fields below and defines `take_loci`.
    """

    contig_names: tuple[str, ...]
    contig: Int[np.ndarray, " loci"]
    position: Int[np.ndarray, " loci"]
    has_ref: bool
    may_have_blocks = True
    """False if no site is a gVCF block, which spares a search for them."""

    @abstractmethod
    def take_loci(self, span: slice) -> Loci:
        """The loci of a segment, in memory."""

    def take_ids(self, span: slice) -> Sequence[str]:
        return self.take_loci(span).ids

    def loci_at(self, index: Int[np.ndarray, " chosen"]) -> Loci:
        """The loci at some indices, which may be in any order and far apart."""
        return take_scattered(self.take_loci, index, SCAN_LOCI)

    def labels(self, span: slice) -> tuple[str, ...]:
        """Names for a segment's loci that are unique in the whole map. The first call reads every ID."""
        return self._labels.between(*self.bounds(span))

    @cached_property
    def _labels(self) -> Labels:
        return Labels(list(self.spans()), self.take_ids, self.take_loci)

    def place(self, locus: int) -> tuple[int, int]:
        """The contig number and the position of one locus."""
        return int(self.contig[locus]), int(self.position[locus])

    def places(self, span: slice) -> tuple[Int[np.ndarray, " loci"], Int[np.ndarray, " loci"]]:
        """The contigs and positions of a segment."""
        return self.contig[span], self.position[span]

    def __len__(self) -> int:
        return len(self.position)

    @property
    def has_positions(self) -> bool:
        return self.contig_names != (VARIABLES_CONTIG,)

    def contig_slices(self) -> list[slice]:
        """The run of loci on each contig that has any."""
        return contig_runs(self.contig)

    def spans(self, size: int | None = None, within: slice = slice(None)) -> Iterator[slice]:
        """Consecutive segments of at most `size` loci that cover `within`."""
        (low, high), size = self.bounds(within), size or SCAN_LOCI
        return (slice(start, min(start + size, high)) for start in range(low, high, size))

    def bounds(self, span: slice) -> tuple[int, int]:
        """The start and stop of a slice, clipped to the map."""
        start, stop, step = span.indices(len(self))
        if step != 1:
            raise ValueError("a segment is a slice without a step")
        return start, max(start, stop)

    def first_from(self, contig: int, position: int = 0) -> int:
        """The first locus at or past a position of a contig, by bisection."""
        return bisect_left(range(len(self)), (contig, position), key=self.place)

    def span_of(self, region: Region) -> slice:
        """The shortest segment with all loci in a region, and any gVCF blocks that may reach into it."""
        numbers = list(map(self.contig_names.index, region.contigs))
        start = self.first_from(min(numbers), 0 if region.overlapping else region.start)
        return slice(start, self.first_from(max(numbers), region.end + 1))

    def around(self, where: str | slice | None, flank: int = 0) -> slice:
        """The loci of a region or slice (`None` for all), and up to `flank` more each side on its contig."""
        start, stop = self._region(where) if isinstance(where, str) else self.bounds(where or slice(None))
        if flank and stop > start:
            low, high = self.first_from(self.place(start)[0]), self.first_from(self.place(stop - 1)[0] + 1)
            start, stop = max(low, start - flank), min(high, stop + flank)
        return slice(start, stop)

    def find(self, names: Iterable[str]) -> Int[np.ndarray, " chosen"]:
        """Loci in the order named: by ID, contig:position or contig:position:REF:ALT."""
        wanted = list(map(str, names))
        candidates = Candidates(wanted, self.contig_names)
        placed = (np.arange(self.first_from(c, p), self.first_from(c, p + 1)) for c, p in candidates.places)
        named = (span.start + candidates.among(self.take_ids(span)) for span in self.spans())
        index = np.unique(np.concatenate([*placed, *named]))
        return index[find_loci(self.loci_at(index), wanted)]

    def _region(self, text: str) -> tuple[int, int]:
        start, stop = self.bounds(self.span_of(Region.parse(text, self.contig_names)))
        if start >= stop:
            raise InputError(f"there are no loci in region {text}")
        return start, stop


class LociInMemory(LocusMap):
    """`Loci`, for code that takes a `LocusMap`."""

    def __init__(self, loci: Loci):
        self.contig_names, self.contig, self.position = loci.contig_names, loci.contig, loci.position
        self.has_ref, self._loci = loci.has_ref, loci

    def take_loci(self, span: slice) -> Loci:
        return self._loci.take(span)
