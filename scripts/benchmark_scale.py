"""How the time and peak memory of `ldjax fit` grow with the panel, and what its windows cost in score.

    python scripts/benchmark_scale.py PANELS SIMULATED [--rows chromosome seams loci haplotypes]

PANELS holds ceu20k, ceu_chr1 and eur_train as .vcf.gz; docs/benchmarks.md describes them. Panels from msprime
are made in the folder SIMULATED, and used again if they are there. Times are of the whole process, after
a run on the smallest panel of each series has compiled the code that it needs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measure import Report, Run, ldjax_command, run
from panels import simulated_panel

import ldjax
from ldjax.scores.likelihood import graph_score

# Haplotypes and SNPs. Each panel is four times the one before.
SERIES = {
    "loci": ((1000, 62_500), (1000, 250_000), (1000, 1_000_000)),
    "haplotypes": ((6250, 5000), (25_000, 5000), (100_000, 5000)),
}
MOST_GROWTH = 4 * 1.2
"""Linear, give or take the noise of a single run."""


class Benchmark:
    def __init__(self, panels: Path, simulated: Path, model: Path):
        self.panels, self.simulated, self.model = panels, simulated, model
        self.report = Report("Run", "Score", "Seconds", "Peak MB", "Target", "Met")

    def chromosome(self) -> None:
        start, whole = (self.panels / f"{name}.vcf.gz" for name in ("ceu20k", "ceu_chr1"))
        self.fit(start)
        alone, short = self.fit(start)
        self.show("ceu20k", alone, short)
        score, long = self.fit(whole)
        ratio = long.seconds / short.seconds
        target = f"{ratio:.1f} x ceu20k, at most 10; under 2,000 MB"
        self.show("ceu_chr1", score, long, target, ratio <= 10 and long.peak_mb < 2000)

        panel, model = ldjax.read_genotypes(start).to_panel(), ldjax.load_model(self.model)
        count = len(panel.loci)
        assert np.array_equal(model.loci.position[:count], panel.loci.position)
        parents = model.best.parents[:count]
        part = graph_score(panel, np.where(parents < count, parents, -1), 0.5 * np.log(panel.num_haplotypes))
        loss = part / alone - 1
        self.show(
            "Its graph among the loci of ceu20k", part, None, f"{loss:+.2%} lost, at most 0.2%", loss < 0.002
        )

    def seams(self) -> None:
        """Windows far shorter than the default, against the spread between seeds."""
        for window in 10_000, 2048:
            for seed in range(3):
                score, measured = self.fit(
                    self.panels / "eur_train.vcf.gz", "--window", window, "--seed", seed
                )
                self.show(f"eur_train --window {window} --seed {seed}", score, measured)

    def series(self, name: str) -> None:
        paths = [simulated_panel(self.simulated, *size) for size in SERIES[name]]
        self.fit(paths[0], "--effort", "fast")
        before = None
        for (haplotypes, snps), path in zip(SERIES[name], paths, strict=True):
            score, measured = self.fit(path, "--effort", "fast")
            target, met = "under 4,000 MB", measured.peak_mb < 4000
            if before:
                target += f"; {measured.seconds / before:.1f} x the time for 4 x the size"
                met &= measured.seconds / before <= MOST_GROWTH
            self.show(f"msprime, {haplotypes:,} x {snps:,}, --effort fast", score, measured, target, met)
            before = measured.seconds

    def fit(self, path: Path, *options: object) -> tuple[float, Run]:
        measured = run(ldjax_command("fit", path, "-o", self.model, *options))
        return ldjax.info(self.model)["score"], measured

    def show(
        self, name: str, score: float, measured: Run | None, target: str = "", met: bool = False
    ) -> None:
        cost = (f"{measured.seconds:.1f}", f"{measured.peak_mb:,.0f}") if measured else ("", "")
        self.report.row(name, f"{score:,.0f}", *cost, target, target and ("yes" if met else "NO"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panels", type=Path)
    parser.add_argument("simulated", type=Path)
    rows = ["chromosome", "seams", *SERIES]
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options.panels, options.simulated, Path(folder, "model.h5"))
        for name in options.rows:
            benchmark.series(name) if name in SERIES else getattr(benchmark, name)()


if __name__ == "__main__":
    main()
