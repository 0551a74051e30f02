"""Consecutive records as read: what a VCF and a BCF both offer to the reader."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ldjax.panel import Loci

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8

type Calls = tuple[Int8[np.ndarray, "records people 2"], Bool[np.ndarray, "records people"]]
"""Alleles and whether they are phased, as in `Genotypes`."""
POLYPLOID = "has more than two alleles; calls must be haploid or diploid"


class SampleColumns(NamedTuple):
    """How many samples a file has, and which of them are read."""

    file_name: str
    total: int
    chosen: Int[np.ndarray, " people"]

    @property
    def everyone(self) -> bool:
        return len(self.chosen) == self.total

    def select(self, values: np.ndarray) -> np.ndarray:
        """The chosen people's part of an array of records x samples."""
        return values if self.everyone else values.take(self.chosen, axis=1)


@dataclass(frozen=True)
class Block(ABC):
    """Records whose sites are decoded, in file order, and whose samples' fields are decoded on demand."""

    columns: SampleColumns
    loci: Loci

    def __len__(self) -> int:
        return len(self.loci)

    def place(self, row: int) -> str:
        return f"{self.loci.contig_names[self.loci.contig[row]]}:{self.loci.position[row]}"

    def sites(self) -> Iterator[tuple[str, int]]:
        """Each record's contig and position."""
        names = map(self.loci.contig_names.__getitem__, self.loci.contig.tolist())
        return zip(names, self.loci.position.tolist(), strict=True)

    def only(self, kept: Bool[np.ndarray, " records"]) -> Self:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    @abstractmethod
    def take(self, rows: Int[np.ndarray, " kept"]) -> Self: ...

    @abstractmethod
    def has(self, key: bytes) -> Bool[np.ndarray, " records"]:
        """Which records have a FORMAT field."""

    @abstractmethod
    def has_flag(self, key: bytes) -> bool:
        """Whether any record's INFO has a flag."""

    @abstractmethod
    def calls(self) -> Calls:
        """The chosen people's GT, which every record must have."""

    @abstractmethod
    def values(self, row: int, key: bytes) -> list[bytes]:
        """The chosen people's values of a field that the record has, as VCF writes them."""

    @abstractmethod
    def is_zero(self, key: bytes) -> Bool[np.ndarray, "records people"]:
        """Where a FORMAT field is given as 0."""
