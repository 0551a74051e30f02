"""The six samplers behind one interface."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from ldjax.engine.sampling import Step, run_chains
from ldjax.errors import InputError
from ldjax.markov import chordal, edge_samplers, interval_redraws, interval_samplers, pairs
from ldjax.markov.sampler_settings import SAMPLERS, SamplerSettings
from ldjax.model.graphs import ragged
from ldjax.panel import Panel
from ldjax.scores.counting import pack, relabel
from ldjax.scores.likelihood import locus_scores
from ldjax.shapes import Float64, Int

Edges = Int[np.ndarray, "edges 2"]

PARTNER_REACH = 256
MAX_LOCI = 2**19
"""Beyond it the grid on which intervals lie would be too coarse."""
STEPS: dict[str, Step[Any]] = {
    "decomposable-paper": edge_samplers.flip_step,
    "decomposable-ldjax": edge_samplers.redraw_step,
    "interval-paper": interval_samplers.general_step,
    "interval-ldjax": interval_redraws.jump_and_redraw_step,
    "constrained-paper": interval_samplers.constrained_step,
    "constrained-ldjax": interval_redraws.redraw_step,
}


@dataclass(frozen=True, eq=False)
class Sampler:
    step: Step[Any]
    problem: Any
    start: Any
    """A state whose graph is empty."""
    empty_score: float
    kept: Int[np.ndarray, " polymorphic"]
    """The panel's loci that the states describe."""
    caps: dict[str, int]
    """What fixed shapes force, in words."""

    def edges(self, state: Any) -> Edges:
        """A state's graph, in the panel's indices, with the lower locus first."""
        if isinstance(state, chordal.Graph):
            u, slot = np.nonzero(np.asarray(state.neighbours) != state.none)
            edges = np.stack([u, np.asarray(state.neighbours)[u, slot]], axis=1)
            return self.kept[edges[edges[:, 0] < edges[:, 1]]]
        return self.kept[np.sort(_overlaps(*state), axis=1)]


@dataclass(frozen=True, eq=False)
class Draw:
    """Where the chains stand after a stretch, and what happened in that stretch."""

    seconds: float
    score: Float64[np.ndarray, " chains"]
    proposals: Int[np.ndarray, " chains"]
    legal: Int[np.ndarray, " chains"]
    accepted: Int[np.ndarray, " chains"]
    changed: Int[np.ndarray, " chains"]
    capped: Int[np.ndarray, " chains"]
    edges: Callable[[int], Edges]
    """A chain's graph, fetched from the device. It holds until the next draw is asked for."""


def build_sampler(name: str, panel: Panel, settings: SamplerSettings) -> Sampler:
    if name not in SAMPLERS:
        raise InputError(f"there is no sampler {name!r}; there are {', '.join(SAMPLERS)}")
    if panel.loci.contig[0] != panel.loci.contig[-1]:
        raise InputError("the samplers work on one contig at a time: choose one with --region")
    codes = relabel(panel.alleles)
    kept = np.flatnonzero(codes.any(axis=1))
    if not 2 <= len(kept) <= MAX_LOCI:
        raise InputError(
            f"the samplers need from 2 to {MAX_LOCI:,} polymorphic loci, and there are {len(kept):,}"
        )
    data, alpha = pack(codes[kept]), settings.alpha(panel.num_haplotypes)
    padding = 0, data.none + 1 - len(kept)
    alone = locus_scores(codes[kept], np.full((len(kept), 0), -1), alpha)
    _, partners = pairs.screen(data, alpha, 0 * kept, PARTNER_REACH, np.ones(len(kept), bool), forest=False)
    fields: dict[str, Any] = dict(
        partners=np.pad(partners, (padding, (0, 0))),
        data=data,
        alpha=np.float32(alpha),
        loci=np.int32(len(kept)),
        alone=np.pad(alone, padding).astype(np.float32),
        slots=np.ones(settings.max_clique - 1, bool),
    )
    caps = {"loci in a clique": settings.max_clique}
    graph, moves = name.split("-")
    problem: Any
    if graph == "decomposable":
        problem = edge_samplers.Problem(**fields)
        start: Any = chordal.empty(data.none + 1)
        caps["neighbours of a locus"] = chordal.MAX_DEGREE
    else:
        constrained = graph == "constrained"
        place = (
            panel.loci.position[kept]
            if constrained and settings.positions == "physical"
            else np.arange(len(kept))
        )
        line, start = _lay_out(place, settings, constrained, padding)
        problem = interval_samplers.Problem(**fields, **line)
        kind = "redraw" if moves == "ldjax" else "constrained" if constrained else "general"
        caps["left ends that one move crosses"] = interval_samplers.CROSSED[kind]
        if constrained:
            caps["loci that an arm covers"] = interval_samplers.REACH
        else:
            caps["intervals that one move meets"] = interval_samplers.NEARBY
    return Sampler(STEPS[name], jax.device_put(problem), start, float(alone.sum()), kept, caps)


