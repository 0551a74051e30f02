"""Matching the sites of a target to a model's loci.

Sites are matched by position and alleles, and the columns of a table by name. No strand is guessed: an A/T or
C/G site reads the same on both strands, so it is left out if any other site turns out to be flipped. A gVCF
block calls REF at every locus that it covers. The outcomes are reported in one notice, and too few matches,
as from another genome build, are an error.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING, Genotypes
from ldjax.panel.matching.layout import TypedCalls
from ldjax.panel.matching.link_table import Links, LinkTable
from ldjax.panel.matching.matched_calls import MatchedCalls
from ldjax.panel.matching.shared_map import SharedMap, place_keys
from ldjax.panel.matching.site_conflicts import link_segment
from ldjax.panel.matching.site_match import TALLY_LINES, Coding, Outcome, block_coding
from ldjax.panel.matching.substitutions import Part, find_parts, link_parts
from ldjax.panel.matching.target_ploidy import target_ploidy
from ldjax.panel.store import Store
from ldjax.panel.variants.alleles import block_length
from ldjax.panel.variants.loci import Loci
from ldjax.panel.variants.locus_map import LociInMemory, LocusMap
from ldjax.panel.variants.region import Region
from ldjax.runtime.checks import check_number
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int

MIN_OVERLAP = 0.25
_SEGMENT_LOCI = 2**15
"""How many sites, and loci, have their alleles in memory at once."""
_MOST_OTHER_REF = 0.1
"""Past this share of sites that disagree on REF, a gVCF block's REF is not taken for the model's."""


class Pairs(NamedTuple):
    """The model's loci that the target calls, in increasing order, and the first site that calls each."""

    sites: Int[np.ndarray, " matched"]
    loci: Int[np.ndarray, " matched"]


class Matched(NamedTuple):
    """A target's genotypes at all of a model's loci, missing where it has no site, and its `Pairs`."""

    genotypes: Genotypes
    sites: Int[np.ndarray, " matched"]
    loci: Int[np.ndarray, " matched"]


def match(target: Genotypes, loci: Loci, min_overlap: float = MIN_OVERLAP) -> Matched:
    """Bring genotypes that fit in memory to a model's loci and allele codes."""
    if target.loci is loci:
        check_overlap(min_overlap)
        return Matched(target, np.arange(len(loci)), np.arange(len(loci)))
    store, model = Store.of(target), LociInMemory(loci)
    calls = MatchedCalls(store, model, link(store, model, min_overlap))
    ploidy = target_ploidy(store, model, (), calls.site, calls.locus)
    typed = TypedCalls(calls.take(slice(None)), calls.locus, ploidy)
    return Matched(typed.laid_on(loci), calls.site, calls.locus)


def pair(target: LocusMap, loci: LocusMap) -> Pairs:
    """Match sites to loci, and keep one site for each locus."""
    links = link(target, loci)
    first = links.starts[:-1]
    return Pairs(links.site[first], links.locus[first])


def identity_links(loci: Loci) -> Links:
    """The links of a target whose sites are the model's own loci."""
    numbers = {alleles: number for number, alleles in enumerate(dict.fromkeys(loci.alleles))}
    coding = np.fromiter(map(numbers.__getitem__, loci.alleles), np.int64, len(loci))
    rows = np.arange(len(loci))
    return Links(rows, rows, coding, [Coding(alleles, tuple(range(len(alleles)))) for alleles in numbers])


def check_overlap(min_overlap: float) -> None:
    check_number("min_overlap", min_overlap, 0, 1)


