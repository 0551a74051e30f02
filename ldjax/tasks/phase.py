"""Putting genotypes in phase."""

import numpy as np

from ldjax.errors import InputError
from ldjax.io.formats import reader_for
from ldjax.io.output import PathLike
from ldjax.io.source import InputFile
from ldjax.io.vcf_reader import read_vcf
from ldjax.io.vcf_records import VcfFile
from ldjax.io.vcf_rephase import write_rephased
from ldjax.io.vcf_writer import check_vcf_output, write_genotypes
from ldjax.markov.settings import Effort, Settings
from ldjax.model import phase as inference
from ldjax.model.model import Model
from ldjax.panel import Genotypes
from ldjax.panel.filters import check_maf
from ldjax.panel.matching import MIN_OVERLAP, match
from ldjax.panel.phase_transfer import carry_phase
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import ModelSource, Names, Source, as_model, as_names, held_open, read_genotypes
from ldjax.tasks.learn_rounds import phase_cohort


def phase(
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
    progress: Progress = silent,
) -> Genotypes:
    """Phase genotypes with a model, or else with one learned from them at the given `effort`.

    Only the order of alleles within calls changes. Known phase is kept, missing alleles stay missing,
    and sites that the model lacks gain no phase. `output` keeps a VCF's other fields.
    """
    settings = Settings(effort=effort, seed=seed)
    check_maf(maf)
    check_vcf_output(output, model, data, samples)
    model = None if model is None else as_model(model)
    progress("reading", 0.0)
    with held_open(data) as source:
        if not isinstance(source, InputFile) or reader_for(source):
            loci = None if model is None else model.loci
            target = read_genotypes(source, region=region, samples=samples, maf=maf, loci=loci)
            if not target.loci.has_positions:
                raise InputError("a table has one value in each cell, so there is nothing to phase")
            result = _phase(target, model, min_overlap, settings, progress)
            if output is not None:
                write_genotypes(output, result, progress=progress)
            return result

        vcf = VcfFile(source, None if samples is None else as_names(samples))
        stretch = vcf.region(region)
        target, numbers = read_vcf(vcf, stretch, maf)
        result = _phase(target, model, min_overlap, settings, progress)
        if output is not None:
            progress("writing", 0.0)
            locus_of = {number: locus for locus, number in enumerate(numbers.tolist())}
            write_rephased(output, vcf, stretch, result, locus_of, keep_others=maf == 0)
        return result


def _phase(
    target: Genotypes, model: Model | None, min_overlap: float, settings: Settings, progress: Progress
) -> Genotypes:
    """The target, phased, in its own allele codes."""
    if model is None:
        sites = used = np.arange(len(target.loci))
        before, after = target, phase_cohort(target, settings, progress=progress)
    else:
        before, sites, used = match(target, model.loci, min_overlap)
        after = inference.phase(model, before, seed=settings.seed, progress=progress)
    return carry_phase(target, sites, before.calls[used], after.calls[used])
