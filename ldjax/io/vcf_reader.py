"""From VCF or BCF to a store of genotypes."""

from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np

from ldjax.errors import InputError
from ldjax.io.sites import as_loci
from ldjax.io.vcf_calls import parse_calls, parse_phase_sets
from ldjax.io.vcf_records import Batch, VcfFile
from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.panel.filters import is_common, report_losses
from ldjax.panel.loci import MAX_ALLELES
from ldjax.panel.region import Region
from ldjax.panel.store import Spool
from ldjax.shapes import Bool, Int, Int8, Int32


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
    into.sort(vcf.declared_contigs)
    into.record_numbers = np.asarray(reading.numbers)[into.arrival]
    for contig, span in zip(into.contig_names, into.contig_slices(), strict=True):
        if contig in reading.with_bare_dots:
            _settle_ploidy(into, span)


class _Reading:
    """One pass over the records, and what it learns on the way."""

    def __init__(self, vcf: VcfFile, maf: float):
        self.vcf, self.maf = vcf, maf
        self.lost = Counter({"without a GT field": 0})
        self.numbers = array("q")
        """Which of the region's records were kept."""
        self.set_numbers = {b".": 0}
        self.with_bare_dots: set[str] = set()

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
            if not (kept := is_common(calls, self.maf)).all():
                self.lost[f"with MAF below {self.maf}"] += int(np.count_nonzero(~kept))
                batch, numbers, calls, phased = (
                    batch.only(kept.tolist()),
                    numbers[kept],
                    calls[kept],
                    phased[kept],
                )
            if calls.min(initial=0) == ABSENT:
                self.with_bare_dots.update(compress(batch.contig, map(np.any, _bare(calls))))
            self.numbers.frombytes(numbers.astype(np.int64).tobytes())
            loci = as_loci(batch.contig, batch.position, batch.alleles, batch.ids)
            yield Genotypes(loci, self.vcf.samples, calls, phased, self._phase_sets(batch))

    def _phase_sets(self, batch: Batch) -> Int32[np.ndarray, "records people"] | None:
        if not len(rows := _rows_with(b"PS", batch)):
            return None
        sets = np.zeros((len(batch.cells), len(self.vcf.samples)), np.int32)
        sets[rows] = [parse_phase_sets(batch.record(row), self.vcf, self.set_numbers) for row in rows]
        return sets


def _rows_with(key: bytes, batch: Batch) -> Int[np.ndarray, " rows"]:
    has = {keys: key in keys.split(b":") for keys in set(batch.formats)}
    if len(has) == 1:
        return np.arange(len(batch.formats) * all(has.values()))
    return np.flatnonzero([has[keys] for keys in batch.formats])


def _check_allele_counts(batch: Batch) -> None:
    if len(most := max(batch.alleles, key=len)) > MAX_ALLELES:
        raise InputError(
            f"the site at {batch.record(batch.alleles.index(most)).place} has {len(most):,} alleles, and the "
            f"limit is {MAX_ALLELES}; remove such sites with `bcftools view -M {MAX_ALLELES}`"
        )


def _bare(calls: Int8[np.ndarray, "loci people 2"]) -> Bool[np.ndarray, "loci people"]:
    return (calls[:, :, 0] == MISSING) & (calls[:, :, 1] == ABSENT)


def _settle_ploidy(spool: Spool, span: slice) -> None:
    """A bare `.` says nothing of ploidy, so it takes that of the person's last call on the contig.

    Before their first call it takes that call's, and a person with none goes with the rest.
    """
    people = np.arange(spool.num_people)
    called, current = np.zeros((2, spool.num_people), bool)
    any_diploid = False
    for piece in spool.pieces(span):
        known, diploid = ~_bare(piece.calls), piece.calls[:, :, 1] != ABSENT
        current = np.where(called, current, diploid[known.argmax(axis=0), people])
        called |= known.any(axis=0)
        any_diploid |= bool(diploid.any())
        if called.all():
            break
    current[~called] = any_diploid or not called.any()

    def settle(piece: Genotypes) -> None:
        for calls, bare in zip(piece.calls, _bare(piece.calls), strict=True):
            np.copyto(current, calls[:, 1] != ABSENT, where=~bare)
            calls[current & bare, 1] = MISSING

    spool.mend(span, settle)