def link(
    target: LocusMap, loci: LocusMap, min_overlap: float = MIN_OVERLAP, region: Region | None = None
) -> Links:
    """Link a target's sites to a model's loci, or to those of a region, and report the outcomes."""
    check_overlap(min_overlap)
    by_name, table = not (target.has_positions and loci.has_positions), LinkTable(len(target))
    if by_name:
        _link_by_name(target.take_loci(slice(None)), loci.take_loci(slice(None)), table)
        links, outcomes = table.links(), table.outcome
        overlap = len(links.locus) / min(len(target), len(loci))
    else:
        shared = SharedMap(target, loci, region)
        _link_by_place(shared, table)
        links, outcomes = table.links(), table.outcome[shared.in_region | table.used]
        overlap = shared.overlap(links.locus[links.starts[:-1]], len(outcomes))

    tally = np.bincount(outcomes, minlength=len(Outcome))
    report = f"matched {table.used.sum():,} of {len(outcomes):,} sites to the model's {len(loci):,} loci"
    if tally[Outcome.SAME] < len(outcomes):
        report += ": " + "; ".join(line.format(tally[own]) for own, line in TALLY_LINES.items() if tally[own])
    if not len(links.locus) or overlap < min_overlap:
        check = "names of the variables and their categories" if by_name else "genome build and the strand"
        remedy = ", or lower --min-overlap" if len(links.locus) else ""
        raise InputError(f"too little overlap; {report}. Check the {check}{remedy}")
    notice(report)
    return links


def _link_by_place(shared: SharedMap, table: LinkTable) -> None:
    with_ref, parts = shared.target.has_ref and shared.loci.has_ref, list[Part]()
    for sites, loci in shared.segments(_SEGMENT_LOCI):
        unlinked = link_segment(sites, loci, table)
        if with_ref:
            parts += find_parts(sites, loci, unlinked)
    link_parts(parts, table)
    # Without a REF to go by, only sites that are not A/T or C/G can show the strand.
    if (table.outcome == Outcome.FLIPPED).any() or (not with_ref and table.either_strand[table.used].all()):
        table.outcome[table.either_strand] = Outcome.EITHER_STRAND
    table.leave_out_split_parts(Outcome.EITHER_STRAND)
    if shared.target.has_ref and shared.target.may_have_blocks:
        _link_blocks(shared, table)


def _link_blocks(shared: SharedMap, table: LinkTable) -> None:
    """Link each gVCF block to the loci after its first position."""
    target, loci = shared.target, shared.loci
    alleles = (target.take_loci(span).alleles for span in target.spans())
    lengths = np.concatenate([np.fromiter(map(block_length, own), np.int64) for own in alleles])[shared.sites]
    if not len(rows := np.flatnonzero(lengths)):
        return
    sites, low = shared.sites[rows], shared.site_key[rows] + 1
    high = place_keys(shared.site_contig[rows], target.position[sites] + lengths[rows]) + 1
    # Inside a block the bases are unknown, so only other sites can show that REF is the same on both sides.
    compared = table.outcome[table.outcome != Outcome.UNKNOWN]
    trusted = loci.has_ref and np.count_nonzero(compared > Outcome.SHARED) <= _MOST_OTHER_REF * len(compared)
    for span in loci.spans(_SEGMENT_LOCI, slice(shared.first_from(low.min()), shared.first_from(high.max()))):
        first, after = np.searchsorted(place_keys(*loci.places(span)), [low, high])
        covering = np.flatnonzero(after > first)
        if not trusted:
            table.record(sites[covering], Outcome.DOUBTFUL_BLOCK)
        elif len(covering):
            covered, blocks = loci.take_loci(span).alleles, target.loci_at(sites[covering]).alleles
            links = [
                (sites[block], span.start + v, coding)
                for block, block_alleles in zip(covering.tolist(), blocks, strict=True)
                for v in range(first[block], after[block])
                if (coding := block_coding(block_alleles, covered[v]))
            ]
            table.add(links)
            table.record(np.array([site for site, _, _ in links], np.intp), Outcome.BLOCK)


def _link_by_name(target: Loci, loci: Loci, table: LinkTable) -> None:
    """Link the variables of a table. Their categories have no strand, and case counts."""
    locus_of, links = {label: locus for locus, label in enumerate(loci.labels)}, []
    for site, label in enumerate(target.labels):
        if label in locus_of:
            known = loci.alleles[locus_of[label]]
            codes = tuple(known.index(name) if name in known else MISSING for name in target.alleles[site])
            links.append((site, locus_of[label], Coding(known, codes)))
            some_known = Outcome.SHARED if max(codes) >= 0 else Outcome.OTHER_ALLELES
            table.outcome[site] = Outcome.SAME if min(codes) >= 0 else some_known
    table.add(links)
