"""Deciding each person's ploidy from their calls, and mending the calls that disagree with it.

Files are untidy about ploidy: a man's missing call on X may be `./.`, and his Y may be written as
homozygotes. So single calls do not decide. People with mostly haploid calls on a contig are taken for men,
and each locus votes on whether the men are haploid there. The longest run of such votes is the haploid
segment, which leaves the pseudoautosomal ends diploid. In each segment a person gets the ploidy of most of
their calls.
"""

from __future__ import annotations

from collections import Counter
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.ploidy import (
    PAR1_ENDS,
    PAR2_STARTS,
    Contig,
    Ploidy,
    called_on_y,
    contigs_of,
    haploid_segments,
    has_human_codes,
)
from ldjax.panel.store import Store
from ldjax.panel.variants.contigs import is_numbered
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8

_LEAST_LOCI = 10
"""The fewest loci that make a segment of other ploidy, unless it is one of the three parts of X."""
_LEAST_SHARE = 1 / 4
"""If this share of the people look haploid, each is believed, however few their calls."""
_STRAY_Y_CALLS = 2
"""So many calls do not give a Y to someone of unknown sex, if they are a tenth of its sites at most."""
LONGEST_MT = 20_000
"""The human mitochondrion has 16,569 bases."""


class _Tally(NamedTuple):
    """Each person's calls in a segment. A call without an allele says nothing, however it is written."""

    haploid: Int[np.ndarray, " people"]
    diploid: Int[np.ndarray, " people"]
    clustered: Bool[np.ndarray, " people"]
    """Whether the haploid calls lie beside each other more often than beside diploid ones."""
    consistent: bool
    """Whether everyone has enough calls, and is written with one ploidy throughout."""

    @property
    def calls(self) -> Int[np.ndarray, " people"]:
        return self.haploid + self.diploid


def settle_ploidy(store: Store) -> None:
    """Change the store's calls so that each person has one ploidy in each segment. See docs/ploidy.md."""
    contigs = contigs_of(store)
    doubtful = [
        contig
        for contig in contigs
        if (written := store.written_ploidy(contig.span)) is None
        or contig.kind == "Y"
        or (contig.kind, written) == ("MT", 2)
    ]
    on_x, on_y = ([contig.span for contig in contigs if contig.kind == kind] for kind in "XY")
    x_tally = cache(lambda: _tally(store, on_x[0] if on_x else slice(0, 0)))
    mended: Counter[str] = Counter()
    male = np.zeros(store.num_people, bool)
    # Y comes first, to tell the sex of someone who has no call on X.
    for contig in sorted(doubtful, key=lambda contig: contig.kind != "Y"):
        tally = _tally(store, contig.span)
        if tally.consistent and contig.kind not in ("Y", "MT"):
            continue
        ploidy = _ploidy(store, contig, tally, male & (contig.kind == "X"))
        if contig.span in on_y and (not is_numbered(contig.name) or ploidy.copies.max() == 1):
            male = _has_y(tally.calls, contig.span.stop - contig.span.start, x_tally())
            ploidy.copies[:, ~male] = 0
        for part, copies in ploidy.segments(contig.span):
            store.mend(part, partial(set_ploidy, copies, mended))
    if found := [f"{count:,} {what}" for what, count in mended.items() if count]:
        notice(f"some calls disagree with the person's ploidy: read {', '.join(found)}")


def _signs(genotypes: Genotypes) -> Int8[np.ndarray, "loci people"]:
    """1 for a haploid call, -1 for a diploid one, and 0 for one without an allele."""
    first, second = np.ascontiguousarray(np.moveaxis(genotypes.calls, 2, 0))
    return (2 * (second == ABSENT).view(np.int8) - 1) * (np.maximum(first, second) >= 0)


def _tally(store: Store, span: slice) -> _Tally:
    haploid, diploid, beside, short = np.zeros((4, store.num_people), int)
    last = np.zeros((1, store.num_people), np.int8)
    for piece in store.pieces(span):
        signs = _signs(piece)
        before, last = np.concatenate([last, signs[:-1]]), signs[-1:]
        haploid += (signs > 0).sum(axis=0, dtype=np.int16)
        diploid += (signs < 0).sum(axis=0, dtype=np.int16)
        beside += (signs * before * (signs + before >= 0)).sum(axis=0, dtype=np.int16)
        short += (piece.calls[:, :, 1] == ABSENT).sum(axis=0, dtype=np.int16)
    consistent = np.where(haploid > 1, short == span.stop - span.start, (diploid > 0) & (short == 0))
    return _Tally(haploid, diploid, beside > 0, bool(consistent.all()))


