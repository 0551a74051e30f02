"""Pair LD as a table, and in the layout of PLINK's `.ld`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ldjax.io.columns import general, side_by_side
from ldjax.io.output import table_lines
from ldjax.panel import Loci

Batch = dict[str, np.ndarray]
"""The columns of some pairs."""

_STATISTICS = "haplotypes", "d", "d_prime", "low", "high", "r", "r2", "lod", "method"
_TAB, _SPACE, _END = (np.array(mark) for mark in (b"\t", b" ", b"\n"))
_BOUNDS = np.array([f"\t{hundredths / 100:.2f}" for hundredths in range(-1, 101)] + ["\tNA"], "S")
_LINES_AT_ONCE = 2**14


class Stretch(NamedTuple):
    """Some loci, with the allele that each one's signs refer to."""

    loci: Loci
    labels: Sequence[str]
    counted: np.ndarray

    def places(self) -> Iterator[tuple[str, int, str]]:
        contigs = (self.loci.contig_names[c] for c in self.loci.contig)
        return zip(contigs, self.loci.position.tolist(), self.labels, strict=True)


class Layout(NamedTuple):
    header: str
    names: Callable[[Stretch], tuple[list[str], list[str]]]
    """Each locus as the first of a pair, and as the second."""
    numbers: Callable[[Batch], list[np.ndarray]]
    complete: bool = True
    """False if it shows only r2 and D'."""

    def encoder(self, stretch: Stretch) -> Callable[[Batch], bytes]:
        """Turns pairs among the stretch's loci into lines."""
        left, right = (np.array([name.encode() for name in side], object) for side in self.names(stretch))

        def lines(batch: Batch) -> bytes:
            # Names can have any length, so only the numbers are padded.
            parts = np.empty((len(batch["first"]), 3), object)
            parts[:, 0], parts[:, 1] = left[batch["first"]], right[batch["second"]]
            numbers = side_by_side([*self.numbers(batch), _END]).tobytes()
            parts[:, 2] = numbers.translate(None, b"\0").splitlines(keepends=True)
            return b"".join(parts.ravel().tolist())

        return lambda batch: b"".join(
            lines({name: column[start : start + _LINES_AT_ONCE] for name, column in batch.items()})
            for start in range(0, len(batch["first"]), _LINES_AT_ONCE)
        )


def _table_names(stretch: Stretch) -> tuple[list[str], list[str]]:
    sites = zip(stretch.places(), stretch.loci.alleles, stretch.counted, strict=True)
    rows = [(*place, own[k], "") for place, own, k in sites]
    (_, *left), (_, *right) = table_lines([], rows), table_lines([], [row[1:] for row in rows])
    return left, right


def _table_numbers(batch: Batch) -> list[np.ndarray]:
    def number(name: str, digits: int = 6) -> list[np.ndarray]:
        return [_TAB, *general(batch[name], digits, b"NA")]

    def bound(name: str) -> np.ndarray:
        return _BOUNDS[np.where(np.isnan(batch[name]), -1, 100 * batch[name] + 1.5).astype(np.intp)]

    totals, which = np.unique(batch["haplotypes"], return_inverse=True)
    method = batch["method"]
    return [
        np.array(list(map(str, totals)), "S")[which],
        *(*number("d"), *number("d_prime"), bound("low"), bound("high")),
        *(*number("r"), *number("r2"), *number("lod", 4), _TAB),
        method.view(np.uint32).astype(np.uint8).view(f"S{method.itemsize // 4}"),
    ]


def _plink_names(stretch: Stretch) -> tuple[list[str], list[str]]:
    names = [f"{name:>6} {at:>12} {'_'.join(label.split()):>12} " for name, at, label in stretch.places()]
    return names, names


def _plink_numbers(batch: Batch) -> list[np.ndarray]:
    return [field for name in ("r2", "d_prime") for field in (*general(batch[name], 6, b"nan", 12), _SPACE)]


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
