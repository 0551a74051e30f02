"""Blocks of linkage disequilibrium."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Int

from ldjax.checks import check_choice
from ldjax.errors import InputError
from ldjax.io.blocks import block_paths, write_block_haplotypes, write_blocks
from ldjax.io.output import PathLike
from ldjax.ld.blocks import earliest_starts, strong_blocks
from ldjax.ld.drawn import draws, varying
from ldjax.ld.haplotypes import Haplotypes, block_haplotypes
from ldjax.ld.markers import from_genotypes
from ldjax.ld.rules import RULES
from ldjax.model.model import Model
from ldjax.network.settings import Effort, Settings
from ldjax.panel import Genotypes, Loci
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import Names, Source
from ldjax.tasks.ld_inputs import check_outputs, max_bp, read_data_or_model

Rule = Literal["gabriel", "spine", "four-gamete", "network"]
# A D' between common alleles is then known to about 0.02.
_DRAWS = 8192


@dataclass(frozen=True, eq=False)
class Blocks:
    loci: Loci
    members: list[Int[np.ndarray, " members"]]
    """The loci of each block, as indices into `loci`, in map order."""
    source: Genotypes | Model

    @cached_property
    def haplotypes(self) -> list[Haplotypes]:
        """Of each block, commonest first."""
        return block_haplotypes(self.source, self.members)


def blocks(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    rule: Rule = "gabriel",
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
    """Find blocks, and write them and their haplotypes to files named after the prefix `output`.

    The network rule learns a network, unless `data` is one already, and cuts where the D' that it implies
    is weak. With `prune`, a quantile of edge strength, it gives the paper's association blocks instead.
    """
    check_choice("rule", rule, [*RULES, "network"])
    span, settings = max_bp(max_kb), Settings(effort=effort, seed=seed)
    if prune is not None:
        from ldjax.tasks.network_structure import check_quantile

        check_quantile(prune)
        if rule != "network":
            raise InputError("prune applies to the network rule only")
    check_outputs(() if output is None else block_paths(output), data, samples)

    progress("reading", 0.0)
    source = read_data_or_model(data, region, samples, maf, ignore_phase)
    if isinstance(source, Model) and region is not None:
        raise InputError("region applies to genotypes, not to a model")
    found = Blocks(source.loci, find_blocks(source, rule, span, settings, prune, progress), source)
    if output is not None:
        progress("counting haplotypes", 0.0)
        write_block_haplotypes(output, found.loci, found.members, found.haplotypes)
        write_blocks(output, found.loci, found.members)
    return found


def find_blocks(
    source: Genotypes | Model,
    rule: str,
    span: float,
    settings: Settings,
    prune: float | None = None,
    progress: Progress = silent,
) -> list[np.ndarray]:
    if rule in RULES:
        if isinstance(source, Model):
            raise InputError(
                f"the {rule} rule needs genotypes; for a network's model file, use --rule network"
            )
        return RULES[rule](from_genotypes(source), span, progress)
    if not isinstance(source, Model):
        from ldjax.tasks.network import learn_network

        source = learn_network(source, settings, progress)
    progress("finding blocks", 0.0)
    return _network_blocks(source, span, prune, settings.seed)


def _network_blocks(model: Model, span: float, prune: float | None, seed: int) -> list[np.ndarray]:
    from ldjax.network.associations import association_blocks
    from ldjax.network.stored import networks_of
    from ldjax.tasks.network_structure import pdag

    networks_of(model)  # refuses any other model
    earliest = earliest_starts(model.loci, span)
    if prune is not None:
        return [np.array(run) for run in association_blocks(pdag(model, prune=prune).chosen, earliest)]

    # BDe's own prior, which adds almost nothing to the counts: the smoothing for prediction would blur D'.
    dag = replace(model.best, backoff=np.zeros(0))
    # A monomorphic locus would be drawn with another allele now and then, and give a D' of pure noise.
    kept = np.flatnonzero(varying(model))
    pieces = draws(replace(model, best=dag, predictors=()), kept, _DRAWS, seed)
    return [kept[run] for run in strong_blocks(pieces, np.searchsorted(kept, earliest[kept]))]
