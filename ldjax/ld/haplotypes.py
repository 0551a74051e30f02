"""The haplotypes within blocks, and their frequencies.

Where phase or alleles are unknown, frequencies come from progressive EM, as in Clayton's SNPHAP. Each person
has a list of the pairs of haplotypes that fit their calls so far. Adding a locus extends every pair in all
the ways that the call allows; a few rounds of EM reweigh the pairs, and the unlikely ones are dropped, which
keeps the lists short. With known phase there is one pair each, and this is plain counting.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.ld.drawn import BLOCK_DRAWS, draws
from ldjax.model.graphs import ragged
from ldjax.model.model import Model
from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.runtime.devices import spread

if TYPE_CHECKING:
    from jaxtyping import Float, Int8

_LEAST = 5e-5
"""Rarer haplotypes are not listed."""
_PRUNE = 1e-3
"""A person's pair of haplotypes is dropped when it is this much less likely than their best."""
_MOST_PAIRS = 256
_MOST_DRAWN = 20
_BATCH_CALLS = 2**20


class Haplotypes(NamedTuple):
    """One block's haplotypes, commonest first."""

    alleles: Int8[np.ndarray, "haplotypes members"]
    frequency: Float[np.ndarray, " haplotypes"]


def drawn_haplotypes(network: Model, blocks: Sequence[np.ndarray], seed: int) -> list[Haplotypes]:
    """List each block's commonest haplotypes in a network's draws, as exact inference may not fit."""
    rows = chain.from_iterable(draws(network, np.concatenate(blocks), BLOCK_DRAWS, seed))
    found = []
    for block in blocks:
        drawn = np.stack(list(islice(rows, len(block))), axis=1)
        keys, counts = zip(*_tally(drawn).most_common(_MOST_DRAWN), strict=True)
        alleles = np.frombuffer(b"".join(keys), np.int8).reshape(len(keys), -1)
        found.append(Haplotypes(alleles, np.array(counts) / len(drawn)))
    return found


def block_haplotypes(source: Genotypes, blocks: Sequence[np.ndarray]) -> list[Haplotypes]:
    """Estimate each block's haplotype frequencies from genotypes."""
    # Blocks of like length go together, longest first, so that every step is wide.
    order = np.argsort([-len(block) for block in blocks], kind="stable")
    batch = np.cumsum([len(blocks[b]) for b in order]) * source.num_people // _BATCH_CALLS
    batches = [[blocks[b] for b in some] for some in np.split(order, np.flatnonzero(np.diff(batch)) + 1)]
    results = spread(partial(_estimate, source), filter(None, batches))
    found = dict(zip(order.tolist(), chain(*results), strict=True))
    return [found[b] for b in range(len(blocks))]


def _tally(rows: Int8[np.ndarray, "rows ..."]) -> Counter[bytes]:
    """Count the copies of each distinct row, by its bytes."""
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    return Counter(flat.view(f"V{flat.shape[1]}").ravel().tolist())


