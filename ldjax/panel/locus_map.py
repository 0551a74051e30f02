"""Where loci lie, for data and models that are too large to hold at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from jaxtyping import Int

from ldjax.errors import InputError
from ldjax.panel.loci import VARIABLES_CONTIG, Loci
from ldjax.panel.lookup import find_loci
from ldjax.panel.region import Region


class LocusMap(ABC):
    """Loci in map order, whose IDs and alleles are fetched by the stretch."""

    contig_names: tuple[str, ...]
    contig: Int[np.ndarray, " loci"]
    position: Int[np.ndarray, " loci"]
    has_ref: bool

    @abstractmethod
    def take_loci(self, span: slice) -> Loci: ...

    def __len__(self) -> int:
        return len(self.position)

    @property
    def has_positions(self) -> bool:
        return self.contig_names != (VARIABLES_CONTIG,)

    def contig_slices(self) -> list[slice]:
        """The run of loci on each contig that has any."""
        bounds = [0, *(np.flatnonzero(np.diff(self.contig)) + 1).tolist(), len(self)]
        return [slice(start, stop) for start, stop in pairwise(bounds) if stop > start]

    def spans(self, size: int) -> Iterator[slice]:
        """All the loci, `size` at a time."""
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))

    def bounds(self, span: slice) -> tuple[int, int]:
        start, stop, step = span.indices(len(self))
        if step != 1:
            raise ValueError("a stretch is a slice without a step")
        return start, max(start, stop)

    def around(self, where: str | slice | None, flank: int = 0) -> slice:
        """The loci of a region or slice (`None` for all), and up to `flank` more each side on its contig."""
        start, stop = self._region(where) if isinstance(where, str) else self.bounds(where or slice(None))
        if flank and stop > start:
            low = int(np.searchsorted(self.contig, self.contig[start]))
            high = int(np.searchsorted(self.contig, self.contig[stop - 1], "right"))
            start, stop = max(low, start - flank), min(high, stop + flank)
        return slice(start, stop)

    def find(self, names: Iterable[str]) -> Int[np.ndarray, " chosen"]:
        """Loci in the order named: by ID, contig:position or contig:position:REF:ALT."""
        return find_loci(self.take_loci(slice(None)), names)

    def _region(self, text: str) -> tuple[int, int]:
        region = Region.parse(text, self.contig_names)
        number = self.contig_names.index(region.contig)
        low, high = np.searchsorted(self.contig, [number, number + 1]).tolist()
        start, stop = np.searchsorted(self.position[low:high], [region.start, region.end + 1]).tolist()
        if start == stop:
            raise InputError(f"there are no loci in region {text}")
        return low + start, low + stop
