"""Figures 4 to 7 of Thomas (2009), beside what ldjax's searches find in each class.

    python scripts/thomas_figures.py ceu20k.vcf.gz -o FOLDER [--sizes 20 200] [--updates N] [--resume]

The input is phased and of one contig; docs/benchmarks.md describes ceu20k. As in the paper, one chain of
each sampler runs at temperature 1 on the first polymorphic loci. The figures' values are printed as tables.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
from fitgmld import perfect_parents
from matplotlib.figure import Figure
from measure import Report

import ldjax
from ldjax.diagnostics.convergence import CLASSES
from ldjax.inference.likelihood import haplotype_log_likelihood
from ldjax.io.output import replacing
from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.model.graphs import markov_parents
from ldjax.model.tables import count_tables
from ldjax.panel import Panel
from ldjax.scores.likelihood import graph_score

SIZES = 20, 100, 500, 2000, 5000, 20_000
COLOURS = dict(zip(CLASSES, ("#D55E00", "#0072B2", "#009E73"), strict=True))
SHORT = 20
"""The loci of Figure 7, all of whose haplotypes are enumerated."""
HOT = 10.0
"""Where its annealing starts."""
RAREST = 1e-4
"""Lower frequencies are drawn on the axes."""
CLOCKS = {"cpu_seconds": "CPU seconds", "seconds": "Seconds"}


def run_study(panel: Panel, folder: Path, resume: bool, **options: object) -> dict:
    """The summary of one chain of each of the paper's samplers."""
    if resume and (folder / "summary.json").exists():
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        same_data = np.isclose(summary["data"]["empty_score"], score_of(panel, markov_parents(panel.loci, 0)))
        if same_data and options.items() <= summary["settings"].items():
            return summary
    return ldjax.mixing(
        panel, folder, samplers="paper", chains=1, draws=1000, edge_draws=1, **options
    ).summary


def score_of(panel: Panel, parents: np.ndarray) -> float:
    return graph_score(panel, parents, Settings().alpha(panel.num_haplotypes))


def searched(summary: dict, graph: str) -> float:
    return max(known["score"] for known in summary["references"] if known["graph"] == graph)


def by_size(studies: dict[int, dict], graph: str, *keys: str) -> np.ndarray:
    values = [summary["samplers"][f"{graph}-paper"] for summary in studies.values()]
    for key in keys:
        values = [value[key] for value in values]
    return np.array(values, float)


def clock_of(studies: dict[int, dict]) -> str:
    """One chain uses one core, so on a CPU its processor time is the steadier measure."""
    return "cpu_seconds" if all(each["devices"] == ["cpu"] for each in studies.values()) else "seconds"


def figure_4(studies: dict[int, dict], updates: int) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes, clock = figure.subplots(), clock_of(studies)
    for graph, colour in COLOURS.items():
        axes.plot(list(studies), by_size(studies, graph, clock), "o-", color=colour, label=graph)
    axes.set(xscale="log", xlabel="Loci", ylabel=CLOCKS[clock], ylim=(0, None))
    axes.set_title(f"Figure 4. Time for {updates:,} updates of one chain", loc="left")
    axes.legend()
    return figure


def figure_5(studies: dict[int, dict], updates: int) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    panels, sizes = figure.subplots(1, 2, sharey=True), np.array(list(studies))
    for graph, colour in COLOURS.items():
        scores = by_size(studies, graph, "best_score"), [searched(each, graph) for each in studies.values()]
        for axes, score in zip(panels, scores, strict=True):
            axes.plot(sizes, score / sizes, "o-", color=colour, label=graph)
    empty = [summary["data"]["empty_score"] for summary in studies.values()]
    for axes, title in zip(
        panels, (f"The paper's samplers, {updates:,} updates", "ldjax's searches"), strict=True
    ):
        axes.plot(sizes, empty / sizes, ":", color="0.3", label="empty graph")
        axes.set(xscale="log", xlabel="Loci", title=title)
    panels[0].set_ylabel("Best score, divided by the loci")
    panels[1].legend()
    figure.suptitle("Figure 5. The best penalised log-likelihood", x=0.01, ha="left")
    return figure


def figure_6(studies: dict[int, dict], updates: int) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey=True)
    kinds = {"legal": ("legal", "s:"), "accepted": ("accepted", "o-"), "changed": ("new graph", "x--")}
    for row, (span, when) in zip(
        grid, (("shares", "all updates"), ("last_tenth", "last tenth")), strict=True
    ):
        for axes, (graph, colour) in zip(row, COLOURS.items(), strict=True):
            for kind, (label, style) in kinds.items():
                share = 100 * by_size(studies, graph, span, kind)
                axes.plot(list(studies), np.where(share > 0, share, np.nan), style, color=colour, label=label)
            axes.set(xscale="log", yscale="log", title=f"{graph}, {when}")
            axes.yaxis.set_major_formatter("{x:g}%")
    grid[0, 0].legend()
    figure.supxlabel("Loci", fontsize="medium")
    figure.suptitle(f"Figure 6. What became of {updates:,} proposals", x=0.01, ha="left")
    return figure


