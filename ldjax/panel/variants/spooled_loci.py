"""Loci whose IDs and alleles are kept in a scratch file."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.variants.alleles import Alleles, block_length
from ldjax.panel.variants.loci import Loci, natural_key
from ldjax.panel.variants.locus_map import LocusMap
from ldjax.runtime.scratch import ScratchBlocks

if TYPE_CHECKING:
    from jaxtyping import Int

BLOCK_LOCI = 1024
"""The most loci in a block of the scratch file. A block is read whole to fetch any one of them."""


class SpooledLoci(LocusMap):
    """A map that a reader fills. Its loci are in the order of their arrival until `sort` is called."""

    arrival: Int[np.ndarray, " loci"]
    """How many loci arrived before each."""

    def __init__(self) -> None:
        self._names: ScratchBlocks[tuple[Sequence[str], Sequence[Alleles]]] = ScratchBlocks()

    def fill_loci(self, pieces: Iterable[Loci]) -> None:
        """Store all of the loci. Each piece may have its own list of contigs."""
        numbers: dict[str, int] = {}
        contig, position, names = array("i"), array("q"), None
        self.has_ref, self.may_have_blocks = True, False
        for loci in pieces:
            if loci.contig_names != names:
                names = loci.contig_names
                renumbered = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
            contig.frombytes(renumbered[loci.contig].tobytes())
            position.frombytes(loci.position.astype(np.int64).tobytes())
            # Most loci share a few lists of alleles, and pickle stores an object that repeats only once.
            distinct: dict[Alleles, Alleles] = {}
            alleles = list(map(distinct.setdefault, loci.alleles, loci.alleles))
            for start in range(0, len(loci), BLOCK_LOCI):
                ids = loci.ids[start : start + BLOCK_LOCI]
                self._names.add((ids, alleles[start : start + BLOCK_LOCI]), len(ids))
            self.has_ref = loci.has_ref
            self.may_have_blocks = self.may_have_blocks or any(map(block_length, distinct))
        self.contig_names, self.arrival = tuple(numbers), np.arange(len(position), dtype=np.uint32)
        self.contig, self.position = np.frombuffer(contig, np.int32), np.frombuffer(position, np.int64)

    def take_loci(self, span: slice) -> Loci:
        ids, alleles = self._ids_and_alleles(self.arrival[span])
        return Loci(self.contig_names, self.contig[span], self.position[span], ids, alleles, self.has_ref)

    def keep(self, index: Int[np.ndarray, " kept"]) -> None:
        """Keep only these loci, in this order."""
        self.contig = self.contig[index]
        self.position = self.position[index]
        self.arrival = self.arrival[index]

    def sort(self, declared: Sequence[str] = ()) -> None:
        """Sort the loci, in a way that their arrival cannot affect: contigs as `declared`, then by name."""
        counts = np.bincount(self.contig, minlength=len(self.contig_names))
        used = {name for name, count in zip(self.contig_names, counts, strict=True) if count}
        names = (*filter(used.__contains__, declared), *sorted(used.difference(declared), key=natural_key))
        rank = {name: number for number, name in enumerate(names)}
        self.contig = np.array([rank.get(name, 0) for name in self.contig_names], np.int32)[self.contig]
        self.contig_names = names
        self.keep(self._ties_broken(np.lexsort((self.position, self.contig))))

    def close(self) -> None:
        self._names.close()

    def _ties_broken(self, order: Int[np.ndarray, " loci"]) -> Int[np.ndarray, " loci"]:
        """`order`, with the loci at one position sorted by their alleles and then by their IDs."""
        same = (np.diff(self.contig[order]) == 0) & (np.diff(self.position[order]) == 0)
        follows = np.concatenate([[False], same])
        tied = np.flatnonzero(follows | np.concatenate([same, [False]]))
        starts = np.flatnonzero(~follows[tied])
        for low, high in pairwise([*starts[::BLOCK_LOCI].tolist(), len(tied)]):
            places = tied[low:high]
            ids, alleles = self._ids_and_alleles(self.arrival[order[places]])
            keys = list(zip(np.cumsum(~follows[places]).tolist(), alleles, ids, strict=True))
            order[places] = order[places[sorted(range(len(keys)), key=keys.__getitem__)]]
        return order

    def _ids_and_alleles(self, rows: Int[np.ndarray, " rows"]) -> tuple[tuple[str, ...], tuple[Alleles, ...]]:
        ids, alleles = np.empty((2, len(rows)), object)
        for block, inside, place in self._names.fetch(rows):
            ids[place], alleles[place] = (np.fromiter(part, object, len(part))[inside] for part in block)
        return tuple(ids.tolist()), tuple(alleles.tolist())
