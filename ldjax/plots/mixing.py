"""Pictures of how chains mix."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter

from ldjax.diagnostics.convergence import WARM_UP, Study, graph_class
from ldjax.diagnostics.edge_counts import DISPUTED

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {"paper": "#D55E00", "ldjax": "#0072B2"}
MOST_POINTS = 20_000


def draw_scores(study: Study) -> Figure:
    """For each class, the score against proposals and against time, under the best known."""
    best = study.summary["best_known"]
    figure = Figure(figsize=(4 * max(len(best), 2), 7), layout="constrained")
    grid = figure.subplots(2, len(best), sharey=True, squeeze=False)
    for column, (graph, known) in zip(grid.T, best.items(), strict=True):
        for axes, along in zip(column, ("proposals", "seconds"), strict=True):
            for name, curves in study.curves.items():
                if graph_class(name) == graph:
                    x, (low, median, high) = getattr(curves, along), curves.spread
                    axes.fill_between(x, low, high, color=_colour(name), alpha=0.25, linewidth=0)
                    axes.plot(x, median, color=_colour(name), label=name, marker="." if len(x) < 20 else "")
            axes.axhline(known["score"], color="0.2", linestyle="--", linewidth=1, label="best known")
            for each in study.summary["references"]:
                if each["source"] == "exact" and each["graph"] == graph:
                    label = f"exact at reach {each['reach']}"
                    axes.axhline(each["score"], color="0.2", linestyle=":", linewidth=1, label=label)
            axes.set(xscale="log", xlabel="Proposals of a chain" if along == "proposals" else "Seconds")
            _score_axis(axes)
        column[0].set_title(graph)
        column[0].legend(loc="best", fontsize="small")
    figure.supylabel("Score", fontsize="medium")
    return figure


def draw_chains(study: Study) -> Figure:
    """Single chains after the warm-up. Those that mix lie on top of each other."""
    figure, panels = _panels(study, "Proposals of a chain", "Score")
    for name, axes in panels.items():
        curves = study.curves[name]
        kept = curves.proposals > WARM_UP * curves.proposals[-1]
        axes.plot(curves.proposals[kept], curves.score[kept], linewidth=0.7)
        axes.set_title(f"{name}: {study.summary['samplers'][name]['verdict']}", fontsize="medium")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        _score_axis(axes)
    return figure


def draw_edges(study: Study) -> Figure:
    """Each edge at its midpoint and its length, darker where it is more probable."""
    figure, panels = _panels(study, "Midpoint of the edge (locus)", "Length of the edge (loci)")
    loci = len(study.sites.labels)
    for name, axes in panels.items():
        seen = study.edges[name]
        shown = np.argsort(seen.probability, kind="stable")[-MOST_POINTS:]
        first, second = seen.edges[shown].T
        size = np.clip(900 / loci, 2, 40)
        style = {"cmap": "YlGnBu", "vmin": 0, "vmax": 1, "linewidths": 0}
        points = axes.scatter((first + second) / 2, second - first, size, seen.probability[shown], **style)  # type: ignore[arg-type]
        axes.set(yscale="log", xlim=(-0.5, loci - 0.5), ylim=(0.8, 1.2 * loci))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axes.tick_params(axis="y", which="minor", labelleft=False)
    figure.colorbar(points, ax=figure.axes, label="Probability of the edge", shrink=0.7)
    return figure


def draw_disagreement(study: Study) -> Figure:
    """How far apart the chains' probabilities for an edge lie. An edge weighs its mean probability."""
    x_label = "Highest less lowest probability that a chain gives the edge"
    figure, panels = _panels(study, x_label, "Share of a graph's edges (%)")
    for name, axes in panels.items():
        seen = study.edges[name]
        weights = 100 * seen.probability / (seen.probability.sum() or 1)
        # Rounded, because many differences fall exactly on the boundary of a bin.
        apart = np.diff(seen.extremes, axis=0)[0].round(6)
        axes.hist(apart, np.linspace(0, 1, 21).round(6).tolist(), weights=weights, color=_colour(name))
        axes.axvline(DISPUTED, color="0.2", linestyle="--", linewidth=1)
        axes.set(xlim=(0, 1), ylim=(0, 100))
    return figure


def _score_axis(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _panels(study: Study, x_label: str, y_label: str) -> tuple[Figure, dict[str, Axes]]:
    """A figure with a panel for each sampler: a column for each class, and a row for each kind of move."""
    halves = [name.split("-") for name in study.curves]
    columns, rows = (list(dict.fromkeys(half)) for half in zip(*halves, strict=True))
    figure = Figure(figsize=(4 * max(len(columns), 2), 0.6 + 2.7 * len(rows)), layout="constrained")
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    grid, panels = figure.add_gridspec(len(rows), len(columns)), {}
    for name, (graph, moves) in zip(study.curves, halves, strict=True):
        panels[name] = figure.add_subplot(grid[rows.index(moves), columns.index(graph)])
        panels[name].set_title(name, fontsize="medium")
    return figure, panels


def _colour(sampler: str) -> str:
    return COLOURS.get(sampler.partition("-")[2], "#009E73")
