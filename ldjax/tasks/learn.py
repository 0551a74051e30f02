"""From data to a model."""

from dataclasses import asdict

from ldjax.markov import search
from ldjax.markov.settings import Settings
from ldjax.model.model import Model
from ldjax.model.tables import count_tables
from ldjax.panel import Panel
from ldjax.progress import Progress, silent


def learn(data: Panel, settings: Settings, *, progress: Progress = silent) -> Model:
    """Search for a graph and count its tables."""
    found = search(data, settings, progress=progress)
    return Model(
        data.loci, data.num_haplotypes, count_tables(data, found.parents), found.score, asdict(found.settings)
    )
