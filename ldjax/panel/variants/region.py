"""Regions of a contig, as users write them: `20`, `20:1,000-2,000`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.variants.alleles import MAX_PADDING, Alleles, block_length
from ldjax.panel.variants.contigs import find_contig, same_contigs
from ldjax.runtime.errors import InputError, listed
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int

_END = 2**62
_SPAN = re.compile(r"(?P<contig>.+):(?P<start>\d[\d,]*)(?P<dash>-(?P<end>\d[\d,]*)?)?")


@dataclass(frozen=True)
class Region:
    """Positions `start` to `end` of a contig, 1-based and inclusive."""

    contig: str
    start: int = 0
    end: int = _END
    also: tuple[str, ...] = ()
    """More contigs with the same coordinates, as XY beside X."""
    overlapping: bool = False
    """Whether a gVCF block that starts before the region and reaches into it belongs to it."""

    @property
    def contigs(self) -> tuple[str, ...]:
        return (self.contig, *self.also)

    @classmethod
    def parse(cls, text: str, contigs: Collection[str]) -> Region:
        """Read CONTIG, CONTIG:POS, CONTIG:START- or CONTIG:START-END, as bcftools does."""
        if isinstance(text, ModelRegion) and (wide := text.in_data(list(contigs))):
            return wide
        region, name = cls._parse(text, contigs)
        if region.contig != name:
            notice(f"there is no contig {name}; using {region.contig}")
        return region

    @classmethod
    def _parse(cls, text: str, contigs: Collection[str]) -> tuple[Region, str]:
        """The region, and its contig as the text names it."""
        text = str(text).strip()
        name, start, end = text, 0, _END
        # A contig's name may itself look like a span, so the whole text gets the first try.
        if find_contig(text, contigs) is None and (span := _SPAN.fullmatch(text)):
            name, start = span["contig"], _number(span["start"])
            end = _number(span["end"]) if span["end"] else _END if span["dash"] else start
        if (contig := find_contig(name, contigs)) is None:
            raise InputError(
                f"region {text!r} is not CONTIG or CONTIG:START-END for any contig here: {listed(contigs)}"
            )
        if start > end:
            raise InputError(f"region {text!r} ends before it starts")
        return cls(contig, start, end), name

    @staticmethod
    def contig_in(text: str) -> str | None:
        """The contig that a region names, where there is no list of contigs to check it against."""
        text = str(text).strip()
        name = span["contig"] if (span := _SPAN.fullmatch(text)) else text
        return name if re.fullmatch(r"[^\s:,]+", name) and not re.fullmatch(r"\d+-\d*", name) else None

    def holds(self, contig: str, position: int, alleles: Alleles) -> bool:
        """Whether a record lies in the region."""
        if position > self.end or (contig != self.contig and contig not in self.also):
            return False
        return position >= self.start or (self.overlapping and position + block_length(alleles) >= self.start)

    def select(
        self,
        contig_names: Sequence[str],
        contig: Int[np.ndarray, " loci"],
        position: Int[np.ndarray, " loci"],
    ) -> Int[np.ndarray, " kept"]:
        """The indices of the loci that lie in the region. They need not be in map order."""
        on_contig = np.isin(contig, list(map(contig_names.index, self.contigs)))
        return np.flatnonzero(on_contig & (position >= self.start) & (position <= self.end))


class ModelRegion(str):
    """A region of a model, as text. A reader takes it for every site that may call a locus in the region."""

    region: Region
    contigs: tuple[str, ...]
    """The model's."""

    @classmethod
    def of(cls, text: str, contigs: tuple[str, ...]) -> ModelRegion:
        found = cls(text)
        found.region, found.contigs = Region._parse(text, contigs)[0], contigs
        return found

    def in_data(self, contigs: list[str]) -> Region | None:
        """The region on the data's `contigs`, widened to take in padded records and gVCF blocks."""
        own = self.region
        names = [name for name, other in same_contigs(contigs, self.contigs) if other == own.contig]
        start, end = max(own.start - MAX_PADDING, 0), min(own.end + MAX_PADDING, _END)
        return Region(names[0], start, end, tuple(names[1:]), overlapping=True) if names else None


def _number(digits: str) -> int:
    return min(int(digits.replace(",", "")), _END)