def print_studies(studies: dict[int, dict]) -> None:
    clock = clock_of(studies)
    kinds = {"Legal": "legal", "Accepted": "accepted", "New graph": "changed", "Capped": "capped"}
    report = Report(
        "Loci", "Class", CLOCKS[clock], "Best score", "Searched", *(f"{k} % (last tenth)" for k in kinds)
    )
    for size, summary in studies.items():
        for graph in CLASSES:
            run = summary["samplers"][f"{graph}-paper"]
            report.row(
                *(f"{size:,}", graph, f"{run[clock]:.1f}"),
                *(f"{score:,.0f}" for score in (run["best_score"], searched(summary, graph))),
                *(f"{100 * run['shares'][k]:.3g} ({100 * run['last_tenth'][k]:.3g})" for k in kinds.values()),
            )


def short_graphs(panel: Panel, updates: int, seed: int) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Each class's graph, by two ways of finding it, and the baselines."""
    orders = {"linkage equilibrium": 0, "Markov order 1": 1, "Markov order 5": 5}
    baselines = {name: markov_parents(panel.loci, order) for name, order in orders.items()}
    study = ldjax.mixing(
        panel,
        samplers="paper",
        chains=1,
        proposals=updates,
        anneal=True,
        temperature=HOT,
        effort="none",
        seed=seed,
    )
    annealed = {}
    for graph in CLASSES:
        found = nx.empty_graph(len(panel.loci))
        found.add_edges_from(study.edges[f"{graph}-paper"].edges.tolist())
        annealed[graph] = perfect_parents(found)
    yield "the paper's samplers, annealed", annealed | baselines
    yield "ldjax's searches", {g: search(panel, Settings(g, seed=seed)).parents for g in CLASSES} | baselines


def figure_7(panel: Panel, updates: int, seed: int) -> Figure:
    """Distances are total variation: half the summed differences of all haplotypes' frequencies."""
    levels = panel.loci.num_alleles
    every = np.indices(levels, np.int8).reshape(len(levels), -1)
    observed = np.bincount(np.ravel_multi_index(tuple(panel.alleles), levels), minlength=every.shape[1])
    figure = Figure(figsize=(17, 7), layout="constrained")
    report = Report("Graphs from", "Model", "Score", "Parameters", "From decomposable", "From observed")
    observed = observed / observed.sum()
    for part, (source, graphs) in zip(figure.subfigures(2), short_graphs(panel, updates, seed), strict=True):
        frequencies = {
            name: np.exp(haplotype_log_likelihood(count_tables(panel, parents), levels, every))
            for name, parents in graphs.items()
        }
        ours = frequencies["decomposable"]
        for name, parents in graphs.items():
            parameters = graph_score(panel, parents, 0) - graph_score(panel, parents, 1)
            distances = (f"{np.abs(frequencies[name] - other).sum() / 2:.3f}" for other in (ours, observed))
            report.row(source, name, f"{score_of(panel, parents):,.1f}", round(parameters), *distances)
        others = list(frequencies.items())[1:]
        others.insert(2, ("observed counts", observed))
        for axes, (name, theirs) in zip(part.subplots(1, len(others), sharey=True), others, strict=True):
            shown = np.maximum(ours, theirs) > RAREST
            axes.loglog([RAREST, 1], [RAREST, 1], color="0.7", linewidth=1)
            points = np.stack([ours[shown], theirs[shown]]).clip(RAREST)
            axes.plot(*points, "o", markersize=4, alpha=0.6, color="#0072B2", clip_on=False)
            axes.set(xlim=(RAREST, 1), ylim=(RAREST, 1), xlabel="decomposable", ylabel=name)
            axes.set_title(f"distance {np.abs(ours - theirs).sum() / 2:.2f}", fontsize="medium")
        part.suptitle(f"Graphs from {source}")
    figure.suptitle(
        f"Figure 7. Frequencies of the haplotypes of the first {len(levels)} loci", x=0.01, ha="left"
    )
    return figure


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as aside:
        figure.savefig(aside, dpi=110)


def draw_all(options: argparse.Namespace) -> None:
    panel = ldjax.read_genotypes(options.input).to_panel()
    usable = np.flatnonzero(np.ptp(panel.alleles, axis=1) > 0)
    sizes = sorted({min(size, len(usable)) for size in options.sizes})
    if sizes[0] < 2 or options.updates < 10:
        raise ldjax.InputError("the figures need at least 2 polymorphic loci and 10 updates")
    settings = {"proposals": options.updates, "seed": options.seed}
    studies = {
        size: run_study(
            panel.take(usable[:size]), options.output / f"loci-{size}", options.resume, **settings
        )
        for size in sizes
    }
    print_studies(studies)
    for draw in figure_4, figure_5, figure_6:
        save(draw(studies, options.updates), options.output / f"{draw.__name__}.png")
    print()
    # With more than two alleles at some loci, fewer loci have as many haplotypes.
    short = usable[np.cumsum(np.log2(panel.loci.num_alleles[usable])) <= min(SHORT, sizes[-1])]
    save(figure_7(panel.take(short), options.updates, options.seed), options.output / "figure_7.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="numbers of loci")
    parser.add_argument("--updates", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", action="store_true", help="keep the runs that FOLDER already holds")
    try:
        draw_all(parser.parse_args())
    except ldjax.InputError as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
