"""The loci that data and models describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int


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

    @classmethod
    def evenly_spaced(cls, num_alleles: Sequence[int]) -> "Loci":
        """Loci at positions 1, 2, ... of one contig, for data that comes without a map."""
        count = len(num_alleles)
        return cls(
            contig_names=("1",),
            contig=np.zeros(count, np.int32),
            position=np.arange(1, count + 1),
            ids=(".",) * count,
            alleles=tuple(tuple(map(str, range(r))) for r in num_alleles),
        )

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def num_alleles(self) -> Int[np.ndarray, " loci"]:
        """Declared alleles, whether or not any haplotype carries them."""
        return np.fromiter(map(len, self.alleles), np.int32, len(self))

    def take(self, index: Int[np.ndarray, " kept"]) -> "Loci":
        return Loci(
            self.contig_names,
            self.contig[index],
            self.position[index],
            tuple(self.ids[i] for i in index),
            tuple(self.alleles[i] for i in index),
        )
