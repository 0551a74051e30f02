"""Genotypes and dosages at loci that were not typed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice, product
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from ldjax.genome.query_windows import Target, Tile, Written, open_target
from ldjax.inference.dosages import posterior
from ldjax.inference.imputed import Imputed, Posterior
from ldjax.io.export.observations import is_table_output, write_observations
from ldjax.io.inputs import ModelSource, Names, Source, open_model
from ldjax.io.output import PathLike
from ldjax.io.vcf import imputed as vcf_imputed
from ldjax.io.vcf.writer import check_vcf_output, is_compressed, meta_lines, write_encoded
from ldjax.model.ploidy import model_haploid_stretches
from ldjax.panel.matching.links import MIN_OVERLAP
from ldjax.panel.matching.phase_transfer import two_alleles
from ldjax.runtime.checks import check_window
from ldjax.runtime.errors import listed
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Bool

_Form = Literal["arrays", "records", "cells"]


@overload
def impute(model: ModelSource, data: Source, output: None = None, **options: Any) -> Imputed: ...
@overload
def impute(model: ModelSource, data: Source, output: PathLike, **options: Any) -> Written: ...
def impute(  # type: ignore[misc]
    model: ModelSource,
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    min_overlap: float = MIN_OVERLAP,
    window: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Imputed | Written:
    """Give genotypes and dosages at every locus of a model, from those that were typed.

    Args:
        model: A `Model`, or the path of one.
        data: A file of genotypes, `Genotypes`, or an array of haplotypes x the model's loci, with -1 for
            unknown.
        output: A VCF to stream GT and DS to.
        region: `CONTIG` or `CONTIG:START-END`, to impute only those of the model's loci.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        min_overlap: Refuse the data if a smaller share of its sites matches the model's loci.
        window: How many loci to work on at a time; by default it comes from the data.
        device: `auto`, `cpu` or `gpu`.
        workers: Share the windows among this many local Dask workers.
        scheduler: Share the windows among the workers of the Dask scheduler at this address.
        checkpoint: The folder that keeps finished windows until the end; by default beside `output`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        `Imputed` arrays, or with `output` the numbers of people and loci written.

    Example:
        >>> haplotypes = ldjax.simulate("model.h5", 5)
        >>> haplotypes[:, 1::2] = -1  # hide every other locus
        >>> ldjax.impute("model.h5", haplotypes).dosage.shape
        (1000, 10)
    """
    check_window(window)
    check_vcf_output(output, model, data, samples)
    with (
        running(
            output,
            device=device,
            workers=workers,
            scheduler=scheduler,
            checkpoint=checkpoint,
            progress=progress,
        ) as runner,
        open_model(model) as stored,
    ):
        span = stored.around(region)
        as_table = not stored.has_positions and is_table_output(output, stored.take_loci(span))
        progress("reading", 0.0)
        with open_target(stored, data, region, samples, maf, min_overlap) as target:
            if region is None:
                _tell_of_untyped_contigs(target)
            windows = target.windows(span, window)
            blocks = target.blocks(windows)
            if output is not None and not as_table:
                _write(output, target, windows, blocks, runner)
            else:
                found = _run(target, windows, blocks, runner, "arrays", False)
                result = Posterior.joined([list(islice(found, len(blocks))) for _ in windows]).imputed()
                if output is None:
                    return result
                write_observations(output, result.genotypes.loci, [result.genotypes])
            return Written(target.store.num_people, span.stop - span.start)


def _write(
    output: PathLike, target: Target, windows: list[Window], blocks: list[slice], runner: Runner
) -> None:
    compressed, sets = is_compressed(output), target.store.has_phase_sets
    parts = _run(target, windows, blocks, runner, "records" if len(blocks) == 1 else "cells", compressed)
    if len(blocks) > 1:
        cells = parts
        parts = (vcf_imputed.joined(islice(cells, len(blocks)), sets, compressed) for _ in windows)
    meta = meta_lines(target.stored, phase_sets=sets, dosages=True)
    write_encoded(output, meta, target.store.samples, chain.from_iterable(parts))


def _run(
    target: Target, windows: list[Window], blocks: list[slice], runner: Runner, form: _Form, compressed: bool
) -> Iterator[Any]:
    """What `_impute` gives for each block of each window."""
    in_phase = _in_phase(target) if len(windows) > 1 else np.ones(target.store.num_people, bool)
    tiles = zip(target.tiles(windows, blocks), product(windows, blocks), strict=True)
    jobs = ((tile, in_phase[people], form, compressed) for tile, (_, people) in tiles)
    count, memory = len(windows) * len(blocks), target.memory(windows, blocks)
    yield from runner.map(_impute, jobs, stage="imputing", count=count, memory=memory)


def _impute(
    tile: Tile,
    in_phase: Bool[np.ndarray, " people"],
    form: _Form,
    compressed: bool,
    progress: Progress = silent,
) -> Posterior | list[bytes] | vcf_imputed.Cells:
    found = posterior(tile.model, tile.genotypes(), in_phase, progress=progress).take(tile.core)
    if form == "arrays":
        return found
    progress("writing", 0.0)
    return (vcf_imputed.records if form == "records" else vcf_imputed.cells)(found, compressed)


def _in_phase(target: Target) -> Bool[np.ndarray, " people"]:
    """Who has every heterozygote phased, in one set on each contig. No single window can tell."""
    store = target.calls
    in_phase, contig, name = np.ones(store.num_people, bool), -1, np.zeros(0, np.int64)
    for piece in store.pieces():
        ordered = two_alleles(piece)
        in_phase &= ~(ordered & ~piece.phased).any(axis=0)
        for span in piece.loci.contig_slices() if piece.phase_sets is not None else ():
            if contig != (contig := piece.loci.contig[span.start]):
                name = np.full(store.num_people, -1)
            sets = piece.phase_sets[span].view(np.uint32).astype(np.int64)  # type: ignore[index]
            name = np.where(name < 0, sets.max(axis=0, where=ordered[span], initial=-1), name)
            in_phase &= ~(ordered[span] & (sets != name)).any(axis=0)
    return in_phase


def _tell_of_untyped_contigs(target: Target) -> None:
    stored = target.stored
    untyped = np.setdiff1d(stored.contig, stored.contig[target.pairs.loci])
    names = [stored.contig_names[number] for number in untyped]
    for name, kind, span in model_haploid_stretches(stored):
        if kind == "Y" and name in names and not target.ploidy.at(span.start).any():
            notice(f"the data has no call on {name} to show who has one, so it stays missing")
            names.remove(name)
    if names:
        notice(
            f"the data has no site on the model's contig {listed(names, 5)}, where dosages are only the "
            "model's allele frequencies; --region imputes one contig"
        )
