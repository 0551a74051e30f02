"""Pair LD as a table, and in the layout of PLINK's `.ld`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ldjax.io.export.columns import Phrases, general, lines
from ldjax.io.output import table_lines
from ldjax.panel import Loci

PairColumns = dict[str, np.ndarray]
"""The statistics of some pairs of loci, by the name of their column."""

_STATISTICS = "haplotypes", "d", "d_prime", "low", "high", "r", "r2", "lod", "method"
_BOUNDS = Phrases.of([f"{hundredths / 100:.2f}\t" for hundredths in range(-1, 101)] + ["NA\t"])
_METHODS = np.array(["counts", "em", "model"])
_LINES_AT_ONCE = 2**14


class LabelledLoci(NamedTuple):
    """A segment of loci, with the `counted` allele of each, to which the signs of D and r refer."""

    loci: Loci
    labels: Sequence[str]
    counted: np.ndarray

    def places(self) -> Iterator[tuple[str, int, str]]:
        contigs = (self.loci.contig_names[c] for c in self.loci.contig)
        return zip(contigs, self.loci.position.tolist(), self.labels, strict=True)


class Layout(NamedTuple):
    """How to write pairs of loci: each line has the names of two loci, and then their numbers."""

    header: str
    names: Callable[[LabelledLoci], tuple[list[str], list[str]]]
    """Gives the text for each locus as the first of a pair, and as the second."""
    numbers: Callable[[PairColumns], list[Phrases]]
    complete: bool = True
    """False if it shows only r2 and D'."""

    def encoder(self, segment: LabelledLoci) -> Callable[[PairColumns], list[memoryview]]:
        """A function that turns pairs among the segment's loci into the bytes of their lines."""
        left, right = map(Phrases.of, self.names(segment))

        def encode(batch: PairColumns) -> memoryview:
            return lines([left.take(batch["first"]), right.take(batch["second"]), *self.numbers(batch)]).data

        return lambda batch: [
            encode({name: column[start : start + _LINES_AT_ONCE] for name, column in batch.items()})
            for start in range(0, len(batch["first"]), _LINES_AT_ONCE)
        ]


def _table_names(segment: LabelledLoci) -> tuple[list[str], list[str]]:
    sites = zip(segment.places(), segment.loci.alleles, segment.counted, strict=True)
    rows = [(*place, own[k], "") for place, own, k in sites]
    (_, *left), (_, *right) = table_lines([], rows), table_lines([], [row[1:] for row in rows])
    return left, right


def _table_numbers(batch: PairColumns) -> list[Phrases]:
    def number(name: str, digits: int = 6) -> list[Phrases]:
        return general(batch[name], digits, "NA", "\t")

    def bound(name: str) -> Phrases:
        return _BOUNDS.take(np.where(np.isnan(batch[name]), -1, 100 * batch[name] + 1.5).astype(np.intp))

    totals, which = np.unique(batch["haplotypes"], return_inverse=True)
    return [
        Phrases.of(f"{total}\t" for total in totals).take(which),
        *(*number("d"), *number("d_prime"), bound("low"), bound("high")),
        *(*number("r"), *number("r2"), *number("lod", 4)),
        Phrases.of(f"{name}\n" for name in _METHODS).take(_METHODS.searchsorted(batch["method"])),
    ]


def _plink_names(segment: LabelledLoci) -> tuple[list[str], list[str]]:
    names = [f"{name:>6} {at:>12} {'_'.join(label.split()):>12} " for name, at, label in segment.places()]
    return names, names


def _plink_numbers(batch: PairColumns) -> list[Phrases]:
    return [*general(batch["r2"], 6, "nan", " ", 12), *general(batch["d_prime"], 6, "nan", " \n", 12)]


_SITES = [f"{column}_{side}" for side in "ab" for column in ("position", "id", "allele")]
LAYOUTS = {
    "tsv": Layout("\t".join(["contig", *_SITES, *_STATISTICS]), _table_names, _table_numbers),
    "plink": Layout(
        " CHR_A         BP_A        SNP_A  CHR_B         BP_B        SNP_B           R2           DP ",
        _plink_names,
        _plink_numbers,
        complete=False,
    ),
}
