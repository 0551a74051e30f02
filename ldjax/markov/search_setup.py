"""A search's data and settings, with every default worked out from the data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ldjax.markov import pairs
from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.runtime.devices import on_cpu
from ldjax.runtime.errors import InputError
from ldjax.scores.counting import Packed, pack, relabel
from ldjax.scores.likelihood import locus_scores

if TYPE_CHECKING:
    from jaxtyping import Bool, Float64, Int, Int8, Int32

type Graph = Int32[np.ndarray, "loci slots"]
"""Each locus's parents, then -1."""

SWEEPS = {
    "decomposable": {"fast": 150, "default": 1500, "thorough": 20_000},
    "interval": {"fast": 30, "default": 150, "thorough": 1500},
    "constrained": {"fast": 10, "default": 80, "thorough": 600},
}
HEAT = {"decomposable": 0.1, "interval": 0.06, "constrained": 0.12}
"""The starting temperature, as a share of the mean entropy of a locus summed over the haplotypes."""
LARGE_PANEL = 1000
GPU_LOCI = 2**19
"""Loci, over all chains, that a GPU is given by default."""
MAX_CHAIN_LOCI = 2**25
"""Loci over all chains; each takes some hundreds of bytes."""


@dataclass(frozen=True, eq=False)
class SearchSetup:
    """The haplotypes, on the host and the device, and the resolved settings of one search."""

    codes: Int8[np.ndarray, "loci haplotypes"]
    """Relabelled alleles."""
    data: Packed
    contig: Int[np.ndarray, " loci"]
    alone: Float64[np.ndarray, " loci"]
    """The score of each locus when it is isolated."""
    alpha: float
    reach: int
    max_clique: int
    chains: int
    sweeps: int
    temperature: float
    seed: int
    least_room: tuple[int, int]
    """Searched loci and haplotypes of an earlier search, whose compiled code this one can then use."""

    @cached_property
    def polymorphic(self) -> Bool[np.ndarray, " loci"]:
        return np.asarray(self.data.levels)[: len(self.codes)] > 1

    @cached_property
    def original(self) -> Int[np.ndarray, " loci"]:
        """For each locus, the earlier one of which it is a perfect proxy, or itself.

        A search need not carry such copies. Only those close by count, since the original has to reach
        the copy's neighbours too.
        """
        loci = len(self.codes)
        near = self.reach if self.reach >= loci - 1 else self.reach // 4
        patterns = np.asarray(self.data.planes).reshape(self.data.bits, self.data.none + 1, -1).swapaxes(0, 1)
        latest: dict[tuple[int, bytes], int] = {}
        original = np.arange(loci)
        for locus in np.flatnonzero(self.polymorphic).tolist():
            key = self.contig[locus], patterns[locus].tobytes()
            if locus - latest.setdefault(key, locus) > near:
                latest[key] = locus
            original[locus] = latest[key]
        return original

    def span(self, kept: Int[np.ndarray, " kept"], reach: int) -> Int[np.ndarray, "2 kept"]:
        """The first and last of the kept loci, counted among them, within reach of each and on its contig."""
        contig = self.contig[kept]
        first = np.maximum(np.searchsorted(kept, kept - reach), np.searchsorted(contig, contig))
        last = np.searchsorted(kept, kept + reach, "right") - 1
        return np.stack([first, np.minimum(last, np.searchsorted(contig, contig, "right") - 1)])

    def resolve(self, settings: Settings) -> Settings:
        """`settings` with the values that this search uses."""
        names = "reach", "max_clique", "chains", "sweeps", "temperature"
        return replace(settings, **{name: getattr(self, name) for name in names})


def prepare(panel: Panel, settings: Settings, least_room: tuple[int, int] = (0, 0)) -> SearchSetup:
    """Pack the panel, and work out from it each setting that was left as `None`."""
    loci, haplotypes = panel.alleles.shape
    chains = settings.chains or _default_chains(loci)
    if chains * loci > MAX_CHAIN_LOCI:
        raise InputError(
            f"{chains:,} chains of {loci:,} loci pass the limit of {MAX_CHAIN_LOCI:,} loci over all chains: "
            "use fewer chains or a smaller region"
        )
    codes = relabel(panel.alleles)
    data, alpha = pack(codes, least_room), settings.alpha(haplotypes)
    alone = locus_scores(codes, np.full((loci, 0), -1), alpha)
    freedom = np.asarray(data.levels)[:loci] - 1
    entropy = -(alone + alpha * freedom).sum() / max(np.count_nonzero(freedom), 1)
    heat = round(float(HEAT[settings.graph] * entropy), 2)
    return SearchSetup(
        codes,
        data,
        panel.loci.contig,
        alone,
        alpha,
        reach=settings.reach or pairs.choose_reach(data, alpha, panel.loci.contig),
        max_clique=settings.max_clique or _default_clique(haplotypes, alpha, settings.graph),
        chains=chains,
        sweeps=_default_sweeps(haplotypes, settings) if settings.sweeps is None else settings.sweeps,
        temperature=heat if settings.temperature is None else settings.temperature,
        seed=settings.seed,
        least_room=least_room,
    )


def _default_sweeps(haplotypes: int, settings: Settings) -> int:
    """Fewer in large panels, where each costs more."""
    share = min(max(math.sqrt(LARGE_PANEL / haplotypes), 1 / 4), 1)
    return round(share * SWEEPS[settings.graph][settings.effort])


def _default_clique(haplotypes: int, alpha: float, graph: str) -> int:
    """About the size at which a table's penalty outgrows what it can explain.

    An interval is joined to all that pass it, so those classes need more room. Large tables single
    people out, so the default never passes 8.
    """
    affordable = int(math.log2(haplotypes / max(alpha, 1))) - (1 if graph == "decomposable" else 0)
    return min(max(affordable, 6), 8)


def _default_chains(loci: int) -> int:
    """Two on any CPU, so that a seed means the same everywhere, or enough to fill a GPU.

    Short panels get more, since a narrow step costs no less.
    """
    wanted = max(512 // max(loci, 64), 2 if on_cpu() else GPU_LOCI // loci)
    return max(min(wanted, 256, MAX_CHAIN_LOCI // 4 // loci), 2)
