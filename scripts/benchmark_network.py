"""Score, time and memory of `ldjax network` beside pyAgrum, and its blocks beside Haploview's.

    python scripts/benchmark_network.py DATA [segments] [chromosome] [seams] [blocks]

DATA holds segments/{enm010,enr131,enr321}.vcf.gz, panels/eur{,1k}_{train,test}.vcf.gz and
peers/haploview/*.SPINEblocks. ldjax is timed as a whole process, pyAgrum for its search alone.
A first run starts with no compiled code.
"""

import argparse
import os
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from measure import Report, Run, ldjax_command, run_warm

import ldjax
from ldjax.genome.alternation import MARGINS, spans
from ldjax.ld.pairs import d_prime
from ldjax.model.graphs import ancestral_order, parent_lists
from ldjax.network.seams import margin
from ldjax.network.search import REACH
from ldjax.network.strengths import score_networks
from ldjax.panel import Panel

SEGMENTS = "enm010", "enr131", "enr321"
PAPER_CONFIG = Path(__file__).parents[1] / "configs" / "network-k2ga.toml"
PAPER_ORDERINGS = 20 + 300 * 20
TIMED_ORDERINGS = 40


def time_network(scratch: Path, repeats: int, *arguments: object) -> tuple[Run, Run]:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(dir=scratch)
    return run_warm(ldjax_command("network", *arguments), repeats)


def read(path: Path) -> Panel:
    return ldjax.read_genotypes(path).to_panel()


def pyagrum_search(panel: Panel, scratch: Path, choices: list[tuple]) -> tuple[float, float]:
    """The best score and the mean seconds of some searches, each a method of BNLearner and its arguments."""
    import pyagrum

    n, table = len(panel.loci), scratch / "haplotypes.csv"
    np.savetxt(table, panel.alleles.T, "a%d", ",", header=",".join(f"v{v}" for v in range(n)), comments="")
    learner = pyagrum.BNLearner(str(table))
    learner.useScoreBDeu()
    learner.useNoPrior()
    dags, seconds = np.full((len(choices), n, n), -1), 0.0
    for dag, (method, *arguments) in zip(dags, choices, strict=True):
        getattr(learner, method)(*arguments)
        start = time.perf_counter()
        found = learner.learnDAG()
        seconds += time.perf_counter() - start
        for v in range(n):
            dag[v, : len(found.parents(v))] = list(found.parents(v))
    return score_networks(panel, dags, 1.0)[0].sum(1).max(), seconds / len(choices)


def segments(data: Path, scratch: Path, repeats: int) -> None:
    report = Report("Segment", "Search", "BDe", "Seconds", "First run", "Against the K2 rate")
    rng, model = np.random.default_rng(0), scratch / "model.h5"
    for name in SEGMENTS:
        panel = read(path := data / "segments" / f"{name}.vcf.gz")
        orderings = [("useK2", rng.permutation(len(panel.loci)).tolist()) for _ in range(TIMED_ORDERINGS)]
        yardstick = PAPER_ORDERINGS * pyagrum_search(panel, scratch, orderings)[1]
        report.row(name, f"pyAgrum K2, rate x {PAPER_ORDERINGS:,}", "", f"{yardstick:.1f}", "", "")
        for label, method in (
            ("hill climbing", "useGreedyHillClimbing"),
            ("tabu", "useLocalSearchWithTabuList"),
        ):
            score, seconds = pyagrum_search(panel, scratch, [(method,)])
            report.row(name, f"pyAgrum {label}", f"{score:.4f}", f"{seconds:.2f}", "", "")
        for label, options in ("k2ga", ["--config", PAPER_CONFIG, "--maf", 0]), ("default", []):
            first, warm = time_network(scratch, repeats, path, "-o", model, *options)
            figures = f"{ldjax.info(model)['score']:.4f}", f"{warm.seconds:.2f}", f"{first.seconds:.1f}"
            report.row(name, f"ldjax {label}", *figures, f"{yardstick / warm.seconds:.0f} x")


