"""Speed and mixing of the samplers, and values and times of the exact constrained search.

    python scripts/benchmark_mixing.py PANELS [--rows rates scaling mixing exact values]

PANELS holds eur_train, eur1k_train, ceu20k and kg10k_train as .vcf.gz; docs/benchmarks.md describes them.
Compilation is left out of all times.
"""

import argparse
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from measure import Report

import ldjax
from ldjax.diagnostics.convergence import CLASSES
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.markov.samplers import build_sampler
from ldjax.markov.search import search
from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.runtime.devices import cores
from ldjax.tasks.study.run import paced

# Proposals a second of Thomas's Java, on one core of an AMD EPYC, in the order of CLASSES.
JAVA = {"eur1k_train": (118_000, 4_000, 45_000), "eur_train": (68_000, 4_000, 14_000)}
TIMES_JAVA = {"eur1k_train": 5, "eur_train": 10}
CHAINS_A_CORE = {"decomposable": 16, "interval": 64, "constrained": 64}
SAME_COST = 1.25
TIMES_PAPER = 10
REGION = 100
# By panel, reach and largest clique; from an independent program.
EXACT = {
    ("eur1k_train", 2, 4): -81_669.688,
    ("eur1k_train", 4, 5): -68_850.886,
    ("eur1k_train", 6, 6): -65_541.696,
    ("eur1k_train", 8, 6): -64_341.760,
    ("eur1k_train", 10, 6): -63_594.074,
    ("eur_train", 4, 5): -396_635.825,
    ("eur_train", 6, 6): -378_195.766,
    ("ceu20k", 4, 5): -404_975.231,
    ("ceu20k", 6, 6): -399_136.280,
    ("kg10k_train", 4, 5): -2_871_488.458,
}
EXACT_SECONDS = 6


@cache
def read(panels: Path, name: str, loci: int | None = None) -> Panel:
    if loci is not None:
        return read(panels, name).take(np.arange(loci))
    return ldjax.read_genotypes(panels / f"{name}.vcf.gz").to_panel()


def met(holds: bool) -> str:
    return "yes" if holds else "NO"


def rate(options: argparse.Namespace, panel: Panel, graph: str) -> tuple[float, int, int]:
    """Proposals a second and core from the empty graph, the chains, and how far each got in the time."""
    chains, thin = (options.chains_a_core or CHAINS_A_CORE[graph]) * cores(), min(options.proposals, 10_000)
    kernel, steps = paced(build_sampler(f"{graph}-paper", panel, SamplerSettings()), thin)
    run, seconds, proposals = ldjax.Chains(kernel, chains), 0.0, 0
    began = time.perf_counter()
    while proposals < chains * options.proposals and seconds < options.rate_seconds:
        proposals += int(run.advance(int(steps)).proposals.sum())
        seconds = time.perf_counter() - began
    return proposals / seconds / cores(), chains, proposals // chains


def rates(options: argparse.Namespace) -> None:
    report = Report(
        "Panel", "Sampler", "Chains", "Proposals a chain", "A second and core", "x Java", "Target", "Met"
    )
    for name, reference in JAVA.items():
        for graph, java in zip(CLASSES, reference, strict=True):
            speed, chains, length = rate(options, read(options.panels, name), graph)
            figures = chains, f"{length:,}", f"{speed:,.0f}", f"{speed / java:.1f}", TIMES_JAVA[name]
            report.row(name, f"{graph}-paper", *figures, met(speed >= TIMES_JAVA[name] * java))


def scaling(options: argparse.Namespace) -> None:
    report = Report(
        "Loci of ceu20k", "Chains", "Proposals a chain", "Core ns a constrained proposal", "Target", "Met"
    )
    small = None
    for loci in 200, 20_000:
        speed, chains, length = rate(options, read(options.panels, "ceu20k", loci), "constrained")
        judged = ("", "")
        if small:
            judged = (
                f"{small / speed:.2f} x the cost at 200, at most {SAME_COST}",
                met(small / speed <= SAME_COST),
            )
        report.row(f"{loci:,}", chains, f"{length:,}", f"{1e9 / speed:,.0f}", *judged)
        small = speed


