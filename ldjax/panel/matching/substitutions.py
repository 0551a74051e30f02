"""Substitutions of several bases that the target writes as a SNP for each, as `bcftools norm -a` does.

A model's AC>GT is called by the sites A>G and C>T together, if both are there and neither calls anything
else. A haplotype then has the substitution if it has all of its parts. Heterozygous parts of unknown phase
are taken to lie on one haplotype, since the model knows them only together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import MISSING
from ldjax.panel.matching.link_table import LinkTable
from ldjax.panel.matching.shared_map import Segment
from ldjax.panel.matching.site_match import Coding, Outcome
from ldjax.panel.variants.alleles import Variant, is_unspecified, single_bases, upper, variant

if TYPE_CHECKING:
    from jaxtyping import Int


class Part(NamedTuple):
    """A site that has one of the `num_bases` changed bases of a locus."""

    site: int
    locus: int
    coding: Coding
    base: Variant
    num_bases: int


def find_parts(sites: Segment, loci: Segment, ranges: Int[np.ndarray, "3 sites"]) -> Iterator[Part]:
    """The parts among some sites. `ranges` has the sites, and the start and stop of the loci near each."""
    for site, start, stop in ranges.T.tolist():
        for row, alleles in enumerate(loci.loci.alleles[start:stop], start):
            if len(alleles) != 2 or not 1 < len(alleles[0]) == len(alleles[1]):
                continue
            (ref, alt), own = upper(alleles), upper(sites.loci.alleles[site])
            bases = single_bases(variant(ref, alt))
            changes = [variant(own[0], allele, int(sites.key[site] - loci.key[row])) for allele in own]
            for base in bases.intersection(changes):
                codes = (MISSING if is_unspecified(change[2]) else int(change == base) for change in changes)
                coding = Coding(alleles, tuple(codes), is_part=True)
                yield Part(sites.number[site], loci.number[row], coding, base, len(bases))


def link_parts(parts: Iterable[Part], table: LinkTable) -> None:
    """Link each locus that has no site yet to its parts, if all of them were found."""
    by_locus = defaultdict(list)
    for part in parts:
        by_locus[part.locus].append(part)
    uncalled = np.setdiff1d(list(by_locus), table.links().locus).tolist() if by_locus else []
    for found in map(by_locus.__getitem__, uncalled):
        if len({part.base for part in found}) == found[0].num_bases:
            table.add((part.site, part.locus, part.coding) for part in found)
            table.record(np.array([part.site for part in found]), Outcome.SHARED)
