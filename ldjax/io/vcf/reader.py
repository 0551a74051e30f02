"""From VCF or BCF to a store of genotypes."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.readers.sites import as_loci
from ldjax.io.vcf.calls import (
    NamedHaplotypes,
    field_values,
    parse_calls,
    parse_phase_set_list,
    parse_phase_sets,
)
from ldjax.io.vcf.records import Batch, VcfFile
from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.panel.filters import is_common, report_losses
from ldjax.panel.store import Spool
from ldjax.panel.variants.alleles import is_unspecified
from ldjax.panel.variants.loci import MAX_ALLELES
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int, Int8, Int32


def spool_vcf(vcf: VcfFile, region: Region | None, maf: float, into: Spool) -> None:
    """Read the calls into map order, and say which sites were left out."""
    reading = _Reading(vcf, maf)
    into.fill(reading.pieces(region))
    where = vcf.file.name if region is None else f"that region of {vcf.file.name}"
    report_losses(len(into), reading.lost, f"there are no sites to use in {where}")
    if vcf.ends_in_mid_line and len(into) > 1:
        before, last = into.take(slice(-2, None)).calls[:, -1, 1] == ABSENT
        if last and not before:
            raise InputError(f"{vcf.file.name} is truncated: its last line stops in the middle of a call")
    into.has_phase_sets = len(reading.set_numbers) > 1
    into.has_ref = not reading.provisional
    into.sort(vcf.declared_contigs)
    into.record_numbers = np.asarray(reading.numbers)[into.arrival]


class _Reading:
    """One pass over the records, and what it learns on the way."""

    def __init__(self, vcf: VcfFile, maf: float):
        self.vcf, self.maf = vcf, maf
        self.lost = Counter({"without a GT field": 0})
        self.numbers = array("q")
        """Which of the region's records were kept."""
        self.provisional = False
        """Whether PLINK has flagged some REF as a guess."""
        self._may_flag = any(
            line.startswith(b"##INFO=<ID=PR,") and b"rovisional" in line for line in vcf.meta
        )
        self.set_numbers = {b".": 0}
        self.haplotypes: NamedHaplotypes = {}

    def pieces(self, region: Region | None) -> Iterator[Genotypes]:
        seen = 0
        for batch in self.vcf.batches(region):
            numbers = np.arange(seen, seen := seen + len(batch.cells))
            if len(rows := _rows_with(b"GT", batch)) < len(numbers):
                self.lost["without a GT field"] += len(numbers) - len(rows)
                batch, numbers = batch.only(np.isin(range(len(numbers)), rows).tolist()), numbers[rows]
            if not batch.cells:
                continue
            _check_allele_counts(batch)
            calls, phased = parse_calls(batch, self.vcf)
            _drop_unsupported_blocks(batch, self.vcf, calls)
            if not (kept := is_common(calls, self.maf)).all():
                self.lost[f"with MAF below {self.maf}"] += int(np.count_nonzero(~kept))
                batch, numbers, calls, phased = (
                    batch.only(kept.tolist()),
                    numbers[kept],
                    calls[kept],
                    phased[kept],
                )
            if self._may_flag and not self.provisional:
                self.provisional = any(b"PR" in line.split(b"\t", 8)[7].split(b";") for line in batch.lines)
            self.numbers.frombytes(numbers.astype(np.int64).tobytes())
            loci = as_loci(batch.contig, batch.position, batch.alleles, batch.ids)
            yield Genotypes(loci, self.vcf.samples, calls, phased, self._phase_sets(batch, calls))

    def _phase_sets(
        self, batch: Batch, calls: Int8[np.ndarray, "records people 2"]
    ) -> Int32[np.ndarray, "records people"] | None:
        """Also puts the `calls` that have a PSL in the order of their set."""
        named, listed = _rows_with(b"PS", batch), _rows_with(b"PSL", batch)
        if not len(named) + len(listed):
            return None
        sets = np.zeros(calls.shape[:2], np.int32)
        for row in named:
            sets[row] = parse_phase_sets(batch.record(row), self.vcf, self.set_numbers)
        for row in listed:
            own, turned = parse_phase_set_list(batch.record(row), self.vcf, self.set_numbers, self.haplotypes)
            sets[row] = np.where(own > 0, own, sets[row])
            turned &= calls[row, :, 1] != ABSENT
            calls[row, turned] = calls[row, turned, ::-1]
        return sets


def _rows_with(key: bytes, batch: Batch) -> Int[np.ndarray, " rows"]:
    has = {keys: key in keys.split(b":") for keys in set(batch.formats)}
    if len(has) == 1:
        return np.arange(len(batch.formats) * all(has.values()))
    return np.flatnonzero([has[keys] for keys in batch.formats])


def _drop_unsupported_blocks(batch: Batch, vcf: VcfFile, calls: Int8[np.ndarray, "records people 2"]) -> None:
    """GATK writes a stretch without reads as a block of 0/0 with GQ or DP 0, which is no call."""
    blocks = {own for own in set(batch.alleles) if len(own) == 2 and is_unspecified(own[1])}
    for row, alleles in enumerate(batch.alleles) if blocks else ():
        if alleles in blocks and b":0" in batch.cells[row]:
            record = batch.record(row)
            for key in {b"GQ", b"DP"}.intersection(record.keys):
                unsupported = np.array(field_values(record, key, vcf)) == b"0"
                calls[row, unsupported] = np.minimum(calls[row, unsupported], MISSING)


def _check_allele_counts(batch: Batch) -> None:
    if len(most := max(batch.alleles, key=len)) > MAX_ALLELES:
        raise InputError(
            f"the site at {batch.record(batch.alleles.index(most)).place} has {len(most):,} alleles, and the "
            f"limit is {MAX_ALLELES}; remove such sites with `bcftools view -M {MAX_ALLELES}`"
        )
