"""LD statistics of all pairs of loci within a distance, a window at a time.

A window sees that distance ahead of its core, and answers for the pairs whose first locus is in the core.
The haplotype counts of a pair come from phased data, from EM on genotypes, or from a model's draws.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.ld_source import LdSource
from ldjax.io.export.ld_tables import LAYOUTS, LabelledLoci, PairColumns
from ldjax.io.output import PathLike, replacing
from ldjax.ld.drawn import DRAWS
from ldjax.ld.markers import Counts, Markers, tiles
from ldjax.ld.statistics import Estimate, estimate, lod
from ldjax.ld.tags import SLACK
from ldjax.panel.store import Store
from ldjax.runtime.progress import Progress
from ldjax.runtime.windows import Window

if TYPE_CHECKING:
    from jaxtyping import Int


type Index = Int[np.ndarray, " pairs"]


@dataclass(frozen=True)
class PairScan:
    """The pairs of a source's loci that lie within `max_bp` and reach `min_r2`."""

    source: LdSource
    max_bp: float
    min_r2: float
    seed: int
    progress: Progress

    def write(self, output: PathLike, format: str) -> None:
        """Stream the pairs to a table in one of `LAYOUTS`."""
        layout = LAYOUTS[format]
        with replacing(output) as aside, aside.open("ab") as file:
            file.write(f"{layout.header}\n".encode())
            for window, markers in self._windows():
                labels = self.source.labels(window.span)
                encode = layout.encoder(LabelledLoci(markers.loci, labels, markers.counted))
                file.writelines(chain.from_iterable(self._batches(window, markers, layout.complete, encode)))

    def columns(self) -> dict[str, np.ndarray]:
        """Every statistic of all the pairs, and the allele `counted` at each locus."""
        counted, batches = [], []
        for window, markers in self._windows():
            counted.append(markers.counted[window.core])
            for batch in self._batches(window, markers, True, dict):
                batches.append(batch | {name: batch[name] + window.start for name in ("first", "second")})
        columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        return columns | {"counted": np.concatenate(counted)}

    def _windows(self) -> Iterator[tuple[Window, Markers]]:
        for window in self.source.windows(None, ahead=self.max_bp):
            yield window, self.source.markers(window.span, self.seed)

    def _batches[Result](
        self, window: Window, markers: Markers, complete: bool, convert: Callable[[PairColumns], Result]
    ) -> Iterator[Result]:
        """Each batch of a window's pairs, converted in the thread that counted it."""
        statistics = partial(_statistics, markers, self.min_r2, self.source.is_model, complete)
        count = window.core.stop
        results = markers.window(lambda *pairs: convert(statistics(*pairs)), self.max_bp, count, self.min_r2)
        for rows, result in zip(tiles(count), results, strict=True):
            self.progress("comparing pairs", (window.start + rows[-1]) / len(self.source))
            yield result


def origin_of_counts(source: LdSource) -> str:
    """Where the haplotype counts come from, in words."""
    if not isinstance(source.stored, Store):
        return f"{DRAWS:,} haplotypes drawn from the model"
    if source.stored.is_haplotypes and not source.ignore_phase:
        return "phased haplotype counts"
    return "genotypes, by two-locus EM where phase is unknown"


def _statistics(
    markers: Markers, min_r2: float, drawn: bool, complete: bool, first: Index, second: Index, counts: Counts
) -> PairColumns:
    """The columns of the pairs that reach `min_r2`: all if `complete`, and otherwise D' and r2."""
    linkage = estimate(counts)
    if min_r2:
        kept = linkage.r**2 >= min_r2 - SLACK
        first, second, counts = first[kept], second[kept], counts.at(kept)
        linkage = Estimate(*(column[kept] for column in linkage))
    r = linkage.r
    batch = {"first": first, "second": second, "d_prime": linkage.d_prime.round(14), "r2": (r**2).round(14)}
    if not complete:
        return batch

    flipped = markers.counts_major[first], markers.counts_major[second]
    signs = np.where(flipped[0] == flipped[1], 1, -1)
    # The number of draws says nothing of how sure the model's data was.
    low = high = evidence = np.full(len(first), np.nan)
    if not drawn:
        from ldjax.ld.confidence import UNDEFINED, remembered  # It imports JAX.

        bounds = remembered()(counts, *flipped)
        (low, high), evidence = np.where(bounds == UNDEFINED, np.nan, bounds / 100).T, lod(counts, linkage)
    return batch | {
        "haplotypes": counts.total.astype(int),
        "d": (signs * linkage.d).round(14) + 0,
        "low": low,
        "high": high,
        "r": (signs * r).round(14) + 0,
        "lod": evidence.round(9),
        "method": np.where(counts.unresolved > 0, "em", "model" if drawn else "counts"),
    }
