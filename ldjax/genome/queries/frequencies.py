"""What a list of haplotype frequencies needs: the model around some loci, and counts in real people."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.query_windows import WINDOW, Target, flanked
from ldjax.model.model import Model
from ldjax.model.segments import joined
from ldjax.model.stored import StoredModel
from ldjax.panel import ABSENT, Loci
from ldjax.panel.genotypes import PhaseCheck
from ldjax.panel.matching.layout import gather
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int


def model_around(
    stored: StoredModel, chosen: Int[np.ndarray, " chosen"]
) -> tuple[Model, Int[np.ndarray, " chosen"]]:
    """The segments of the model around the chosen loci, side by side, and where those loci are in them."""
    loci = np.sort(chosen)
    spans: list[slice] = []
    for run in np.split(loci, np.flatnonzero(np.diff(loci) > WINDOW) + 1):
        span = flanked(stored, slice(run.item(0), run.item(-1) + 1))
        while spans and spans[-1].stop > span.start:
            span = slice(min(span.start, (last := spans.pop()).start), max(span.stop, last.stop))
        spans.append(span)
    pieces, index, offset = [], np.empty_like(chosen), 0
    for span in spans:
        piece = stored.take(span)
        dag = piece.best
        dag = replace(dag, parents=np.where(dag.parents >= 0, dag.parents + offset, -1))
        pieces.append(replace(piece, best=dag, extras={}))
        inside = (chosen >= span.start) & (chosen < span.stop)
        index[inside] = chosen[inside] - span.start + offset
        offset += len(piece.loci)
    return joined(pieces), index


def count_haplotypes(target: Target, loci: Loci, chosen: Int[np.ndarray, " chosen"]) -> Counter[bytes]:
    """Count the haplotypes of people whose calls at the chosen loci leave no doubt about them."""
    used = target.calls.locus
    if absent := [loci.labels[v] for v in np.flatnonzero(~np.isin(chosen, used))]:
        raise InputError(f"these SNPs are not in the data: {', '.join(absent)}")
    genotypes = gather(target.calls, np.searchsorted(used, chosen))
    calls = genotypes.calls
    haploid = (calls[:, :, 1] == ABSENT).all(axis=0)
    complete = (calls[:, :, 0] >= 0).all(axis=0) & (haploid | (calls[:, :, 1] >= 0).all(axis=0))
    heterozygous = (calls[:, :, 0] != calls[:, :, 1]) & ~haploid
    in_map = np.argsort(chosen)
    in_phase = PhaseCheck(genotypes.num_people).add(genotypes.take(in_map), heterozygous[in_map]).in_phase
    # No phase is known between contigs.
    in_phase &= sum(heterozygous[loci.contig == contig].any(axis=0) for contig in set(loci.contig)) <= 1
    counted = complete & (in_phase | (heterozygous.sum(axis=0) == 1))
    present = target.ploidy.at(chosen.item(0)) > 0
    if left_out := np.count_nonzero(present & ~counted):
        notice(
            f"the observed counts leave out {left_out:,} of {present.sum():,} people, "
            "whose alleles or phase are unknown at these SNPs; that favours homozygotes"
        )
    haplotypes = np.concatenate([calls[:, counted, 0].T, calls[:, counted & ~haploid, 1].T])
    return Counter(row.tobytes() for row in haplotypes)
