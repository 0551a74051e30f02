"""The sites of a target and the loci of a model, on one map.

Each place becomes one integer key, made of the model's number for the contig and the position. Both sides are
then sorted arrays of keys, in which neighbours are found by binary search, however many contigs there are.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.variants.alleles import MAX_PADDING
from ldjax.panel.variants.contigs import same_contigs
from ldjax.panel.variants.loci import UNNAMED_CONTIG, Loci
from ldjax.panel.variants.locus_map import LocusMap
from ldjax.panel.variants.region import Region
from ldjax.runtime.errors import InputError, listed
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Int

_POSITION_BITS = 37


def place_keys(contig: np.ndarray, position: np.ndarray) -> Int[np.ndarray, " places"]:
    """A key for each place, which grows in map order. The keys of different contigs are far apart."""
    return contig.astype(np.int64) << _POSITION_BITS | np.minimum(position, 2 ** (_POSITION_BITS - 1))


class Segment(NamedTuple):
    """Some sites or loci in memory, in the order of their keys."""

    loci: Loci
    key: Int[np.ndarray, " loci"]
    number: Int[np.ndarray, " loci"]
    """The index of each in the whole target or model."""


class SharedMap:
    """The keys of the target's sites, and of the model's loci from the first site to the last."""

    def __init__(self, target: LocusMap, loci: LocusMap, region: Region | None):
        self.target, self.loci = target, loci
        number = {name: i for i, name in enumerate(loci.contig_names)}
        runs = {target.contig_names[target.contig[run.start]]: run for run in target.contig_slices()}
        shared = [
            (np.arange(runs[ours].start, runs[ours].stop), number[theirs])
            for ours, theirs in _shared_contigs(list(runs), loci.contig_names, region)
        ]
        sites = np.concatenate([own for own, _ in shared])
        contig = np.repeat([theirs for _, theirs in shared], [len(own) for own, _ in shared])
        key = place_keys(contig, target.position[sites])
        order = np.argsort(key, kind="stable")
        self.sites, self.site_contig, self.site_key = sites[order], contig[order], key[order]
        """A site comes once for each of the model's contigs that it may be on."""

        self.in_region = np.full(len(target), region is None)
        """The sites that the tally counts even if they are not used."""
        self.within = slice(0, len(loci))
        if region is not None:
            self.within = loci.span_of(region)
            position = target.position[sites]
            self.in_region[sites] = (position >= region.start) & (position <= region.end)
        # Bisection, so that a query on a region does not read all the model's positions.
        self.start = self.first_from(self.site_key[0] - MAX_PADDING)
        stop = self.first_from(self.site_key[-1] + MAX_PADDING + 1)
        self.locus_key = place_keys(*loci.places(slice(self.start, stop)))
        """The keys of the loci from `start` on, as far as the sites go."""

    def first_from(self, key: int) -> int:
        """The first locus of the region at or past a key."""
        locus = self.loci.first_from(*divmod(int(key), 2**_POSITION_BITS))
        return min(max(locus, self.within.start), self.within.stop)

    def segments(self, size: int) -> Iterator[tuple[Segment, Segment]]:
        """Runs of sites, each with the loci that they may call. Each side has up to about `size`."""
        cuts = np.union1d(self.site_key[::size], self.locus_key[::size])
        for low, high in pairwise([*np.searchsorted(self.site_key, cuts).tolist(), len(self.sites)]):
            if low < high:
                ends = [self.site_key[low] - MAX_PADDING, self.site_key[high - 1] + MAX_PADDING + 1]
                start, stop = np.searchsorted(self.locus_key, ends).tolist()
                if start < stop:
                    sites, span = self.sites[low:high], slice(self.start + start, self.start + stop)
                    loci = np.arange(span.start, span.stop)
                    yield (
                        Segment(self.target.loci_at(sites), self.site_key[low:high], sites),
                        Segment(self.loci.take_loci(span), self.locus_key[start:stop], loci),
                    )

    def overlap(self, used: Int[np.ndarray, " used"], num_sites: int) -> float:
        """The `used` loci as a share of those that could match: the sparser side's, where both have any.

        A target whose matches span under a tenth of a contig only touches the model, and is judged on all
        of its `num_sites`.
        """
        if not len(used):
            return 0.0
        contigs = self.site_contig[np.diff(self.site_contig, prepend=-1) > 0]
        bounds = np.stack([contigs, contigs + 1]) << _POSITION_BITS
        # Only the two outer contigs can have loci beyond those in `locus_key`.
        loci = self.start + np.searchsorted(self.locus_key, bounds)
        loci[0, 0] = self.loci.first_from(int(contigs[0]))
        loci[1, -1] = self.loci.first_from(int(contigs[-1]) + 1)
        has_loci = loci[0] < loci[1]
        bounds, loci = bounds[:, has_loci], loci[:, has_loci]
        sites = np.searchsorted(self.site_key, bounds)
        low = np.maximum(self.site_key[sites[0]], self._key_of(loci[0]))
        high = np.minimum(self.site_key[sites[1] - 1], self._key_of(loci[1] - 1)) + 1
        counts = [own.searchsorted(high) - own.searchsorted(low) for own in (self.site_key, self.locus_key)]
        possible = np.minimum(*counts).clip(0).sum()
        first, after = np.searchsorted(used, loci)
        extents = used[after - 1] - used[first.clip(0, len(used) - 1)] + 1
        spanned = (extents / (loci[1] - loci[0])).sum(where=first < after)
        return len(used) / max(int(possible) if spanned >= 0.1 else num_sites, 1)

    def _key_of(self, loci: Int[np.ndarray, " contigs"]) -> Int[np.ndarray, " contigs"]:
        """The keys of one locus on each contig. Only the first and the last can lie beyond `locus_key`."""
        keys = np.append(self.locus_key, 0).take(loci - self.start, mode="clip")
        outer = np.array([self.loci.place(int(locus)) for locus in loci[[0, -1]]])
        keys[[0, -1]] = place_keys(*outer.T)
        return keys


def _shared_contigs(ours: list[str], theirs: tuple[str, ...], region: Region | None) -> list[tuple[str, str]]:
    """Pairs of the target's and the model's names for one contig. It is an error if there are none."""
    unnamed = UNNAMED_CONTIG in (*ours, *theirs)
    pairs = (
        [(ours[0], theirs[0])] if unnamed and len(ours) == len(theirs) == 1 else same_contigs(ours, theirs)
    )
    pairs = [pair for pair in pairs if region is None or pair[1] == region.contig]
    if not pairs:
        remedy = "; name it with --region" if unnamed else ""
        raise InputError(
            f"the data ({listed(ours)}) and the model ({listed(theirs)}) share no contig{remedy}"
        )
    # Where both sides keep X and its pseudoautosomal parts apart, nothing needs telling.
    in_both = set(ours).intersection(theirs)
    if aliases := [f"{name} for {other}" for name, other in pairs if not {name, other} <= in_both]:
        notice(f"taking the data's contig {listed(aliases)} of the model")
    return pairs
