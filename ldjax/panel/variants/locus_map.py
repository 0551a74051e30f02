"""Where loci lie, for data and models that are too large to hold at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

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


class LocusMap(ABC):
    """Loci in map order, whose IDs and alleles are fetched by the stretch."""

    contig_names: tuple[str, ...]
    contig: Int[np.ndarray, " loci"]
    position: Int[np.ndarray, " loci"]
    has_ref: bool
    may_have_blocks = True
    """False if no site is a gVCF block, which spares a search for them."""

    @abstractmethod
    def take_loci(self, span: slice) -> Loci: ...

    def take_ids(self, span: slice) -> Sequence[str]:
        return self.take_loci(span).ids

    def loci_at(self, index: Int[np.ndarray, " chosen"]) -> Loci:
        """Some loci in any order, however far apart."""
        ascending = (np.diff(index) > 0).all()
        distinct, back = (index, None) if ascending else np.unique(index, return_inverse=True)
        runs = np.split(distinct, np.flatnonzero(np.diff(distinct // SCAN_LOCI)) + 1)
        pieces = [self.take_loci(slice(run[0], run[-1] + 1)) for run in runs]
        pieces = [
            own if len(own) == len(run) else own.take(run - run[0])
            for own, run in zip(pieces, runs, strict=True)
        ]
        found = Loci.joined(pieces)
        return found if back is None else found.take(back)

    def labels(self, span: slice) -> tuple[str, ...]:
        """Unique in the whole map, unlike those of `take_loci`. The first call reads every ID."""
        return self._labels.of(span)

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self)

    def place(self, locus: int) -> tuple[int, int]:
        """Its contig's number and its position."""
        return int(self.contig[locus]), int(self.position[locus])

    def places(self, span: slice) -> tuple[Int[np.ndarray, " loci"], Int[np.ndarray, " loci"]]:
        """The contigs and positions of a stretch."""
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
        """The loci `within` a stretch, `size` at a time."""
        (low, high), size = self.bounds(within), size or SCAN_LOCI
        return (slice(start, min(start + size, high)) for start in range(low, high, size))

    def bounds(self, span: slice) -> tuple[int, int]:
        start, stop, step = span.indices(len(self))
        if step != 1:
            raise ValueError("a stretch is a slice without a step")
        return start, max(start, stop)

    def first_from(self, contig: int, position: int = 0) -> int:
        """The first locus at or past a place, by bisection."""
        return bisect_left(range(len(self)), (contig, position), key=self.place)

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
        placed = np.concatenate(
            [[], *(np.arange(self.first_from(c, p), self.first_from(c, p + 1)) for c, p in candidates.places)]
        ).astype(int)
        index, pieces = [placed[:0]], [self.take_loci(slice(0, 0))]
        for span in self.spans():
            here = placed[(placed >= span.start) & (placed < span.stop)]
            if len(here := np.union1d(here, span.start + candidates.among(self.take_ids(span)))):
                index.append(here)
                pieces.append(self.take_loci(slice(here[0], here[-1] + 1)).take(here - here[0]))
        return np.concatenate(index)[find_loci(Loci.joined(pieces), wanted)]

    def _region(self, text: str) -> tuple[int, int]:
        start, stop = self.bounds(Region.parse(text, self.contig_names).span(self))
        if start >= stop:
            raise InputError(f"there are no loci in region {text}")
        return start, stop
