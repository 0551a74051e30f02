"""Numbering the phase sets that the PS and PSL fields name."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.vcf.block import Block
from ldjax.panel import ABSENT

if TYPE_CHECKING:
    from jaxtyping import Bool, Int8, Int32


class PhaseSets:
    """Numbers the sets of a file from 1 as they turn up, since a name may be any text."""

    def __init__(self) -> None:
        self._numbers = {b".": 0}
        self._haplotypes: dict[tuple[int, bytes], tuple[int, bool]] = {}
        """For a person and a name in PSL: the number of its set, and whether it is that set's second slot."""

    @property
    def any_named(self) -> bool:
        return len(self._numbers) > 1

    def of(
        self, block: Block, calls: Int8[np.ndarray, "records people 2"]
    ) -> Int32[np.ndarray, "records people"] | None:
        """Each call's set. Also puts the `calls` that have a PSL in the order of their set."""
        named, listed = block.has(b"PS"), block.has(b"PSL")
        if not (rows := np.flatnonzero(named | listed).tolist()):
            return None
        sets, numbers = np.zeros(calls.shape[:2], np.int32), self._numbers
        for row in rows:
            if named[row]:
                sets[row] = [numbers.setdefault(name, len(numbers)) for name in block.values(row, b"PS")]
            if listed[row]:
                own, turned = self._from_lists(block.values(row, b"PSL"))
                sets[row] = np.where(own > 0, own, sets[row])
                turned &= calls[row, :, 1] != ABSENT
                calls[row, turned] = calls[row, turned, ::-1]
        return sets

    def _from_lists(
        self, texts: list[bytes]
    ) -> tuple[Int32[np.ndarray, " people"], Bool[np.ndarray, " people"]]:
        """Each call's set or 0, and whether it is written in the opposite order to its set.

        PSL names the haplotype of each allele, so two names that one call joins are the two sides of one set.
        """
        numbers, haplotypes = self._numbers, self._haplotypes
        sets, turned = np.zeros(len(texts), np.int32), np.zeros(len(texts), bool)
        for person, text in enumerate(texts):
            slots = zip((False, True), text.split(b","), strict=False)
            if not (named := [(slot, (person, name)) for slot, name in slots if name not in (b"", b".")]):
                continue
            slot, key = next((pair for pair in named if pair[1] in haplotypes), named[0])
            if key not in haplotypes:
                # The colon keeps these apart from the names in PS, which cannot hold one.
                haplotypes[key] = numbers.setdefault(b":" + key[1], len(numbers)), slot
            number, side = haplotypes[key]
            sets[person], turned[person] = number, side != slot
            for other, name in named:
                haplotypes.setdefault(name, (number, other ^ side ^ slot))
        return sets, turned
