"""LD between pairs of loci."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ldjax.checks import check_choice, check_number, check_seed
from ldjax.engine.windows import Window
from ldjax.io.ld_tables import LAYOUTS, Stretch
from ldjax.io.output import PathLike, check_output, write_text
from ldjax.ld.drawn import DRAWS
from ldjax.ld.markers import Markers
from ldjax.ld.statistics import estimate, lod
from ldjax.ld.tags import SLACK
from ldjax.model.model import Model
from ldjax.notices import notice
from ldjax.panel import Loci
from ldjax.panel.store import Store
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import Names, Source
from ldjax.tasks.ld_inputs import Input, max_bp, open_input
from ldjax.tasks.running import running


@dataclass(frozen=True, eq=False)
class Pairs:
    """An entry for each pair, in map order. Statistics are NaN where a locus does not vary."""

    loci: Loci
    counted: np.ndarray
    """For each locus, the allele that the signs of `d` and `r` refer to."""
    first: np.ndarray
    second: np.ndarray
    haplotypes: np.ndarray
    d: np.ndarray
    d_prime: np.ndarray
    low: np.ndarray
    high: np.ndarray
    r: np.ndarray
    r2: np.ndarray
    lod: np.ndarray
    method: np.ndarray
    """`counts`, `em` or `model`."""


def pair_ld(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    ignore_phase: bool = False,
    max_kb: float = 500.0,
    min_r2: float = 0.0,
    format: Literal["tsv", "plink"] = "tsv",
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Pairs | None:
    """D, D' with its 90% interval, r and r2 within `max_kb`: streamed to `output`, or else returned."""
    span = max_bp(max_kb)
    check_number("min_r2", min_r2, 0, 1)
    check_choice("format", format, LAYOUTS)
    check_seed(seed)
    check_output(output, data, samples)
    progress("reading", 0.0)
    with running(device=device), open_input(data, region, samples, maf, ignore_phase) as source:
        notice(f"LD is from {_origin(source)}")
        windows = source.windows(None, ahead=span)

        def stretch(window: Window) -> Stretch:
            markers = source.markers(window.span, seed)

            def reached(locus: int) -> None:
                progress("comparing pairs", (window.start + locus) / len(source))

            batches = _batches(markers, window.core.stop, span, min_r2, source.is_model, reached)
            return Stretch(markers.loci, source.labels(window.span), markers.counted, batches)

        if output is not None:
            write_text(output, LAYOUTS[format](map(stretch, windows)))
            return None
        counted, whole = [], []
        for window, own in zip(windows, map(stretch, windows), strict=True):
            counted.append(own.counted[window.core])
            whole += [{**b, **{k: b[k] + window.start for k in ("first", "second")}} for b in own.batches]
        columns = {name: np.concatenate([batch[name] for batch in whole]) for name in whole[0]}
        return Pairs(source.loci(), np.concatenate(counted), **columns)


def _origin(source: Input) -> str:
    if not isinstance(source.stored, Store):
        return f"{DRAWS:,} haplotypes drawn from the model"
    if source.stored.is_haplotypes and not source.ignore_phase:
        return "phased haplotype counts"
    return "genotypes, by two-locus EM where phase is unknown"


def _batches(
    markers: Markers, count: int, span: float, min_r2: float, drawn: bool, reached: Callable[[int], None]
) -> Iterator[dict[str, np.ndarray]]:
    from ldjax.ld.confidence import UNDEFINED, remembered

    intervals, sign = remembered(), np.where(markers.counts_major, -1, 1)
    for first, second, counts in markers.window(span, count, min_r2):
        if len(first):
            reached(first[-1])
        if min_r2:
            kept = estimate(counts).r ** 2 >= min_r2 - SLACK
            first, second, counts = first[kept], second[kept], counts.at(kept)
        found, signs = estimate(counts), sign[first] * sign[second]
        # The number of draws says nothing of how sure the model's data was.
        bounds = (
            np.full((len(first), 2), UNDEFINED)
            if drawn
            else intervals(counts, sign[first] < 0, sign[second] < 0)
        )
        low, high = np.where(bounds == UNDEFINED, np.nan, bounds / 100).T
        yield {
            "first": first,
            "second": second,
            "haplotypes": counts.total.astype(int),
            "d": (signs * found.d).round(14) + 0,
            "d_prime": found.d_prime.round(14),
            "low": low,
            "high": high,
            "r": (signs * found.r).round(14) + 0,
            "r2": (found.r**2).round(14),
            "lod": lod(counts, found).round(9) * (np.nan if drawn else 1),
            "method": np.where(counts.unresolved > 0, "em", "model" if drawn else "counts"),
        }
