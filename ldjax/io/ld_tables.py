"""Pair LD as a table, and in the layout of PLINK's `.ld`."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ldjax.io.output import table_lines
from ldjax.panel import Loci

Batches = Iterable[Mapping[str, np.ndarray]]
_STATISTICS = "haplotypes", "d", "d_prime", "low", "high", "r", "r2", "lod", "method"


def _places(loci: Loci) -> Iterator[tuple[str, int, str]]:
    return zip((loci.contig_names[c] for c in loci.contig), loci.position.tolist(), loci.labels, strict=True)


def _table(loci: Loci, counted: np.ndarray, batches: Batches) -> Iterator[str]:
    rows = [(*place, own[k]) for place, own, k in zip(_places(loci), loci.alleles, counted, strict=True)]
    (_, *left), (_, *right) = table_lines([], rows), table_lines([], [row[1:] for row in rows])
    yield "\t".join(
        ["contig", *(f"{x}_{side}" for side in "ab" for x in ("position", "id", "allele")), *_STATISTICS]
    )
    layout = "%d\t%.6g\t%.6g\t%.2f\t%.2f\t%.6g\t%.6g\t%.4g\t%s"
    for batch in batches:
        numbers = zip(*(batch[name].tolist() for name in _STATISTICS), strict=True)
        for a, b, row in zip(batch["first"].tolist(), batch["second"].tolist(), numbers, strict=True):
            yield f"{left[a]}\t{right[b]}\t{(layout % row).replace('nan', 'NA')}"


def _plink(loci: Loci, counted: np.ndarray, batches: Batches) -> Iterator[str]:
    names = [f"{contig:>6} {at:>12} {'_'.join(label.split()):>12}" for contig, at, label in _places(loci)]
    yield " CHR_A         BP_A        SNP_A  CHR_B         BP_B        SNP_B           R2           DP "
    for batch in batches:
        for a, b, r2, dp in zip(
            *(batch[k].tolist() for k in ("first", "second", "r2", "d_prime")), strict=True
        ):
            yield f"{names[a]} {names[b]} {r2:12g} {dp:12g} "


LAYOUTS = {"tsv": _table, "plink": _plink}
