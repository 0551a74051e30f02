"""How many copies each person has of each segment of a map, and where X, Y and MT lie."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import ABSENT, Genotypes
from ldjax.panel.store import Store
from ldjax.panel.variants.contigs import Kind, contig_kind, is_numbered
from ldjax.panel.variants.locus_map import LocusMap

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8

PAR1_ENDS = (2_709_521, 2_699_520, 2_781_479)
"""On the human X in NCBI 36, GRCh37 and GRCh38, like `PAR2_STARTS` (`plink2 --help split-par`)."""
PAR2_STARTS = (154_584_237, 154_931_044, 155_701_383)


class Contig(NamedTuple):
    """A contig, and all or a segment of its loci."""

    name: str
    kind: Kind | None
    span: slice


class Ploidy(NamedTuple):
    """Each person's copies (0, 1 or 2) in consecutive segments of loci."""

    starts: Int[np.ndarray, " segments"]
    """The first is 0, and the last segment has no end."""
    copies: Int8[np.ndarray, "segments people"]

    @classmethod
    def uniform(cls, copies: int, people: int) -> Ploidy:
        return cls(np.zeros(1, int), np.full((1, people), copies, np.int8))

    @classmethod
    def by_sex(
        cls, haploid: Sequence[Contig], male: Bool[np.ndarray, " people"], has_y: Bool[np.ndarray, " people"]
    ) -> Ploidy:
        """Two copies, except in the `haploid` segments of X, Y and MT."""
        two = np.full(len(male), 2)
        rows = {0: two}
        for _, kind, span in haploid:
            rows[span.start] = 2 - male if kind == "X" else has_y if kind == "Y" else two - 1
            rows[span.stop] = two
        return cls(np.array(list(rows)), np.array(list(rows.values()), np.int8))

    def at(self, locus: int) -> Int8[np.ndarray, " people"]:
        """Each person's copies of one locus."""
        return self.copies[np.searchsorted(self.starts, locus, "right") - 1]

    def take(self, span: slice, people: slice = slice(None)) -> Ploidy:
        """The ploidy of the loci from `span.start` to `span.stop`, counted from the first of them."""
        low, high = np.searchsorted(self.starts, [span.start + 1, span.stop]).tolist()
        return Ploidy(
            np.maximum(self.starts[low - 1 : high] - span.start, 0), self.copies[low - 1 : high, people]
        )

    def segments(self, span: slice) -> Iterator[tuple[slice, Int8[np.ndarray, " people"]]]:
        """The loci of each segment and its copies, if together they cover `span`."""
        starts = (span.start + self.starts).tolist()
        return zip(map(slice, starts, [*starts[1:], span.stop]), self.copies, strict=True)

    def marked(self, genotypes: Genotypes) -> Genotypes:
        """The genotypes with `ABSENT` for each copy that a person lacks, so that nothing fills it in."""
        if self.copies.min() == 2:
            return genotypes
        calls = genotypes.calls.copy()
        for span, copies in self.segments(slice(0, len(calls))):
            np.copyto(calls[span], ABSENT, where=copies[:, None] <= np.arange(2))
        return replace(genotypes, calls=calls)


def has_human_codes(contigs: Iterable[str]) -> bool:
    """Whether 23 to 26 may be PLINK's codes. Beside 27, or beside X itself, they are autosomes."""
    names = {contig.upper().removeprefix("CHR") for contig in contigs}
    highest = max((int(name[:9]) for name in names if name.isdecimal()), default=0)
    return highest <= 26 and not ("23" in names and names & {"X", "Z"})


def contigs_of(loci: LocusMap) -> list[Contig]:
    spans = loci.contig_slices()
    names = [loci.contig_names[loci.contig[span.start]] for span in spans]
    return list(map(Contig, names, map(contig_kind, names), spans))


def haploid_segments(store: Store) -> list[Contig]:
    """Y, MT, and X outside its pseudoautosomal regions, as the calls show them.

    23, 24 and 26 are autosomes in other species, so they count only if they are haploid and others are not.
    """
    contigs, found = contigs_of(store), []
    autosome = next((span for _, kind, span in contigs if kind is None), None)
    numbers_are_codes = autosome is None or _any_diploid(store, autosome)
    for contig in contigs:
        name, kind, span = contig
        if kind in (None, "PAR") or (is_numbered(name) and not numbers_are_codes):
            continue
        if kind != "X":
            found += [contig] * (not is_numbered(name) or not _any_diploid(store, span))
        elif store.written_ploidy(span) != 2:
            men = np.concatenate([(p.calls[:, :, 1] == ABSENT).sum(axis=1) for p in store.pieces(span)])
            ends = span.start + np.flatnonzero(np.diff(2 * men > men.max(), prepend=False, append=False))
            found += [contig._replace(span=slice(*run)) for run in ends.reshape(-1, 2).tolist()]
    return found


def called_on_y(store: Store) -> Bool[np.ndarray, " people"]:
    """Who has a Y. A missing call is the only way in which files show that someone has none."""
    called = np.zeros(store.num_people, bool)
    for _, kind, span in contigs_of(store):
        for piece in store.pieces(span) if kind == "Y" else ():
            called |= piece.calls.max(axis=0).max(axis=1) >= 0
    return called


def y_ploidy(store: Store) -> Ploidy:
    """A ploidy that marks only who lacks a Y, with 0, and is 2 elsewhere: the calls show the rest."""
    named = any(contig_kind(name) == "Y" for name in store.contig_names)
    on_y = [segment for segment in haploid_segments(store) if segment.kind == "Y"] if named else []
    has_y = called_on_y(store) if on_y else np.ones(store.num_people, bool)
    ploidy = Ploidy.by_sex(on_y, has_y, has_y)
    return ploidy._replace(copies=np.where(ploidy.copies > 0, np.int8(2), np.int8(0)))


def haplotypes_per_person(store: Store) -> Int[np.ndarray, " people"]:
    """The most copies that each person has of any locus."""
    counts = 1 + store.diploid
    if store.written_ploidy(slice(None)) != 2 and all(kind == "Y" for _, kind, _ in contigs_of(store)):
        counts *= y_ploidy(store).copies[0] > 0
    return counts


def _any_diploid(store: Store, span: slice) -> bool:
    return any(piece.diploid.any() for piece in store.pieces(span))
