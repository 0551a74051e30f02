"""Fitting a model."""

from ldjax.io.model_file import save_model
from ldjax.io.output import PathLike, check_output
from ldjax.markov.settings import Effort, GraphClass, Penalty, Settings
from ldjax.model.model import Model
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import Names, Source, read_data
from ldjax.tasks.learn import learn


def fit(
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    graph: GraphClass = "decomposable",
    effort: Effort = "default",
    penalty: Penalty = "bic",
    reach: int | None = None,
    max_clique: int | None = None,
    chains: int | None = None,
    sweeps: int | None = None,
    temperature: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """Fit a model of LD to haplotypes or genotypes, and write it to `output` if that is given.

    `data` is a VCF or BCF file, an array of haplotypes x loci, or `Genotypes`. Settings left as
    `None` come from the data and the effort. The same data, settings and seed give the same model.
    """
    settings = Settings(
        graph=graph,
        effort=effort,
        penalty=penalty,
        reach=reach,
        max_clique=max_clique,
        chains=chains,
        sweeps=sweeps,
        temperature=temperature,
        seed=seed,
    )
    check_output(output, data, samples)
    progress("reading", 0.0)
    model = learn(read_data(data, region=region, samples=samples, maf=maf), settings, progress=progress)
    if output is not None:
        save_model(model, output)
    return model
