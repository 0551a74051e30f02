"""Check a GPU's results against the CPU's, and time both.

    python scripts/gpu_check.py [PANEL.npy]

It runs from a clone, and needs only jax, optax, h5py and NumPy. PANEL is an array of haplotypes x loci, in a
.npy or .npz file; without it, one is simulated. The CPU's figures come from a process that has two cores.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.panel.arrays import from_genotypes, from_haplotypes
from ldjax.runtime.devices import cores
from ldjax.runtime.errors import InputError

GOAL = 50
"""How many times as fast as two CPU cores an H100 should be."""
TOLERANCES = {"counts": 0.0, "scores": 1e-5, "short search": 5e-3, "likelihoods": 1e-4, "dosages": 1e-3}
"""The largest difference, as a share of the largest value. One rounding can send a search another way."""
PARENTS = 3
ENDLESS = 10**6


class Tables(NamedTuple):
    terms: Any


class EnoughError(Exception):
    pass


def simulate(haplotypes: int, loci: int) -> np.ndarray:
    """Mosaics of 24 founders, which are mosaics of six."""
    rng = np.random.default_rng(0)
    pool = rng.random((6, loci)) < rng.uniform(0.15, 0.6, loci)
    for count, switch, error in (24, 0.03, 0.02), (haplotypes, 0.01, 0.001):
        stretch = np.cumsum(rng.random((count, loci)) < switch, axis=1)
        source = np.take_along_axis(rng.integers(len(pool), size=(count, loci + 1)), stretch, axis=1)
        pool = pool[source, np.arange(loci)] ^ (rng.random((count, loci)) < error)
    return pool.astype(np.int8)


def read(path: Path) -> np.ndarray:
    try:
        found = np.load(path)
        if isinstance(found, np.ndarray):
            return found
        if len(found.files) == 1 or "haplotypes" in found:
            return found["haplotypes" if "haplotypes" in found else found.files[0]]
    except Exception as error:
        raise InputError(f"cannot read {path} as a .npy or .npz file: {error}") from error
    raise InputError(f"{path} must hold one array, or one named haplotypes")


def score_tables(data: Any, key: Any, state: Tables, temperature: Any) -> tuple[Tables, None]:
    """A step that scores each locus given three others, drawn close by."""
    import jax.numpy as jnp

    from ldjax import noise
    from ldjax.scores.families import family_scores

    loci = len(state.terms)
    child = jnp.arange(loci, dtype=jnp.int32)
    away = (
        1
        + noise.among(noise.words(key, (PARENTS, loci)), 4)
        + 4 * np.arange(PARENTS, dtype=np.int32)[:, None]
    )
    scores = family_scores(data, jnp.float32(1), child, (child + away) % loci, jnp.full(loci, -jnp.inf))
    return Tables(state.terms + scores.clip(-1e9)), None


def counting_kernel(panel: Panel) -> Any:
    from jax.tree_util import Partial

    from ldjax.chains.kernel import Kernel, starting_at
    from ldjax.scores.counting import pack, relabel

    start = Tables(np.zeros(len(panel.loci), np.float32))
    return Kernel(starting_at(start), Partial(score_tables, pack(relabel(panel.alleles))))


def results(panel: Panel) -> dict[str, np.ndarray]:
    """What is compared."""
    import jax

    from ldjax.chains.annealing import anneal
    from ldjax.inference.dosages import impute
    from ldjax.inference.likelihood import log_likelihood
    from ldjax.markov.search import search
    from ldjax.model.graphs import markov_parents
    from ldjax.model.model import Model
    from ldjax.model.tables import count_tables
    from ldjax.scores.counting import count_cells, pack, relabel

    rng, data, loci = np.random.default_rng(0), pack(relabel(panel.alleles)), len(panel.loci)
    counts = [
        jax.jit(count_cells)(data, rng.integers(loci, size=(size, 256), dtype=np.int32)) for size in (3, 7)
    ]
    (scored,), _ = anneal(counting_kernel(panel), chains=1, steps=1, temperature=0, seed=0)

    part = panel.take(np.arange(min(loci, 200)))
    model = Model(part.loci, part.num_haplotypes, count_tables(part, markov_parents(part.loci, 2)), 0.0, {})
    calls = part.alleles.T[rng.integers(part.num_haplotypes, size=(16, 2))].swapaxes(1, 2)
    calls[rng.random(calls.shape[:2]) < 0.3] = -1
    people = from_genotypes(calls, loci=part.loci)
    return {
        "counts": np.concatenate(counts),
        "scores": scored.terms,
        "short search": np.array(search(panel, Settings(chains=2, sweeps=200)).score),
        "likelihoods": log_likelihood(model, people),
        "dosages": impute(model, people).dosage,
    }


def steps_a_second(run: Callable[..., object], seconds: float) -> float:
    """From the progress of an endless annealing, after its first step and so without compilation."""
    marks: list[tuple[float, float]] = []

    def watch(stage: str, done: float) -> None:
        if stage == "annealing" and done:
            marks.append((time.perf_counter(), done * ENDLESS))
            if marks[-1][0] - marks[0][0] >= seconds:
                raise EnoughError

    with suppress(EnoughError):
        run(progress=watch)
    if not marks:
        raise InputError("the panel has no polymorphic locus")
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def rates(panel: Panel, chains: int, searched: int, seconds: float) -> tuple[float, float]:
    """Tables and proposals a second. In a sweep of the search, every searched locus makes one proposal."""
    from ldjax.chains.annealing import anneal
    from ldjax.markov.search import search

    loci = len(panel.loci)
    proposing = partial(search, panel, Settings(chains=chains, sweeps=ENDLESS))
    counting = partial(anneal, counting_kernel(panel), chains=chains, steps=ENDLESS, temperature=0, seed=0)
    proposals = chains * searched * steps_a_second(proposing, seconds)
    return chains * loci * steps_a_second(counting, seconds), proposals


def timed_search(panel: Panel, settings: Settings) -> tuple[float, float, Settings, int]:
    """Seconds without compilation, the score, the settings used, and the loci that were searched."""
    from ldjax.markov.search import search

    search(panel, replace(settings, sweeps=1))
    began = time.perf_counter()
    found = search(panel, settings)
    return time.perf_counter() - began, found.score, found.settings, found.room[0]


def prepare(platform: str, most_cores: int | None) -> None:
    if platform == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    if most_cores and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:most_cores])


def introduce(platform: str) -> str:
    import jax

    found = jax.local_devices()
    if found[0].platform != platform:
        raise InputError("JAX finds no GPU here; --no-gpu tries the script on the CPU alone")
    return f"{len(found)} x {found[0].device_kind}, {cores()} cores, jax {jax.__version__}"


def row(*cells: object, heading: bool = False) -> None:
    print("\n" * heading + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if heading:
        print("|---" * len(cells) + "|")


def compare(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> bool:
    row("Check", "Difference", "Allowed", "Result", heading=True)
    passed = []
    for name, allowed in TOLERANCES.items():
        difference = np.abs(ours[name] - theirs[name]).max(initial=0) / np.abs(ours[name]).max(initial=1)
        passed.append(difference <= allowed)
        row(name, f"{difference:.1e}", f"{allowed:.0e}", "agrees" if passed[-1] else "DIFFERS")
    return all(passed)


def report(
    panel: Panel, options: argparse.Namespace, cpu: Callable[..., Any], gpu: Callable[..., Any]
) -> bool:
    name = "stand-in" if options.no_gpu else "GPU"
    print(f"{name}: {gpu(introduce, 'cpu' if options.no_gpu else 'gpu')}\nCPU: {cpu(introduce, 'cpu')}")
    print(f"panel: {panel.num_haplotypes:,} haplotypes of {len(panel.loci):,} loci")
    if options.no_gpu:
        print("No GPU is used: the CPU stands in for it, so no figure below says anything about a GPU.")
    if not compare(cpu(results, panel), gpu(results, panel)):
        return False

    seconds, target, default, searched = cpu(timed_search, panel, Settings())
    columns = (
        f"{side} {what}/s" if side else "Ratio"
        for what in ("tables", "proposals")
        for side in ("CPU", name, "")
    )
    row("Chains", *columns, heading=True)
    for chains in options.chains:
        both = zip(
            *(side(rates, panel, chains, searched, options.seconds) for side in (cpu, gpu)), strict=True
        )
        row(f"{chains:,}", *(cell for a, b in both for cell in (f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.1f}")))

    row("To the default score", "Chains", "Sweeps", "Score", "Seconds", "Ratio", heading=True)
    row("CPU", default.chains, default.sweeps, f"{target:,.1f}", f"{seconds:.3f}", "1.0")
    best = 0.0
    for chains in options.chains:
        # The shortest search that gets there, or else the first that is slower than the CPU's.
        for share in 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2:
            settings = Settings(chains=chains, sweeps=round(share * default.sweeps))
            took, score, *_ = gpu(timed_search, panel, settings)
            if score >= target or took > seconds:
                break
        ratio = f"{seconds / took:.1f}" if score >= target else "not reached"
        row(name, f"{chains:,}", settings.sweeps, f"{score:,.1f}", f"{took:.3f}", ratio)
        best = max(best, seconds / took * (score >= target))
    if not options.no_gpu:
        print(f"\nThe best ratio is {best:.1f}. The goal on an H100 is {GOAL}.")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panel", nargs="?", type=Path)
    parser.add_argument("--no-gpu", action="store_true", help="let the CPU stand in for the GPU")
    parser.add_argument("--chains", type=int, nargs="+", default=[4**power for power in range(7)])
    parser.add_argument("--seconds", type=float, default=1.0, help="spent on each rate")
    parser.add_argument("--loci", type=int, default=4000, help="of the simulated panel")
    parser.add_argument("--haplotypes", type=int, default=1000, help="of the simulated panel")
    options = parser.parse_args()
    if min(*options.chains, options.seconds, options.loci, options.haplotypes) <= 0:
        parser.error("--chains, --seconds, --loci and --haplotypes must be positive")
    process = partial(ProcessPoolExecutor, 1, get_context("spawn"), prepare)
    try:
        array = read(options.panel) if options.panel else simulate(options.haplotypes, options.loci)
        panel = from_haplotypes(array).to_panel()
        with process(("cpu", 2)) as cpu, process(("cpu" if options.no_gpu else "gpu", None)) as gpu:
            agree = report(panel, options, *(partial(call, side) for side in (cpu, gpu)))
    except InputError as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")
    return 0 if agree else 1


def call(process: ProcessPoolExecutor, work: Callable[..., Any], *arguments: object) -> Any:
    return process.submit(work, *arguments).result()


if __name__ == "__main__":
    sys.exit(main())