def mixing(options: argparse.Namespace) -> None:
    """Four chains of each sampler for the same time, on the first loci of eur1k_train."""
    report = Report("Temperature", "Sampler", "Final gap", "R-hat", "ESS a second", "Verdict", "Gain", "Met")
    panel = read(options.panels, "eur1k_train", REGION)
    for temperature, graph in product(options.temperatures, options.classes):
        study = ldjax.mixing(
            panel, samplers=graph, seconds=options.seconds, draws=4000, temperature=temperature
        )
        paper, ours = (study.summary["samplers"][f"{graph}-{moves}"] for moves in ("paper", "ldjax"))
        for moves, run, judged in ("paper", paper, ("", "")), ("ldjax", ours, compare(ours, paper)):
            rhat = "" if run["rhat"] is None else f"{run['rhat']:.3f}"
            speed = (
                ""
                if run["ess"] is None
                else f"{'at least ' * run['ess_is_lower_bound']}{run['ess_per_second']:,.1f}"
            )
            report.row(
                f"{temperature:g}",
                f"{graph}-{moves}",
                f"{run['final_gap']:,.0f}",
                rhat,
                speed,
                run["verdict"],
                *judged,
            )


def compare(ours: dict, paper: dict) -> tuple[str, str]:
    """Effective sizes are compared only where both scores have converged."""
    if ours["ess"] is None:
        return "neither converges" if paper["ess"] is None else "only the paper's converges", met(False)
    if paper["ess"] is None:
        return "only this converges" + " in score" * (ours["verdict"] != "converged"), met(True)
    gain = ours["ess_per_second"] / paper["ess_per_second"]
    return f"{gain:.1f} x, at least {TIMES_PAPER}", met(
        gain >= TIMES_PAPER and not paper["ess_is_lower_bound"]
    )


def exact_score(panel: Panel, reach: int, clique: int) -> float:
    return search(panel, Settings("constrained", "exact", reach=reach, max_clique=clique)).score


def values(options: argparse.Namespace) -> None:
    report = Report("Panel", "Reach", "Largest clique", "Exact score", "Expected", "Within 0.01")
    for (name, reach, clique), expected in EXACT.items():
        score = exact_score(read(options.panels, name), reach, clique)
        report.row(
            name, reach, clique, f"{score:,.3f}", f"{expected:,.3f}", met(abs(score - expected) <= 0.01)
        )


def exact(options: argparse.Namespace) -> None:
    panel, seconds = read(options.panels, "eur_train"), []
    for _ in range(2):
        start = time.perf_counter()
        exact_score(panel, 6, 6)
        seconds.append(time.perf_counter() - start)
    report = Report("Exact search", "Cores", "Seconds", "With compilation", "Target", "Met")
    first, warm = seconds
    judged = f"under {EXACT_SECONDS} s on 2 cores", met(warm < EXACT_SECONDS)
    report.row("eur_train, reach 6, cliques of 6", cores(), f"{warm:.1f}", f"{first:.1f}", *judged)


def main() -> None:
    rows = {row.__name__: row for row in (rates, scaling, mixing, exact, values)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panels", type=Path)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--proposals", type=int, default=1_000_000, help="rates, scaling: a chain's length")
    parser.add_argument(
        "--rate-seconds", type=float, default=60, help="rates, scaling: stop a run after this"
    )
    parser.add_argument(
        "--chains-a-core", type=int, help="rates, scaling: by default, a number for each class"
    )
    parser.add_argument("--seconds", type=float, default=20, help="mixing: the time of each sampler")
    parser.add_argument("--temperatures", nargs="+", type=float, default=[1, 10, 30, 100], help="mixing")
    parser.add_argument("--classes", nargs="+", choices=CLASSES, default=CLASSES, help="mixing")
    options = parser.parse_args()
    for name in options.rows:
        rows[name](options)
        print()


if __name__ == "__main__":
    main()
