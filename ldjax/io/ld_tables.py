"""Pair LD as a table, and in the layout of PLINK's `.ld`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ldjax.io.output import table_lines
from ldjax.panel import Loci

_STATISTICS = "haplotypes", "d", "d_prime", "low", "high", "r", "r2", "lod", "method"


class Stretch(NamedTuple):
    """Some loci, with the allele that each one's signs refer to, and batches of pairs among them."""

    loci: Loci
    labels: Sequence[str]
    counted: np.ndarray
    batches: Iterable[Mapping[str, np.ndarray]]


def _places(stretch: Stretch) -> Iterator[tuple[str, int, str]]:
    loci = stretch.loci
    contigs = (loci.contig_names[c] for c in loci.contig)
    return zip(contigs, loci.position.tolist(), stretch.labels, strict=True)


def _table(stretches: Iterable[Stretch]) -> Iterator[str]:
    yield "\t".join(
        ["contig", *(f"{x}_{side}" for side in "ab" for x in ("position", "id", "allele")), *_STATISTICS]
    )
    layout = "%d\t%.6g\t%.6g\t%.2f\t%.2f\t%.6g\t%.6g\t%.4g\t%s"
    for stretch in stretches:
        sites = zip(_places(stretch), stretch.loci.alleles, stretch.counted, strict=True)
        rows = [(*place, own[k]) for place, own, k in sites]
        (_, *left), (_, *right) = table_lines([], rows), table_lines([], [row[1:] for row in rows])
        for batch in stretch.batches:
            numbers = zip(*(batch[name].tolist() for name in _STATISTICS), strict=True)
            for a, b, row in zip(batch["first"].tolist(), batch["second"].tolist(), numbers, strict=True):
                yield f"{left[a]}\t{right[b]}\t{(layout % row).replace('nan', 'NA')}"


def _plink(stretches: Iterable[Stretch]) -> Iterator[str]:
    yield " CHR_A         BP_A        SNP_A  CHR_B         BP_B        SNP_B           R2           DP "
    for stretch in stretches:
        names = [f"{name:>6} {at:>12} {'_'.join(label.split()):>12}" for name, at, label in _places(stretch)]
        for batch in stretch.batches:
            for a, b, r2, dp in zip(
                *(batch[k].tolist() for k in ("first", "second", "r2", "d_prime")), strict=True
            ):
                yield f"{names[a]} {names[b]} {r2:12g} {dp:12g} "


LAYOUTS = {"tsv": _table, "plink": _plink}
