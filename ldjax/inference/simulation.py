"""Drawing new haplotypes from a model's observed frequencies.

Each locus is drawn from its table, given the alleles already drawn for its parents (ancestral sampling). The
model is read a segment at a time, and a locus is kept only until its last child is drawn, so memory does not
grow with the genome.

Every allele has its own place in one random stream. So the result depends neither on the order in which loci
are drawn nor on how many are drawn at once.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.graphs import ancestral_order, parent_lists
from ldjax.model.model import Model
from ldjax.model.smoothing import Conditionals, in_batches
from ldjax.model.stored import StoredModel
from ldjax.runtime.devices import stream

if TYPE_CHECKING:
    from jaxtyping import Int, Int8, UInt32

_ALLELES_AT_ONCE = 2**21
"""Alleles drawn at a time."""
_SEGMENT = 2**13
"""Loci whose tables are read at a time."""

type Alleles = Int8[np.ndarray, "some haplotypes"]


def simulate(
    model: Model | StoredModel,
    num_haplotypes: int,
    seed: int,
    span: slice = slice(None),
    within: slice = slice(None),
) -> Iterator[Alleles]:
    """Yield the alleles of `span`, a few loci at a time in map order. Only `within` of the model is used."""
    stored = (StoredModel.of(model) if isinstance(model, Model) else model).observed()
    graph, step = _Graph(stored, within), min(max(1, _ALLELES_AT_ONCE // max(num_haplotypes, 1)), _SEGMENT)
    start, stop = (end - graph.low for end in stored.bounds(span))
    uses = graph.children()
    uses[start:stop] += 1
    held: dict[int, Int8[np.ndarray, " haplotypes"]] = {}

    def release(loci: Int[np.ndarray, " used"]) -> None:
        np.subtract.at(uses, loci, np.int32(1))
        for locus in np.unique(loci[uses[loci] == 0]).tolist():
            del held[locus]

    def with_words(levels: dict[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        loci, level = np.array(sorted(levels.items())).T
        return loci, level, _words(seed, graph.low + loci, num_haplotypes)

    # The random words are a quarter of the work, and another thread can make them ahead.
    for loci, level, words in stream(with_words, _batches(graph, range(start, stop), step), most=1):
        tables, first = graph.tables(loci)
        parents = tables.dag.parents[loci - first]
        parents = np.where(parents >= 0, parents + first, -1)
        earlier = np.setdiff1d(parents[parents >= 0], loci)
        alleles = np.empty((len(loci) + len(earlier), num_haplotypes), np.int8)
        for row, locus in enumerate(earlier.tolist(), len(loci)):
            alleles[row] = held[locus]
        row_of = np.zeros(len(tables.dag.parents), np.intp)
        row_of[np.concatenate([loci, earlier]) - first] = np.arange(len(alleles))
        _draw(tables, loci - first, level, words, alleles, row_of)
        held.update(zip(loci.tolist(), map(np.copy, alleles), strict=False))
        release(parents[parents >= 0])
        while start < stop and start in held:
            limit = min(start + step, stop)
            end = next((v for v in range(start, limit) if v not in held), limit)
            yield np.array([held[v] for v in range(start, end)])
            release(np.arange(start, end))
            start = end


class _Graph:
    """The population graph on a segment, read as it is needed. Indexing gives a locus's parents.

    Loci are counted from the start of the segment, and parents outside it are summed out.
    """

    def __init__(self, stored: StoredModel, within: slice):
        self.stored, (self.low, self.high) = stored, stored.bounds(within)
        self._lists = lru_cache(4)(lambda number: parent_lists(self._parents(number * _SEGMENT, _SEGMENT)))
        self._first, self._model = 0, stored.take(slice(self.low, self.low + 1))

    def __len__(self) -> int:
        return self.high - self.low

    def __getitem__(self, locus: int) -> list[int]:
        return self._lists(locus // _SEGMENT)[locus % _SEGMENT]

    def children(self) -> Int[np.ndarray, " loci"]:
        """Count each locus's children."""
        count = np.zeros(len(self), np.int32)
        for start in range(0, len(self), _SEGMENT):
            parents = self._parents(start, _SEGMENT)
            np.add.at(count, parents[parents >= 0], np.int32(1))
        return count

    def tables(self, loci: Int[np.ndarray, " some"]) -> tuple[Conditionals, int]:
        """Give sorted loci's tables, in a segment that also holds their parents, and its first locus."""
        family = [*loci[[0, -1]].tolist(), *chain.from_iterable(map(self.__getitem__, loci.tolist()))]
        low, high = min(family), max(family) + 1
        if low < self._first or high > self._first + len(self._model.loci):
            room = max(_SEGMENT - (high - low), 0)
            low, high = max(low - room // 4, 0), min(high + room, len(self))
            self._first, self._model = low, self.stored.take(slice(self.low + low, self.low + high))
        model = self._model
        return Conditionals(model.best, model.loci.num_alleles, loci - self._first), self._first

    def _parents(self, start: int, count: int) -> Int[np.ndarray, "loci slots"]:
        span = slice(self.low + start, min(self.low + start + count, self.high))
        parents = self.stored.parents(span)[0]
        inside = (parents >= self.low) & (parents < self.high)
        return -np.sort(-np.where(inside, parents - self.low, -1), axis=1)


def _batches(graph: _Graph, wanted: range, size: int) -> Iterator[dict[int, int]]:
    """Yield batches of nearby loci, ancestors first. Each maps a locus to a level above its parents'."""
    levels: dict[int, int] = {}
    low = high = 0
    for locus in ancestral_order(graph, wanted):
        low, high = min(low, locus), max(high, locus)
        if not levels or len(levels) == size or high - low > 2 * _SEGMENT:
            if levels:
                yield levels
            levels, low, high = {}, locus, locus
        levels[locus] = 1 + max(map(levels.get, graph[locus], repeat(0)), default=0)
    if levels:
        yield levels


def _words(seed: int, loci: Int[np.ndarray, " some"], count: int) -> UInt32[np.ndarray, "some haplotypes"]:
    """Give `count` words of 31 random bits for each locus, from its own place in the seed's stream."""
    source, width, at = np.random.PCG64(seed), -(-count // 2), 0
    runs = []
    for low, high in pairwise([0, *(np.flatnonzero(np.diff(loci) > 1) + 1).tolist(), len(loci)]):
        source.advance((int(loci[low]) - at) * width)
        runs.append(source.random_raw((high - low, width)))
        at = int(loci[high - 1]) + 1
    words = (np.concatenate(runs) if len(runs) > 1 else runs[0]).view(np.uint32)
    return np.right_shift(words, 1, out=words)[:, :count]


def _draw(
    tables: Conditionals,
    loci: Int[np.ndarray, " some"],
    level: Int[np.ndarray, " some"],
    words: UInt32[np.ndarray, "some haplotypes"],
    alleles: Int8[np.ndarray, "rows haplotypes"],
    row_of: Int[np.ndarray, " loci"],
) -> None:
    """Draw `loci` into the first rows of `alleles`, all loci of a level at once."""
    bounds = _as_words(tables.cumulative())
    for rows in in_batches(tables, loci, level, words.shape[1]):
        some, own = loci[rows], bounds
        if tables.is_dense[some[0]]:
            cell = tables.first_cells(some, alleles, row_of)
        else:
            table, state = tables.sparse(some[0], alleles, row_of)
            own, cell = _as_words(np.cumsum(table, axis=1).ravel()), state[None] * table.shape[1]
        drawn = np.zeros(cell.shape, np.int8)
        for allele in range(tables.num_alleles[some[0]] - 1):
            drawn += words[rows] >= own[allele:].take(cell)
        alleles[rows] = drawn


def _as_words(chance: np.ndarray) -> UInt32[np.ndarray, " cells"]:
    """Scale probabilities for comparison with 31 random bits, so that 1 lies above all of them."""
    return np.rint(chance * 2.0**31).astype(np.uint32)
