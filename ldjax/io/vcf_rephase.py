"""A copy of a VCF in which only the phase has changed."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice, pairwise

from ldjax.io.output import PathLike
from ldjax.io.vcf_calls import chosen_cells
from ldjax.io.vcf_cells import format_cells
from ldjax.io.vcf_records import Record, VcfFile
from ldjax.io.vcf_writer import CALLS_PER_PIECE, GT_LINE, PS_LINE, write_pieces
from ldjax.panel import Genotypes
from ldjax.panel.region import Region


def write_rephased(
    path: PathLike,
    vcf: VcfFile,
    region: Region | None,
    genotypes: Genotypes,
    locus_of: dict[int, int],
    keep_others: bool,
) -> None:
    """Copy the region's records with the calls of `genotypes`, sorted so that they can be indexed.

    `locus_of` leads from a record's number to its locus. Records that it does not name are copied as
    they are if `keep_others`.
    """

    def records() -> Iterator[tuple[Record, int | None]]:
        for number, record in enumerate(vcf.records(region, verbatim=True)):
            if keep_others or number in locus_of:
                yield record, locus_of.get(number)

    places = [(record.contig, record.position) for record, _ in records()]
    runs = [contig for contig, _ in groupby(contig for contig, _ in places)]
    rank = {contig: i for i, contig in enumerate(dict.fromkeys([*genotypes.loci.contig_names, *runs]))}
    ordered = records()
    if len(runs) > len(set(runs)) or any(a[0] == b[0] and a[1] > b[1] for a, b in pairwise(places)):
        ordered = iter(sorted(ordered, key=lambda pair: (rank[pair[0].contig], pair[0].position)))

    declared = set(vcf.declared_contigs)
    meta = [*vcf.meta, *(f"##contig=<ID={name}>".encode() for name in rank if name not in declared)]
    if not meta[0].startswith(b"##fileformat="):
        meta.insert(0, b"##fileformat=VCFv4.2")
    if not any(line.startswith(b"##FORMAT=<ID=GT,") for line in meta):
        meta.append(GT_LINE.encode())
    if genotypes.phase_sets is not None and not any(line.startswith(b"##FORMAT=<ID=PS,") for line in meta):
        meta.append(PS_LINE.encode())
    step = max(1, CALLS_PER_PIECE // vcf.num_columns)
    batches = iter(lambda: list(islice(ordered, step)), [])
    write_pieces(path, meta, vcf.samples, (partial(_lines, batch, vcf, genotypes) for batch in batches))


def _lines(batch: list[tuple[Record, int | None]], vcf: VcfFile, genotypes: Genotypes) -> bytes:
    rows = [locus for _, locus in batch if locus is not None]
    calls = iter(format_cells(genotypes.calls[rows], genotypes.phased[rows]) if rows else [])
    lines = []
    for record, locus in batch:
        if locus is None:
            keys, cells = record.keys, b"\t".join(chosen_cells(record, vcf))
        else:
            sets = [] if genotypes.phase_sets is None else genotypes.phase_sets[locus].tolist()
            keys, cells = _with_calls(record, next(calls)[1:], sets if any(sets) else [], vcf)
        lines.append(b"\t".join([*record.fixed, b":".join(keys), cells]) + b"\n")
    return b"".join(lines)


def _with_calls(record: Record, calls: bytes, sets: list[int], vcf: VcfFile) -> tuple[list[bytes], bytes]:
    """The record's FORMAT and cells with new calls. PS goes, and comes back last if there are `sets`."""
    if record.keys == [b"GT"] and b"." not in calls and not sets:
        return record.keys, calls
    at = record.keys.index(b"GT")
    dropped = record.keys.index(b"PS") if b"PS" in record.keys else len(record.keys)
    keys = [key for key in record.keys if key != b"PS"]

    def cells() -> Iterable[bytes]:
        for person, (cell, call) in enumerate(
            zip(chosen_cells(record, vcf), calls.split(b"\t"), strict=True)
        ):
            fields = cell.split(b":")
            if call.strip(b"./|"):  # A missing call stays as it was spelt.
                fields[at] = call
            del fields[dropped : dropped + 1]
            if sets:
                fields += [b"."] * (len(keys) - len(fields)) + [
                    b"%d" % sets[person] if sets[person] else b"."
                ]
            yield b":".join(fields) or b"."

    return keys + [b"PS"] * bool(sets), b"\t".join(cells())
