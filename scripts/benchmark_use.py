"""Accuracy and time of scoring, imputing, phasing and simulating, beside Beagle and bcftools.

    python scripts/benchmark_use.py PANELS [--rows likelihood impute ...] [--sets eur1k eur] [--keep FOLDER]

PANELS holds eur1k, eur, kg10k and seq, each as _train.vcf.gz and _test.vcf.gz, and seq_array.vcf.gz;
maps/chr20.plink.map lies beside it. docs/benchmarks.md describes them
and the measures. Times are of the whole process, with compiled code cached.
"""

import argparse
import json
import logging
import shutil
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from cyvcf2 import VCF
from measure import Report, Run, ldjax_command, run, run_warm

import ldjax
from ldjax.inference.dosages import impute
from ldjax.inference.frequencies import commonest
from ldjax.inference.likelihood import log_likelihood
from ldjax.io.vcf.writer import write_genotypes
from ldjax.panel import Genotypes
from ldjax.panel.matching.links import match
from ldjax.panel.variants.locus_map import LociInMemory
from ldjax.runtime.devices import cores
from ldjax.runtime.windows import overlapping

EFFORTS = "default", "thorough"
TYPED_EVERY = 5
LEAST_LOG_LIKELIHOOD = {("eur1k", "default"): -60, ("eur1k", "thorough"): -54, ("kg10k", "thorough"): -380}
FITGMLD_SECONDS = 160
"""Its time to phase eur1k_train on one core of an AMD EPYC, with a switch error of 3.10%."""
ONE_WINDOW, SMALL_WINDOW, NEAR_SEAM, SEAM_PEOPLE, REGION_LOCI = 10**6, 1000, 50, 200, 50
FREQUENCY_BINS = 0, 0.005, 0.01, 0.05, 0.5


