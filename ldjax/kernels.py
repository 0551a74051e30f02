"""The samplers of the three graph classes as kernels, to use with `jax.vmap` or with ldjax's driver.

Each kernel starts from the empty graph, and its step leaves `exp(score / temperature)` invariant, times a
prior on the intervals in the interval classes. A state has `score`, the penalised likelihood of its graph.
A step's `info` counts its `proposals`, and those that were `legal`, `accepted`, `changed` the graph or were
`capped`. docs/samplers.md describes the targets and the moves.
"""

from collections.abc import Callable
from typing import Any, Literal

import jax
from jax.tree_util import Partial

from ldjax.chains.kernel import Kernel
from ldjax.io.inputs import Source
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.markov.samplers import MOVES, build_sampler
from ldjax.markov.settings import Penalty
from ldjax.runtime.checks import check_choice
from ldjax.tasks.local_scores import as_panel

__all__ = ["constrained", "decomposable", "interval"]

Moves = Literal["ldjax", "paper"]


def decomposable(
    panel: Source,
    *,
    moves: Moves = "ldjax",
    penalty: Penalty = SamplerSettings.penalty,
    max_clique: int = SamplerSettings.max_clique,
) -> Kernel:
    """A sampler of decomposable (chordal) graphs.

    Args:
        panel: Phased, complete haplotypes of one contig: genotypes, a file, or an array of haplotypes x loci.
        moves: `"ldjax"` redraws an edge among its legal replacements, at several loci in a step. `"paper"`
            is Thomas's flip of the edge of a uniform pair of loci, 64 in a step.
        penalty: The price of a degree of freedom: `"bic"`, `"aic"` or a number.
        max_clique: The most loci in a clique.

    Returns:
        The kernel. Its `edges` number the loci as the panel does.

    Examples:
        >>> kernel = ldjax.kernels.decomposable("segment.vcf.gz", moves="paper")
        >>> keys = jax.random.split(jax.random.key(0), 8)
        >>> states = jax.vmap(kernel.init)(keys)
        >>> states, info = jax.jit(jax.vmap(kernel.step, (0, 0, None)))(keys, states, 1.0)
        >>> states.score.shape
        (8,)
    """
    return _kernel("decomposable", moves, panel, SamplerSettings(penalty, max_clique))


def interval(
    panel: Source,
    *,
    moves: Moves = "ldjax",
    penalty: Penalty = SamplerSettings.penalty,
    max_clique: int = SamplerSettings.max_clique,
    mean_length: float = SamplerSettings.mean_length,
) -> Kernel:
    """A sampler of interval graphs: each locus has an interval anywhere on a line, and overlaps are edges.

    Args:
        panel: Phased, complete haplotypes of one contig: genotypes, a file, or an array of haplotypes x loci.
        moves: `"ldjax"` redraws several intervals from grids of ends, and lets others jump to correlated
            loci. `"paper"` is Thomas's new uniform midpoint or exponential length, one in a step.
        penalty: The price of a degree of freedom: `"bic"`, `"aic"` or a number.
        max_clique: The most loci in a clique.
        mean_length: Of an interval under the prior, on a line that has one unit for each locus.

    Returns:
        The kernel. Its `edges` number the loci as the panel does.

    Examples:
        >>> kernel = ldjax.kernels.interval("segment.vcf.gz", mean_length=2.0)
        >>> kernel.edges(kernel.init(jax.random.key(0))).shape
        (0, 2)
    """
    return _kernel("interval", moves, panel, SamplerSettings(penalty, max_clique, mean_length))


def constrained(
    panel: Source,
    *,
    moves: Moves = "ldjax",
    penalty: Penalty = SamplerSettings.penalty,
    max_clique: int = SamplerSettings.max_clique,
    mean_length: float = SamplerSettings.mean_length,
    overlap: float = SamplerSettings.overlap,
    positions: Literal["even", "physical"] = SamplerSettings.positions,
) -> Kernel:
    """A sampler of constrained interval graphs, in which each interval covers the position of its own locus.

    Args:
        panel: Phased, complete haplotypes of one contig: genotypes, a file, or an array of haplotypes x loci.
        moves: `"ldjax"` redraws several intervals from grids of ends. `"paper"` is Thomas's exponential
            change to both arms of an interval, one in a step.
        penalty: The price of a degree of freedom: `"bic"`, `"aic"` or a number.
        max_clique: The most loci in a clique.
        mean_length: Of each arm under the prior, in mean spacings of the loci.
        overlap: The least overlap that joins two intervals, in the same unit.
        positions: Whether the loci lie `"even"`ly on the line, or at their `"physical"` positions.

    Returns:
        The kernel. Its `edges` number the loci as the panel does.

    Examples:
        >>> kernel = ldjax.kernels.constrained("segment.vcf.gz", moves="paper")
        >>> ldjax.sample(kernel, draws=20, thin=10).score.shape
        (20, 4)
    """
    settings = SamplerSettings(penalty, max_clique, mean_length, overlap, positions)
    return _kernel("constrained", moves, panel, settings)


def _kernel(graph: str, moves: str, panel: Source, settings: SamplerSettings) -> Kernel:
    check_choice("moves", moves, [name.split("-")[1] for name in MOVES if name.startswith(graph)])
    kernel = build_sampler(f"{graph}-{moves}", as_panel(panel), settings).kernel()
    return Kernel(Partial(_jitted, kernel.init), Partial(_jitted, kernel.step), kernel.edges)


@jax.jit
def _jitted(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """So that a step is quick outside `jax.jit` too."""
    return function(*arguments, **named)
