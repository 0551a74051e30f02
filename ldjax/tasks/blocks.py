"""Blocks of linkage disequilibrium."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Literal

import h5py
import numpy as np
from jaxtyping import Int

from ldjax.errors import InputError
from ldjax.io.blocks import block_paths, write_blocks
from ldjax.io.output import PathLike, check_output
from ldjax.ld.blocks import earliest_starts, strong_blocks
from ldjax.model.model import Model
from ldjax.model.simulate import simulate
from ldjax.network.associations import association_blocks
from ldjax.network.settings import Effort, Settings
from ldjax.network.stored import networks_of
from ldjax.panel import Loci
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import Names, Source, as_model, read_genotypes
from ldjax.tasks.network import learn_network
from ldjax.tasks.network_structure import check_quantile, pdag

Rule = Literal["network"]
# A D' between common alleles is then known to about 0.02.
_DRAWS = 8192


@dataclass(frozen=True, eq=False)
class Blocks:
    loci: Loci
    members: list[Int[np.ndarray, " members"]]
    """The polymorphic loci of each block, as indices into `loci`, in map order."""


def blocks(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    rule: Rule,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    ignore_phase: bool = False,
    max_kb: float = 500.0,
    prune: float | None = None,
    effort: Effort = "default",
    seed: int = 0,
    progress: Progress = silent,
) -> Blocks:
    """Find blocks, and write them to `output`.blocks and `output`.blocks.det if that prefix is given.

    The network rule learns a network, unless `data` is one already, and cuts where the D' that it implies
    is weak. With `prune`, a quantile of edge strength, it gives the paper's association blocks instead.
    """
    if rule != "network":
        raise InputError(f"rule must be network, not {rule!r}")
    if not isinstance(max_kb, Real) or not max_kb > 0:
        raise InputError(f"max_kb must be a positive number, not {max_kb!r}")
    check_quantile(prune or 0)
    settings = Settings(effort=effort, seed=seed)
    for path in () if output is None else block_paths(output):
        check_output(path, data, samples)

    progress("reading", 0.0)
    if isinstance(data, Model) or _is_model_file(data):
        if region is not None or samples is not None or maf or ignore_phase:
            raise InputError("region, samples, maf and ignore_phase apply to genotypes, not to a model")
        model = as_model(data)  # type: ignore[arg-type]
    else:
        genotypes = read_genotypes(data, region=region, samples=samples, maf=maf)
        if ignore_phase:
            genotypes = replace(genotypes, phased=np.zeros_like(genotypes.phased), phase_sets=None)
        model = learn_network(genotypes, settings, progress)

    progress("finding blocks", 0.0)
    found = Blocks(model.loci, _network_blocks(model, 1000 * max_kb, prune, seed))
    if output is not None:
        write_blocks(output, found.loci, found.members)
    return found


def _is_model_file(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and os.path.isfile(data) and h5py.is_hdf5(Path(data))  # noqa: PTH113


def _network_blocks(model: Model, max_bp: float, prune: float | None, seed: int) -> list[np.ndarray]:
    networks_of(model)  # refuses any other model
    earliest = earliest_starts(model.loci, max_bp)
    if prune is not None:
        return [np.array(run) for run in association_blocks(pdag(model, prune=prune).chosen, earliest)]

    # BDe's own prior, which adds almost nothing to the counts: the smoothing for prediction would blur D'.
    dag = replace(model.best, backoff=np.zeros(0))
    # A monomorphic locus would be drawn with another allele now and then, and give a D' of pure noise.
    own = dag.cell_alleles[:, 0]
    varies = np.minimum.reduceat(own, dag.cell_start[:-1]) < np.maximum.reduceat(own, dag.cell_start[:-1])

    def draws() -> Iterator[np.ndarray]:
        done = 0
        for piece in simulate(replace(model, best=dag, predictors=()), _DRAWS, seed):
            yield piece[varies[done : done + len(piece)]]
            done += len(piece)

    kept = np.flatnonzero(varies)
    return [kept[run] for run in strong_blocks(draws(), np.searchsorted(kept, earliest[kept]))]
