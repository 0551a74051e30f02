"""Putting genotypes in phase."""

from contextlib import ExitStack
from typing import Any, overload

import numpy as np

from ldjax.genome.queries.phasing import marks_from_cohort, marks_from_model
from ldjax.genome.query_windows import Written, open_target
from ldjax.io.inputs import ModelSource, Names, Source, as_names, held_open, open_genotypes, open_model
from ldjax.io.output import PathLike
from ldjax.io.source import InputFile
from ldjax.io.vcf.records import VcfFile
from ldjax.io.vcf.rephase import write_rephased
from ldjax.io.vcf.writer import check_vcf_output, meta_lines, write_stream
from ldjax.markov.settings import Effort, Settings
from ldjax.panel import Genotypes
from ldjax.panel.filters import check_maf
from ldjax.panel.matching.links import MIN_OVERLAP
from ldjax.panel.matching.phase_transfer import marks_of_links, rephased
from ldjax.runtime.checks import check_window
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running


@overload
def phase(data: Source, output: None = None, **options: Any) -> Genotypes: ...
@overload
def phase(data: Source, output: PathLike, **options: Any) -> Written: ...
def phase(  # type: ignore[misc]
    data: Source,
    output: PathLike | None = None,
    *,
    model: ModelSource | None = None,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    min_overlap: float = MIN_OVERLAP,
    effort: Effort = "default",
    seed: int = 0,
    window: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Genotypes | Written:
    """Phase genotypes with a model, or else with one learned from them.

    Only the order of alleles within calls changes. Known phase is kept, missing alleles stay missing, and
    sites that the model lacks gain no phase.

    Args:
        data: A file of genotypes, or `Genotypes`.
        output: A VCF to stream the result to. It keeps the other fields of a VCF that was read.
        model: A `Model`, or the path of one.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        min_overlap: Refuse the data if a smaller share of its sites matches the model's loci.
        effort: How long to learn when there is no `model`: `fast`, `default` or `thorough`.
        seed: The same seed repeats a run exactly.
        window: How many loci to work on at a time; by default it comes from the data.
        device: `auto`, `cpu` or `gpu`.
        workers: Share the windows among this many local Dask workers.
        scheduler: Share the windows among the workers of the Dask scheduler at this address.
        checkpoint: The folder that keeps finished windows until the end; by default beside `output`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The phased `Genotypes`, or with `output` the numbers of people and loci written.

    Examples:
        >>> ldjax.phase("target.vcf.gz", "phased.vcf.gz", model="model.h5").num_people
        202
    """
    settings = Settings(effort=effort, seed=seed)
    check_maf(maf)
    check_window(window)
    check_vcf_output(output, model, data, samples)
    with ExitStack() as stack:
        enter = stack.enter_context
        runner = enter(running(output, device, workers, scheduler, checkpoint, progress))
        stored = None if model is None else enter(open_model(model))
        names = None if samples is None else as_names(samples)
        progress("reading", 0.0)
        source = enter(held_open(data))
        if stored is None:
            store = enter(open_genotypes(source, region=region, samples=names, maf=maf))
            sites, marks = np.arange(len(store)), marks_from_cohort(store, settings, runner, window)
        else:
            target = enter(open_target(stored, source, region, names, maf, min_overlap, region_of_data=True))
            store, sites = target.store, target.calls.links.site
            at_loci = marks_from_model(target, region is not None, seed, runner, window)
            marks = marks_of_links(target.calls, at_loci)
        if not store.has_positions:
            raise InputError("a table has one value in each cell, so there is nothing to phase")
        result = enter(rephased(store, sites, marks))

        if output is None:
            return result.take(slice(None))
        if isinstance(source, InputFile) and store.record_numbers is not None:
            vcf = VcfFile(source, names)
            write_rephased(output, vcf, vcf.region(region), result, store.record_numbers, maf == 0, progress)
        else:
            meta = meta_lines(result, phase_sets=result.has_phase_sets)
            write_stream(output, meta, result.samples, result.pieces(), len(result), progress)
        return Written(result.num_people, len(result))