def _distinct(genotypes: Genotypes, blocks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge people with the same calls in a block. Gives each kind's block, head count and calls.

    A call is two alleles and a flag that says whether their order is unknown.
    """
    loci = np.concatenate(blocks)
    first, second = np.moveaxis(genotypes.calls[loci], 2, 0)
    known, starts = genotypes.phased[loci], np.cumsum([0, *map(len, blocks)])
    if genotypes.phase_sets is not None:  # Only one of a person's sets can anchor a block.
        sets = np.where(known & (first != second), genotypes.phase_sets[loci], -1)
        known = known & (sets == np.repeat(np.maximum.reduceat(sets, starts[:-1]), np.diff(starts), axis=0))
    loose = ~known & (first != second) & (second != ABSENT)
    swap = loose & (first > second)
    calls = np.stack([np.where(swap, second, first).T, np.where(swap, first, second).T, loose.T], axis=2)
    tallies = [_tally(calls[:, start:stop]) for start, stop in pairwise(starts)]
    block = np.repeat(np.arange(len(blocks)), list(map(len, tallies)))
    rows = np.array([row for tally in tallies for row in tally], f"S{3 * len(blocks[0])}")
    weight = np.array([count for tally in tallies for count in tally.values()], float)
    return block, weight, rows.view(np.int8).reshape(len(rows), -1, 3)


def _estimate(genotypes: Genotypes, blocks: list[np.ndarray]) -> list[Haplotypes]:
    """Run progressive EM on several blocks at once, which must come longest first."""
    block, weight, calls = _distinct(genotypes, blocks)
    size, r = np.array(list(map(len, blocks))), max(int(calls.max()) + 1, 2)
    paired = (calls[:, :, 1] == ABSENT).sum(axis=1) == 0
    # Someone who lacks most of a block says little about it, and has very many pairs.
    person = np.flatnonzero((calls[:, :, 0] == MISSING).sum(axis=1) <= size[block] / 2)
    # `person`, `chance` and `pair` have an entry for each candidate pair of haplotypes; `spelt` and `owner`
    # have each haplotype's alleles so far, and its block.
    chance, pair = np.ones(len(person)), np.array([block[person]] * 2)
    spelt, owner = np.zeros((len(blocks), 0), np.int8), np.arange(len(blocks))
    found = [Haplotypes(np.zeros((0, n), np.int8), np.zeros(0)) for n in size]
    for at in range(size[0]):
        if not len(person):
            break
        # Extend each pair: both ways round if the order is unknown, and by every allele if one is missing.
        a, b, loose = calls[person, at].T
        twice = (loose > 0) & ((pair[0] != pair[1]) | (a == MISSING))
        row = np.arange(len(person)).repeat(1 + twice)
        new = np.array([a, b]).take(row, axis=1)
        other_way = (1 + twice).cumsum()[twice] - 1
        new[:, other_way] = new[::-1, other_way]
        new[1] = np.where(paired[person[row]], new[1], 0)
        for slot in 0, 1:
            if (gaps := new[slot] == MISSING).any():
                declared = genotypes.loci.num_alleles[[loci[at] for loci in blocks if len(loci) > at]]
                ways = np.where(gaps, declared[block[person[row]]], 1)
                row, new, gaps = row.repeat(ways), new.repeat(ways, axis=1), gaps.repeat(ways)
                new[slot, gaps] = ragged(ways)[1][gaps]
                r = max(r, int(ways.max()))
        person, chance = person[row], (chance / np.bincount(row))[row]
        # Number the longer haplotypes that occur, and spell them out.
        codes = pair.take(row, axis=1) * r + new
        seen = np.bincount(codes.ravel()) > 0
        pair, (parent, allele) = (seen.cumsum() - 1).take(codes), np.divmod(np.flatnonzero(seen), r)
        spelt, owner = np.column_stack([spelt.take(parent, axis=0), allele.astype(np.int8)]), owner[parent]

        # Blocks that end here are fitted to convergence and listed. The others are pruned.
        last = size[block[person]] == at + 1
        if last.any():
            _, counts = _em(person[last], pair[:, last], chance[last], weight, paired, len(owner), 40)
            listed = np.lexsort((-counts.round(9), owner))
            frequency = counts / np.maximum(np.bincount(owner, counts), 1e-9)[owner]
            listed = listed[frequency[listed] >= _LEAST]
            for own in np.split(listed, np.flatnonzero(np.diff(owner[listed])) + 1):
                found[owner[own[0]]] = Haplotypes(spelt[own], frequency[own])
            person, pair, chance = person[~last], pair[:, ~last], chance[~last]
        if len(person):
            chance, _ = _em(person, pair, chance, weight, paired, len(owner), 3)
            kept = _likely(person, chance)
            person, pair, chance = person[kept], pair.compress(kept, axis=1), chance[kept]
    return found


def _em(
    person: np.ndarray,
    pair: np.ndarray,
    chance: np.ndarray,
    weight: np.ndarray,
    paired: np.ndarray,
    haplotypes: int,
    rounds: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Run EM. Gives each pair's probability given its person, and each haplotype's expected count."""
    two, weight = paired[person], weight[person]

    def count(pair: np.ndarray, amount: np.ndarray, two: np.ndarray) -> np.ndarray:
        return np.bincount(pair[0], amount, haplotypes) + np.bincount(pair[1], amount * two, haplotypes)

    unsure = np.bincount(person).take(person) > 1
    settled, rows = count(pair, weight * ~unsure, two), np.flatnonzero(unsure)
    own, pair, two, weight = chance[rows], pair.take(rows, axis=1), two[rows], weight[rows]
    who = person[rows]
    for _ in range(rounds if len(rows) else 0):
        counts = settled + count(pair, weight * (own / np.bincount(who, own).take(who)), two) + 1e-12
        own = counts.take(pair[0]) * np.where(two, counts.take(pair[1]), 1)
    chance = np.ones(len(person))
    chance[rows] = own / np.bincount(who, own).take(who)
    return chance, settled + count(pair, weight * chance[rows], two)


def _likely(person: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Mark the pairs to keep: at most `_MOST_PAIRS` a person, and within `_PRUNE` of their best."""
    number = np.bincount(person)
    number = number[number > 0]
    starts = number.cumsum() - number
    kept = chance >= _PRUNE * np.maximum.reduceat(chance, starts).repeat(number)
    if number.max() > _MOST_PAIRS:
        kept[np.lexsort((-chance, person))] &= np.arange(len(person)) - starts.repeat(number) < _MOST_PAIRS
    return kept
