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


@dataclass(frozen=True, eq=False)
class Loci:
    """Loci in map order: grouped by contig, and by position within one."""

    contig_names: tuple[str, ...]
    contig: Int[np.ndarray, " loci"]
    """Index into `contig_names`; never decreases."""
    position: Int[np.ndarray, " loci"]
    """1-based."""
    ids: tuple[str, ...]
    alleles: tuple[tuple[str, ...], ...]
    """Every allele that the source declares, REF first."""
    has_ref: bool = True
    """Whether the source says which allele is REF. If not, their order means nothing."""

    @classmethod
    def evenly_spaced(cls, num_alleles: Sequence[int]) -> Loci:
        """Loci at positions 1, 2, ... of one contig."""
        return cls.numbered(num_alleles, np.arange(1, len(num_alleles) + 1))

    @classmethod
    def numbered(cls, num_alleles: Sequence[int], position: Int[np.ndarray, " loci"]) -> Loci:
        """Loci of one contig whose alleles are named 0, 1, ..."""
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

    @cached_property
    def num_alleles(self) -> Int[np.ndarray, " loci"]:
        """Declared alleles, whether or not any haplotype carries them."""
        return np.fromiter(map(len, self.alleles), np.int32, len(self))

    @property
    def has_positions(self) -> bool:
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
        """contig:position:REF:ALT, with a colon between ALT alleles too."""
        return ":".join(
            (self.contig_names[self.contig[locus]], str(self.position[locus]), *self.alleles[locus])
        )

    def take(self, index: Int[np.ndarray, " kept"] | slice) -> Loci:
        if isinstance(index, slice):
            ids, alleles = self.ids[index], self.alleles[index]
        else:
            rows = np.asarray(index).tolist()
            ids, alleles = tuple(map(self.ids.__getitem__, rows)), tuple(map(self.alleles.__getitem__, rows))
        return Loci(self.contig_names, self.contig[index], self.position[index], ids, alleles, self.has_ref)

    @classmethod
    def joined(cls, pieces: Sequence[Loci]) -> Loci:
        """Consecutive stretches of one map."""
        return cls(
            pieces[0].contig_names,
            np.concatenate([piece.contig for piece in pieces]),
            np.concatenate([piece.position for piece in pieces]),
            tuple(chain.from_iterable(piece.ids for piece in pieces)),
            tuple(chain.from_iterable(piece.alleles for piece in pieces)),
            pieces[0].has_ref,
        )


def made_unique(names: Iterable[str]) -> Iterator[str]:
    """The second of one name gets #2, and so on."""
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
    """Puts chr2 before chr10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def contig_runs(contig: Int[np.ndarray, " loci"]) -> list[slice]:
    bounds = [0, *(np.flatnonzero(np.diff(contig)) + 1).tolist(), len(contig)]
    return [slice(start, stop) for start, stop in pairwise(bounds) if stop > start]


@cache
def _numbers_below(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
