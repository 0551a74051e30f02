"""The labels that `Loci.labels` gives a whole map, without holding all of its names."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.variants.loci import made_unique

if TYPE_CHECKING:
    from ldjax.panel.variants.locus_map import LocusMap


class Labels:
    def __init__(self, loci: "LocusMap"):
        self._loci = loci
        uses = Counter(name for _, name in self._maybe_repeated(loci.take_ids))
        self._unfit = {name for name, count in uses.items() if count > 1} | {"."}
        self._renamed: dict[int, str] = {}
        if any(not self._unfit.isdisjoint(loci.take_ids(span)) for span in loci.spans()):
            alike = dict(self._maybe_repeated(self._names))
            labels = zip(alike, made_unique(alike.values()), strict=True)
            self._renamed = {v: label for v, label in labels if label != alike[v]}

    def of(self, span: slice) -> tuple[str, ...]:
        return tuple(map(self._renamed.get, range(*self._loci.bounds(span)), self._names(span)))

    def _names(self, span: slice) -> Sequence[str]:
        if self._unfit.isdisjoint(ids := self._loci.take_ids(span)):
            return ids
        describe = self._loci.take_loci(span).describe
        return [describe(v) if name in self._unfit else name for v, name in enumerate(ids)]

    def _maybe_repeated(self, names_in: Callable[[slice], Sequence[str]]) -> Iterator[tuple[int, str]]:
        """The loci whose name, short of any #2, has the hash of another's."""
        hashes = np.empty(len(self._loci), np.int64)
        for span in self._loci.spans():
            hashes[span] = [hash(name.partition("#")[0]) for name in names_in(span)]
        ordered = np.sort(hashes)
        suspect = np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])
        for span in self._loci.spans():
            if rows := np.flatnonzero(suspect[span]).tolist():
                names = names_in(span)
                yield from ((span.start + row, names[row]) for row in rows)
