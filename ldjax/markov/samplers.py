"""The samplers as kernels. `ldjax.markov` says how to add a move or a sampler."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from ldjax.chains.kernel import Kernel, starting_at
from ldjax.markov import pairs
from ldjax.markov.decomposable import chordal, edge_samplers
from ldjax.markov.interval import redraws as interval_redraws
from ldjax.markov.interval import samplers as interval_samplers
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.markov.tally import Problem, Tally
from ldjax.model.graphs import ragged
from ldjax.panel import Panel
from ldjax.runtime.errors import InputError
from ldjax.scores.counting import pack, relabel
from ldjax.scores.likelihood import locus_scores

if TYPE_CHECKING:
    from jaxtyping import Float32, Int

type Edges = Int[np.ndarray, "edges 2"]

PARTNER_REACH = 256
MAX_LOCI = 2**19
"""Beyond it the grid on which intervals lie would be too coarse."""
FLIPS = 64
"""Thomas's edge flips in a step, by default. Nearly all are illegal, and those are dismissed side by side."""


class Move(NamedTuple):
    """A sampler's move, and how many proposals it makes."""

    function: Callable[..., tuple[Any, Tally]]
    """From a problem, one chain's graph or intervals, a key and a temperature to the next, and a tally."""
    proposals: Callable[[Any], float] | None = lambda position: 1
    """In a step, on average; `None` if the function takes their number as `flips`."""


MOVES = {
    "decomposable-paper": Move(edge_samplers.flip_step, None),
    "decomposable-ldjax": Move(edge_samplers.redraw_step, edge_samplers.mean_proposals),
    "interval-paper": Move(interval_samplers.general_step),
    "interval-ldjax": Move(
        interval_redraws.jump_and_redraw_step,
        lambda ends: interval_redraws.JUMPS + interval_redraws.num_movers(ends),
    ),
    "constrained-paper": Move(interval_samplers.constrained_step),
    "constrained-ldjax": Move(interval_redraws.redraw_step, interval_redraws.num_movers),
}


class State(NamedTuple):
    """One chain of a sampler."""

    position: Any
    """Its graph or its intervals, in the device's form."""
    score: Float32[Array, ""]
    """The penalised likelihood of the graph."""
    rounding: Float32[Array, ""]
    """What `score` lacks for being a float32. It is carried on, so that errors do not add up."""

    @property
    def terms(self) -> Float32[Array, "2"]:
        return jnp.stack([self.score, self.rounding], axis=-1)

    def __repr__(self) -> str:
        return f"State(score={self.score})"


@dataclass(frozen=True, eq=False)
class Sampler:
    """A move, set up for a panel."""

    move: Move
    problem: Problem
    start: Any
    """The position whose graph is empty."""
    empty_score: float
    kept: Int[np.ndarray, " polymorphic"]
    """The panel's loci that the states describe."""
    caps: dict[str, int]
    """What fixed shapes force, in words."""

    def kernel(self, flips: int = FLIPS) -> Kernel:
        """The sampler as a kernel. `flips` is the number of Thomas's edge flips in a step."""
        score = np.float32(self.empty_score)
        first = State._make([self.start, score, np.float32(self.empty_score - float(score))])
        number = {} if self.move.proposals else {"flips": np.int32(flips)}
        step = Partial(_step, Partial(self.move.function, self.problem, **number))
        return Kernel(starting_at(first), step, lambda state: self.edges(state.position))

    def proposals(self, flips: int = FLIPS) -> float:
        """In a step of the kernel, on average."""
        return self.move.proposals(self.start) if self.move.proposals else flips

    def edges(self, position: Any) -> Edges:
        """A position's graph, in the panel's indices, with the lower locus first."""
        position = jax.device_get(position)
        if jax.tree.leaves(position)[0].ndim != 2:
            raise InputError(
                "edges takes the state of one chain, such as jax.tree.map(lambda a: a[0], states)"
            )
        if isinstance(position, chordal.Graph):
            u, slot = np.nonzero(position.neighbours != position.none)
            edges = np.stack([u, position.neighbours[u, slot]], axis=1)
            return self.kept[edges[edges[:, 0] < edges[:, 1]]]
        return self.kept[np.sort(_overlaps(*position), axis=1)]


def _step(move: Callable[..., Any], key: Array, state: State, temperature: Any) -> tuple[State, Tally]:
    """Make a move, and add its gain to the score by compensated summation."""
    position, info = move(state.position, key, jnp.asarray(temperature, jnp.float32))
    gain = info.gain + state.rounding
    score = state.score + gain
    return State(position, score, gain - (score - state.score)), info


def build_sampler(name: str, panel: Panel, settings: SamplerSettings) -> Sampler:
    """Set up one of `MOVES` for the polymorphic loci of a panel on one contig."""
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
    graph, moves = name.split("-", 1)
    constrained = graph == "constrained"
    physical = constrained and settings.positions == "physical"
    place = panel.loci.position[kept] if physical else np.arange(len(kept))
    fields, start = _lay_out(place, settings, constrained, padding)
    fields |= dict(
        partners=np.pad(partners, (padding, (0, 0))),
        alpha=np.float32(alpha),
        loci=np.int32(len(kept)),
        alone=np.pad(alone, padding).astype(np.float32),
        slots=np.ones(settings.max_clique - 1, bool),
    )
    caps = {"loci in a clique": settings.max_clique}
    if graph == "decomposable":
        start = chordal.empty(data.none + 1)
        caps["neighbours of a locus"] = chordal.MAX_DEGREE
    else:
        kind = "redraw" if moves == "ldjax" else "constrained" if constrained else "general"
        caps["left ends that one move crosses"] = interval_samplers.CROSSED[kind]
        if constrained:
            caps["loci that an arm covers"] = interval_samplers.REACH
        else:
            caps["intervals that one move meets"] = interval_samplers.NEARBY
    return Sampler(
        MOVES[name], jax.device_put(Problem(data, **fields)), start, float(alone.sum()), kept, caps
    )


def _lay_out(
    place: Int[np.ndarray, " loci"], settings: SamplerSettings, constrained: bool, padding: tuple[int, int]
) -> tuple[dict[str, Any], Any]:
    """The line on which intervals lie, and intervals that meet nothing."""
    loci, reach = len(place), interval_samplers.REACH
    # The margin leaves room in 32 bits for the longest interval that can be drawn.
    spacing = 2**30 // (loci + 512)
    scale = spacing * (loci - 1) / max(place[-1] - place[0], 1)
    point = np.rint((place - place[0]) * scale).astype(np.int64)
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
    limits = np.stack([lowest + half, point + half, point - half, highest - half])
    limits = np.pad(limits, ((0, 0), padding)).astype(np.int32)
    return line | {"limits": limits.T}, limits[1:3]


def _overlaps(left: Int[np.ndarray, " loci"], right: Int[np.ndarray, " loci"]) -> Edges:
    """The pairs of intervals that overlap. In order of left ends, each meets a run of the next ones."""
    order = np.flatnonzero(left < right)
    order = order[np.argsort(left[order])]
    count = np.searchsorted(left[order], right[order]) - np.arange(len(order)) - 1
    first, rank = ragged(count)
    second = first + 1 + rank
    return order[np.stack([first, second], axis=1)]
