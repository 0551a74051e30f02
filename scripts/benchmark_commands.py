"""Time and peak memory of every command and its Python function, beside a peer or a floor.

    python scripts/benchmark_commands.py [--commands fit impute ...] [--sizes small large] [--seed N]

The inputs are simulated, which needs msprime; a new seed gives data that nothing was tuned to.

First     the whole command, with no compiled code kept
Repeat    the whole command again; the peak memory and the ratio are of this run
Python    the second call of the function in one process, with the same files
Beside    PLINK, Beagle or bcftools doing the like, if installed. Otherwise the floor: Python starts,
          imports the one library that the command cannot do without, and decompresses the input

A search must lie far above its floor, and on a small input a compiled peer is done before Python has
started. So for each size, the worst ratio to a peer and the worst to a floor are in bold.
"""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import Report, Run, ldjax_command, run, run_warm
from panels import simulated_panel

import ldjax
from ldjax.io.vcf.writer import write_genotypes


class Size(NamedTuple):
    snps: int
    people: int
    """In the panel. As many others are scored and imputed."""
    short_snps: int
    """For the commands that are meant for a region, or that would take minutes on all the SNPs."""
    segment_snps: int
    simulated_people: int


SIZES = {
    "small": Size(700, 100, 150, 30, 100),
    "large": Size(12_000, 400, 900, 60, 5_000),
    "long": Size(60_000, 400, 5_000, 60, 1_000),
}
TYPED_EVERY = 5
PHASED_PEOPLE = 50
UNTIMED = "untimed"


@dataclass
class Case:
    command: str
    inputs: list[str]
    options: dict[str, object] = field(default_factory=dict)
    """Keywords of the function, which are also the long options of the command."""
    peer: str = ""
    library: str = "jax"
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.command} {self.variant}".strip()

    @property
    def files(self) -> list[str]:
        return [*self.inputs, *([str(self.options["model"])] if "model" in self.options else [])]

    def arguments(self) -> list[object]:
        options = (f"--{name.replace('_', '-')}={value}" for name, value in self.options.items())
        return ldjax_command(self.command, *self.inputs, *options)


FUNCTIONS = {
    "ld": "pair_ld",
    "network": "fit_network",
    "network-figures": "network_figures",
    "mixing-pool": "pool_mixing",
}
CALL_TWICE = """
import time, ldjax
for _ in range(2):
    start = time.perf_counter()
    ldjax.{call}
print(time.perf_counter() - start)
"""
FLOOR = """
import os, sys, {library}
for path in filter(os.path.isfile, sys.argv[1:]):
    from isal import igzip
    with (igzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        while file.read(1 << 20):
            pass
os._exit(0)
"""


def cases(size: Size) -> list[Case]:
    panel, short, segment, model = "panel.vcf.gz", "short.vcf.gz", "segment.vcf.gz", "model.h5"
    out, table, plots = {"output": "out.vcf.gz"}, {"output": "out.tsv"}, "matplotlib.figure"
    plink = f"plink1.9 --vcf {panel} --memory 2000 --out peer"
    beagle = f"beagle out=peer nthreads={os.cpu_count()}"
    chains = {"samplers": "constrained-ldjax", "proposals": 10_000, "effort": "none"}
    pairs = f"{plink} --r2 dprime --ld-window 99999 --ld-window-kb 500 --ld-window-r2"
    return [
        Case("--help", [], library="typer"),
        Case("demo", []),
        Case("fit", [panel], {"output": model}),
        Case("baseline", [panel], {"output": "baseline.h5"}),
        Case("info", [model], library="h5py"),
        Case("export", [model], table, library="h5py"),
        Case("score", [model, "target.vcf.gz"], table, library="h5py"),
        Case("freq", [model], table | {"region": "1:1-20000"}, library="h5py"),
        Case(
            "simulate",
            [model],
            out | {"people": size.simulated_people},
            "bcftools view -Oz -o peer.vcf.gz out.vcf.gz",
        ),
        Case("impute", [model, "typed.vcf.gz"], out, f"{beagle} gt=typed.vcf.gz ref={panel}"),
        Case(
            "phase",
            ["unphased.vcf.gz"],
            out | {"model": model},
            f"{beagle} gt=unphased.vcf.gz ref={panel}",
            variant="--model",
        ),
        Case("phase", ["short-unphased.vcf.gz"], out, f"{beagle} gt=short-unphased.vcf.gz"),
        Case("ld", [panel], table | {"min_r2": 0.2}, f"{pairs} 0.2", variant="--min-r2 0.2"),
        Case("ld", [panel], table | {"format": "plink"}, f"{pairs} 0", variant="--format plink"),
        Case("blocks", [panel], {"output": "out"}, f"{plink} --blocks no-pheno-req --blocks-max-kb 500"),
        Case("tags", [panel], {"output": "out"}, f"{plink} --show-tags all --tag-kb 500"),
        Case("plot", [short], {"output": "out.png"}, library=plots),
        Case("network", [short], {"output": "network.h5"}),
        Case("pdag", ["network.h5"], table, library="h5py"),
        Case("network-figures", ["segment.h5", segment], {"output": "figures"}, library=plots),
        Case("mixing", [segment], chains | {"output": "part0"}),
        Case("mixing-pool", ["part0", "part1"], {"output": "study"}, library=plots),
        # These two only make inputs.
        Case("network", [segment], {"output": "segment.h5"}, variant=UNTIMED),
        Case("mixing", [segment], chains | {"output": "part1", "part": 1}, variant=UNTIMED),
    ]


