"""The loci that data and models describe."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Int


MAX_ALLELES = 127
"""Alleles are held as int8."""
UNNAMED_CONTIG = "unknown"
"""The one contig of a file that gives positions but does not say on what."""
VARIABLES_CONTIG = "variables"
"""The one contig of a table, whose columns have names but no positions."""


@dataclass(frozen=True, eq=False, repr=False)
class Loci:
    """The loci of a data set or a model, in map order: grouped by contig, and by position within one.

    A locus is a variant site, or a column of a table. Elsewhere it is known by its index here, and an allele
    by its index in `alleles`.

    Attributes:
        contig_names: The names of the chromosomes or contigs.
        contig: For each locus, an index into `contig_names`. It never decreases.
        position: Each locus's position, counted from 1.
        ids: Each locus's ID as the source gives it: `.` for none, and perhaps repeated. `labels` are unique.
        alleles: For each locus, every allele that the source declares, REF first.
        has_ref: Whether the source says which allele is REF. If not, the order of alleles means nothing.

    Examples:
        >>> loci = ldjax.Loci.evenly_spaced([2, 2, 3])
        >>> loci.labels
        ('1:1:0:1', '1:2:0:1', '1:3:0:1:2')
        >>> loci.take(slice(1, 3)).num_alleles.tolist()
        [2, 3]
    """

    contig_names: tuple[str, ...]
    contig: Int[np.ndarray, " loci"]
    position: Int[np.ndarray, " loci"]
    ids: tuple[str, ...]
    alleles: tuple[tuple[str, ...], ...]
    has_ref: bool = True

    @classmethod
    def evenly_spaced(cls, num_alleles: Sequence[int]) -> Loci:
        """Loci at positions 1, 2, ... of contig 1, each with its `num_alleles` alleles named 0, 1, ..."""
        return cls.numbered(num_alleles, np.arange(1, len(num_alleles) + 1))

    @classmethod
    def numbered(cls, num_alleles: Sequence[int], position: Int[np.ndarray, " loci"]) -> Loci:
        """Loci at the given positions of contig 1, each with its `num_alleles` alleles named 0, 1, ..."""
        count = len(num_alleles)
        return cls(
            contig_names=("1",),
            contig=np.zeros(count, np.int32),
            position=position,
            ids=(".",) * count,
            alleles=tuple(map(_numbers_below, num_alleles)),
        )

    def __len__(self) -> int:
        return len(self.position)

    def __repr__(self) -> str:
        """The size and extent of the map, and its first and last loci."""
        count, runs = len(self), self.contig_slices()
        head = f"Loci: {count:,} {'locus' if count == 1 else 'loci'}"
        if not self.has_positions:
            head = f"Loci: {count:,} {'variable' if count == 1 else 'variables'}"
        elif len(runs) == 1:
            head += f" on {self.contig_names[self.contig[0]]}:{self.position[0]}-{self.position[-1]}"
        elif runs:
            head += f" on {len(runs):,} contigs"

        def line(v: int) -> str:
            place = f"{self.contig_names[self.contig[v]]}:{self.position[v]}  " if self.has_positions else ""
            text = f"  {v}  {place}{self.ids[v]}  {'/'.join(self.alleles[v])}"
            return text if len(text) <= 80 else f"{text[:77]}..."

        if count <= 5:
            return "\n".join([head, *map(line, range(count))])
        return "\n".join([head, *map(line, range(3)), "  ...", line(count - 1)])

    @cached_property
    def num_alleles(self) -> Int[np.ndarray, " loci"]:
        """How many alleles each locus declares, whether or not any haplotype carries them."""
        return np.fromiter(map(len, self.alleles), np.int32, len(self))

    @property
    def has_positions(self) -> bool:
        """False for the columns of a table."""
        return self.contig_names != (VARIABLES_CONTIG,)

    def contig_slices(self) -> list[slice]:
        """The run of loci on each contig that has any."""
        return contig_runs(self.contig)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A unique name for each locus: its ID if no other has it, else contig:position:REF:ALT."""
        uses = Counter(self.ids)
        names = [
            name if name != "." and uses[name] == 1 else self.describe(v) for v, name in enumerate(self.ids)
        ]
        return tuple(made_unique(names))

    def describe(self, locus: int) -> str:
        """One locus as contig:position:REF:ALT, with a colon between ALT alleles too."""
        return ":".join(
            (self.contig_names[self.contig[locus]], str(self.position[locus]), *self.alleles[locus])
        )

    def take(self, index: Int[np.ndarray, " kept"] | slice) -> Loci:
        """The loci at some indices, or in a slice."""
        if isinstance(index, slice):
            ids, alleles = self.ids[index], self.alleles[index]
        else:
            rows = np.asarray(index).tolist()
            ids, alleles = tuple(map(self.ids.__getitem__, rows)), tuple(map(self.alleles.__getitem__, rows))
        return Loci(self.contig_names, self.contig[index], self.position[index], ids, alleles, self.has_ref)

    @classmethod
    def joined(cls, pieces: Sequence[Loci]) -> Loci:
        """Join consecutive segments of one map."""
        return cls(
            pieces[0].contig_names,
            np.concatenate([piece.contig for piece in pieces]),
            np.concatenate([piece.position for piece in pieces]),
            tuple(chain.from_iterable(piece.ids for piece in pieces)),
            tuple(chain.from_iterable(piece.alleles for piece in pieces)),
            pieces[0].has_ref,
        )


def made_unique(names: Iterable[str]) -> Iterator[str]:
    """The names in order, with #2, #3, ... added to those that repeat."""
    taken: set[str] = set()
    copies: Counter[str] = Counter()
    for name in names:
        label = name
        while label in taken:
            copies[name] += 1
            label = f"{name}#{copies[name] + 1}"
        taken.add(label)
        yield label


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts chr2 before chr10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def contig_runs(contig: Int[np.ndarray, " loci"]) -> list[slice]:
    """The runs of loci that share a contig number."""
    bounds = [0, *(np.flatnonzero(np.diff(contig)) + 1).tolist(), len(contig)]
    return [slice(start, stop) for start, stop in pairwise(bounds) if stop > start]


@cache
def _numbers_below(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
