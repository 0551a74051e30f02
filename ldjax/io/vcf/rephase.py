"""A copy of a VCF in which only the phase has changed, and the counts of people who are left out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import compress, islice
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.output import PathLike
from ldjax.io.vcf.cells import format_cells
from ldjax.io.vcf.counts import has_counts, recounted
from ldjax.io.vcf.records import VcfFile
from ldjax.io.vcf.text import Record, chosen_cells
from ldjax.io.vcf.writer import CALLS_PER_PIECE, GT_LINE, PS_LINE, write_lines
from ldjax.panel.matching.layout import gather
from ldjax.panel.store import Store
from ldjax.panel.variants.region import Region
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.scratch import ScratchBlocks

if TYPE_CHECKING:
    from jaxtyping import Int

_LINES_PER_PIECE = 2**11
_PHASE_KEYS = (b"PS", b"PSL", b"PSO", b"PSQ")

Entry = tuple[Record, int]
"""A record, and its locus or -1."""


def write_rephased(
    path: PathLike,
    vcf: VcfFile,
    region: Region | None,
    store: Store,
    record_numbers: Int[np.ndarray, " loci"],
    keep_others: bool,
    progress: Progress = silent,
) -> None:
    """Copy the region's records with the calls of `store`, sorted so that they can be indexed.

    Records that gave no locus are copied as they are if `keep_others`.
    """
    rank = {contig: number for number, contig in enumerate(store.contig_names)}
    sites = (site for block in vcf.blocks(region) for site in block.sites())
    places = np.fromiter(((at, rank.setdefault(name, len(rank))) for name, at in sites), "2i8")
    locus_of = np.full(len(places), -1)
    locus_of[record_numbers] = np.arange(len(store))
    copied = (locus_of >= 0) | keep_others
    position, contig = places[copied].T
    ordered: Iterator[Entry] = compress(zip(vcf.records(region), locus_of, strict=True), copied)
    same_contig, count = np.diff(contig) == 0, len(contig)
    # Contigs may keep their order if each is in one run.
    if (np.diff(position)[same_contig] < 0).any() or count - same_contig.sum() > len(np.unique(contig)):
        ordered = _reordered(ordered, np.lexsort((position, contig)))

    declared = set(vcf.declared_contigs)
    meta = [*vcf.meta, *(f"##contig=<ID={name}>".encode() for name in rank if name not in declared)]
    if not meta[0].startswith(b"##fileformat="):
        meta.insert(0, b"##fileformat=VCFv4.2")
    for needed in GT_LINE.encode(), *[PS_LINE.encode()] * store.has_phase_sets:
        if not any(line.startswith(needed[: needed.index(b",") + 1]) for line in meta):
            meta.append(needed)
    step = min(_LINES_PER_PIECE, max(1, CALLS_PER_PIECE // vcf.columns.total))

    def pieces() -> Iterator[partial[bytes]]:
        for done in range(0, count, step):
            progress("writing", done / count)
            yield partial(_lines, list(islice(ordered, step)), vcf, store)

    write_lines(path, meta, vcf.samples, pieces())


def _reordered(entries: Iterable[Entry], order: Int[np.ndarray, " records"]) -> Iterator[Entry]:
    """The records in another order. They wait on disk meanwhile."""
    with closing(ScratchBlocks[Entry]()) as shelf:
        for entry in entries:
            shelf.add(entry, 1)
        for row in order[:, None]:
            yield next(shelf.fetch(row))[0]


def _lines(entries: list[Entry], vcf: VcfFile, store: Store) -> bytes:
    """The records as text, with the calls that `store` has for their loci."""
    genotypes = gather(store, np.array([locus for _, locus in entries if locus >= 0], np.intp))
    calls = enumerate(format_cells(genotypes.calls, genotypes.phased) if len(genotypes.loci) else [])
    lines = []
    for record, locus in entries:
        if locus < 0:
            keys, cells = record.keys, b"\t".join(chosen_cells(record.cells, vcf.columns))
        else:
            row, text = next(calls)
            sets = [] if genotypes.phase_sets is None else genotypes.phase_sets[row].tolist()
            keys, cells = _with_calls(record, text[1:], sets if any(sets) else [], vcf)
        *site, info = record.fixed
        if not vcf.columns.everyone and has_counts(info):
            info = recounted(info, _written_calls(keys, cells), record.num_alleles)
        lines.append(b"\t".join([*site, info, b":".join(keys), cells]) + b"\n")
    return b"".join(lines)


def _written_calls(keys: list[bytes], cells: bytes) -> list[bytes] | None:
    """Each cell's GT, if the record has that field."""
    if b"GT" not in keys:
        return None
    at, each = keys.index(b"GT"), cells.split(b"\t")
    return each if len(keys) == 1 else [b"".join(cell.split(b":")[at : at + 1]) for cell in each]


def _with_calls(record: Record, calls: bytes, sets: list[int], vcf: VcfFile) -> tuple[list[bytes], bytes]:
    """The record's FORMAT and cells with new calls. Old phase sets go, and any `sets` come last, as PS."""
    if record.keys == [b"GT"] and b"." not in calls and not sets:
        # A call that was read as haploid may have been written with two alleles.
        all_diploid = calls.count(b"|") + calls.count(b"/") == len(vcf.samples)
        if all_diploid or (vcf.columns.everyone and len(calls) == len(record.cells)):
            return record.keys, calls
    at = record.keys.index(b"GT")
    dropped = [i for i, key in enumerate(record.keys) if key in _PHASE_KEYS][::-1]
    keys = [key for key in record.keys if key not in _PHASE_KEYS]

    def cells() -> Iterable[bytes]:
        for person, (cell, call) in enumerate(
            zip(chosen_cells(record.cells, vcf.columns), calls.split(b"\t"), strict=True)
        ):
            fields = cell.split(b":")
            if _has_order(call) and _has_order(fields[at]):
                fields[at] = call
            for i in dropped:
                del fields[i : i + 1]
            if sets:
                fields += [b"."] * (len(keys) - len(fields)) + [
                    b"%d" % sets[person] if sets[person] else b"."
                ]
            yield b":".join(fields) or b"."

    return keys + [b"PS"] * bool(sets), b"\t".join(cells())


@lru_cache(maxsize=2**12)
def _has_order(call: bytes) -> bool:
    """Whether a call has two slots and an allele. Other calls stay as they were spelt."""
    return bool(call.strip(b"./|") and re.search(rb".[/|]", call))
