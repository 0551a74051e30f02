"""Fitting a model."""

from ldjax.genome.baseline import baseline_pieces
from ldjax.io.inputs import Names, Source, open_genotypes
from ldjax.io.model.file import write_pieces
from ldjax.io.output import PathLike, check_output
from ldjax.markov.settings import Effort, GraphClass, Method, Penalty, Settings
from ldjax.model.model import Model
from ldjax.runtime.checks import check_seed, check_whole, check_window
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

MIN_WINDOW = 16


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
    window: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Model:
    """Fit a model of LD to haplotypes or genotypes, and write it to `output` if that is given.

    `data` is a file of genotypes, an array of haplotypes x loci, or `Genotypes`. Settings left as
    `None` come from the data and the effort. The same data, settings and seed give the same model.
    A model of several windows that went to `output` loads its arrays when they are first used.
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
    check_window(window, MIN_WINDOW)
    check_output(output, data, samples)
    with running(
        output, device=device, workers=workers, scheduler=scheduler, checkpoint=checkpoint, progress=progress
    ) as runner:
        progress("reading", 0.0)
        with open_genotypes(data, region=region, samples=samples, maf=maf) as store:
            from ldjax.genome.fit_windows import fit_pieces  # Only now: bad input need not wait for JAX.

            return write_pieces(fit_pieces(store, settings, runner, window), output)


def baseline(
    data: Source,
    output: PathLike | None = None,
    *,
    order: int = 1,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    seed: int = 0,
    device: str = "auto",
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Model:
    """A Markov chain in which each locus depends on the `order` before it; 0 is linkage equilibrium.

    The seed and the checkpoints matter only if the data has to be phased.
    """
    check_whole("order", order, 0, 10**9)
    check_seed(seed)
    check_output(output, data, samples)
    with running(output, device=device, checkpoint=checkpoint, progress=progress) as runner:
        progress("reading", 0.0)
        with open_genotypes(data, region=region, samples=samples, maf=maf) as store:
            return write_pieces(baseline_pieces(store, order, seed, runner), output)
