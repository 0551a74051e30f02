"""Finding haploid calls in formats that write them as homozygotes, as PLINK's and SHAPEIT's do.

A sample file gives each person's sex, and a contig's name says who should be haploid on it. The calls must
bear that out: at each locus, the heterozygotes among those people are compared with the number that
Hardy-Weinberg equilibrium expects of diploids, which gives a likelihood ratio. Y and MT are judged whole. On
X, the run of loci with the best ratio is haploid, and the ends outside it are pseudoautosomal.

Calls that are written with one allele, as in a VCF, are the matter of `ldjax.panel.ploidy_inference`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.panel.ploidy import PAR1_ENDS, PAR2_STARTS, Contig, contigs_of
from ldjax.panel.ploidy_inference import LONGEST_MT
from ldjax.panel.store import Store
from ldjax.panel.variants.contigs import is_numbered
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

_MISCALLED = 1 / 40
"""How many calls of haploid people are wrongly heterozygous, as a share of those expected of diploids."""
_LEAST_EXPECTED = 0.05
"""The fewest heterozygotes expected at a locus, so that a lone person's homozygous calls still count."""
_MOST_EVIDENCE = 6
"""The cap on the log likelihood ratio of one locus, which may be badly genotyped in many people."""
_FEWEST_MALES = 5
"""Needed to put a boundary of contig 23 anywhere: fewer may share a run of homozygosity on an autosome."""


def make_haploid(
    store: Store, male: Bool[np.ndarray, " people"], female: Bool[np.ndarray, " people"], human_codes: bool
) -> None:
    """Give one allele to males on X outside its pseudoautosomal ends, and to everyone on Y and MT."""
    for contig in contigs_of(store):
        (name, kind, span), numbered = contig, is_numbered(contig.name)
        who = male if kind == "X" else ~female if kind == "Y" else np.ones_like(male)
        if kind in (None, "PAR") or not (who.any() or kind == "Y"):
            continue
        if numbered and not (human_codes and _fits_code(store, contig, who, female)):
            continue
        found, expected, stated = _heterozygotes(store, span, who)
        if stated:
            continue
        evidence = _diploid_evidence(found, expected)
        if kind == "X":
            anywhere = not numbered or np.count_nonzero(male) >= _FEWEST_MALES
            start, stop = _between_pars(evidence, store.position[span], anywhere)
        else:
            start, stop = 0, len(evidence) if evidence.sum() < 0 else 0
        whom = {"X": f"{np.count_nonzero(who):,} males", "Y": "everyone but females"}.get(kind, "everyone")
        if start == stop:
            if not numbered:
                notice(f"reading {whom} as diploid on {name}, where {found.sum():,} calls are heterozygous")
            continue
        inside = slice(span.start + start, span.start + stop)
        store.mend(inside, partial(_halve, who, female & (kind == "Y")))
        text = f"reading {whom} as haploid on {name}"
        if inside != span:
            first, last = store.position[inside][[0, -1]]
            text += f":{first}-{last}, outside {len(evidence) - stop + start:,} pseudoautosomal loci"
        lost = found[start:stop].sum()
        notice(text + (f", and their {lost:,} heterozygous calls as missing" if lost else ""))


def _fits_code(store: Store, contig: Contig, who: np.ndarray, female: np.ndarray) -> bool:
    """Whether a contig numbered 23, 24 or 26 looks like X, Y or MT in other ways than being homozygous."""
    _, kind, span = contig
    if kind == "MT":
        return bool(store.position[span.stop - 1] <= LONGEST_MT)
    if kind == "Y":
        called = sum((piece.calls[:, female, 0] >= 0).sum() for piece in store.pieces(span))
        if called > np.count_nonzero(female) * (span.stop - span.start) / 2:
            return False
    # Inbred lines are homozygous on the autosomes too.
    autosome = next((own.span for own in contigs_of(store) if own.kind is None), None)
    if autosome is None:
        return True
    found, expected, _ = _heterozygotes(store, next(store.spans(1000, autosome)), who)
    return bool(expected.sum() < 20 or found.sum() > expected.sum() / 10)


