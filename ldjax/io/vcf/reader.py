"""From VCF or BCF to a store of genotypes."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.vcf.block import Block, Calls
from ldjax.io.vcf.phase_sets import PhaseSets
from ldjax.io.vcf.records import VcfFile
from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.panel.filters import is_common, report_losses
from ldjax.panel.store import Spool
from ldjax.panel.variants.alleles import is_unspecified
from ldjax.panel.variants.loci import MAX_ALLELES
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int8


def spool_vcf(vcf: VcfFile, region: Region | None, maf: float, into: Spool) -> None:
    """Read the calls into map order, and say which sites were left out."""
    lost, kept_records, phase_sets = Counter({"without a GT field": 0}), array("q"), PhaseSets()
    # PLINK flags a REF that is only a guess.
    may_flag = any(line.startswith(b"##INFO=<ID=PR,") and b"rovisional" in line for line in vcf.meta)
    provisional = False

    def pieces() -> Iterator[Genotypes]:
        nonlocal provisional
        seen = 0
        for block in vcf.blocks(region):
            numbers, has_calls = np.arange(seen, seen := seen + len(block)), block.has(b"GT")
            lost["without a GT field"] += int(np.count_nonzero(~has_calls))
            if not has_calls.any():
                continue
            block, numbers = block.only(has_calls), numbers[has_calls]
            calls, phased = _checked_calls(block)
            _drop_calls_without_reads(block, calls)
            if not (kept := is_common(calls, maf)).all():
                lost[f"with MAF below {maf}"] += int(np.count_nonzero(~kept))
                block, numbers, calls, phased = block.only(kept), numbers[kept], calls[kept], phased[kept]
            if block:
                provisional = provisional or (may_flag and block.has_flag(b"PR"))
                kept_records.frombytes(numbers.astype(np.int64).tobytes())
                yield Genotypes(block.loci, vcf.samples, calls, phased, phase_sets.of(block, calls))

    into.fill(pieces())
    where = vcf.file.name if region is None else f"that region of {vcf.file.name}"
    report_losses(len(into), lost, f"there are no sites to use in {where}")
    if vcf.ends_in_mid_line and len(into) > 1:
        before, last = into.take(slice(-2, None)).calls[:, -1, 1] == ABSENT
        if last and not before:
            raise InputError(f"{vcf.file.name} is truncated: its last line stops in the middle of a call")
    into.has_phase_sets, into.has_ref = phase_sets.any_named, not provisional
    into.sort(vcf.declared_contigs)
    into.record_numbers = np.asarray(kept_records)[into.arrival]


def _checked_calls(block: Block) -> Calls:
    """The calls, once each site's alleles are known to be few enough and to include those called."""
    counts = block.loci.num_alleles
    if counts.max() > MAX_ALLELES:
        raise InputError(
            f"the site at {block.place(int(counts.argmax()))} has {counts.max():,} alleles, and the "
            f"limit is {MAX_ALLELES}; remove such sites with `bcftools view -M {MAX_ALLELES}`"
        )
    calls, phased = block.calls()
    if calls.max() >= counts.min() and (beyond := calls.max(axis=(1, 2)) >= counts).any():
        place = block.place(int(beyond.argmax()))
        raise InputError(f"{block.columns.file_name} calls an allele at {place} that ALT does not list")
    return calls, phased


def _drop_calls_without_reads(block: Block, calls: Int8[np.ndarray, "records people 2"]) -> None:
    """Make missing the 0/0 with GQ, DP or MIN_DP 0 that callers write for a reference block without reads."""
    alleles = block.loci.alleles
    if unspecified := {own for own in set(alleles) if len(own) == 2 and is_unspecified(own[1])}:
        rows = np.flatnonzero([own in unspecified for own in alleles])
        reference = block.take(rows)
        no_reads = reference.is_zero(b"GQ") | reference.is_zero(b"DP") | reference.is_zero(b"MIN_DP")
        calls[rows] = np.where(no_reads[:, :, None], np.minimum(calls[rows], MISSING), calls[rows])
