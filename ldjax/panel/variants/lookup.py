"""Finding loci by the names that users give them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.variants.alleles import without_lengths
from ldjax.panel.variants.contigs import usual_names
from ldjax.panel.variants.loci import Loci
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int


class Candidates:
    """The IDs and places that some names could mean, so that `find_loci` need see no other loci."""

    def __init__(self, names: Sequence[str], contig_names: Sequence[str]):
        self._ids = {spelling for name in names for spelling in _spellings(name)} - {"."}
        numbers = {name: number for number, name in enumerate(contig_names)}
        self.places = {
            (numbers[contig], int(found[1]))
            for name in self._ids
            for found in re.finditer(r":([0-9]{1,19})", name)
            if (contig := name[: found.start()]) in numbers
        }

    def among(self, ids: Sequence[str]) -> Int[np.ndarray, " found"]:
        """The indices of the IDs that one of the names could mean."""
        if self._ids.isdisjoint(ids) and ";" not in "".join(ids):
            return np.zeros(0, int)
        return np.flatnonzero(
            [name in self._ids or not self._ids.isdisjoint(name.split(";")) for name in ids]
        )


def find_loci(loci: Loci, names: Iterable[str]) -> Int[np.ndarray, " chosen"]:
    """Loci in the order named: by ID, contig:position or contig:position:REF:ALT."""
    known = defaultdict(set)
    for v, label in enumerate(loci.labels):
        place = f"{loci.contig_names[loci.contig[v]]}:{loci.position[v]}"
        as_in_vcf = ":".join((place, *without_lengths(loci.alleles[v])))
        for name in {*loci.ids[v].split(";"), loci.ids[v], place, loci.describe(v), as_in_vcf} - {"."}:
            known[name].add(v)
        known[label] = known[label] or {v}
    wanted = list(dict.fromkeys(map(str, names)))
    if not wanted:
        raise InputError("the list of SNPs is empty")
    found = {name: sorted(next(filter(None, map(known.get, _spellings(name))), ())) for name in wanted}
    if absent := [name for name in wanted if not found[name]]:
        raise InputError(f"these SNPs are not in the model or data: {', '.join(absent)}")
    ambiguous = [
        f"{name} ({' or '.join(map(loci.describe, hits))})"
        for name, hits in found.items()
        if len({loci.describe(v) for v in hits}) > 1
    ]
    if ambiguous:
        raise InputError(f"these names fit more than one locus: {', '.join(ambiguous)}")
    return np.array(list(dict.fromkeys(hits[0] for hits in found.values())))


def _spellings(name: str) -> list[str]:
    """The name under each usual name of its contig, if it starts with one."""
    contig, colon, rest = name.partition(":")
    return [f"{other}:{rest}" for other in usual_names(contig)] if colon else [name]
