"""Where men are haploid among a model's loci."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.stored import StoredModel
from ldjax.panel.ploidy import Contig, haploid_segments
from ldjax.panel.ploidy_inference import best_run
from ldjax.panel.store import Store
from ldjax.panel.variants.contigs import contig_kind, is_numbered

if TYPE_CHECKING:
    from jaxtyping import Int

_EXTRA = "haploid"


def ploidy_extras(store: Store) -> dict[str, np.ndarray]:
    """Give the extra in which a model keeps each haploid segment's contig, first and last position."""
    if not any(map(contig_kind, store.contig_names)):
        return {}
    rows = [(*store.place(span.start), store.place(span.stop - 1)[1]) for *_, span in haploid_segments(store)]
    return {_EXTRA: np.array(rows, np.int64).reshape(-1, 3)}


def model_haploid_segments(stored: StoredModel) -> list[Contig]:
    """Find the segments where men are haploid: Y, MT, and X outside its pseudoautosomal regions."""
    # By bisection, so that a query on a region does not read the whole map.
    named = {
        number: Contig(name, kind, slice(stored.first_from(number), stored.first_from(number + 1)))
        for number, name in enumerate(stored.contig_names)
        if (kind := contig_kind(name)) in ("X", "Y", "MT")
    }
    if not (contigs := [contig for contig in named.values() if contig.span.start < contig.span.stop]):
        return []
    rows = stored.take(slice(0, 1), predictors=0).extras.get(_EXTRA, np.zeros(0))
    if rows.shape[1:] == (3,) and rows.dtype.kind == "i":
        found = [
            named[number]._replace(span=slice(*(stored.first_from(number, at) for at in (first, last + 1))))
            for number, first, last in rows.tolist()
            if number in named
        ]
    else:
        found = [contig._replace(span=_from_counts(stored, contig)) for contig in contigs]
    found = [segment for segment in found if segment.span.start < segment.span.stop]
    kinds = {segment.kind for segment in found}
    if "Y" in kinds and "X" not in kinds:
        # The panel has men, and writes their X as homozygotes.
        found += [contig for contig in contigs if contig.kind == "X"]
    return sorted(found, key=lambda segment: segment.span.start)


def _from_counts(stored: StoredModel, contig: Contig) -> slice:
    """Infer a contig's haploid segment for an older model: its tables count fewer haplotypes there."""
    span, whole = contig.span, stored.num_haplotypes
    counts = np.concatenate([_haplotypes_counted(stored, part) for part in stored.spans(None, span)])
    if contig.kind != "X":
        return span if not is_numbered(contig.name) or counts.max() < whole else slice(0, 0)
    # A locus with under half of the haplotypes was barely called.
    run = best_run(np.where(counts == whole, -1, 2 * counts >= whole))
    if run.stop - run.start <= 1 and (not is_numbered(contig.name) or whole % 2):
        return span
    full = np.flatnonzero(counts == whole)
    start, stop = full[full < run.start].max(initial=-1) + 1, full[full >= run.stop].min(initial=len(counts))
    return slice(span.start + int(start), span.start + int(stop))


def _haplotypes_counted(stored: StoredModel, span: slice) -> Int[np.ndarray, " loci"]:
    dag = stored.take(span, keep_outside=True, predictors=0).best
    return np.diff(np.concatenate([[0], np.cumsum(dag.cell_counts)])[dag.cell_start])
