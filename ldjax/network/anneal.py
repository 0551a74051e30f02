"""The default search: annealing of orderings, while a local search finds the parent sets they need.

The loci are cut into tiles of one shape, whose edges shift at every pass, so none is left in the result.
The tiles of all chains are spread over the cores or devices. Each has its own data, which changes between
passes, so they are mapped as separate calls and not run as chains of one kernel.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from ldjax.chains.device_map import device_map
from ldjax.network.pool import NUM_DRAWS, Pool, peak_bytes
from ldjax.network.problem import Problem
from ldjax.network.seams import OrderingState
from ldjax.network.settings import Effort
from ldjax.network.strengths import score_networks
from ldjax.network.tiles import Rounds, band_of, lay_out, one_pass
from ldjax.runtime.progress import Progress

if TYPE_CHECKING:
    from jaxtyping import Float, Int

# Several orderings that share a pool are stuck less often, which pays on a segment.
_SEGMENT, _ORDERINGS_ON_SEGMENT = 128, 4
_ROUNDS_PER_PASS = 4
# Rival networks differ by a few nats whatever the number of haplotypes. A short run starts cooler, since
# it has no time to mend what the heat would undo.
_HOT, _PASSES_TO_START_HOT, _COOLING = 3.0, 36, 0.13
_QUENCH = 0.08
_WORK = {"fast": 0.35, "default": 1.0, "thorough": 8.0}


class Annealed(NamedTuple):
    """The networks in which the chains start and end, and the orderings that they follow."""

    dags: Int[np.ndarray, "2 chains orderings loci slots"]
    keys: Float[np.ndarray, "2 chains orderings loci"]
    pools: Pool
    """With the chains on a first axis."""


def num_passes(num_loci: int, effort: Effort) -> int:
    """The length of a search. A segment of under 240 loci gets more passes, because they are cheap."""
    return max(2, round(_WORK[effort] * np.clip(1400 / num_loci, 6, 60)))


def anneal(
    problem: Problem,
    chains: int,
    passes: int,
    seed: int,
    progress: Progress,
    start: OrderingState | None = None,
) -> Annealed:
    """Run chains from the map's order and empty pools, or else from `start`."""
    n, layout = len(problem), lay_out(len(problem), problem.reach)
    size = layout.tiles * layout.length
    orderings = _ORDERINGS_ON_SEGMENT if n <= _SEGMENT and start is None else 1
    state = OrderingState.fresh(size, problem.max_parents)
    if start is not None:
        state.put(slice(n), start)
    state.scores[:n, 0] = score_networks(problem.panel, np.full((1, n, 1), -1), problem.sample_size)[0][0]
    fields = state.members, state.scores, np.zeros(state.scores.shape, np.int32)
    pools = Pool(*(np.stack([field] * chains) for field in fields))  # type: ignore[arg-type]
    generators = np.random.default_rng(seed).spawn(chains)
    keys = np.array([[state.keys, *rng.random((orderings - 1, size))] for rng in generators])
    # The first pass only fills the pools under the starting orderings, and its networks stay in the running.
    first_keys, parents = keys.copy(), np.empty((2, chains, orderings, size, problem.max_parents), np.int32)
    temperatures, inner = _temperatures(passes), slice(layout.halo, layout.halo + layout.length)

    def loci_seen(number: int, tile: int) -> Int[np.ndarray, " seen"]:
        # Shifts by the golden ratio spread the edges evenly.
        first = tile * layout.length + (int(number * 0.618 * layout.length) if layout.halo else 0)
        return (first + np.arange(-layout.halo, layout.length + layout.halo)) % size

    def item(number: int, before: np.ndarray, chain: int, tile: int) -> tuple:
        seen, rng = loci_seen(number, tile), np.random.default_rng([seed, number, chain, tile])
        band, movable = band_of(problem, layout, seen)
        rounds = Rounds(
            number * _ROUNDS_PER_PASS + np.arange(1, _ROUNDS_PER_PASS + 1, dtype=np.int32),
            rng.random((_ROUNDS_PER_PASS, layout.length, NUM_DRAWS), np.float32),
            rng.integers(2**32, size=(_ROUNDS_PER_PASS, 2), dtype=np.uint32),
            temperatures[number],
        )
        scorer, own = problem.scorer(seen, merge=layout.tiles == 1 and start is None), seen[inner]
        pool = Pool(*(field[chain, own] for field in pools))
        return scorer, band, movable & ~state.pinned[own], pool, before[chain][:, seen], rounds

    tasks = list(np.ndindex(chains, layout.tiles))
    memory = peak_bytes(
        problem.panel.num_haplotypes, int(problem.codes.max()) + 1, layout.length, layout.width
    )
    with jax.enable_x64():
        for number in range(passes):
            progress("annealing orderings", number / passes)
            # Ranks, because a key that is drawn between two others again and again runs out of digits.
            before = keys.argsort(kind="stable").argsort().astype(float)
            items = (item(number, before, *task) for task in tasks)
            results = device_map(one_pass, items, count=len(tasks), memory=memory)
            for (chain, tile), (pool, moved, members) in zip(tasks, results, strict=True):
                own = loci_seen(number, tile)[inner]
                for whole, part in zip(pools, pool, strict=True):
                    whole[chain, own] = part  # type: ignore[index]
                keys[chain][:, own] = moved[:, inner]
                parents[min(number, 1), chain][:, own] = np.where(members != 0, own[:, None] + members, -1)
    progress("annealing orderings", 1.0)
    return Annealed(parents[..., :n, :], np.stack([first_keys, keys])[..., :n], pools)


def _temperatures(passes: int) -> Float[np.ndarray, "passes rounds"]:
    done = np.linspace(0, 1, (passes - 1) * _ROUNDS_PER_PASS).reshape(-1, _ROUNDS_PER_PASS)
    hot = _HOT * min(1, passes / _PASSES_TO_START_HOT)
    cooling = np.where(done < 1 - _QUENCH, hot * _COOLING**done, 1e-4)
    return np.pad(cooling, ((1, 0), (0, 0))).astype(np.float32)
