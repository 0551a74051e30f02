"""Stretches of a contig, as users name them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldjax.errors import InputError, listed
from ldjax.notices import notice
from ldjax.panel.contigs import find_contig
from ldjax.panel.loci import Loci
from ldjax.shapes import Int

if TYPE_CHECKING:
    from ldjax.panel.locus_map import LocusMap

_END = 2**62
_SPAN = re.compile(r"(?P<contig>.+):(?P<start>\d[\d,]*)(?P<dash>-(?P<end>\d[\d,]*)?)?")


@dataclass(frozen=True)
class Region:
    """Positions `start` to `end` of a contig, 1-based and inclusive."""

    contig: str
    start: int = 0
    end: int = _END

    @classmethod
    def parse(cls, text: str, contigs: Collection[str]) -> "Region":
        """Read CONTIG, CONTIG:POS, CONTIG:START- or CONTIG:START-END, as bcftools does."""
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
        if contig != name:
            notice(f"there is no contig {name}; using {contig}")
        return cls(contig, start, end)

    @staticmethod
    def contig_in(text: str) -> str | None:
        """The contig that a region names, where there is no list of contigs to check it against."""
        text = str(text).strip()
        name = span["contig"] if (span := _SPAN.fullmatch(text)) else text
        return name if re.fullmatch(r"[^\s:,]+", name) and not re.fullmatch(r"\d+-\d*", name) else None

    def holds(self, contig: str, position: int) -> bool:
        return contig == self.contig and self.start <= position <= self.end

    def select(self, loci: "Loci | LocusMap") -> Int[np.ndarray, " kept"]:
        """The loci inside."""
        on_contig = loci.contig == loci.contig_names.index(self.contig)
        return np.flatnonzero(on_contig & (loci.position >= self.start) & (loci.position <= self.end))


def loci_in_region(loci: Loci, text: str) -> Int[np.ndarray, " kept"]:
    """The loci in the region that `text` names; an error if there are none."""
    index = Region.parse(text, loci.contig_names).select(loci)
    if not len(index):
        raise InputError(f"there are no loci in region {text}")
    return index


def _number(digits: str) -> int:
    return min(int(digits.replace(",", "")), _END)
