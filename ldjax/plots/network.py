"""Pictures of a short Bayesian network. Loci are numbered from 1 in map order, as Haploview does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from ldjax.network.pdag import Pdag
from ldjax.panel import Loci

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_BEND = 0.3


def _block_colour(number: int) -> tuple[float, ...]:
    return colormaps["Set2"](number % 7)


def draw_fitness(fitness: Float[np.ndarray, "runs generations 2"]) -> Figure:
    """Best and mean fitness by generation, with a pair of lines for each run."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for column, (name, colour) in enumerate([("Best", "C0"), ("Mean", "C1")]):
        axes.plot(fitness[:, :, column].T, color=colour, linewidth=1.2, zorder=3 - column)[0].set_label(name)
    # Most of the progress is early.
    axes.set_xscale("symlog", linthresh=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Generation (logarithmic past 10)", ylabel="BDe score")
    axes.set_xlim(0, max(1, fitness.shape[1] - 1))
    axes.legend(loc="lower right")
    return figure


def draw_pdags(views: Mapping[str, tuple[Pdag, Sequence[range]]]) -> Figure:
    """One PDAG under several prunings, with its strengths and with a colour for each block."""
    side = float(np.clip(next(iter(views.values()))[0].num_loci / 4.5, 6, 16))
    figure = Figure(figsize=(side * len(views), side + 0.5), layout="constrained")
    panels = figure.subplots(1, len(views), squeeze=False)[0]
    for axes, (name, (pdag, blocks)) in zip(panels, views.items(), strict=True):
        _draw_pdag(axes, pdag, blocks)
        axes.set_title(f"{name}: {len(pdag.edges)} edges, {len(blocks)} block{'s' * (len(blocks) != 1)}")
    key = "Numbers on edges are log Bayes factors. A dashed edge has no direction."
    figure.supxlabel(key, fontsize="medium")
    return figure


def _draw_pdag(axes: Axes, pdag: Pdag, blocks: Sequence[range]) -> None:
    """Draw the loci on a circle. Points are complex numbers, so a turn is a product."""
    n = pdag.num_loci
    # Clockwise from the top, with a gap between the last locus and the first.
    place = 1j * np.exp(-2j * np.pi * (np.arange(n) + 1) / (n + 1))
    colours: list[tuple[float, ...]] = [(1.0, 1.0, 1.0, 1.0)] * n
    for number, block in enumerate(blocks):
        colours[block.start : block.stop] = [_block_colour(number)] * len(block)
    size = min(20, 1400 / n)
    axes.scatter(place.real, place.imag, size**2, colours, edgecolors="0.2", zorder=3)
    for locus, z in enumerate(place):
        axes.text(z.real, z.imag, str(locus + 1), ha="center", va="center", fontsize=size * 0.45, zorder=4)
    for (u, v), directed, strength in zip(pdag.edges, pdag.directed, pdag.strength, strict=True):
        a, b = place[u], place[v]
        # Edges between near loci arch outside the circle and the rest inside, so that fewer cross.
        outward = np.sign((np.conj(a + b) * -1j * (b - a)).real)
        bend = outward * (0.9 if 1 < abs(u - v) <= 3 and n > 12 else -_BEND * 2 / (1 + abs(b - a)))
        axes.add_patch(
            FancyArrowPatch(
                (a.real, a.imag),
                (b.real, b.imag),
                arrowstyle="-|>" if directed else "-",
                linestyle="-" if directed else "--",
                connectionstyle=f"arc3,rad={bend}",
                mutation_scale=10,
                shrinkA=size / 2,
                shrinkB=size / 2,
                linewidth=0.4 + 1.6 * max(strength, 0) / max(pdag.strength.max(), 1),
                color="0.35",
            )
        )
        # Off centre, because nested edges have their centres in a row.
        t = 0.5 if abs(u - v) == 1 else 0.38 if u < v else 0.62
        z = a + t * (b - a) - 2j * t * (1 - t) * bend * (b - a)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3, "alpha": 0.85}
        text = f"{strength:.0f}" if abs(strength) >= 10 else f"{strength:.2g}"
        axes.text(z.real, z.imag, text, ha="center", va="center", fontsize=6.5, color="firebrick", bbox=box)
    limit = 1.08 + min(0.3, 5 / n)
    axes.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    axes.set_axis_off()


def draw_triangle(
    d_prime: Float[np.ndarray, "loci loci"], loci: Loci, blocks: Mapping[str, Sequence[range]]
) -> Figure:
    """The triangle of D' under one row of blocks for each pruning."""
    n = len(loci)
    width = float(np.clip(n / 4.5, 7, 24))
    figure = Figure(figsize=(width + 1, width / 2 + 2.4), layout="constrained")
    top, axes = figure.subplots(2, 1, sharex=True, height_ratios=(0.9, width / 2))
    for row, runs in enumerate(blocks.values()):
        spans = [(run.start - 0.35, len(run) - 0.3) for run in runs]
        top.broken_barh(spans, (row - 0.3, 0.6), color=[_block_colour(i) for i in range(len(runs))])
    top.set_yticks(range(len(blocks)), blocks)
    top.set_ylim(len(blocks) - 0.5, -0.5)
    top.xaxis.tick_top()
    size = min(8, 55 * width / n)
    top.set_xticks(range(n), loci.labels, rotation=90, fontsize=size, parse_math=False)
    top.tick_params(length=0, labeltop=True)
    top.spines[:].set_visible(False)

    first, second = np.mgrid[: n + 1, : n + 1] - 0.5
    shown = np.ma.masked_where(np.tri(n, dtype=bool) | np.isnan(d_prime), d_prime)
    x, y = (first + second) / 2, (first - second) / 2
    mesh = axes.pcolormesh(x, y, shown, cmap="Reds", vmin=0, vmax=1, edgecolors="white", linewidth=0.2)
    for locus in range(n):
        axes.text(locus, 0, str(locus + 1), ha="center", va="center", fontsize=size * 0.85)
    axes.set(xlim=(-0.6, n - 0.4), ylim=(-n / 2, 0.5))
    axes.set_axis_off()
    figure.colorbar(mesh, cax=axes.inset_axes((0.9, 0.05, 0.02, 0.45)), label="D'")
    return figure


def draw_deciles(
    d_prime: Float[np.ndarray, "loci loci"], associated: Mapping[str, Bool[np.ndarray, "loci loci"]]
) -> Figure:
    """Associated pairs in ten equal intervals of D', in front of all pairs."""
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    pairs, bounds = np.triu(~np.isnan(d_prime), 1), np.linspace(0, 1, 11).tolist()
    axes.hist(d_prime[pairs], bounds, color="0.88", edgecolor="white", label="Every pair")
    axes.hist([d_prime[pairs & each] for each in associated.values()], bounds, label=list(associated))
    axes.set(xlabel="D'", ylabel="Associated pairs", xticks=bounds, xlim=(0, 1))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper left")
    return figure
