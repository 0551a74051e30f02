"""The LD triangle of a locus. Loci are evenly spaced, and lines tie them to their positions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ldjax.panel import Loci
from ldjax.plots.arcs import arc_points

if TYPE_CHECKING:
    from jaxtyping import Float, Int

Spans = Sequence[tuple[int, int]]

_WIDTH = 6.5
"""In inches, as are all heights."""
_NAMED, _NUMBERED = 70, 25
"""The most loci whose names are printed, and whose values."""
_PIXELS = 2400
# The colours differ in lightness, so that no reader needs their hue.
_COLOURS = colormaps["YlOrRd"].with_extremes(bad="0.75", under=(1, 1, 1, 0))
_BLUES = "#08519c", "#6baed6"
_RULES = {"gabriel": "Gabriel", "spine": "Solid spine", "four-gamete": "Four gamete", "network": "Network"}


def draw_locus(
    loci: Loci,
    values: Float[np.ndarray, "loci loci"],
    statistic: str,
    blocks: Mapping[str, Spans],
    edges: Int[np.ndarray, "edges 2"] | None,
    intervals: Float[np.ndarray, "intervals 3"] | None,
    title: str,
) -> Figure:
    """Draw, from the top, the map, the loci's names, a model's graph, rows of blocks and the LD triangle.

    `values` is NaN where undefined and -1 where not shown. An interval is two ends and a locus.
    """
    n = len(loci)
    names = [label if len(label) <= 24 else f"{label[:23]}…" for label in loci.labels]
    size = min(7.0, 60 * _WIDTH / n)
    shown = values != -1
    longest_pair = (np.arange(n) - shown.argmax(axis=0))[shown.any(axis=0)].max(initial=1)
    depth = longest_pair / 2 + 0.6
    heights = {
        "map": 0.35 * loci.has_positions,
        "names": 0.1 + max(map(len, names)) * size / 110 if n <= _NAMED else 0,
        "model": 0.8 * (edges is not None or intervals is not None),
        "blocks": 0.16 * len(blocks),
        "triangle": _WIDTH * depth / max(n, 6),
    }
    total, top = sum(heights.values()) + 1.3, 0.7
    figure, panels = Figure(figsize=(_WIDTH + 1, total)), {}
    for name, height in heights.items():
        if height:
            top += height
            box = 0.8 / (_WIDTH + 1), 1 - top / total, _WIDTH / (_WIDTH + 1), height / total
            axes = panels[name] = figure.add_axes(box)
            limits = (n - 1) / 2 + np.array([-0.5, 0.5]) * max(n, 6)
            axes.set(xlim=limits, xticks=[], yticks=[], facecolor="none")
            axes.spines[:].set_visible(False)
            axes.tick_params(labelsize=7)
            axes.tick_params(axis="y", length=0)
    if title:
        figure.suptitle(title, y=1, fontsize=10, parse_math=False)
    if "map" in panels:
        _draw_map(panels["map"], loci)
    for at, name in enumerate(names if n <= _NAMED else ()):
        panels["names"].text(
            at, 0.04, name, rotation=90, ha="center", va="bottom", size=size, parse_math=False
        )
    if "model" in panels:
        _draw_model(panels["model"], n, edges, intervals)
    for row, spans in enumerate(blocks.values()):
        bars = [(first - 0.4, last - first + 0.8) for first, last in spans]
        panels["blocks"].broken_barh(bars, (row - 0.33, 0.66), facecolors=_BLUES)
        panels["blocks"].set_yticks(range(len(blocks)), [_RULES[rule] for rule in blocks])
        panels["blocks"].set_ylim(len(blocks) - 0.5, -0.5)
    _draw_triangle(panels["triangle"], values, depth, next(iter(blocks.values()), ()))

    # The key goes in the empty corner if there is one, and otherwise below.
    bottom = 0.85 if heights["triangle"] > 0.42 * _WIDTH else 0.4
    key = figure.add_axes((0.1, bottom / total, 0.17, 0.1 / total))
    colours = ScalarMappable(Normalize(0, 1), _COLOURS)
    figure.colorbar(colours, key, orientation="horizontal", ticks=[0, 0.5, 1])
    label = ("$r^2$" if statistic == "r2" else "$|D'|$") + " (grey: undefined)" * bool(np.isnan(values).any())
    key.set_xlabel(label, size=8, labelpad=1)
    key.tick_params(labelsize=7)
    return figure


def _draw_map(axes: Axes, loci: Loci) -> None:
    """Mark the loci's physical positions, and tie each to its evenly spaced column."""
    n, (first, last) = len(loci), loci.position[[0, -1]]
    scale = max(n - 1, 1) / max(last - first, 1)
    x = (loci.position - first) * scale
    axes.vlines(x, 0.75, 1, color="0.15", linewidth=min(0.6, 150 / n))
    tied = np.unique(np.linspace(0, n - 1, min(n, 100)).round().astype(int))
    axes.add_collection(
        LineCollection([[(x[v], 0.75), (v, 0.05)] for v in tied], colors="0.5", linewidths=0.35)
    )
    ticks = [
        tick for tick in MaxNLocator(6, integer=True).tick_values(first, last + 1) if first <= tick <= last
    ]
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xticks((np.array(ticks) - first) * scale, [f"{tick / 1000:,.10g}" for tick in ticks])
    axes.set_xlabel(f"Position on contig {loci.contig_names[loci.contig[0]]} (kb)", size=8, parse_math=False)
    axes.set_ylim(0, 1)
    axes.spines["top"].set_visible(True)


