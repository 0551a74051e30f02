"""Imputed records, encoded where they were computed and joined where they are written.

A record holds everyone, and its INFO depends on everyone. So where people come in several blocks, each block
encodes its own cells of every record. BGZF blocks can be joined end to end, and so these need no recoding.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ldjax.inference.imputed import DosageSums, Posterior, alt_starts
from ldjax.io.vcf.writer import Dosages, encode, encoded, encoded_cells, line_starts, pieces_of
from ldjax.panel import Loci
from ldjax.runtime.scratch import ScratchBlocks

_LINES = 32
"""Records that are joined at a time."""


class Cells(NamedTuple):
    """One block of people's share of some records."""

    loci: Loci
    rows: list[bytes]
    sums: DosageSums


def records(posterior: Posterior, compressed: bool) -> list[bytes]:
    """The encoded records of a window that holds everyone."""
    dosages = _dosages(posterior.genotypes.loci, posterior.dosage, posterior.sums)
    return list(encoded(pieces_of(posterior.genotypes, dosages), compressed))


def cells(posterior: Posterior, compressed: bool) -> Cells:
    """The encoded sample columns of a window that holds one block of people."""
    return Cells(
        posterior.genotypes.loci,
        encoded_cells(posterior.genotypes, posterior.dosage, compressed),
        posterior.sums,
    )


def joined(blocks: Iterable[Cells], phase_sets: bool, compressed: bool) -> Iterator[bytes]:
    """The records of one window. Its blocks wait on disk until the last has come."""
    with closing(ScratchBlocks[list[bytes]]()) as shelf:
        sums = []
        for loci, rows, own in blocks:
            sums.append(own)
            for start in range(0, len(loci), _LINES):
                shelf.add(rows[start : start + _LINES], 1)
        dosages = _dosages(loci, np.zeros((0, 0)), DosageSums.added(sums))
        starts = line_starts(loci, np.arange(len(loci)), phase_sets, dosages, alt_starts(loci))
        end = encode(b"\n", compressed)
        for numbers in np.arange(len(shelf)).reshape(len(sums), -1).T:
            columns = [block for block, _, _ in shelf.fetch(numbers)]
            lines = zip(islice(starts, _LINES), *columns, strict=True)
            yield b"".join(chain.from_iterable((encode(head, compressed), *row, end) for head, *row in lines))


def _dosages(loci: Loci, dosage: np.ndarray, sums: DosageSums) -> Dosages:
    return Dosages(dosage, *sums.quality(loci), sums.alleles[0] > 0)
