"""Learning a Bayesian network."""

from dataclasses import asdict, replace

import numpy as np

from ldjax.io.model_file import save_model
from ldjax.io.output import PathLike, check_output
from ldjax.model.model import Model
from ldjax.model.smoothing import DEFAULT_BACKOFF
from ldjax.model.tables import count_tables
from ldjax.network.settings import GENETIC, Effort, Search, Settings
from ldjax.notices import notice
from ldjax.panel import Genotypes, Panel
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import Names, Source, read_data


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
    progress: Progress = silent,
) -> Model:
    """Learn a Bayesian network under the BDe score, and write it to `output` if that is given.

    `search="k2ga"` is the genetic algorithm of Villanueva and Maciel, which alone uses `population` and
    the five settings after it. The default is exact up to 20 polymorphic loci, and anneals past that.
    Unphased or incomplete genotypes are phased first.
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
    check_output(output, data, samples)
    progress("reading", 0.0)
    model = learn_network(read_data(data, region=region, samples=samples, maf=maf), settings, progress)
    if output is not None:
        save_model(model, output)
    return model


def learn_network(data: Panel | Genotypes, settings: Settings, progress: Progress) -> Model:
    from ldjax.network.search import check_size, search  # Only now, so that bad input need not wait for JAX.

    if isinstance(data, Genotypes):
        calls = data.calls.reshape(len(data.loci), -1)
        check_size(data.loci, ((calls >= 0) & (calls != calls.max(1, keepdims=True))).any(1), settings)
    panel = as_panel(data, settings.seed, progress)
    found = search(panel, settings, progress=progress)
    # BDe favours large, nearly empty tables, and under its own prior an unseen parent state says nothing.
    tables = count_tables(panel, found.networks.dags[0], float(settings.sample_size))
    tables = replace(tables, backoff=np.array(DEFAULT_BACKOFF))
    used = {
        name: np.asarray(value).item()
        for name, value in asdict(found.settings).items()
        if name not in GENETIC or found.settings.search == "k2ga"
    }
    return Model(
        panel.loci,
        panel.num_haplotypes,
        tables,
        found.score,
        {"graph": "network", **used},
        extras=found.networks.as_extras(),
    )


def as_panel(data: Panel | Genotypes, seed: int, progress: Progress) -> Panel:
    """Haplotypes, by phasing if need be."""
    if isinstance(data, Panel):
        return data
    if not (reason := data.why_not_haplotypes()):
        return data.to_panel()
    from ldjax.markov.settings import Settings as PhaseSettings
    from ldjax.tasks.learn_phase import complete_panel

    notice(f"the data has {reason}; phasing it first, and then taking that phase as known")
    return complete_panel(data, PhaseSettings(seed=seed), progress=progress)
