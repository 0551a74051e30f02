"""LD between pairs of loci."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldjax.genome.ld_source import Input, max_bp, open_input
from ldjax.io.export.ld_tables import LAYOUTS, Batch, Stretch
from ldjax.io.inputs import Names, Source
from ldjax.io.output import PathLike, check_output, replacing
from ldjax.ld.drawn import DRAWS
from ldjax.ld.markers import Counts, Markers, tiles
from ldjax.ld.statistics import Estimate, estimate, lod
from ldjax.ld.tags import SLACK
from ldjax.model.model import Model
from ldjax.panel import Loci
from ldjax.panel.store import Store
from ldjax.runtime.checks import check_choice, check_number, check_seed
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Int

type Index = Int[np.ndarray, " pairs"]


@dataclass(frozen=True, eq=False)
class Pairs:
    """LD between pairs of loci in map order, as `pair_ld` gives it.

    Statistics are NaN where a locus does not vary.

    Attributes:
        loci: The loci that `first` and `second` index.
        counted: For each locus, the allele that the signs of `d` and `r` refer to.
        first: Each pair's earlier locus.
        second: Its later locus.
        haplotypes: How many haplotypes have both loci.
        d: The coefficient of disequilibrium.
        d_prime: |D'|.
        low: The lower end of the 90% interval of D'.
        high: Its upper end.
        r: The signed correlation.
        r2: Its square.
        lod: The log10 likelihood ratio against equilibrium.
        method: Where the haplotype frequencies are from: `counts`, `em` or `model`.

    Example:
        >>> ldjax.pair_ld("segment.vcf.gz")
        Pairs(1,128 pairs of 48 loci, ... with r2 of at least 0.8)
    """

    loci: Loci
    counted: np.ndarray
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

    def __repr__(self) -> str:
        strong = np.count_nonzero(self.r2 >= 0.8)
        return f"Pairs({len(self.r2):,} pairs of {len(self.loci):,} loci, {strong:,} with r2 of at least 0.8)"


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
    """Give D, D' with its 90% interval, r and r2 for the pairs of loci within `max_kb`.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, `Genotypes`, a `Model`, or a model file.
        output: A table to stream the pairs to.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        ignore_phase: Treat every call as unphased.
        max_kb: Compare only loci within this many kilobases.
        min_r2: Leave out pairs with a lower r2.
        format: The layout of the table: `tsv` or `plink`.
        seed: For the haplotypes that are drawn from a model.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The pairs, or `None` if they went to `output`.

    Example:
        >>> pairs = ldjax.pair_ld("segment.vcf.gz", min_r2=0.8)
        >>> bool(pairs.r2.min() >= 0.8)
        True
    """
    span = max_bp(max_kb)
    check_number("min_r2", min_r2, 0, 1)
    check_choice("format", format, LAYOUTS)
    check_seed(seed)
    check_output(output, data, samples)
    progress("reading", 0.0)
    with running(device=device), open_input(data, region, samples, maf, ignore_phase) as source:
        notice(f"LD is from {_origin(source)}")
        windows, layout = source.windows(None, ahead=span), LAYOUTS[format]

        def batches[Result](
            window: Window, markers: Markers, then: Callable[[Batch], Result]
        ) -> Iterator[Result]:
            statistics = partial(
                _statistics, markers, min_r2, source.is_model, output is None or layout.complete
            )
            count = window.core.stop
            found = markers.window(lambda *pairs: then(statistics(*pairs)), span, count, min_r2)
            for rows, result in zip(tiles(count), found, strict=True):
                progress("comparing pairs", (window.start + rows[-1]) / len(source))
                yield result

        stretches = ((window, source.markers(window.span, seed)) for window in windows)
        if output is not None:
            with replacing(output) as aside, aside.open("ab") as file:
                file.write(f"{layout.header}\n".encode())
                for window, markers in stretches:
                    encode = layout.encoder(
                        Stretch(markers.loci, source.labels(window.span), markers.counted)
                    )
                    file.writelines(chain.from_iterable(batches(window, markers, encode)))
            return None
        counted, whole = [], []
        for window, markers in stretches:
            counted.append(markers.counted[window.core])
            for batch in batches(window, markers, dict):
                whole.append(batch | {name: batch[name] + window.start for name in ("first", "second")})
        columns = {name: np.concatenate([batch[name] for batch in whole]) for name in whole[0]}
        return Pairs(source.loci(), np.concatenate(counted), **columns)


def _origin(source: Input) -> str:
    if not isinstance(source.stored, Store):
        return f"{DRAWS:,} haplotypes drawn from the model"
    if source.stored.is_haplotypes and not source.ignore_phase:
        return "phased haplotype counts"
    return "genotypes, by two-locus EM where phase is unknown"


def _statistics(
    markers: Markers, min_r2: float, drawn: bool, complete: bool, first: Index, second: Index, counts: Counts
) -> Batch:
    found = estimate(counts)
    if min_r2:
        kept = found.r**2 >= min_r2 - SLACK
        first, second, counts = first[kept], second[kept], counts.at(kept)
        found = Estimate(*(column[kept] for column in found))
    r = found.r
    batch = {"first": first, "second": second, "d_prime": found.d_prime.round(14), "r2": (r**2).round(14)}
    if not complete:
        return batch

    flipped = markers.counts_major[first], markers.counts_major[second]
    signs = np.where(flipped[0] == flipped[1], 1, -1)
    # The number of draws says nothing of how sure the model's data was.
    low = high = evidence = np.full(len(first), np.nan)
    if not drawn:
        from ldjax.ld.confidence import UNDEFINED, remembered  # It imports JAX.

        bounds = remembered()(counts, *flipped)
        (low, high), evidence = np.where(bounds == UNDEFINED, np.nan, bounds / 100).T, lod(counts, found)
    return batch | {
        "haplotypes": counts.total.astype(int),
        "d": (signs * found.d).round(14) + 0,
        "low": low,
        "high": high,
        "r": (signs * r).round(14) + 0,
        "lod": evidence.round(9),
        "method": np.where(counts.unresolved > 0, "em", "model" if drawn else "counts"),
    }
