"""Score, time and peak memory of `ldjax fit`, beside FitGMLD or a PLINK yardstick.

    python scripts/benchmark_fit.py PANELS [--jar JPSGCS.jar] [--rows default fast ...]

PANELS holds eur_train, eur1k_train, ceu20k and kg10k_train as .vcf.gz; docs/benchmarks.md describes them.
Times are of the whole process, with compiled code cached. The first run starts with an empty cache.
"""

import argparse
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import Report, Run, ldjax_command, run, run_warm

import ldjax


class Row(NamedTuple):
    panel: str
    options: tuple[str, ...]
    least_score: float
    most_time: float
    of: str
    """What `most_time` multiplies: FitGMLD's time on the panel, or that of another row."""
    most_mb: float = np.inf


ROWS = {
    "default": Row("eur_train", (), -275_000, 1 / 20, "FitGMLD", most_mb=1500),
    "ceu20k": Row("ceu20k", (), -302_000, 2, "default"),
    "kg10k": Row("kg10k_train", (), -1_650_000, 5, "default"),
    "thorough": Row("eur_train", ("--effort", "thorough"), -246_000, 1, "FitGMLD"),
    "fast": Row("eur_train", ("--effort", "fast"), -312_000, 1 / 50, "FitGMLD"),
    "interval": Row("eur1k_train", ("--graph", "interval"), -50_000, 1 / 2, "FitGMLD"),
    "constrained": Row("eur1k_train", ("--graph", "constrained"), -64_500, 1 / 2, "FitGMLD"),
    "constrained-eur": Row("eur_train", ("--graph", "constrained"), -371_000, 1 / 5, "FitGMLD"),
}
# FitGMLD's time in runs of the PLINK command on eur_train, from one machine that ran both.
FITGMLD_IN_PLINKS = {"eur_train": 180, "eur1k_train": 32}


class Benchmark:
    def __init__(self, panels: Path, jar: Path | None, repeats: int, folder: Path):
        self.panels, self.jar, self.repeats, self.folder = panels, jar, repeats, folder
        self.report = Report("Run", "Score", "Seconds", "First run", "Peak MB", "Target", "Met")
        # Several rows are judged against the same run.
        for name in "row", "peer_seconds", "plink_seconds":
            setattr(self, name, cache(getattr(self, name)))

    def row(self, name: str) -> float:
        row = ROWS[name]
        reference = self.peer_seconds(row.panel) if row.of == "FitGMLD" else self.row(row.of)
        limit = row.most_time * reference
        score, first, warm = self.fit(self.panels / f"{row.panel}.vcf.gz", *row.options)
        target = f"above {row.least_score:,} in {limit:.1f} s ({row.most_time:g} x {row.of})"
        if row.most_mb < np.inf:
            target += f" and {row.most_mb:,} MB"
        met = score > row.least_score and warm.seconds <= limit and warm.peak_mb < row.most_mb
        self.show(" ".join([row.panel, *row.options]), score, warm, first, target, met)
        return warm.seconds

    def fit(self, path: Path, *options: str) -> tuple[float, Run, Run]:
        model = self.folder / "model.h5"
        os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(dir=self.folder)
        first, warm = run_warm(ldjax_command("fit", path, "-o", model, *options), self.repeats)
        del os.environ["JAX_COMPILATION_CACHE_DIR"]
        return ldjax.info(model)["score"], first, warm

    def peer_seconds(self, panel: str) -> float:
        if self.jar is None:
            plinks = FITGMLD_IN_PLINKS[panel]
            seconds = plinks * self.plink_seconds()
            self.report.row(
                f"FitGMLD on {panel}, estimated as {plinks} x PLINK", "", f"{seconds:.0f}", *[""] * 4
            )
            return seconds
        from fitgmld import run_fitgmld

        haplotypes = ldjax.read_genotypes(self.panels / f"{panel}.vcf.gz").to_panel()
        measured, score = run_fitgmld(self.jar, haplotypes, self.folder)
        self.show(f"FitGMLD on {panel}, phase known", score, measured)
        return measured.seconds

    def plink_seconds(self) -> float:
        command = ["plink1.9", "--vcf", self.panels / "eur_train.vcf.gz", "--blocks", "no-pheno-req"]
        measured = sorted(run([*command, "--threads", 1, "--out", self.folder / "plink"]) for _ in range(3))[
            1
        ]
        self.show("PLINK --blocks on eur_train", None, measured)
        return measured.seconds

    def show(
        self,
        name: str,
        score: float | None,
        warm: Run,
        first: Run | None = None,
        target: str = "",
        met: bool | None = None,
    ) -> None:
        self.report.row(
            name,
            "" if score is None else f"{score:,.0f}",
            f"{warm.seconds:.1f}",
            f"{first.seconds:.1f}" if first else "",
            f"{warm.peak_mb:,.0f}",
            target,
            {None: "", True: "yes", False: "NO"}[met],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panels", type=Path)
    parser.add_argument("--jar", type=Path, help="JPSGCS.jar; without it, plink1.9 is the yardstick")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--repeats", type=int, default=1, help="timed runs of each row, after the first")
    options = parser.parse_args()
    peer = "java" if options.jar else "plink1.9"
    if not shutil.which(peer):
        parser.error(f"{peer} is not installed")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options.panels, options.jar, options.repeats, Path(folder))
        for name in options.rows:
            benchmark.row(name)


if __name__ == "__main__":
    main()
