"""Draws from chains of any kernel, and whether those chains have converged."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ldjax.chains.driver import Chains
from ldjax.chains.kernel import Kernel
from ldjax.diagnostics.convergence import WARM_UP, Convergence, judge
from ldjax.diagnostics.edge_counts import EdgeCounts
from ldjax.runtime.checks import check_seed, check_whole
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.study.run import EdgeWatch

if TYPE_CHECKING:
    from jaxtyping import Float64


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """What `ldjax.sample` recorded of its chains.

    Attributes:
        score: Draws x chains.
        info: The kernel's `info`, added up over each draw's steps. Each array begins with draws x chains.
        seconds: What each draw took, without compilation.
        edges: `edges.edges` were seen after the warm-up, in the shares `edges.probability` of the graphs.
        chains: The chains where they ended. They can be advanced further.

    Examples:
        >>> kernel = ldjax.kernels.constrained("segment.vcf.gz", moves="paper")
        >>> ldjax.sample(kernel, draws=20, thin=10)
        Trace(20 draws of 4 chains in ... edges seen)
    """

    score: Float64[np.ndarray, "draws chains"]
    info: Any
    seconds: Float64[np.ndarray, " draws"]
    edges: EdgeCounts
    chains: Chains

    def __repr__(self) -> str:
        draws, chains = self.score.shape
        return (
            f"Trace({draws:,} draws of {chains:,} chains in {self.seconds.sum():.2f} s, "
            f"final score {self.score[-1].mean():,.2f}, {len(self.edges.edges):,} edges seen)"
        )


def sample(
    kernel: Kernel,
    *,
    chains: int = 4,
    draws: int = 1000,
    thin: int = 1,
    temperature: float = 1.0,
    edge_draws: int = 100,
    seed: int = 0,
    progress: Progress = silent,
) -> Trace:
    """Run independent chains of a kernel at one temperature, and record them.

    Args:
        kernel: What one chain does.
        chains: How many. They are spread over the cores or devices.
        draws: How often each chain's score and info are recorded. The first half are the warm-up.
        thin: Steps from one draw to the next.
        temperature: Given to every step.
        edge_draws: At how many draws after the warm-up the graphs of the first eight chains are counted.
        seed: Of all the chains' keys.
        progress: Called with the name of the stage and the share of it that is done.

    Returns:
        The trace, which `ldjax.diagnose` judges.

    Examples:
        >>> kernel = ldjax.kernels.constrained("segment.vcf.gz", moves="paper")
        >>> trace = ldjax.sample(kernel, draws=20, thin=10)
        >>> trace.score.shape, int(trace.info.proposals.sum())
        ((20, 4), 800)
    """
    check_whole("draws", draws, 1, 10**7)
    check_whole("thin", thin, 1, 10**12)
    check_whole("edge_draws", edge_draws, 0, 10**4)
    check_seed(seed)
    run = Chains(kernel, chains, seed=seed)
    watch, rows = EdgeWatch(kernel, run, edge_draws, WARM_UP), []
    for draw in range(1, draws + 1):
        began = time.perf_counter()
        info = run.advance(thin, temperature)
        rows.append((run.scores(), info, time.perf_counter() - began))
        watch.look(draw / draws)
        progress("sampling", draw / draws)
    score, info, seconds = jax.tree.map(lambda *parts: np.stack(parts), *rows)
    return Trace(score, info, seconds, watch.counts, run)


def diagnose(trace: Trace) -> Convergence:
    """Judge whether chains have converged, by the rules of `ldjax.mixing`.

    After the warm-up, the score needs a rank-normalised split R-hat of at most 1.01 and a bulk effective
    sample size of at least 400, and no edge's probability may differ by over 0.5 between two chains.

    Args:
        trace: From `ldjax.sample`.

    Returns:
        The `verdict`, its `reason`, `rhat`, and `ess` if the score has converged.

    Examples:
        >>> kernel = ldjax.kernels.constrained("segment.vcf.gz", moves="paper")
        >>> ldjax.diagnose(ldjax.sample(kernel, draws=20, thin=10)).verdict
        'not converged'
    """
    return judge(trace.score[int(len(trace.score) * WARM_UP) :], trace.edges.disputed())
