"""A model as a LINKAGE parameter file with its LD appended, which the JPSGCS programs read."""

from collections.abc import Iterator

import numpy as np

from ldjax.model.graphs import parent_lists
from ldjax.model.model import Model
from ldjax.model.smoothing import conditional
from ldjax.runtime.errors import InputError

MAX_TABLE = 2**20
MAX_TOTAL = 2**24
_MORGANS_PER_BASE = 1e-8


def ld_par_lines(model: Model) -> Iterator[str]:
    """The smoothed distribution that `score` uses. Allele `k` of a locus is numbered `k + 1`."""
    loci, dag = model.loci, model.distribution
    parent_states = np.where(dag.parents >= 0, loci.num_alleles[dag.parents], 1)
    sizes = loci.num_alleles * parent_states.prod(1, dtype=float)
    if sizes.max() > MAX_TABLE or sizes.sum() > MAX_TOTAL:
        raise InputError(
            f"ld.par takes at most {MAX_TABLE:,} probabilities in a table and {MAX_TOTAL:,} in all;"
            " fit the model with smaller cliques or fewer parents, or on a shorter --region"
        )
    yield from (f"{len(loci)} 0 0 5", "0 0 0 1", " ".join(map(str, range(1, len(loci) + 1))))
    for v, label in enumerate(loci.labels):
        cells, r = slice(*dag.cell_start[v : v + 2]), loci.num_alleles[v]
        counts = np.bincount(dag.cell_alleles[cells, 0], dag.cell_counts[cells], r) + 1 / r
        yield from (f"3 {r} {'_'.join(label.split())}", _numbers(counts / counts.sum()))
    # Kosambi's map function, which JPSGCS uses too.
    fractions = np.tanh(2 * _MORGANS_PER_BASE * np.diff(loci.position)) / 2
    yield from ("0 0", _numbers(np.where(np.diff(loci.contig), 0.5, fractions)) or "0.5", "1 5 0.2 0.1")
    yield " ".join(map(str, loci.num_alleles))
    for v, parents in enumerate(parent_lists(dag.parents)):
        yield from (" ".join(map(str, [*parents, v])), _numbers(conditional(dag, loci.num_alleles, v)))


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value:.12g}" for value in values.ravel().tolist())