def _heterozygotes(
    store: Store, span: slice, who: Bool[np.ndarray, " people"]
) -> tuple[Int[np.ndarray, " loci"], Float[np.ndarray, " loci"], bool]:
    """How many of some people's calls are heterozygous, and how many Hardy-Weinberg equilibrium expects.

    Also whether any is haploid already, as SHAPEIT's format can state.
    """
    found, expected, stated = [], [], False
    slots = 2 * np.flatnonzero(who)
    for piece in store.pieces(span):
        alleles = piece.calls.reshape(len(piece.loci), -1)
        lowest = alleles.min()
        stated |= bool(lowest == ABSENT)
        first, second = alleles.take(slots, axis=1), alleles.take(slots + 1, axis=1)
        mixed = first != second
        called, total = np.array(len(slots)), np.array(alleles.shape[1])
        if lowest < 0:
            whole = np.minimum(first, second) >= 0
            mixed &= whole
            called, total = _count(whole), np.maximum(_count(alleles >= 0), 1)
        frequency = _count(alleles == 0) / total
        found.append(_count(mixed))
        expected.append(2 * frequency * (1 - frequency) * called)
    return np.concatenate(found), np.concatenate(expected), stated


def _count(flags: Bool[np.ndarray, "loci slots"]) -> Int[np.ndarray, " loci"]:
    """The number of flags in each row. Several times faster than a sum of Booleans."""
    return np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1, dtype=int)


def _diploid_evidence(found: np.ndarray, expected: np.ndarray) -> Float[np.ndarray, " loci"]:
    """The log likelihood ratio of diploid to haploid, for Poisson counts of heterozygotes."""
    ratio = -np.log(_MISCALLED) * found - (1 - _MISCALLED) * np.maximum(expected, _LEAST_EXPECTED)
    return np.clip(ratio, -_MOST_EVIDENCE, _MOST_EVIDENCE)


def _between_pars(
    evidence: Float[np.ndarray, " loci"], position: Int[np.ndarray, " loci"], anywhere: bool
) -> tuple[int, int]:
    """The likeliest run of loci at which males are haploid, with diploid loci at either end or none.

    A boundary is likeliest where a human build has one, and else, if it may lie `anywhere`, in a wide gap.
    """
    gaps = np.diff(position) + 1
    elsewhere = np.log(gaps / gaps.sum()) - 3 if anywhere else np.full(len(gaps), -np.inf)

    def log_prior(boundaries: Sequence[int]) -> np.ndarray:
        prior = np.concatenate([[0], elsewhere, [0]])
        known = np.searchsorted(position, boundaries)
        prior[known] = np.maximum(prior[known], -1)
        return prior

    before = np.concatenate([[0], np.cumsum(evidence)])
    starts = before + log_prior(np.add(PAR1_ENDS, 1).tolist())
    total = np.maximum.accumulate(starts) - before + log_prior(PAR2_STARTS)
    stop = int(total.argmax())
    start = int(starts[: stop + 1].argmax())
    # Most of X lies between its pseudoautosomal ends. A short run amid diploid loci is a deletion, say.
    if 0 < start <= stop < len(evidence) and gaps[start - 1 : stop].sum() < gaps.sum() / 2:
        return 0, 0
    return start, stop


def _halve(who: Bool[np.ndarray, " people"], lacking: Bool[np.ndarray, " people"], piece: Genotypes) -> None:
    """Make the calls of `who` haploid in place. Those `lacking` the contig lose any calls, as in PLINK."""
    calls = piece.calls
    first, second = calls[:, who, 0], calls[:, who, 1]
    mixed = (first >= 0) & (second >= 0) & (first != second)
    calls[:, who, 0] = np.where(mixed, np.int8(MISSING), np.maximum(first, second))
    calls[:, who, 1] = ABSENT
    calls[:, lacking] = MISSING, ABSENT
