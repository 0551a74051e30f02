"""Unique names for the loci of a map that is too large to hold all of its names.

They are those that `Loci.labels` would give. Only a hash of each name is held, to find the few that repeat.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ldjax.panel.variants.loci import Loci, made_unique

NamesIn = Callable[[slice], Sequence[str]]


class Labels:
    """The labels of a map that `spans` cover in order, and whose IDs and loci are fetched on demand."""

    def __init__(self, spans: Sequence[slice], take_ids: NamesIn, take_loci: Callable[[slice], Loci]):
        self._spans, self._take_ids, self._take_loci = spans, take_ids, take_loci
        uses = Counter(name for _, name in self._maybe_repeated(take_ids))
        self._unusable_ids = {name for name, count in uses.items() if count > 1} | {"."}
        self._renamed: dict[int, str] = {}
        if any(not self._unusable_ids.isdisjoint(take_ids(span)) for span in spans):
            alike = dict(self._maybe_repeated(self._names))
            labels = zip(alike, made_unique(alike.values()), strict=True)
            self._renamed = {v: label for v, label in labels if label != alike[v]}

    def between(self, start: int, stop: int) -> tuple[str, ...]:
        return tuple(map(self._renamed.get, range(start, stop), self._names(slice(start, stop))))

    def _names(self, span: slice) -> Sequence[str]:
        """Each locus's ID, or contig:position:REF:ALT if its ID is missing or repeated."""
        if self._unusable_ids.isdisjoint(ids := self._take_ids(span)):
            return ids
        describe = self._take_loci(span).describe
        return [describe(v) if name in self._unusable_ids else name for v, name in enumerate(ids)]

    def _maybe_repeated(self, names_in: NamesIn) -> Iterator[tuple[int, str]]:
        """The loci, with their names, whose name has the hash of another's once any #2 is cut off."""
        hashes = np.empty(self._spans[-1].stop if self._spans else 0, np.int64)
        for span in self._spans:
            hashes[span] = [hash(name.partition("#")[0]) for name in names_in(span)]
        ordered = np.sort(hashes)
        suspect = np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])
        for span in self._spans:
            if rows := np.flatnonzero(suspect[span]).tolist():
                names = names_in(span)
                yield from ((span.start + row, names[row]) for row in rows)
