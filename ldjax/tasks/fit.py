"""Fitting a model."""

from ldjax.checks import check_seed, check_whole
from ldjax.io.model_file import save_model
from ldjax.io.output import PathLike, check_output
from ldjax.markov.settings import Effort, GraphClass, Method, Penalty, Settings
from ldjax.model.model import Model
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import Names, Source, read_data


def fit(
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    graph: GraphClass = "decomposable",
    method: Method = "anneal",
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

    `data` is a file of genotypes, an array of haplotypes x loci, or `Genotypes`. Settings left as
    `None` come from the data and the effort. The same data, settings and seed give the same model.
    """
    settings = Settings(
        graph=graph,
        method=method,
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
    read = read_data(data, region=region, samples=samples, maf=maf)
    from ldjax.tasks.learn import learn  # Only now, so that bad input need not wait for JAX.

    model = learn(read, settings, progress=progress)
    if output is not None:
        save_model(model, output)
    return model


def baseline(
    data: Source,
    output: PathLike | None = None,
    *,
    order: int = 1,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """A Markov chain in which each locus depends on the `order` before it; 0 is linkage equilibrium.

    The seed matters only if the data has to be phased.
    """
    check_whole("order", order, 0, 10**9)
    check_seed(seed)
    check_output(output, data, samples)
    progress("reading", 0.0)
    read = read_data(data, region=region, samples=samples, maf=maf)
    from ldjax.tasks.learn import learn_baseline

    model = learn_baseline(read, order, seed=seed, progress=progress)
    if output is not None:
        save_model(model, output)
    return model
