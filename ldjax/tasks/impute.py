"""Genotypes and dosages at loci that were not typed."""

import numpy as np

from ldjax.io.output import PathLike
from ldjax.io.table_writer import is_table_output, write_observations
from ldjax.io.vcf_writer import Dosages, check_vcf_output, write_genotypes
from ldjax.model import impute as inference
from ldjax.model.impute import Imputed
from ldjax.panel.matching import MIN_OVERLAP, match
from ldjax.panel.region import loci_in_region
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import ModelSource, Names, Source, as_model, read_genotypes


def impute(
    model: ModelSource,
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    min_overlap: float = MIN_OVERLAP,
    progress: Progress = silent,
) -> Imputed:
    """Fill in every locus of the model, or of its `region`, and write a VCF if `output` is given.

    An array has a column for each of the model's loci, with -1 where the allele is unknown.
    """
    check_vcf_output(output, model, data, samples)
    model = as_model(model)
    as_table = is_table_output(output, model.loci)
    index = np.arange(len(model.loci)) if region is None else loci_in_region(model.loci, region)
    progress("reading", 0.0)
    target = read_genotypes(data, region=region, samples=samples, maf=maf, loci=model.loci)
    genotypes, _, used = match(target, model.loci, min_overlap)
    result = inference.impute(model, genotypes, progress=progress)
    if region is not None:
        result = _stretch(result, index[0], index[-1] + 1)
    if output is not None and as_table:
        write_observations(output, result.genotypes.loci, [result.genotypes])
    elif output is not None:
        typed = np.isin(index, used[genotypes.calls[used].max(axis=(1, 2)) >= 0])
        dosages = Dosages(result.dosage, result.frequency, result.r2, typed)
        write_genotypes(output, result.genotypes, dosages, progress)
    return result


def _stretch(result: Imputed, start: int, stop: int) -> Imputed:
    alt_start = result.alt_start[start : stop + 1]
    alts = slice(alt_start[0], alt_start[-1])
    return Imputed(
        genotypes=result.genotypes.take(slice(start, stop)),
        dosage=result.dosage[alts],
        frequency=result.frequency[alts],
        r2=result.r2[alts],
        alt_start=alt_start - alt_start[0],
    )