class Benchmark:
    def __init__(self, panels: Path, sets: list[str], repeats: int, folder: Path):
        self.panels, self.repeats, self.folder = panels, repeats, folder
        self.sets, self.real_people = sets, [name for name in sets if name != "kg10k"]
        self.long = [name for name in sets if name != "eur1k"]
        self.out = folder / "out.vcf.gz"
        self.report = Report("Run", "Result", "Seconds", "Peak MB", "Target", "Met")

    def likelihood(self) -> None:
        for name in self.sets:
            for effort in EFFORTS:
                measured = self.ldjax("score", self.model(name, effort), self.panel(name, "test"), "--json")
                mean = json.loads(measured.stdout)["mean_log_likelihood"]
                least = LEAST_LOG_LIKELIHOOD.get((name, effort))
                target = (f"above {least}", mean > least) if least else ()
                self.show(f"{name}: score, {effort}", f"{mean:.1f} nats", measured, *target)

    def impute(self) -> None:
        for name in self.real_people:
            truth = ldjax.read_genotypes(self.panel(name, "test"))
            typed = self.typed(truth)
            measured = self.beagle(gt=typed, ref=self.panel(name, "train"))
            peer = imputation_r2(truth, self.out)
            self.show(f"{name}: impute, Beagle", f"r2 {peer:.3f}", measured)
            for effort, least in zip(EFFORTS, (0.9, peer), strict=True):
                measured = self.ldjax("impute", self.model(name, effort), typed, "-o", self.out)
                r2 = imputation_r2(truth, self.out)
                target = (f"above {least:.3f}", r2 > least) if name == "eur1k" else ()
                self.show(f"{name}: impute, {effort}", f"r2 {r2:.3f}", measured, *target)

    def sequence(self) -> None:
        """A sequenced panel, and an array."""
        panel, typed = self.panel("seq", "train"), self.panel("seq", "array")
        truth, frequency = ldjax.read_genotypes(self.panel("seq", "test")), frequencies(panel)
        measured = self.beagle(gt=typed, ref=panel, map=self.panels.parent / "maps" / "chr20.plink.map")
        self.show("seq: impute, Beagle with the map", by_frequency(truth, frequency, self.out), measured)
        measured = self.ldjax("impute", self.model("seq", "default"), typed, "-o", self.out)
        self.show("seq: impute, default", by_frequency(truth, frequency, self.out), measured)

    def many(self) -> None:
        typed = self.typed(mosaics(ldjax.read_genotypes(self.panel("eur", "test")), 5000))
        peer = self.beagle(gt=typed, ref=self.panel("eur", "train"))
        self.show("eur: impute 5,000 people, Beagle", "", peer)
        measured = self.ldjax("impute", self.model("eur", "default"), typed, "-o", self.out)
        share = measured.seconds / peer.seconds
        self.show(
            "eur: impute 5,000 people, default", f"{share:.2f} x Beagle", measured, "0.5 x", share <= 0.5
        )

    def phase(self) -> None:
        for name in self.real_people:
            truth = ldjax.read_genotypes(self.panel(name, "test"))
            given = self.unphased(truth)
            self.switches(
                f"{name}: phase, Beagle", truth, self.beagle(gt=given, ref=self.panel(name, "train"))
            )
            for effort in EFFORTS:
                measured = self.ldjax("phase", given, "--model", self.model(name, effort), "-o", self.out)
                most = 1.7 if (name, effort) == ("eur1k", "thorough") else None
                self.switches(f"{name}: phase, {effort}", truth, measured, most)

    def cohort(self) -> None:
        for name in self.real_people:
            truth = ldjax.read_genotypes(self.panel(name, "train"))
            given = self.unphased(truth)
            self.switches(f"{name}: phase alone, Beagle", truth, self.beagle(gt=given))
            limits = (2, FITGMLD_SECONDS / 10) if name == "eur1k" else ()
            self.switches(f"{name}: phase alone", truth, self.ldjax("phase", given, "-o", self.out), *limits)

    def simulate(self) -> None:
        path = self.model("eur", "default")
        measured = self.ldjax("simulate", path, "-n", 10_000, "-o", self.out)
        peer = run(["bcftools", "view", "-Oz", "-o", self.folder / "again.vcf.gz", self.out])
        self.show("eur: recompress 10,000 people, bcftools", "", peer)
        share = measured.seconds / peer.seconds
        self.show("eur: simulate 10,000 people", f"{share:.2f} x bcftools", measured, "under 2 x", share < 2)

    def seams(self) -> None:
        """Many small windows, with the usual flanks, against one."""
        for name in self.long:
            model, truth = self.model(name, "default"), ldjax.read_genotypes(self.panel(name, "test"))
            truth = truth.take_people(slice(SEAM_PEOPLE))
            typed = truth.take(slice(None, None, TYPED_EVERY))
            one, many = (
                ldjax.impute(model, typed, window=size).dosage for size in (ONE_WINDOW, SMALL_WINDOW)
            )
            self.show(f"{name}: dosages", f"differ by at most {np.abs(one - many).max():.1e}", None)
            seams = [window.start for window in overlapping(len(one), SMALL_WINDOW, 0)[1:]]
            near = np.abs(np.arange(len(one))[:, None] - seams).min(axis=1) < NEAR_SEAM
            both = " and ".join(f"{dosage_r2(truth, dosage, near):.4f}" for dosage in (many, one))
            self.show(f"{name}: r2 near seams, and there in one window", both, None)
            one, many = (
                ldjax.score(model, typed, window=n).log_likelihood for n in (ONE_WINDOW, SMALL_WINDOW)
            )
            self.show(f"{name}: scores", f"differ by at most {np.abs(one - many).max():.1e} nats", None)

    def phase_seams(self) -> None:
        for name in self.long:
            truth = ldjax.read_genotypes(self.panel(name, "test")).take_people(slice(SEAM_PEOPLE))
            seams = [window.start for window in overlapping(len(truth.loci), SMALL_WINDOW, 0)[1:]]
            for how, options in (
                ("model", {"model": self.model(name, "default")}),
                ("alone", {"effort": "fast"}),
            ):
                for size in SMALL_WINDOW, ONE_WINDOW:
                    wrong, at = switches(
                        truth, ldjax.phase(self.unphased(truth), window=size, **options), seams
                    )
                    result = f"{wrong[at].sum()} of {at.sum():,} at seams, {wrong[~at].mean():.2%} elsewhere"
                    self.show(f"{name}: switches, {how}, window {size:,}", result, None)

    def regions(self) -> None:
        """Short regions, each from its own part of the model, against the whole model."""
        for name in self.long:
            path = self.model(name, "default")
            model, typed = ldjax.load_model(path), ldjax.read_genotypes(self.panel(name, "test"))
            typed = typed.take_people(slice(16)).take(slice(None, None, TYPED_EVERY))
            loci, drawn, worst = model.loci, ldjax.simulate(model, 500), np.zeros(4)
            for start in np.linspace(0, len(loci) - REGION_LOCI, 6).astype(int):
                first, last = loci.position[[start, start + REGION_LOCI - 1]]
                region = f"{loci.contig_names[0]}:{first}-{last}"
                index = np.arange(len(loci))[LociInMemory(loci).around(region)]
                given = match(ldjax.read_genotypes(typed, region=region), loci).genotypes
                gaps = (
                    ldjax.freq(path, region=region).frequency - commonest(model, index, 20).frequency,
                    ldjax.impute(path, typed, region=region).dosage - impute(model, given).dosage[index],
                    ldjax.score(path, typed, region=region).log_likelihood - log_likelihood(model, given),
                    (ldjax.simulate(path, 500, region=region) != drawn[:, index]).mean(),
                )
                worst = np.maximum(worst, [np.abs(gap).max() for gap in gaps])
            for what, gap in zip(
                ("frequency", "dosage", "score", "share of drawn alleles"), worst, strict=True
            ):
                self.show(f"{name}: {what} in a region", f"differs by at most {gap:.1e}", None)

    def panel(self, name: str, half: str) -> Path:
        return self.panels / f"{name}_{half}.vcf.gz"

    def model(self, name: str, effort: str) -> Path:
        path = self.folder / f"{name}_{effort}.h5"
        if not path.exists():
            run(ldjax_command("fit", self.panel(name, "train"), "-o", path, "--effort", effort))
        return path

    def typed(self, truth: Genotypes) -> Path:
        write_genotypes(path := self.folder / "typed.vcf.gz", truth.take(slice(None, None, TYPED_EVERY)))
        return path

    def unphased(self, truth: Genotypes) -> Path:
        hidden = replace(truth, calls=np.sort(truth.calls), phased=np.zeros_like(truth.phased))
        write_genotypes(path := self.folder / "unphased.vcf.gz", hidden)
        return path

    def ldjax(self, *arguments: object) -> Run:
        return run_warm(ldjax_command(*arguments), self.repeats)[1]

    def beagle(self, **files: Path) -> Run:
        named = (f"{name}={path}" for name, path in files.items())
        return run(["beagle", *named, f"out={self.folder / 'out'}", f"nthreads={cores()}"])

    def switches(
        self, name: str, truth: Genotypes, measured: Run, most: float | None = None, seconds: float = np.inf
    ) -> None:
        error = 100 * switch_error(truth, ldjax.read_genotypes(self.out))
        text = f"under {most}%" + (f" and {seconds:g} s" if seconds < np.inf else "")
        target = (text, error < most and measured.seconds < seconds) if most else ()
        self.show(name, f"{error:.2f}% switches", measured, *target)

    def show(
        self, name: str, result: str, measured: Run | None, target: str = "", met: bool | None = None
    ) -> None:
        cost = (f"{measured.seconds:.1f}", f"{measured.peak_mb:,.0f}") if measured else ("", "")
        self.report.row(name, result, *cost, target, "" if met is None else "yes" if met else "NO")


