"""From genotypes to a Bayesian network: settle the search, phase the data, and learn window by window."""

import numpy as np

from ldjax.genome.cohort_phase import phased
from ldjax.genome.ploidy_parts import announce_parts
from ldjax.io.model.file import write_pieces
from ldjax.io.output import PathLike
from ldjax.model.model import Model
from ldjax.network.settings import Settings
from ldjax.panel.store import Store
from ldjax.runtime.jobs.runner import Runner


def learn_network(
    store: Store,
    settings: Settings,
    runner: Runner,
    window: int | None = None,
    output: PathLike | None = None,
) -> Model:
    """Learn a network, and write it to `output` if that is given."""
    from ldjax.genome.network_windows import network_pieces  # Only now: bad input need not wait for JAX.

    _resolved(store, settings)  # refuses before the phasing
    with phased(store, settings.seed, runner, window) as filled:
        announce_parts(filled)
        return write_pieces(network_pieces(filled, _resolved(filled, settings), runner, window), output)


def _resolved(store: Store, settings: Settings) -> Settings:
    """The settings with their defaults filled in, which depend on how many loci vary on each contig."""
    from ldjax.network.search import is_settled, resolve

    polymorphic = np.zeros(len(store.contig_names), int)
    for piece in store.pieces():
        if is_settled(settings, polymorphic):
            break
        calls = piece.calls.reshape(len(piece.loci), -1)
        varies = ((calls >= 0) & (calls != calls.max(1, keepdims=True))).any(1)
        np.add.at(polymorphic, piece.loci.contig, varies)
    return resolve(settings, len(store), polymorphic)