def _ploidy(store: Store, contig: Contig, tally: _Tally, male: Bool[np.ndarray, " people"]) -> Ploidy:
    """A contig's segments, which all share, and in each the ploidy of most of a person's calls."""
    if contig.kind in ("Y", "MT") and _is_haploid(store, contig, tally):
        return Ploidy.uniform(1, store.num_people)
    men, span = _partly_haploid(store, contig, tally), contig.span
    haploid = _haploid_loci(store, span, men) if tally.diploid[men].any() else np.full(1, men.any())
    starts = np.flatnonzero(np.diff(haploid, prepend=not haploid[0]))
    ploidy = Ploidy(starts, np.full((len(starts), store.num_people), 2, np.int8))
    for part, copies in ploidy.segments(span):
        lead = tally.haploid - tally.diploid
        if len(starts) > 1:
            pieces = store.pieces(part)
            lead = np.sum([_signs(piece).sum(axis=0, dtype=np.int16) for piece in pieces], axis=0)
        here = haploid[part.start - span.start]
        # Someone without a call goes with the rest, if all of those are haploid.
        everyone = men[tally.calls > 0].all()
        by_default = (men | male | everyone & (tally.calls == 0)) & here
        copies -= np.where(lead == 0, by_default, (lead > 0) & (men | here))
    return ploidy


def _is_haploid(store: Store, contig: Contig, tally: _Tally) -> bool:
    """Whether Y or MT is haploid, although many callers write it as homozygotes."""
    heterozygous, others = _zygosity(store, contig.span).sum(axis=1)
    if is_numbered(contig.name) and tally.haploid.sum() <= tally.diploid.sum():
        # An autosome 24 or 26 is homozygous in inbred lines too. But then so are the other autosomes.
        autosome = next((span for _, kind, span in contigs_of(store) if kind is None), None)
        fits = (
            (tally.calls == 0).any()
            if contig.kind == "Y"
            else store.position[contig.span.stop - 1] <= LONGEST_MT
        )
        if autosome is None or not (fits and others) or not has_human_codes(store.contig_names):
            return False
        if _is_homozygous(*_zygosity(store, next(iter(store.spans(1000, autosome)))).sum(axis=1)):
            return False
    return bool(_is_homozygous(heterozygous, others))


def men_with_diploid_x(store: Store) -> Bool[np.ndarray, " people"]:
    """Who has a Y and hardly a heterozygote between the human PARs, if all of X is written as diploid."""
    contigs = contigs_of(store)
    on_x = next((span for _, kind, span in contigs if kind == "X"), None)
    if on_x and any(kind == "Y" for _, kind, _ in contigs) and store.written_ploidy(on_x) == 2:
        ends = on_x.start + np.searchsorted(store.position[on_x], [max(PAR1_ENDS) + 1, min(PAR2_STARTS)])
        if ends[0] < ends[1] and any(kind == "Y" for _, kind, _ in haploid_segments(store)):
            has_y = called_on_y(store)
            men = has_y & _is_homozygous(*_zygosity(store, slice(*ends.tolist())))
            # Where women have calls on Y too, it says nothing of sex.
            return men & (10 * men.sum() >= 9 * has_y.sum())
    return np.zeros(store.num_people, bool)


def _zygosity(store: Store, span: slice) -> Int[np.ndarray, "2 people"]:
    """Each person's number of heterozygotes, and of other calls of an ALT."""
    counts = np.zeros((2, store.num_people), int)
    for piece in store.pieces(span):
        first, second = piece.calls[:, :, 0], piece.calls[:, :, 1]
        mixed = (first != second) & (np.minimum(first, second) >= 0)
        counts += np.stack([mixed, (first > 0) & ~mixed]).sum(axis=1, dtype=np.int16)
    return counts


