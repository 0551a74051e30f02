"""Genotypes and dosages at loci that were not typed."""

from typing import Any, overload

from ldjax.genome.queries.imputation import announce_untyped_contigs, imputed_arrays, write_imputed
from ldjax.genome.query_windows import Written, open_target
from ldjax.inference.imputed import Imputed
from ldjax.io.export.observations import is_table_output, write_observations
from ldjax.io.inputs import ModelSource, Names, Source, open_model
from ldjax.io.output import PathLike
from ldjax.io.vcf.writer import check_vcf_output
from ldjax.panel.matching.links import MIN_OVERLAP
from ldjax.runtime.checks import check_window
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running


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

    Examples:
        >>> haplotypes = ldjax.simulate("model.h5", 5)
        >>> haplotypes[:, 1::2] = -1  # hide every other locus
        >>> ldjax.impute("model.h5", haplotypes).dosage.shape
        (1000, 10)
    """
    check_window(window)
    check_vcf_output(output, model, data, samples)
    with (
        running(output, device, workers, scheduler, checkpoint, progress) as runner,
        open_model(model) as stored,
    ):
        span = stored.around(region)
        as_table = not stored.has_positions and is_table_output(output, stored.take_loci(span))
        progress("reading", 0.0)
        with open_target(stored, data, region, samples, maf, min_overlap) as target:
            if region is None:
                announce_untyped_contigs(target)
            windows = target.windows(span, window)
            if output is None:
                return imputed_arrays(target, windows, runner)
            if as_table:
                genotypes = imputed_arrays(target, windows, runner).genotypes
                write_observations(output, genotypes.loci, [genotypes])
            else:
                write_imputed(output, target, windows, runner)
            return Written(target.store.num_people, span.stop - span.start)