def write_inputs(size: Size, seed: int) -> dict[str, str]:
    """Into the working folder. Gives the shape of each file, and of what the commands make from it."""
    path = simulated_panel(Path(), 4 * size.people, size.snps, seed)
    names = [f"sim{person}" for person in range(2 * size.people)]
    panel, target = (ldjax.read_genotypes(path, samples=names[half::2]) for half in (0, 1))
    unphased = replace(target, calls=np.sort(target.calls), phased=np.zeros_like(target.phased))
    files = {
        "panel": panel,
        "short": panel.take(slice(size.short_snps)),
        "segment": panel.take(slice(size.segment_snps)),
        "target": target,
        "typed": target.take(slice(None, None, TYPED_EVERY)),
        # Beagle would take minutes over all of them.
        "unphased": ldjax.read_genotypes(unphased, samples=target.samples[:PHASED_PEOPLE]),
        "short-unphased": unphased.take(slice(size.short_snps)),
    }
    for name, genotypes in files.items():
        write_genotypes(Path(f"{name}.vcf.gz"), genotypes)
    files |= {"model": panel, "network": files["short"], "part0": files["segment"]}
    return {name: f"{len(each.loci):,} x {each.num_people:,}" for name, each in files.items()}


class Row(NamedTuple):
    name: str
    shape: str
    first: Run
    repeat: Run
    function_seconds: float | None
    beside: str
    reference: Run

    @property
    def ratio(self) -> float:
        return self.repeat.seconds / self.reference.seconds

    def cells(self, worst: bool = False) -> list[str]:
        function = "" if self.function_seconds is None else f"{self.function_seconds:.2f}"
        ours = (
            f"{self.first.seconds:.2f}",
            f"{self.repeat.seconds:.2f}",
            function,
            f"{self.repeat.peak_mb:,.0f}",
        )
        theirs = self.beside, f"{self.reference.seconds:.2f}", f"{self.reference.peak_mb:,.0f}"
        ratio = f"**{self.ratio:.1f}**" if worst else f"{self.ratio:.1f}"
        return [f"`{self.name}`", self.shape, *ours, *theirs, ratio]


def measure(case: Case, shape: str, repeats: int) -> Row:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        try:
            first, repeat = run_warm(case.arguments(), repeats)
            seconds = None if case.command == "--help" else time_function(case)
        finally:
            del os.environ["JAX_COMPILATION_CACHE_DIR"]
    peer = case.peer.split()
    if peer and shutil.which(peer[0]):
        beside, command = peer[0], peer
    else:
        beside, command = "floor", [sys.executable, "-c", FLOOR.format(library=case.library), *case.files]
    reference = sorted(run(command) for _ in range(repeats))[repeats // 2]
    return Row(case.name, shape, first, repeat, seconds, beside, reference)


def time_function(case: Case) -> float:
    inputs = [case.inputs] if case.command == "mixing-pool" else case.inputs
    call = f"{FUNCTIONS.get(case.command, case.command)}(*{inputs!r}, **{case.options!r})"
    return float(run([sys.executable, "-c", CALL_TWICE.format(call=call)]).stdout.split()[-1])


def measure_size(size: Size, chosen: list[Case], seed: int, repeats: int) -> list[Row]:
    """A command that fails is reported and left out, so that the others are still measured."""
    shapes = write_inputs(size, seed)
    makers = {case.options.get("output"): case for case in cases(size)}
    rows = []
    for case in chosen:
        try:
            for name in case.files:
                if not Path(name).exists():
                    run(makers[name].arguments())
            shape = shapes[case.inputs[0].partition(".")[0]] if case.inputs else ""
            rows.append(measure(case, shape, repeats))
            print(*rows[-1].cells(), sep="  ", file=sys.stderr)
        except SystemExit as failure:
            print(failure, file=sys.stderr)
    return rows


def main() -> None:
    commands = list(dict.fromkeys(case.command.lstrip("-") for case in cases(SIZES["small"])))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commands", nargs="+", choices=commands, default=commands, metavar="COMMAND")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "large"])
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--repeats", type=int, default=1, help="the median of this many is shown")
    parser.add_argument("--keep", type=Path, help="leave the inputs and outputs here, to profile with")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    rows, worst, expected = [], [], 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sizes:
            chosen = [
                case
                for case in cases(SIZES[name])
                if case.command.lstrip("-") in options.commands and case.variant != UNTIMED
                if case.inputs or name == options.sizes[0]
            ]
            folder = Path(options.keep or scratch, f"{name}-{options.seed}")
            folder.mkdir(parents=True, exist_ok=True)
            with chdir(folder):
                measured = measure_size(SIZES[name], chosen, options.seed, options.repeats)
            rows += measured
            worst += {
                row.beside == "floor": row for row in sorted(measured, key=lambda row: row.ratio)
            }.values()
            expected += len(chosen)

    report = Report(
        "Command", "SNPs x people", "First s", "Repeat s", "Python s", "Peak MB", "Beside", "s", "MB", "Ratio"
    )
    for row in rows:
        report.row(*row.cells(row in worst))
    if len(rows) < expected:
        sys.exit(f"{expected - len(rows)} of the commands failed")


if __name__ == "__main__":
    main()