def sample(
    sampler: Sampler, *, chains: int, thin: int, temperatures: Iterable[float], seed: int
) -> Iterator[Draw]:
    """From the empty graph, one draw for each temperature, after `thin` more proposals a chain."""
    score = np.full(chains, sampler.empty_score)

    def edges(state_of: Callable[[int], Any], chain: int) -> Edges:
        return sampler.edges(state_of(chain))

    for seconds, total, state_of in run_chains(
        sampler.step,
        sampler.problem,
        sampler.start,
        chains=chains,
        thin=thin,
        temperatures=temperatures,
        seed=seed,
    ):
        score = score + np.asarray(total.gain)
        counts = {
            name: np.asarray(count, np.int64) for name, count in total._asdict().items() if name != "gain"
        }
        yield Draw(seconds, score, **counts, edges=partial(edges, state_of))


def _lay_out(
    place: Int[np.ndarray, " loci"], settings: SamplerSettings, constrained: bool, padding: tuple[int, int]
) -> tuple[dict[str, Any], np.ndarray]:
    """The line on which intervals lie, and intervals that meet nothing."""
    loci, reach = len(place), interval_samplers.REACH
    # The margin leaves room in 32 bits for the longest interval that can be drawn.
    spacing = 2**30 // (loci + 512)
    point = np.rint((place - place[0]) * (spacing * (loci - 1) / max(place[-1] - place[0], 1))).astype(
        np.int64
    )
    line = {
        "spacing": np.float32(spacing),
        "mean": np.float32(settings.mean_length * spacing),
        "line": np.int32(loci * spacing),
    }
    if not constrained:
        ends = np.stack([point + spacing // 4, point + 3 * spacing // 4])
        return line | {"limits": None}, np.pad(ends, ((0, 0), padding)).astype(np.int32)
    half = round(settings.overlap * spacing / 2)
    beyond = spacing * np.arange(1, reach + 2)
    around = np.concatenate([-beyond[::-1], point, point[-1] + beyond])
    lowest, highest = np.minimum(around[:loci] + 1, point), np.maximum(around[-loci:] - 1, point)
    limits = np.pad(
        np.stack([lowest + half, point + half, point - half, highest - half]), ((0, 0), padding)
    ).astype(np.int32)
    return line | {"limits": limits.T}, limits[1:3]


def _overlaps(left: Int[np.ndarray, " loci"], right: Int[np.ndarray, " loci"]) -> Edges:
    """In order of left ends, an interval meets a run of those that follow it."""
    order = np.flatnonzero(left < right)
    order = order[np.argsort(left[order])]
    count = np.searchsorted(left[order], right[order]) - np.arange(len(order)) - 1
    first, rank = ragged(count)
    second = first + 1 + rank
    return order[np.stack([first, second], axis=1)]
