"""A model's graph, drawn along the chromosome."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ldjax.panel import Loci
from ldjax.plots.arcs import arc_points

if TYPE_CHECKING:
    from jaxtyping import Int

_CLOSE_UP = 60


def draw_graph(loci: Loci, edges: Int[np.ndarray, "edges 2"], title: str) -> Figure:
    """Edges as arcs over one contig, above a close-up of some of its loci."""
    figure = Figure(figsize=(12, 7), layout="constrained")
    whole, close = figure.subplots(2, 1, height_ratios=(3, 2))
    kb = loci.position / 1000
    ends = np.sort(kb[edges], axis=1)
    norm = LogNorm(0.1, max(np.ptp(ends, axis=1).max(initial=0), 1), clip=True)

    arcs = _draw_arcs(whole, ends, norm, width=0.6)
    whole.plot(kb, np.zeros(len(kb)), "|", color="0.2", markersize=6, markeredgewidth=0.4, clip_on=False)
    whole.set_title(title, loc="left", parse_math=False)

    shown = kb[_most_self_contained(edges, len(kb)) :][:_CLOSE_UP]
    whole.axvspan(shown[0], shown[-1], color="0.9", zorder=0)
    inside = (ends >= shown[0]) & (ends <= shown[-1])
    _draw_arcs(close, ends[inside.any(axis=1)], norm, width=1.2)
    margin = max(0.02 * np.ptp(shown), 0.001)
    close.set_xlim(shown[0] - margin, shown[-1] + margin)
    close.plot(shown, np.zeros(len(shown)), "o", color="0.2", markersize=4, clip_on=False)
    close.set_title(f"The {len(shown)} loci in the shaded segment, and their edges", loc="left")

    for axes in whole, close:
        axes.set_xlabel(f"Position on contig {loci.contig_names[loci.contig[0]]} (kb)", parse_math=False)
        axes.set_ylim(bottom=0)
        axes.margins(x=0.01)
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.set_yticks([])
        axes.spines[["left", "right", "top"]].set_visible(False)
    figure.colorbar(arcs, ax=[whole, close], label="Length of the edge (kb)", shrink=0.6, format="%g")
    return figure


def _most_self_contained(edges: Int[np.ndarray, "edges 2"], num_loci: int) -> int:
    """Where the run of `_CLOSE_UP` loci starts that the fewest edges leave."""

    def leaving(start: int) -> int:
        inside = (edges >= start) & (edges < start + _CLOSE_UP)
        return int(np.count_nonzero(inside[:, 0] != inside[:, 1]))

    return min(range(max(1, num_loci - _CLOSE_UP + 1)), key=leaving)


def _draw_arcs(axes: Axes, ends: np.ndarray, norm: LogNorm, width: float) -> LineCollection:
    # Long edges first, so that they do not hide the short ones.
    ends = ends[np.argsort(ends[:, 0] - ends[:, 1])]
    arcs = LineCollection(list(arc_points(ends, 60)), linewidths=width, cmap="viridis_r", norm=norm)
    arcs.set_array(np.maximum(np.ptp(ends, axis=1), norm.vmin or 0))
    axes.add_collection(arcs)
    axes.autoscale_view()
    return arcs
