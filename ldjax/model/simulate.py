"""Drawing new haplotypes."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
from jaxtyping import Int8

from ldjax.model.graphs import ancestral_order
from ldjax.model.model import Model
from ldjax.model.smoothing import Conditionals

_BLOCK = 2**21
"""Alleles in a block."""


def simulate(model: Model, num_haplotypes: int, seed: int) -> Iterator[Int8[np.ndarray, "some haplotypes"]]:
    """Blocks of consecutive loci, in map order. A locus is held only until its last child is drawn."""
    tables = Conditionals(model.distribution, model.loci.num_alleles)
    rng = np.random.default_rng(seed)
    order = ancestral_order(tables.parents, range(len(model.loci)))
    uses = Counter(chain(range(len(model.loci)), *tables.parents))
    held: dict[int, Int8[np.ndarray, " haplotypes"]] = {}

    def use(locus: int) -> Int8[np.ndarray, " haplotypes"]:
        uses[locus] -= 1
        return held[locus] if uses[locus] else held.pop(locus)

    step = max(1, _BLOCK // max(num_haplotypes, 1))
    for start in range(0, len(model.loci), step):
        block = np.empty((min(step, len(model.loci) - start), num_haplotypes), np.int8)
        for locus in range(start, start + len(block)):
            while locus not in held:
                v = next(order)
                table, row = tables.given(v, [use(parent) for parent in tables.parents[v]], num_haplotypes)
                chance, held[v] = rng.random(num_haplotypes), np.zeros(num_haplotypes, np.int8)
                for bound in np.cumsum(table, axis=1).T[:-1]:
                    held[v] += chance >= bound.take(row)
            block[locus - start] = use(locus)
        yield block
