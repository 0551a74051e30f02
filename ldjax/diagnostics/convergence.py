"""Diagnostics of chains, from their traces.

Chains that have converged to one distribution look alike. R-hat compares the spread of the score between
chains with that within them, and nears 1; the effective sample size says how many independent draws they are
worth. Different graphs can score alike, so the chains must also agree on how often each edge is present.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ldjax.diagnostics.edge_counts import EdgeCounts

if TYPE_CHECKING:
    from jaxtyping import Float64, Int

COUNTS = "proposals", "legal", "accepted", "changed", "capped"
WARM_UP = 0.5
"""The share of a run that the diagnostics leave out."""
# Vehtari et al. (2021) ask for both before an estimate is trusted.
MOST_RHAT = 1.01
LEAST_ESS = 400
CURVE_POINTS = 500
CURVE_CHAINS = 8
CLASSES = "decomposable", "interval", "constrained"
"""The graph classes. Each lies inside the one before it."""


def graph_class(sampler: str) -> str:
    """The class of graphs that a sampler such as `interval-paper` draws."""
    return sampler.partition("-")[0]


class Reference(NamedTuple):
    """A score that some graph of a class reaches, and the limits within which it was found."""

    graph: str
    source: str
    score: float
    reach: int | None
    max_clique: int


class Convergence(NamedTuple):
    """Whether some chains have converged, and why not."""

    verdict: str
    """`converged`, `converged in score only`, `not converged` or `annealed`."""
    reason: str
    rhat: float | None = None
    ess: float | None = None
    """Given only when the score has converged."""


class Sites(NamedTuple):
    """The names and positions of the loci of a study."""

    labels: tuple[str, ...]
    position: Int[np.ndarray, " loci"]


class Curves(NamedTuple):
    """A bounded extract of a trace, for pictures."""

    proposals: Float64[np.ndarray, " points"]
    seconds: Float64[np.ndarray, " points"]
    spread: Float64[np.ndarray, "3 points"]
    """The lowest, median and highest score of all chains."""
    score: Float64[np.ndarray, "points chains"]
    """Of the first few chains."""


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """How well each sampler mixed: the result of `ldjax.mixing`.

    Attributes:
        summary: What summary.json holds. `summary["samplers"]` has each sampler's figures and verdict.
        sites: The `labels` and `position` of the loci.
        curves: Each sampler's scores against proposals and seconds, thinned for pictures.
        edges: The `edges` that each sampler's chains held, and their `probability`.

    Examples:
        >>> options = dict(samplers="constrained-paper", proposals=1000, draws=20, effort="none")
        >>> ldjax.mixing("segment.vcf.gz", **options)
        Study of 48 loci in 600 haplotypes
          constrained-paper: final score ..., not converged
    """

    summary: dict[str, Any]
    sites: Sites
    curves: dict[str, Curves]
    edges: dict[str, EdgeCounts]

    def __repr__(self) -> str:
        data = self.summary["data"]
        lines = [f"Study of {data['loci']:,} loci in {data['haplotypes']:,} haplotypes"]
        for name, figures in self.summary["samplers"].items():
            lines.append(f"  {name}: final score {figures['final_score']:,.1f}, {figures['verdict']}")
        return "\n".join(lines)


def summarise(trace: Mapping[str, Any], edges: EdgeCounts, annealed: bool) -> tuple[dict[str, Any], Curves]:
    """One sampler's figures, as JSON values. Each of the trace's arrays is loaded when it is needed."""
    score, seconds = np.asarray(trace["score"]), np.cumsum(trace["seconds"])
    draws, chains = score.shape
    counts = {name: np.asarray(trace[name], np.int64).sum(axis=1) for name in COUNTS}
    proposals = counts.pop("proposals")
    last = draws // 10

    def shares(start: int) -> dict[str, float]:
        return {name: float(count[start:].sum() / proposals[start:].sum()) for name, count in counts.items()}

    kept = score[int(draws * WARM_UP) :]
    disputed = edges.disputed()
    found = (
        Convergence("annealed", "annealed chains sample no one target") if annealed else judge(kept, disputed)
    )
    figures = {
        "chains": chains,
        "draws": draws,
        "proposals": round(proposals.sum() / chains),
        "seconds": float(seconds[-1]),
        "cpu_seconds": float(np.sum(trace["cpu_seconds"])),
        "proposals_per_second": float(proposals.sum() / seconds[-1]),
        "shares": shares(0),
        "last_tenth": shares(-last) if last else dict.fromkeys(counts),
        "capped_proposals": int(counts["capped"].sum()),
        "best_score": float(score.max()),
        "final_score": float(score[-1].mean()),
        **found._asdict(),
        "ess_per_second": None if found.ess is None else found.ess / float(seconds[-1]),
        # Draws that are nearly independent say only that the chain is at least so fast.
        "ess_is_lower_bound": found.ess is not None and found.ess > kept.size / 2,
        "mean_edges": float(edges.probability.sum()) if edges.graphs else None,
        "edge_disagreement": edges.disagreement(),
        "disputed_edges": disputed,
    }
    # Evenly on both a linear and a logarithmic axis.
    points = [space(1, draws, CURVE_POINTS).round() for space in (np.linspace, np.geomspace)]
    at = np.unique(points).astype(int) - 1
    spread = np.quantile(score[at], [0, 0.5, 1], axis=1)
    return figures, Curves(np.cumsum(proposals)[at] / chains, seconds[at], spread, score[at, :CURVE_CHAINS])


def judge(score: Float64[np.ndarray, "draws chains"], disputed: int | None) -> Convergence:
    """Whether chains past their warm-up agree, by rank-normalised split R-hat and bulk ESS of the score."""
    from arviz_stats.base import array_stats

    if score.shape[1] < 2 or len(score) < 4:
        return Convergence("not converged", "too few chains or draws to tell")
    # Ranks would blow up the rounding errors between visits to one graph.
    centred = (score - np.median(score)).round(2).T
    # arviz-stats gives a constant trace its full length as ESS.
    if stuck := np.count_nonzero(np.ptp(centred, axis=1) == 0):
        return Convergence("not converged", f"the score stood still in {stuck:,} of {len(centred):,} chains")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        rhat, ess = (
            float(array_stats.rhat(centred, method="rank")),
            float(array_stats.ess(centred, method="bulk")),
        )
    if not rhat <= MOST_RHAT:
        return Convergence("not converged", f"R-hat is over {MOST_RHAT}", rhat if np.isfinite(rhat) else None)
    if not ess >= LEAST_ESS:
        return Convergence("not converged", f"fewer than {LEAST_ESS} effective draws", rhat)
    if disputed is None:
        return Convergence("converged in score only", "edges were not compared", rhat, ess)
    if disputed:
        return Convergence("converged in score only", f"chains dispute {disputed:,} edges", rhat, ess)
    return Convergence("converged", "", rhat, ess)


def best_known(
    samplers: Mapping[str, Mapping[str, Any]], references: Sequence[Reference], max_clique: int
) -> dict[str, Reference]:
    """For each sampled class, the best score that anything found in it or in a class inside it."""
    seen = [
        Reference(graph_class(name), name, each["best_score"], None, max_clique)
        for name, each in samplers.items()
    ]
    return {
        graph: max(
            (known for known in [*references, *seen] if known.graph in CLASSES[CLASSES.index(graph) :]),
            # A sampler's running score is not quite exact, so it has to win clearly.
            key=lambda known: known.score - 0.01 * (known.reach is None),
        )
        for graph in dict.fromkeys(map(graph_class, samplers))
    }


def gaps(figures: Mapping[str, Any], best: Reference, exact: Reference | None) -> dict[str, float | None]:
    """How far a sampler's scores lie below the references."""
    return {
        "best_gap": max(best.score - figures["best_score"], 0.0),
        "final_gap": max(best.score - figures["final_score"], 0.0),
        "exact_gap": None if exact is None else exact.score - figures["best_score"],
    }
