"""One model from genotypes that do not make one panel, because ploidy or the number of calls varies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from ldjax.errors import InputError
from ldjax.model.model import Dag, Model
from ldjax.model.tables import count_tables
from ldjax.notices import notice
from ldjax.panel import Genotypes, Panel
from ldjax.panel.genotypes import ABSENT
from ldjax.tasks.learn_phase import barely_called

MAX_PLOIDY_PATTERNS = 16


def by_parts(genotypes: Genotypes, fit: Callable[[Genotypes], Model]) -> Model:
    """Fit the loci of each pattern of ploidy apart, and count only real calls at barely called loci."""
    if genotypes.calls.min() >= 0:
        return fit(genotypes)
    thin = barely_called(genotypes)
    if thin.all():
        raise InputError("no locus has enough called alleles to learn from")
    kept = np.flatnonzero(~thin)
    haploid = np.packbits(genotypes.calls[kept, :, 1] == ABSENT, axis=1)
    patterns, pattern = np.unique(haploid.view(f"V{haploid.shape[1]}").ravel(), return_inverse=True)
    if len(patterns) > MAX_PLOIDY_PATTERNS:
        raise InputError(
            f"who is haploid changes from locus to locus in {len(patterns):,} ways, and at most "
            f"{MAX_PLOIDY_PATTERNS} can be fitted; set the stray haploid calls to missing or fit by region"
        )
    if len(patterns) > 1:
        notice(
            f"ploidy varies along the loci; fitting {len(patterns)} sets of loci apart, with no edge between"
        )
    elif not thin.any():
        return fit(genotypes)

    # To the search, each run of one pattern is a contig, so no edge jumps over another pattern's loci.
    breaks = (np.diff(pattern) != 0) | (np.diff(genotypes.loci.contig[kept]) != 0)
    run = np.concatenate([[0], np.cumsum(breaks)]).astype(np.int32)
    indices, models = [kept[pattern == number] for number in range(len(patterns))], []
    for number, index in enumerate(indices):
        part = genotypes.take(index)
        loci = replace(part.loci, contig=run[pattern == number], contig_names=("",) * (run[-1] + 1))
        models.append(fit(replace(part, loci=loci)))
    main = max(models, key=lambda model: len(model.loci))
    graphs = [(model.best, *model.predictors) for model in models]
    if thin.any():
        notice(f"{thin.sum():,} loci have too few calls to learn their LD from, and are left without edges")
        indices.append(np.flatnonzero(thin))
        slots = genotypes.calls[thin].reshape(thin.sum(), -1)
        called = Panel(genotypes.loci.take(indices[-1]), np.maximum(slots, 0))
        graphs.append(
            (count_tables(called, np.full((len(slots), 1), -1), skipped=slots < 0),) * len(graphs[0])
        )
    best, *predictors = (
        _joined(like, dags, indices)
        for like, dags in zip((main.best, *main.predictors), zip(*graphs, strict=True), strict=True)
    )
    most, score = max(model.num_haplotypes for model in models), sum(model.score for model in models)
    return Model(genotypes.loci, most, best, score, main.settings, tuple(predictors))


def _joined(like: Dag, dags: tuple[Dag, ...], indices: list[Int[np.ndarray, " part"]]) -> Dag:
    """The graphs side by side, each on its own loci, with the smoothing of `like`."""
    slots = max(dag.parents.shape[1] for dag in dags)
    parents = np.full((sum(map(len, indices)), slots), -1, np.int32)
    owners, alleles = [], []
    for dag, index in zip(dags, indices, strict=True):
        parents[index, : dag.parents.shape[1]] = np.append(index, -1)[dag.parents]
        owners.append(np.repeat(index, np.diff(dag.cell_start)))
        alleles.append(np.pad(dag.cell_alleles, ((0, 0), (0, slots - dag.parents.shape[1]))))
    owner = np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    return replace(
        like,
        parents=parents,
        cell_start=np.searchsorted(owner[order], np.arange(len(parents) + 1)),
        cell_alleles=np.concatenate(alleles)[order],
        cell_counts=np.concatenate([dag.cell_counts for dag in dags])[order],
    )
