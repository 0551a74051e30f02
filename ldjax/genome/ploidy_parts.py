"""Fitting loci of different ploidy apart, such as X outside and inside its pseudoautosomal regions.

A search needs a panel with the same haplotypes at every locus. So completed genotypes are split into *parts*,
one for each pattern of ploidy, and the parts' graphs are merged afterwards. Barely called loci belong to no
part, and get no edges.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.cohort_phase import ploidy_parts, ploidy_patterns
from ldjax.model.model import Dag
from ldjax.model.segments import mix_families
from ldjax.model.tables import count_tables
from ldjax.panel import ABSENT, MISSING, Genotypes, Panel
from ldjax.panel.store import Store
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool

type Members = Bool[np.ndarray, " loci"]
_CALLS = 2**24
"""Loci times people that are read at a time."""


def announce_parts(filled: Store) -> None:
    """Say which loci will be fitted apart or get no edges."""
    if filled.is_haplotypes:
        return
    thin, patterns = 0, set[bytes]()
    for span in filled.spans(1 + _CALLS // filled.num_people):
        called = _is_complete(piece := filled.take(span))
        thin += int(np.count_nonzero(~called))
        patterns.update(map(bytes, ploidy_patterns(piece)[called]))
    if not patterns:
        raise InputError("no locus has enough called alleles to learn from")
    if len(patterns) > 1:
        notice(
            f"ploidy varies along the loci; fitting {len(patterns)} sets of loci apart, with no edge between"
        )
    if thin:
        notice(f"{thin:,} loci have too few calls to learn their LD from, and are left without edges")


def _is_complete(filled: Genotypes) -> Members:
    """Mark the loci that somebody has, and where no allele is missing."""
    return (filled.calls != MISSING).all(axis=(1, 2)) & (filled.calls[:, :, 0] != ABSENT).any(axis=1)


def panels(filled: Genotypes) -> Iterator[tuple[Members, Panel]]:
    """Yield each part's loci, as a mask, and its panel of haplotypes. There is always at least one.

    Each panel has all the loci, so that all parts and windows number them alike. Those of other parts, and
    the barely called, are monomorphic in it.
    """
    loci = len(filled.loci)
    if filled.calls.min() >= 0:
        yield np.ones(loci, bool), Panel(filled.loci, filled.calls.reshape(loci, -1))
        return
    kept = np.flatnonzero(_is_complete(filled))
    if not len(kept):
        yield np.zeros(loci, bool), Panel(filled.loci, np.zeros((loci, 2 * filled.num_people), np.int8))
        return
    for _, index, part in ploidy_parts(filled, kept):
        own = part.to_panel().alleles
        alleles = np.zeros((loci, own.shape[1]), np.int8)
        alleles[index] = own
        run = part.loci.contig[(np.searchsorted(index, np.arange(loci), "right") - 1).clip(0)]
        apart = replace(filled.loci, contig=run, contig_names=part.loci.contig_names)
        yield np.isin(np.arange(loci), index), Panel(apart, alleles)


def merge_parts(filled: Genotypes, members: Sequence[Members], dags: Sequence[Dag]) -> Dag:
    """Merge the parts' graphs into one. A barely called locus counts only its real calls."""
    thin = ~np.any(members, axis=0)
    if thin.any():
        slots = filled.calls.reshape(len(thin), -1)
        called = Panel(filled.loci, np.maximum(slots, 0))
        dags = [*dags, count_tables(called, np.full((len(slots), 1), -1), skipped=slots < 0)]
    return mix_families(dags, np.argmax([*members, thin], axis=0))
