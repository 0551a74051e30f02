"""Imputation under a model of any length.

Each window is imputed with flanks wide enough that the loci beyond them hardly matter, and only its core is
kept. Many people are split into groups, whose sums give the frequency and r2 of an allele once they are
joined. A window's lines of VCF are made where it is computed, so that workers share that cost too.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ldjax.genome.queries.tiles import map_tiles
from ldjax.genome.query_windows import Target, Tile
from ldjax.inference.dosages import posterior
from ldjax.inference.imputed import Imputed, Posterior
from ldjax.io.output import PathLike
from ldjax.io.vcf import imputed as vcf_imputed
from ldjax.io.vcf.writer import is_compressed, meta_lines, write_encoded
from ldjax.model.ploidy import model_haploid_segments
from ldjax.runtime.errors import listed
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window

if TYPE_CHECKING:
    from jaxtyping import Bool


_Form = Literal["arrays", "records", "cells"]


def imputed_arrays(target: Target, windows: list[Window], runner: Runner) -> Imputed:
    """Impute the cores of `windows`, and keep everything in memory."""
    results, groups = _impute_tiles(target, windows, runner, "arrays", False), len(target.blocks(windows))
    return Posterior.joined([list(islice(results, groups)) for _ in windows]).imputed()


def write_imputed(output: PathLike, target: Target, windows: list[Window], runner: Runner) -> None:
    """Impute the cores of `windows`, and stream them to a VCF."""
    compressed, sets, groups = is_compressed(output), target.store.has_phase_sets, len(target.blocks(windows))
    if groups == 1:
        parts = _impute_tiles(target, windows, runner, "records", compressed)
    else:
        cells = _impute_tiles(target, windows, runner, "cells", compressed)
        parts = (vcf_imputed.joined(islice(cells, groups), sets, compressed) for _ in windows)
    meta = meta_lines(target.stored, phase_sets=sets, dosages=True)
    write_encoded(output, meta, target.store.samples, chain.from_iterable(parts))


def _impute_tiles(
    target: Target, windows: list[Window], runner: Runner, form: _Form, compressed: bool
) -> Iterator[Any]:
    in_phase = target.calls.in_phase() if len(windows) > 1 else np.ones(target.store.num_people, bool)
    yield from map_tiles(
        _impute, lambda _, people: (in_phase[people], form, compressed), target, windows, runner, "imputing"
    )


def _impute(
    tile: Tile,
    in_phase: Bool[np.ndarray, " people"],
    form: _Form,
    compressed: bool,
    progress: Progress = silent,
) -> Posterior | list[bytes] | vcf_imputed.Cells:
    """Impute one tile's core: as arrays, as whole VCF records, or as these people's cells of them."""
    result = posterior(tile.model, tile.genotypes(), in_phase, progress=progress).take(tile.core)
    if form == "arrays":
        return result
    progress("writing", 0.0)
    return (vcf_imputed.records if form == "records" else vcf_imputed.cells)(result, compressed)


def announce_untyped_contigs(target: Target) -> None:
    """Tell the user of the model's contigs on which the data has no site."""
    stored = target.stored
    untyped = np.setdiff1d(stored.contig, stored.contig[target.pairs.loci])
    names = [stored.contig_names[number] for number in untyped]
    for name, kind, span in model_haploid_segments(stored):
        if kind == "Y" and name in names and not target.ploidy.at(span.start).any():
            notice(f"the data has no call on {name} to show who has one, so it stays missing")
            names.remove(name)
    if names:
        notice(
            f"the data has no site on the model's contig {listed(names, 5)}, where dosages are only the "
            "model's allele frequencies; --region imputes one contig"
        )
