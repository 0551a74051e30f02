"""The default search: annealing of orderings, while a local search finds the parent sets they need.

A long region is worked on in windows of one shape, side by side. A window sees the loci just outside it,
and moves only the loci whose neighbours are all inside, so windows never disagree. Their edges shift at
every pass, and none is left in the result.
"""

from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from ldjax.devices import spread
from ldjax.network.ordering import best_sets, sweep
from ldjax.network.pool import NUM_DRAWS, Band, Pool, discover
from ldjax.network.problem import Problem
from ldjax.network.settings import Effort
from ldjax.network.strengths import score_networks
from ldjax.progress import Progress

_SETS = 64
# Several orderings that share a pool are stuck less often, which pays on a segment.
_SEGMENT, _ORDERINGS_ON_SEGMENT = 128, 4
_BANDS_PER_WINDOW = 4
_ROUNDS_PER_PASS = 4
# Rival networks differ by a few nats whatever the number of haplotypes. A short run starts cooler, since
# it has no time to mend what the heat would undo.
_HOT, _PASSES_TO_START_HOT, _COOLING = 3.0, 36, 0.13
_QUENCH = 0.08
_COMPILING = Lock()
_WORK = {"fast": 0.35, "default": 1.0, "thorough": 8.0}


class Layout(NamedTuple):
    """Windows of `length` loci on a ring, each seeing `halo` more on both sides."""

    windows: int
    length: int
    halo: int
    width: int
    """Candidate parents of one locus."""


class _Chain(NamedTuple):
    pool: tuple[np.ndarray, ...]
    """The fields of a Pool, for all loci."""
    keys: Float[np.ndarray, "orderings loci"]


def lay_out(problem: Problem) -> Layout:
    width = min(len(problem), -(-(2 * problem.reach + 1) // 8) * 8)
    bands = -(-len(problem) // width)
    if bands <= _BANDS_PER_WINDOW:
        return Layout(1, bands * width, 0, width)
    # Narrow bands are many to a window, so that a call is worth its dispatch.
    length = max(_BANDS_PER_WINDOW, 256 // width) * width
    return Layout(-(-len(problem) // length), length, width // 2, width)


def num_passes(num_loci: int, effort: Effort) -> int:
    """A short segment is searched hard, because that is cheap. From 240 loci on, each gets the same."""
    return max(2, round(_WORK[effort] * np.clip(1400 / num_loci, 6, 60)))


def anneal(
    problem: Problem, chains: int, passes: int, seed: int, progress: Progress
) -> Int[np.ndarray, "dags loci slots"]:
    """The networks in which the chains start and end."""
    layout = lay_out(problem)
    size = layout.windows * layout.length
    alone = score_networks(problem.panel, np.full((1, len(problem), 1), -1), problem.sample_size)[0][0]
    alone = np.pad(alone, (0, size - len(problem)))
    orderings = _ORDERINGS_ON_SEGMENT if len(problem) <= _SEGMENT else 1
    generators = np.random.default_rng(seed).spawn(chains)
    states = [_start(alone, problem.max_parents, orderings, rng) for rng in generators]
    # The first pass only fills the pools under the starting orderings, and its networks stay in the running.
    parents = np.empty((2, chains, orderings, size, problem.max_parents), np.int32)
    done = np.linspace(0, 1, (passes - 1) * _ROUNDS_PER_PASS)
    hot = _HOT * min(1, passes / _PASSES_TO_START_HOT)
    temperatures = np.where(done < 1 - _QUENCH, hot * _COOLING**done, 1e-4).astype(np.float32)

    def work(number: int, before: list[np.ndarray], task: tuple[int, int]) -> None:
        chain, window = task
        # Shifts by the golden ratio spread the edges evenly.
        start = window * layout.length + (int(number * 0.618 * layout.length) if layout.halo else 0)
        seen = (start + np.arange(-layout.halo, layout.length + layout.halo)) % size
        inner = slice(layout.halo, layout.halo + layout.length)
        own, state = seen[inner], states[chain]
        rng = np.random.default_rng([seed, number, chain, window])
        with jax.enable_x64():
            band, movable = _band(problem, layout, seen)
            scorer = problem.scorer(seen, merge=layout.windows == 1)
            pool = Pool(*(jax.device_put(field[own]) for field in state.pool))
            keys = jax.device_put(before[chain][:, seen])
            for time in range(number * _ROUNDS_PER_PASS, (number + 1) * _ROUNDS_PER_PASS):
                draws = rng.random((layout.length, NUM_DRAWS), np.float32)
                pool = _call(discover, time == 0, scorer, band, pool, keys, draws, np.int32(time + 1))
                if number:
                    key = rng.integers(2**32, size=2, dtype=np.uint32)
                    step = time - _ROUNDS_PER_PASS
                    keys = _call(sweep, step == 0, band, pool, keys, movable, key, temperatures[step])
            for whole, part in zip(state.pool, pool, strict=True):
                whole[own] = part
            state.keys[:, own] = np.asarray(keys)[:, inner]
            if number in (0, passes - 1):
                members = np.asarray(best_sets(band, pool, keys))
                parents[min(number, 1), chain][:, own] = np.where(members != 0, own[:, None] + members, -1)

    tasks = list(np.ndindex(chains, layout.windows))
    for number in range(passes):
        progress("annealing orderings", number / passes)
        # Ranks, because a key that is drawn between two others again and again runs out of digits.
        before = [state.keys.argsort(kind="stable").argsort().astype(float) for state in states]
        spread(partial(work, number, before), tasks)
    progress("annealing orderings", 1.0)
    return parents.reshape(-1, size, problem.max_parents)[:, : len(problem)]


def _call(kernel: Any, first_time: bool, *arguments: Any) -> Any:
    """Threads take turns to compile a kernel, so that only one of them does the work."""
    if first_time:
        with _COMPILING:
            kernel.lower(*arguments).compile()
    return kernel(*arguments)


def _start(
    alone: Float[np.ndarray, " loci"], max_parents: int, orderings: int, rng: np.random.Generator
) -> _Chain:
    """Pools that hold only the empty set. The first ordering is the map's, and any others are random."""
    scores = np.full((len(alone), _SETS), -np.inf, np.float32)
    scores[:, 0] = alone
    pool = np.zeros((len(alone), max_parents, _SETS), np.int16), scores, np.zeros(scores.shape, np.int32)
    return _Chain(pool, np.vstack([np.arange(len(alone)), rng.random((orderings - 1, len(alone)))]))


def _band(problem: Problem, layout: Layout, seen: Int[np.ndarray, " window"]) -> tuple[Band, np.ndarray]:
    """The candidates of a window's loci, and which of those loci it may move."""
    locus = layout.halo + np.arange(layout.length, dtype=np.int32)
    first = np.clip(locus - layout.width // 2, 0, len(seen) - layout.width)
    near = first[:, None] + np.arange(layout.width)
    allowed = problem.allows(seen[locus, None], seen[near]) & (
        seen[near] - seen[locus, None] == near - locus[:, None]
    )
    outside = (near < locus[0]) | (near > locus[-1])
    return Band(*jax.device_put((locus, first, allowed))), ~(allowed & outside).any(1)