def chromosome(data: Path, scratch: Path, repeats: int) -> None:
    report = Report("Panel", "Loci", "BDe", "Held-out log-likelihood", "Seconds", "First run", "Peak MB")
    model = scratch / "model.h5"
    for name in "eur1k", "eur":
        train, test = (data / "panels" / f"{name}_{half}.vcf.gz" for half in ("train", "test"))
        first, warm = time_network(scratch, 1, train, "-o", model)
        info, held_out = ldjax.info(model), ldjax.score(model, test).mean_log_likelihood
        figures = f"{info['score']:,.0f}", f"{held_out:.1f}", f"{warm.seconds:.1f}", f"{first.seconds:.1f}"
        report.row(name, f"{info['loci']:,}", *figures, f"{max(first.peak_mb, warm.peak_mb):.0f}")


def seams(data: Path, scratch: Path, repeats: int) -> None:
    """The loci that two of the shortest windows share, against the same loci in one window."""
    report = Report("Windows", "BDe", "BDe a shared locus", "Edges over a shared locus", "Farthest ancestor")
    panel, least = read(data / "panels" / "eur_train.vcf.gz"), MARGINS * margin(REACH)
    n = len(panel.loci)
    windows = spans(n, least, margin(REACH))
    shared = np.concatenate([np.arange(right.start, left.stop) for left, right in pairwise(windows)])
    for count, window in (1, n), (len(windows), least):
        model = ldjax.fit_network(panel, window=window)
        scores = score_networks(panel, model.best.parents[None], 1.0)[0][0]
        low, high = np.sort(model.best.edges).T
        crossing = np.cumsum(np.bincount(low, minlength=n) - np.bincount(high, minlength=n))
        parents, farthest = parent_lists(model.best.parents), np.arange(n)
        for v in ancestral_order(parents, range(n)):
            farthest[v] = farthest[parents[v]].max(initial=v)
        means = f"{scores[shared].mean():.3f}", f"{crossing[shared].mean():.1f}"
        report.row(count, f"{model.score:,.0f}", *means, (farthest - np.arange(n)).max())


def blocks(data: Path, scratch: Path, repeats: int) -> None:
    report = Report(
        "Data",
        "Rule",
        "Blocks",
        "Loci in them",
        "Mean size",
        "Median",
        "Largest",
        "D' by block",
        "D' by pair",
    )
    paths = {"eur1k": data / "panels" / "eur1k_train.vcf.gz"}
    for name, path in (paths | {name: data / "segments" / f"{name}.vcf.gz" for name in SEGMENTS}).items():
        panel, model = read(path), ldjax.fit_network(path)
        lines = (data / "peers" / "haploview" / f"{name}.SPINEblocks").read_text().splitlines()
        spine = [np.array(line.split(":")[1].split(), int) - 1 for line in lines if line.startswith("BLOCK")]
        for rule, found in (
            ("Haploview's spine", spine),
            ("network", ldjax.blocks(model, rule="network").members),
            ("network, --prune 0.5", ldjax.blocks(model, rule="network", prune=0.5).members),
        ):
            sizes = np.array([len(block) for block in found])
            pairs = [d_prime(*[panel.alleles[block]] * 2)[np.triu_indices(len(block), 1)] for block in found]
            means = np.mean([each.mean() for each in pairs]), np.concatenate(pairs).mean()
            spread = f"{sizes.mean():.1f}", f"{np.median(sizes):g}", sizes.max()
            report.row(name, rule, len(found), sizes.sum(), *spread, *(f"{mean:.3f}" for mean in means))


def main() -> None:
    parts = {part.__name__: part for part in (segments, chromosome, seams, blocks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--repeats", type=int, default=3, help="timed runs on a segment, after the first")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts:
            parts[name](arguments.data, Path(scratch), arguments.repeats)
            print()


if __name__ == "__main__":
    main()
