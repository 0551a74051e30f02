"""Blocks of calls as bit planes, the form in which a store keeps them on disk."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import ABSENT, Genotypes
from ldjax.runtime.scratch import Index

if TYPE_CHECKING:
    from jaxtyping import Bool, Int8, Int32, UInt8


class PackedCalls(NamedTuple):
    """A block of loci. Complete calls of two alleles take one bit for each allele."""

    people: int
    ploidy: int
    """Slots kept for each call: 1 if all are haploid."""
    lowest: int
    """0, or the lowest of `MISSING` and `ABSENT` that occurs."""
    planes: UInt8[np.ndarray, "bits loci bytes"]
    """Each allele less the `lowest`, its highest bit first."""
    phased: bool | UInt8[np.ndarray, "loci bytes"]
    sets: bytes | None
    """The phase sets, compressed."""

    @classmethod
    def of(cls, genotypes: Genotypes) -> PackedCalls:
        calls, flags, sets = genotypes.calls, genotypes.phased, genotypes.phase_sets
        ploidy = 1 if (calls[0, :, 1] == ABSENT).all() and (calls[:, :, 1] == ABSENT).all() else 2
        alleles = np.ascontiguousarray(calls[:, :, :ploidy], np.int8).reshape(len(calls), -1)
        lowest = min(int(alleles.min()), 0)
        bits = (int(alleles.max()) - lowest).bit_length()
        codes = alleles.view(np.uint8) + np.uint8(-lowest) if lowest else alleles.view(np.uint8)
        planes = [codes] if bits <= 1 else [codes & (1 << bit) for bit in reversed(range(bits))]
        phased = genotypes.all_phased or (bool(flags.any()) and np.packbits(flags, axis=1))
        return cls(
            genotypes.num_people,
            ploidy,
            lowest,
            np.stack([np.packbits(plane, axis=1) for plane in planes]),
            phased,
            None if sets is None else zlib.compress(np.ascontiguousarray(sets, np.int32).data, 1),
        )

    @property
    def is_plain(self) -> bool:
        """Whether all calls are complete, diploid and phased, and name no phase set."""
        return self.ploidy == 2 and self.lowest == 0 and self.phased is True and self.sets is None

    @property
    def common_ploidy(self) -> int:
        """The ploidy with which all calls are written; 0 if it varies, or if all are a bare `.`."""
        if self.ploidy == 1:
            return int(self.lowest == 0 or bool(self.planes.any()))
        return 0 if self.lowest == ABSENT else 2

    def calls(self, rows: Index, people: slice) -> Int8[np.ndarray, "rows people 2"]:
        codes, *others = self._unpacked(self.planes[:, rows], people, self.ploidy)
        for plane in others:
            codes += codes
            codes += plane
        alleles = codes.view(np.int8)
        if self.lowest:
            alleles += self.lowest
        if self.ploidy == 1:
            alleles = np.stack([alleles, np.full_like(alleles, ABSENT)], axis=2)
        return alleles.reshape(len(alleles), -1, 2)

    def flags(self, rows: Index, people: slice) -> bool | Bool[np.ndarray, "rows people"]:
        if isinstance(self.phased, bool):
            return self.phased
        return self._unpacked(self.phased[rows], people, 1).view(bool)

    def phase_sets(self, rows: Index, people: slice) -> int | Int32[np.ndarray, "rows people"]:
        if self.sets is None:
            return 0
        return np.frombuffer(zlib.decompress(self.sets), np.int32).reshape(-1, self.people)[rows, people]

    def _unpacked(
        self, bits: UInt8[np.ndarray, "... bytes"], people: slice, width: int
    ) -> UInt8[np.ndarray, "... bits"]:
        """The `width` bits of each of some consecutive people."""
        start, stop, _ = people.indices(self.people)
        byte, skipped = divmod(width * start, 8)
        return np.unpackbits(bits[..., byte:], axis=-1, count=skipped + width * (stop - start))[..., skipped:]