def _draw_model(axes: Axes, n: int, edges: np.ndarray | None, intervals: np.ndarray | None) -> None:
    """Draw edges as arcs, or intervals as bars stacked in as few rows as hold them."""
    width = float(np.clip(80 / n, 0.2, 0.8))
    if edges is not None:
        arcs = arc_points(edges, 25)
        axes.add_collection(LineCollection(list(arcs), colors="0.2", linewidths=width, alpha=0.7))
        height = arcs[:, :, 1].max(initial=1)
    elif intervals is not None:
        joined = intervals[intervals[:, 0] < intervals[:, 1]]
        joined, free_from, rows = joined[np.argsort(joined[:, 0])], np.full(len(joined), -np.inf), []
        for left, right, _ in joined:
            rows.append(int((free_from < left).argmax()) + 1)
            free_from[rows[-1] - 1] = right + 0.2
        axes.hlines(rows, joined[:, 0], joined[:, 1], color="0.35", linewidth=1)
        axes.plot(joined[:, 2], rows, "o", color="black", markersize=3 * width, markeredgewidth=0)
        height = max(rows, default=1)
    axes.set_ylim(-0.04 * height, 1.08 * height)
    axes.set_yticks([height / 2], ["Intervals" if edges is None else "Edges"])


def _draw_triangle(axes: Axes, values: np.ndarray, depth: float, outlined: Spans) -> None:
    """Draw a diamond for each pair, and outline the blocks."""
    n = len(values)
    if n <= _NAMED:
        first, second = np.nonzero(values != -1)
        centres, own = np.column_stack([first + second, first - second]) / 2, values[first, second]
        corners = centres[:, None] + np.array([(-0.5, 0), (0, 0.5), (0.5, 0), (0, -0.5)])
        axes.add_collection(
            PolyCollection(list(corners), facecolors=_COLOURS(own), edgecolors="white", linewidths=0.3)
        )
        for (x, y), value in zip(centres, own, strict=True):
            if n <= _NUMBERED and value >= 0:
                text, colour = f"{value:.2f}".lstrip("0"), "white" if value > 0.6 else "black"
                axes.text(x, y, text, color=colour, size=min(8, 115 / n), ha="center", va="center")
    else:
        # One image, because millions of shapes would make a file that no viewer opens.
        across = (np.arange(_PIXELS, dtype=np.float32) + 0.5) * n / _PIXELS
        down = across[: max(1, int(_PIXELS * depth / n)), None]
        first, second = np.floor(across - down).astype(np.int32), (across + down).astype(np.int32)
        image = np.where((first >= 0) & (second < n), values[first.clip(0), second.clip(max=n - 1)], -1)
        extent = -0.5, n - 0.5, -len(down) * n / _PIXELS, 0
        axes.imshow(_COLOURS(image, bytes=True), extent=extent, aspect="auto", interpolation="none")
    outlines = [[(a - 0.5, 0), ((a + b) / 2, (a - b - 1) / 2), (b + 0.5, 0)] for a, b in outlined]
    for colour, width in ("white", 2), ("black", 1):
        axes.add_collection(
            LineCollection(outlines, colors=colour, linewidths=width * np.clip(100 / n, 0.25, 1))
        )
    axes.set_ylim(-depth, 0)