def _is_homozygous(heterozygous: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether heterozygotes are few enough to be errors."""
    return 10 * heterozygous <= others


def _partly_haploid(store: Store, contig: Contig, tally: _Tally) -> Bool[np.ndarray, " people"]:
    """Who has too many haploid calls for them to be errors: on X, the men."""
    mostly, many = (tally.haploid > 0) & (tally.haploid >= tally.diploid), store.num_people * _LEAST_SHARE
    if np.count_nonzero(mostly) < many:
        mostly = tally.haploid > np.maximum(tally.diploid, contig.kind != "X")
    if contig.kind != "X":
        return mostly | tally.clustered & (tally.haploid >= _LEAST_LOCI)
    men = mostly | tally.clustered
    # A region may end just past the edge of a pseudoautosomal region.
    for end in contig.span.start, contig.span.stop - 1:
        haploid = _signs(store.take(slice(end, end + 1)))[0] > 0
        if np.count_nonzero(haploid) >= max(2, many, 2 * np.count_nonzero(men)):
            men |= haploid
    return men


def _haploid_loci(store: Store, span: slice, men: Bool[np.ndarray, " people"]) -> Bool[np.ndarray, " loci"]:
    """Where the men are haploid. Each locus has one vote, so that one odd record cannot make a segment."""
    lead = np.concatenate([(_signs(piece) * men).sum(axis=1, dtype=np.int32) for piece in store.pieces(span)])
    votes, haploid = np.sign(lead), np.zeros(len(lead), bool)
    main = best_run(votes)
    haploid[main] = True
    parts = [slice(0, main.start), main, slice(main.stop, len(lead))]
    # A sparse array may have one pseudoautosomal site. A single call shows that only at the usual place.
    edges = np.searchsorted(store.position[span], [[end + 1 for end in PAR1_ENDS], PAR2_STARTS])
    for end, at_edge in (parts[0], main.start in edges[0]), (parts[2], main.stop in edges[1]):
        haploid[end] = -lead[end].sum() < min(1 if at_edge else 2, lead[main].sum())
        # One record of homozygotes is likelier to be miswritten than to be a region of its own.
        if end.stop - end.start == 1 and not at_edge:
            haploid[end] |= not _zygosity(store, slice(span.start + end.start, span.start + end.stop))[
                0, men
            ].any()
    while parts:
        part = parts.pop()
        against = np.where(haploid[part], -votes[part], votes[part])
        if against[run := best_run(against)].sum() >= _LEAST_LOCI:
            start, stop = part.start + run.start, part.start + run.stop
            haploid[start:stop] ^= True
            parts += [slice(part.start, start), slice(start, stop), slice(stop, part.stop)]
    return haploid


def best_run(values: Int[np.ndarray, " loci"]) -> slice:
    """The consecutive values with the largest sum, without leading or trailing ones that add nothing."""
    totals = np.concatenate([[0], np.cumsum(values)])
    stop = int(np.argmax(totals - np.minimum.accumulate(totals)))
    return slice(stop - int(np.argmin(totals[stop::-1])), stop)


def _has_y(calls: Int[np.ndarray, " people"], sites: int, on_x: _Tally) -> Bool[np.ndarray, " people"]:
    """Who has a Y, by their number of `calls` on it. Reads that belong to X give women a few."""
    men = (on_x.haploid > on_x.diploid) | on_x.clustered
    women = ~men & (on_x.diploid > 0) & men.any()
    strays = np.where(women, sites // 2, min(_STRAY_Y_CALLS, sites // 10))
    return calls > np.where(men, 0, strays)


def set_ploidy(ploidy: Int8[np.ndarray, " people"], mended: Counter[str], piece: Genotypes) -> None:
    """Give the calls each person's `ploidy` in place, and count in `mended` those that had an allele."""
    calls = piece.calls
    odd = (calls[:, :, 1] == ABSENT) != (ploidy < 2)
    odd |= (calls[:, :, 0] != MISSING) & (ploidy == 0)
    locus, person = np.divmod(np.flatnonzero(odd), piece.num_people)
    (first, second), copies = np.maximum(calls[locus, person], MISSING).T, ploidy[person]
    allele = np.maximum(first, second)
    called, mixed = allele >= 0, (first != second) & (np.minimum(first, second) >= 0)
    mended["haploid calls as half calls"] += np.count_nonzero(called & (copies == 2))
    mended["diploid calls as haploid"] += np.count_nonzero(called & ~mixed & (copies == 1))
    mended["heterozygous calls as missing"] += np.count_nonzero(mixed & (copies == 1))
    mended["calls on Y as missing"] += np.count_nonzero(called & (copies == 0))
    calls[locus, person, 0] = np.where(mixed | (copies == 0), MISSING, allele)
    calls[locus, person, 1] = np.where(copies == 2, MISSING, ABSENT)
    # Nothing says which haplotype a stray haploid call belongs to.
    piece.phased[locus, person] &= ~called
