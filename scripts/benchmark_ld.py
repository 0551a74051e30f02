"""Time of `ldjax blocks` and `ldjax plot` beside their peers, and held-out accuracy of tags.

    python scripts/benchmark_ld.py DATA [plink] [haploview] [figure] [tags]

DATA holds panels/{ceu_chr1,eur_train,eur1k_train,eur1k_test}.vcf.gz. Times are of whole processes.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from measure import Report, ldjax_command, run, run_warm

import ldjax
from ldjax.ld.tags_model import imputation_r2

HAPLOVIEW_SECONDS = 24
"""A reference figure, for when its jar is not given."""


def plink(panels: Path, scratch: Path, options: argparse.Namespace) -> None:
    report = Report("Panel", "Blocks", "Same files", "PLINK s", "ldjax s", "First run", "Peak MB")
    for name in "eur_train", "ceu_chr1":
        path, ours, theirs = panels / f"{name}.vcf.gz", scratch / "ours", scratch / "theirs"
        peer = run(["plink1.9", "--vcf", path, "--blocks", "no-pheno-req", "--memory", 2000, "--out", theirs])
        command = ldjax_command("blocks", path, "--ignore-phase", "--max-kb", 200, "-o", ours)
        first, warm = run_warm(command, options.repeats)
        a, b = ([p.with_suffix(s).read_text() for s in (".blocks.det", ".blocks")] for p in (ours, theirs))
        times = (f"{each.seconds:.1f}" for each in (peer, warm, first))
        report.row(name, len(a[1].splitlines()), a == b, *times, f"{warm.peak_mb:.0f}")


def haploview(panels: Path, scratch: Path, options: argparse.Namespace) -> None:
    report, path, total = Report("eur1k_train", "Seconds"), panels / "eur1k_train.vcf.gz", 0.0
    for rule in "gabriel", "spine", "four-gamete":
        _, warm = run_warm(
            ldjax_command("blocks", path, "--rule", rule, "-o", scratch / rule), options.repeats
        )
        total += warm.seconds
        report.row(rule, f"{warm.seconds:.2f}")
    report.row("all three", f"{total:.2f}")
    if options.haploview_jar is None:
        report.row("Haploview (reference figure)", HAPLOVIEW_SECONDS)
        return
    panel, haps, info = ldjax.read_genotypes(path).to_panel(), scratch / "in.haps", scratch / "in.info"
    rows = enumerate((panel.alleles.T + 1).tolist())
    haps.write_text("".join(f"f{h // 2} p{h // 2} {' '.join(map(str, row))}\n" for h, row in rows))
    info.write_text("".join(map("{} {}\n".format, panel.loci.labels, panel.loci.position, strict=True)))
    flags = "-nogui", "-skipcheck", "-dprime", "-blockoutput", "ALL", "-haps", haps, "-info", info
    report.row("Haploview", f"{run(['java', '-jar', options.haploview_jar, *flags]).seconds:.1f}")


def figure(panels: Path, scratch: Path, options: argparse.Namespace) -> None:
    report, path = Report("Loci", "Format", "Seconds"), panels / "eur_train.vcf.gz"
    loci = ldjax.read_genotypes(path).loci
    for count, suffix in (200, "png"), (200, "pdf"), (2000, "png"):
        region = f"{loci.contig_names[0]}:1-{loci.position[count - 1]}"
        command = ldjax_command("plot", path, "--region", region, "-o", scratch / f"figure.{suffix}")
        report.row(count, suffix, f"{run_warm(command, options.repeats)[1].seconds:.1f}")


def tags(panels: Path, scratch: Path, options: argparse.Namespace) -> None:
    """Mean r2 of the test people's untyped loci, imputed by one model from each set of tags."""
    train, test = (ldjax.read_genotypes(panels / f"eur1k_{half}.vcf.gz") for half in ("train", "test"))
    model, n = ldjax.fit(train), len(train.loci)

    def accuracy(chosen: np.ndarray) -> str:
        taken = np.isin(np.arange(n), chosen)
        return f"{np.nanmean(imputation_r2(model, test, taken)[~taken]):.3f}"

    report = Report("Tags", "Evenly spaced", "Pairwise, r2 0.8", "Pairwise, r2 0.5", "By the model")
    for budget in 25, 50, 100, len(ldjax.tags(train).tags):
        sets = [ldjax.tags(train, budget=budget, r2=r2).tags for r2 in (0.8, 0.5)]
        sets = [
            np.linspace(0, n - 1, budget).round(),
            *sets,
            ldjax.tags(model, method="model", budget=budget).tags,
        ]
        report.row(budget, *(accuracy(s) + f" ({len(s)} tags)" * (len(s) < budget) for s in sets))
    chosen = ldjax.tags(model, method="model").tags
    report.row("to r2 0.8", "", "", "", f"{accuracy(chosen)} ({len(chosen)} tags)")


def main() -> None:
    parts = {part.__name__: part for part in (plink, haploview, figure, tags)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--repeats", type=int, default=3, help="timed runs after the first")
    parser.add_argument("--haploview-jar", type=Path)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(scratch, "cache"))
            parts[name](options.data / "panels", Path(scratch), options)
        print()


if __name__ == "__main__":
    main()
