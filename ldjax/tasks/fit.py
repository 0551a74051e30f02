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
    """Fit a graphical model of LD to haplotypes or genotypes.

    The search looks for the graph with the best penalised likelihood. Unphased or incomplete genotypes are
    phased along the way. Settings left as `None` come from the data and the effort.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, or `Genotypes`.
        output: Where to save the model.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        graph: The class of graphs: `decomposable`, `interval` or `constrained`.
        method: `anneal`, or `exact` for constrained graphs of short reach.
        effort: How long to search: `fast`, `default` or `thorough`.
        penalty: The price of a parameter: `bic`, `aic` or a number.
        reach: How many loci apart an edge's ends may be.
        max_clique: The most loci in a clique.
        chains: The number of independent annealing chains.
        sweeps: The length of a chain, in moves for each locus.
        temperature: Where annealing starts.
        seed: The same seed repeats a run exactly.
        window: How many loci to work on at a time; by default it comes from the data.
        device: `auto`, `cpu` or `gpu`.
        workers: Share the windows among this many local Dask workers.
        scheduler: Share the windows among the workers of the Dask scheduler at this address.
        checkpoint: The folder that keeps finished windows until the end; by default beside `output`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The model. If several windows went to `output`, its arrays load when they are first used.

    Examples:
        >>> model = ldjax.fit("segment.vcf.gz", effort="fast")
        >>> len(model.loci)
        48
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
    with running(output, device, workers, scheduler, checkpoint, progress) as runner:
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
    """Fit a Markov chain along the loci, to compare other models with.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, or `Genotypes`.
        output: Where to save the model.
        order: How many earlier loci each depends on; 0 is linkage equilibrium.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        seed: For the phasing, if the data needs it.
        device: `auto`, `cpu` or `gpu`.
        checkpoint: The folder that keeps finished windows until the end; by default beside `output`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The model.

    Examples:
        >>> ldjax.baseline("segment.vcf.gz", order=0).best.edges.shape
        (0, 2)
    """
    check_whole("order", order, 0, 10**9)
    check_seed(seed)
    check_output(output, data, samples)
    with running(output, device=device, checkpoint=checkpoint, progress=progress) as runner:
        progress("reading", 0.0)
        with open_genotypes(data, region=region, samples=samples, maf=maf) as store:
            return write_pieces(baseline_pieces(store, order, seed, runner), output)
