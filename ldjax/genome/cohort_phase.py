"""Phasing a cohort and filling its missing alleles without a reference panel, window by window.

The searches need complete haplotypes. Overlapping windows are phased independently by `phasing_rounds`, and
`ligation` makes each person's two haplotypes continue across the seams.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.ligation import Ligation, PhaseSwaps
from ldjax.markov.settings import Settings
from ldjax.panel import ABSENT, Genotypes
from ldjax.panel.ploidy import y_ploidy
from ldjax.panel.store import Store, spooled
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Sizing, Window, overlapping

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8

_SIZING = Sizing(2**23, 512, 8192)
_LEAST_MARGIN = 256
_BYTES_PER_CALL, _BYTES_PER_JOB = 40, 2**29


@contextmanager
def completed(store: Store, settings: Settings, runner: Runner, window: int | None = None) -> Iterator[Store]:
    """Give a store of the same loci with every call in phase and every missing allele drawn.

    Haploid calls stay haploid, someone without a Y is `ABSENT` there, and barely called loci keep their
    missing alleles. The loci of each pattern of ploidy are phased apart. Only the effort and the seed of the
    settings matter.
    """
    if store.is_haplotypes:
        yield store
        return
    with spooled(_completed_cores(store, settings, runner, cohort_windows(store, window))) as filled:
        yield filled


def phased(
    store: Store, seed: int, runner: Runner, window: int | None = None
) -> AbstractContextManager[Store]:
    """`completed` at the default effort, with a notice if there is anything to do."""
    if not store.is_haplotypes:
        notice(
            "the data has unphased or missing calls, or its ploidy varies;"
            " phasing it first, and then taking that phase as known"
        )
    return completed(store, Settings(seed=seed), runner, window)


def cohort_swaps(
    store: Store, settings: Settings, runner: Runner, window: int | None
) -> Iterator[tuple[Window, PhaseSwaps]]:
    """Phase each window, leaving missing alleles missing. Yields the window and the calls it swapped."""
    windows = cohort_windows(store, window)
    jobs = _arguments(store, settings, windows)
    found = runner.map(_phase, jobs, stage="phasing", count=len(windows), memory=_memory(store, windows))
    return zip(windows, found, strict=True)


def cohort_windows(store: Store, window: int | None) -> list[Window]:
    """Cut the windows for phasing, with cores of `window` loci or a default that suits the cohort."""
    window = window or _SIZING.loci(store.num_people)
    return overlapping(len(store), window, max(window // 8, _LEAST_MARGIN))


def window_seed(seed: int, low: int) -> int:
    """Derive a seed for the window that starts at locus `low`. The first window has the run's own."""
    return (seed + 0x9E3779B1 * low) % 2**32 if low else seed


def barely_called(genotypes: Genotypes) -> Bool[np.ndarray, " loci"]:
    """Mark loci with too few calls to fill in: under 5% of alleles, or under half and under 20."""
    called, slots = (genotypes.calls >= 0).sum(axis=(1, 2)), (genotypes.calls != ABSENT).sum(axis=(1, 2))
    return (called == 0) | (called < np.maximum(slots / 20, np.minimum(slots / 2, 20)))


def ploidy_patterns(genotypes: Genotypes) -> np.ndarray:
    """Give each locus's pattern of ploidy: which copies people lack, as one string of bytes."""
    absent = np.packbits(genotypes.calls.reshape(len(genotypes.loci), -1) == ABSENT, axis=1)
    return np.ascontiguousarray(absent).view(f"V{absent.shape[1]}").ravel()


def ploidy_parts(
    genotypes: Genotypes, kept: Int[np.ndarray, " kept"]
) -> Iterator[tuple[bytes, Int[np.ndarray, " part"], Genotypes]]:
    """Split the `kept` loci by pattern of ploidy. Yields each pattern, its loci, and their genotypes.

    In those genotypes each run of the pattern is a contig, so that no edge jumps over another pattern's loci.
    """
    patterns, pattern = np.unique(ploidy_patterns(genotypes)[kept], return_inverse=True)
    breaks = (np.diff(pattern) != 0) | (np.diff(genotypes.loci.contig[kept]) != 0)
    run = np.concatenate([[0], np.cumsum(breaks)]).astype(np.int32)
    for number, name in enumerate(patterns):
        part = genotypes.take(index := kept[pattern == number])
        loci = replace(part.loci, contig=run[pattern == number], contig_names=("",) * (run[-1] + 1))
        yield name.tobytes(), index, replace(part, loci=loci)


def _completed_cores(
    store: Store, settings: Settings, runner: Runner, windows: list[Window]
) -> Iterator[Genotypes]:
    """Yield each window's core, phased and filled, with its haplotypes joined to those before it."""
    on_y, ligations = y_ploidy(store), defaultdict[bytes, Ligation](Ligation)
    jobs = (
        (on_y.take(window.span).marked(genotypes), *others)
        for window, (genotypes, *others) in zip(windows, _arguments(store, settings, windows), strict=True)
    )
    found = runner.map(_fill, jobs, stage="phasing", count=len(windows), memory=_memory(store, windows))
    for window, (calls, parts) in zip(windows, found, strict=True):
        calls = calls[window.core]
        exchanged = np.zeros(calls.shape[:2], bool)
        for pattern, turns in parts.items():
            rows = turns.locus[(turns.locus >= window.start) & (turns.locus < window.stop)] - window.start
            exchanged[rows] = ligations[pattern].exchanges(turns, window.start, window.stop)
        calls = np.where((exchanged & (calls[:, :, 1] != ABSENT))[:, :, None], calls[:, :, ::-1], calls)
        loci = store.take_loci(slice(window.start, window.stop))
        yield Genotypes(loci, store.samples, calls, np.broadcast_to(True, exchanged.shape))


def _arguments(store: Store, settings: Settings, windows: list[Window]) -> Iterator[tuple]:
    """Yield each window's arguments. Other settings are left out, so that checkpoints outlive a change."""
    for window in windows:
        own = Settings(effort=settings.effort, seed=window_seed(settings.seed, window.start))
        yield store.take(window.span), own, window.low


def _memory(store: Store, windows: list[Window]) -> int:
    return _BYTES_PER_JOB + _BYTES_PER_CALL * store.num_people * max(w.high - w.low for w in windows)


def _phase(genotypes: Genotypes, settings: Settings, low: int, progress: Progress = silent) -> PhaseSwaps:
    """Phase one window, whose first locus is `low`."""
    from ldjax.genome.phasing_rounds import phase_cohort

    calls = phase_cohort(genotypes, settings, progress=progress).calls
    return PhaseSwaps.between(genotypes, calls, low + np.arange(len(calls)))


def _fill(
    genotypes: Genotypes, settings: Settings, low: int, progress: Progress = silent
) -> tuple[Int8[np.ndarray, "loci people 2"], dict[bytes, PhaseSwaps]]:
    """Phase and fill one window, whose first locus is `low`. Gives its calls, and its swaps by ploidy."""
    from ldjax.genome.phasing_rounds import fill_cohort

    calls, parts = genotypes.calls.copy(), {}
    for pattern, index, part in ploidy_parts(genotypes, np.flatnonzero(~barely_called(genotypes))):
        present = part.calls[0, :, 0] != ABSENT
        people = slice(None) if present.all() else np.flatnonzero(present)
        filled = part.calls.copy()
        filled[:, people] = fill_cohort(part.take_people(people), settings, progress=progress)
        calls[index] = filled
        turns = PhaseSwaps.between(part, filled, low + index)
        parts[pattern] = turns._replace(contig=genotypes.loci.contig[index])
    return calls, parts