def imputation_r2(truth: Genotypes, path: Path) -> float:
    return dosage_r2(truth, np.array([record.format("DS")[:, 0] for record in VCF(path)]))


def frequencies(path: Path) -> np.ndarray:
    return (ldjax.read_genotypes(path).calls > 0).mean(axis=(1, 2))


def by_frequency(truth: Genotypes, frequency: np.ndarray, path: Path) -> str:
    """In each bin of the panel's MAF: the pooled r2 of the minor allele's dosage at the untyped sites.

    Then, over those that vary in truth, the mean of each site's own r2, and the mean DR2 that estimates it.
    """
    index = {site: row for row, site in enumerate(zip(truth.loci.position, truth.loci.alleles, strict=True))}
    found = [
        (index[record.POS, (record.REF, *record.ALT)], record.INFO["DR2"], record.format("DS")[:, 0].copy())
        for record in VCF(path)
        if record.INFO.get("IMP")
    ]
    rows, stated, dosage = map(np.array, zip(*found, strict=True))
    true, flipped = truth.calls[rows].sum(axis=2), frequency[rows, None] > 0.5
    true, dosage = np.where(flipped, 2 - true, true), np.where(flipped, 2 - dosage, dosage)
    maf, own, cells = np.minimum(frequency, 1 - frequency)[rows].round(9), row_r2(true, dosage), []
    for low, high in pairwise(FREQUENCY_BINS):
        inside = (maf > low) & (maf <= high)
        pooled, varies = row_r2(true[inside].ravel(), dosage[inside].ravel()), inside & (true.std(axis=1) > 0)
        cells.append(f"{pooled:.3f} ({own[varies].mean():.2f}, DR2 {stated[varies].mean():.2f})")
    return "; ".join(cells)


