"""From VCF or BCF to `Genotypes`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Int8, Int32

from ldjax.errors import InputError
from ldjax.io.sites import Site, map_order
from ldjax.io.vcf_calls import parse_calls, parse_phase_sets
from ldjax.io.vcf_records import Record, VcfFile
from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.panel.filters import is_common, report_losses
from ldjax.panel.loci import MAX_ALLELES
from ldjax.panel.region import Region

_BLOCK_BYTES = 2**19
"""Small enough for a block's arrays to stay in the processor's cache."""


class _Block(NamedTuple):
    sites: list[Site]
    calls: Int8[np.ndarray, "sites people 2"]
    phased: Bool[np.ndarray, "sites people"]
    phase_sets: Int32[np.ndarray, "sites people"] | None


class Contents(NamedTuple):
    genotypes: Genotypes
    record_numbers: Int[np.ndarray, " loci"]
    """Which of the region's records each locus came from, counted from 0."""


def read_vcf(vcf: VcfFile, region: Region | None = None, maf: float = 0.0) -> Contents:
    """Read the calls into map order, and say which sites were left out."""
    lost: Counter[str] = Counter()
    set_numbers = {b".": 0}
    blocks = []
    for batch in _usable_batches(vcf.records(region), lost):
        blocks.append(_decode(batch, vcf, maf, set_numbers))
        lost[f"with MAF below {maf}"] += len(batch) - len(blocks[-1].sites)
    sites = [site for block in blocks for site in block.sites]
    where = vcf.file.name if region is None else f"that region of {vcf.file.name}"
    report_losses(len(sites), lost, f"there are no sites to use in {where}")

    loci, order = map_order(sites, vcf.declared_contigs)
    calls = np.concatenate([block.calls for block in blocks])
    if vcf.ends_in_mid_line and len(calls) > 1:
        before, last = calls[-2:, -1, 1] == ABSENT
        if last and not before:
            raise InputError(f"{vcf.file.name} is truncated: its last line stops in the middle of a call")
    phased = np.concatenate([block.phased for block in blocks])
    phase_sets = None
    if len(set_numbers) > 1:
        phase_sets = np.concatenate(
            [np.zeros(b.phased.shape, np.int32) if b.phase_sets is None else b.phase_sets for b in blocks]
        )[order]
    genotypes = Genotypes(loci, vcf.samples, calls[order], phased[order], phase_sets)
    _settle_ploidy(genotypes)
    return Contents(genotypes, np.array([site.number for site in sites])[order])


def _usable_batches(records: Iterable[Record], lost: Counter[str]) -> Iterator[dict[int, Record]]:
    batch, size = {}, 0
    for number, record in enumerate(records):
        if b"GT" not in record.keys:
            lost["without a GT field"] += 1
        elif len(record.alleles) > MAX_ALLELES:
            raise InputError(
                f"the site at {record.place} has {len(record.alleles):,} alleles, and the limit is "
                f"{MAX_ALLELES}; remove such sites with `bcftools view -M {MAX_ALLELES}`"
            )
        else:
            batch[number] = record
            size += len(record.cells)
        if size >= _BLOCK_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _decode(batch: dict[int, Record], vcf: VcfFile, maf: float, set_numbers: dict[bytes, int]) -> _Block:
    records = list(batch.values())
    calls, phased = parse_calls(records, vcf)
    sites = [Site(r.contig, r.position, r.alleles, r.id, number) for number, r in batch.items()]
    if maf:
        keep = is_common(calls, maf)
        sites, records = list(compress(sites, keep)), list(compress(records, keep))
        calls, phased = calls[keep], phased[keep]
    with_sets = [row for row, record in enumerate(records) if b"PS" in record.keys]
    if not with_sets:
        return _Block(sites, calls, phased, None)
    phase_sets = np.zeros(phased.shape, np.int32)
    phase_sets[with_sets] = [parse_phase_sets(records[row], vcf, set_numbers) for row in with_sets]
    return _Block(sites, calls, phased, phase_sets)


def _settle_ploidy(genotypes: Genotypes) -> None:
    """A bare `.` says nothing of ploidy, so it takes that of the person's last call on the contig.

    Before their first call it takes that call's, and a person with none goes with the rest.
    """
    if genotypes.calls.min() > ABSENT:
        return
    for span in genotypes.loci.contig_slices():
        calls = genotypes.calls[span]
        diploid = calls[:, :, 1] != ABSENT
        known = diploid | (calls[:, :, 0] != MISSING)
        first_call = diploid[known.argmax(axis=0), np.arange(genotypes.num_people)]
        current = np.where(known.any(axis=0), first_call, diploid.any() or not known.any())
        for row in range(len(calls)):
            current = np.where(known[row], diploid[row], current)
            calls[row, current & ~known[row], 1] = MISSING
