"""Learning a Bayesian network."""

from ldjax.genome.learn_network import learn_network
from ldjax.io.inputs import Names, Source, open_genotypes
from ldjax.io.output import PathLike, check_output
from ldjax.model.model import Model
from ldjax.network.settings import Effort, Search, Settings
from ldjax.runtime.checks import check_window
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running


def fit_network(
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    search: Search = "auto",
    effort: Effort = "default",
    sample_size: float = Settings.sample_size,
    max_parents: int | None = None,
    reach: int | None = None,
    chains: int | None = None,
    population: int = Settings.population,
    couples: int = Settings.couples,
    crossover_rate: float = Settings.crossover_rate,
    mutation_rate: float = Settings.mutation_rate,
    replacements: int = Settings.replacements,
    generations: int = Settings.generations,
    seed: int = 0,
    window: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a Bayesian network of LD under the BDe score.

    Unphased or incomplete genotypes are phased first.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, or `Genotypes`.
        output: Where to save the model.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        search: `exact`, `anneal`, `k2ga` (the genetic algorithm of Villanueva and Maciel) or `k2` (in map
            order). `auto` is exact up to 20 polymorphic loci, and anneals past that.
        effort: How long to search: `fast`, `default` or `thorough`.
        sample_size: BDe's equivalent sample size.
        max_parents: The most parents of a locus; by default 8, and no limit for K2GA.
        reach: How many loci away a parent may be.
        chains: Independent runs of the annealing or of K2GA.
        population: K2GA's orderings in a generation.
        couples: K2GA's couples in the mating pool.
        crossover_rate: The share of those couples that are crossed.
        mutation_rate: The share of their children that are mutated.
        replacements: The most orderings that K2GA replaces in a generation.
        generations: How many generations K2GA runs.
        seed: The same seed repeats a run exactly.
        window: How many loci the annealing holds at a time.
        device: `auto`, `cpu` or `gpu`.
        workers: Share the windows among this many local Dask workers.
        scheduler: Share the windows among the workers of the Dask scheduler at this address.
        checkpoint: The folder that keeps finished windows until the end; by default beside `output`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The model.

    Examples:
        >>> network = ldjax.fit_network("segment.vcf.gz", search="k2")
        >>> ldjax.info(network)["graph"]
        'network'
    """
    settings = Settings(
        search=search,
        effort=effort,
        sample_size=sample_size,
        max_parents=max_parents,
        reach=reach,
        chains=chains,
        seed=seed,
        population=population,
        couples=couples,
        crossover_rate=crossover_rate,
        mutation_rate=mutation_rate,
        replacements=replacements,
        generations=generations,
    )
    check_window(window)
    check_output(output, data, samples)
    progress("reading", 0.0)
    with (
        running(output, device, workers, scheduler, checkpoint, progress) as runner,
        open_genotypes(data, region=region, samples=samples, maf=maf) as store,
    ):
        return learn_network(store, settings, runner, window, output)