def row_r2(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis. A row that does not vary gives 0."""
    a, b = (x - x.mean(axis=-1, keepdims=True, dtype=float) for x in (a, b))
    return (a * b).sum(axis=-1) ** 2 / np.maximum((a * a).sum(axis=-1) * (b * b).sum(axis=-1), 1e-12)


def dosage_r2(truth: Genotypes, dosage: np.ndarray, among: np.ndarray | bool = True) -> float:
    """The mean over untyped SNPs that vary in truth. A dosage that does not vary counts as 0."""
    untyped = (np.arange(len(truth.loci)) % TYPED_EVERY > 0) & (truth.calls.sum(axis=2).std(axis=1) > 0)
    return row_r2(truth.calls.sum(axis=2)[untyped & among], dosage[untyped & among]).mean()


def switch_error(truth: Genotypes, phased: Genotypes) -> float:
    """The share of pairs of consecutive heterozygous sites whose relative phase is wrong."""
    return switches(truth, phased, [])[0].mean()


def switches(truth: Genotypes, phased: Genotypes, seams: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of consecutive heterozygous sites: whether it is wrong, and whether it spans a seam."""
    person, locus = np.nonzero((truth.calls[:, :, 0] != truth.calls[:, :, 1]).T)
    pairs = np.diff(person) == 0
    wrong = np.diff(truth.calls[locus, person, 0] != phased.calls[locus, person, 0])
    return wrong[pairs], np.diff(np.searchsorted(seams, locus, "right"))[pairs] > 0


def mosaics(source: Genotypes, people: int) -> Genotypes:
    """New people, each haplotype copying stretches of the source's that average 500 loci."""
    rng, haplotypes = np.random.default_rng(0), source.to_panel().alleles
    copied, rows = rng.integers(haplotypes.shape[1], size=2 * people), []
    for alleles in haplotypes:
        moves = rng.random(len(copied)) < 1 / 500
        copied[moves] = rng.integers(len(alleles), size=moves.sum())
        rows.append(alleles[copied].reshape(people, 2))
    samples = tuple(f"mosaic{person}" for person in range(people))
    return Genotypes(source.loci, samples, np.array(rows), np.ones((len(rows), people), bool))


ROWS = {
    "likelihood": "",
    "impute": "beagle",
    "sequence": "beagle",
    "many": "beagle",
    "phase": "beagle",
    "cohort": "beagle",
    "simulate": "bcftools",
    "seams": "",
    "phase_seams": "",
    "regions": "",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panels", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument(
        "--sets", nargs="+", choices=["eur1k", "eur", "kg10k"], default=["eur1k", "eur", "kg10k"]
    )
    parser.add_argument("--repeats", type=int, default=1, help="timed runs of each row, after the first")
    parser.add_argument("--keep", type=Path, help="a folder in which fitted models are kept for later runs")
    options = parser.parse_args()
    logging.getLogger("ldjax").setLevel(logging.ERROR)
    for peer in {ROWS[row] for row in options.rows} - {""}:
        if not shutil.which(peer):
            parser.error(f"{peer} is not installed")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        benchmark = Benchmark(options.panels, options.sets, options.repeats, folder)
        for row in options.rows:
            getattr(benchmark, row)()


if __name__ == "__main__":
    main()
