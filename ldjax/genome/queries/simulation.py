"""Pair the haplotypes drawn from a model into people, with one copy where a person has only one."""

from collections.abc import Iterable, Iterator

import numpy as np

from ldjax.inference import simulation
from ldjax.model.ploidy import model_haploid_segments
from ldjax.model.stored import StoredModel
from ldjax.panel import Genotypes
from ldjax.panel.ploidy import Ploidy
from ldjax.panel.variants.locus_map import SCAN_LOCI


def as_genotypes(
    stored: StoredModel, samples: tuple[str, ...], start: int, drawn: Iterable[simulation.Alleles]
) -> Iterator[Genotypes]:
    """Turn consecutive blocks of loci x haplotypes, from locus `start` on, into phased genotypes."""
    first, loci, ploidy = start, stored.take_loci(slice(start, start)), _ploidy(stored, len(samples))
    for alleles in drawn:
        if start + len(alleles) > first + len(loci):
            first, loci = start, stored.take_loci(slice(start, start + max(len(alleles), SCAN_LOCI)))
        calls = alleles.reshape(len(alleles), -1, 2)
        own = loci.take(slice(start - first, start - first + len(calls)))
        block = Genotypes(own, samples, calls, np.broadcast_to(True, calls.shape[:2]))
        yield ploidy.take(slice(start, start + len(calls))).marked(block)
        start += len(calls)


def _ploidy(stored: StoredModel, people: int) -> Ploidy:
    """Men and women in turn; or everyone haploid, for a model of a table."""
    if not stored.has_positions:
        return Ploidy.uniform(1, people)
    haploid = model_haploid_segments(stored)
    # A woman would have no call at all.
    only_y = sum(span.stop - span.start for _, kind, span in haploid if kind == "Y") == len(stored)
    male = (np.arange(people) % 2 == 0) | only_y
    return Ploidy.by_sex(haploid, male, male)
