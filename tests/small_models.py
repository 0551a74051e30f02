"""Small random models and genotypes, and the sums over all haplotypes that judge inference on them."""

import itertools
from dataclasses import replace

import numpy as np

from ldjax.io.model.checks import check_graph, check_loci, check_places, check_tables
from ldjax.model.model import Model
from ldjax.model.tables import count_tables
from ldjax.panel import Genotypes, Loci, Panel
from ldjax.panel.genotypes import ABSENT, MISSING


def check_model(model):
    """Run the checks of the model file on a model that is whole in memory."""
    loci = model.loci
    check_places(loci.contig, loci.position, len(loci.contig_names))
    check_loci(loci)
    for dag in model.graphs.values():
        check_graph(dag.parents, 0, len(loci))
        check_tables(dag, 0, loci.num_alleles, 0)


def random_parents(rng, count, decomposable):
    """Parents lie on either side in map order."""
    parents, placed = np.full((count, 3), -1), []
    for v in rng.permutation(count):
        pool = placed
        if decomposable and placed:
            host = rng.choice(placed)
            pool = [host, *parents[host][parents[host] >= 0]]
        own = rng.permutation(pool)[: rng.choice([0, 1, 2, 2, 3, 3])]
        parents[v, : len(own)] = own
        placed.append(v)
    return parents


def model_of(panel, parents, backoff=(), prior_weight=1.0):
    dag = replace(count_tables(panel, parents, prior_weight), backoff=np.array(backoff, float))
    return Model(panel.loci, panel.num_haplotypes, dag, 0.0, {})


def random_model(rng, radix, decomposable=True, backoff=()):
    founders = np.stack([rng.integers(r, size=7) for r in radix])
    panel = Panel(Loci.evenly_spaced(radix), founders[:, rng.integers(7, size=20)].astype(np.int8))
    return model_of(panel, random_parents(rng, len(radix), decomposable), backoff, 3.0)


def plain_chance(dag, radix, v, haplotype):
    """The formulas in `Dag`, cell by cell."""
    parents = [p for p in dag.parents[v] if p >= 0]
    counts, near, overall = np.zeros((3, radix[v]))
    for cell in range(dag.cell_start[v], dag.cell_start[v + 1]):
        own, *state = dag.cell_alleles[cell]
        distance = sum(a != haplotype[p] for a, p in zip(state, parents, strict=False))
        counts[own] += dag.cell_counts[cell] * (distance == 0)
        near[own] += distance == 1
        overall[own] += dag.cell_counts[cell]
    if not dag.prior_weight:
        first = next(x for x in (counts, near * len(dag.backoff), overall) if x.any())
        return first[haplotype[v]] / first.sum()
    if len(dag.backoff):
        w, c = dag.backoff
        prior = (near + c / radix[v]) / (near.sum() + c)
    else:
        w, prior = dag.prior_weight / np.prod(radix[parents], dtype=float), 1 / radix[v]
    return ((counts + w * prior) / (counts.sum() + w))[haplotype[v]]


def enumerate_model(model, observed=False):
    """All haplotypes, and the probability of each, smoothed or `observed`."""
    radix, dag = model.loci.num_alleles, model.distribution.unsmoothed if observed else model.distribution
    haplotypes = np.array(list(itertools.product(*map(range, radix))))
    chance = [np.prod([plain_chance(dag, radix, v, h) for v in range(len(radix))]) for h in haplotypes]
    return haplotypes, np.array(chance)


def genotypes_of(loci, calls, phased=False, sets=None):
    calls = np.asarray(calls, np.int8)
    samples = tuple(f"s{i}" for i in range(calls.shape[1]))
    return Genotypes(loci, samples, calls, np.broadcast_to(phased, calls.shape[:2]).copy(), sets)


def random_genotypes(rng, loci, people, missing):
    """People who are in turn haploid, phased, unphased, partly phased, in phase sets and of mixed ploidy."""
    shape, kind = (len(loci), people), np.arange(people) % 6
    calls = np.stack([rng.integers(r, size=(people, 2)) for r in loci.num_alleles])
    calls[(rng.random((*shape, 2)) < missing) | (rng.random((*shape, 1)) < missing)] = MISSING
    calls[:, kind == 0, 1] = ABSENT
    calls[:2, kind == 5, 1] = ABSENT
    phased = rng.random(shape) < np.array([0, 1, 0, 0.5, 0.9, 0.5])[kind]
    return genotypes_of(loci, calls, phased, (rng.integers(3, size=shape) * (kind == 4)).astype(np.int32))


def consistent(haplotypes, genotypes, person):
    """Which ordered pairs of haplotypes agree with a diploid person's calls."""
    calls, phased = genotypes.calls[:, person], genotypes.phased[:, person]
    agrees = (haplotypes[:, :, None] == calls) | (calls < 0)
    written = agrees[:, None, :, 0] & agrees[None, :, :, 1]
    swapped = written.transpose(1, 0, 2)
    ordered = (calls[:, 0] != calls[:, 1]) & (calls[:, 1] != ABSENT)
    allowed = written[:, :, ~ordered].all(axis=2) & (written | swapped)[:, :, ordered & ~phased].all(axis=2)
    names = np.zeros(len(calls)) if genotypes.phase_sets is None else genotypes.phase_sets[:, person]
    sets = [np.flatnonzero(ordered & phased & (names == name)) for name in set(names[ordered & phased])]
    sets.sort(key=lambda loci: (names[loci[0]] != 0, -len(loci), loci[0]))
    for rank, loci in enumerate(sets):
        if rank == 0:
            allowed &= written[:, :, loci].all(axis=2)
        elif (calls[loci] >= 0).all(axis=1).any():
            allowed &= written[:, :, loci].all(axis=2) | swapped[:, :, loci].all(axis=2)
        else:
            allowed &= (written | swapped)[:, :, loci].all(axis=2)
    return allowed


def joint(haplotypes, chance, genotypes, person):
    """The probability of each ordered pair together with the calls. A haploid's second is left free."""
    return np.outer(chance, chance) * consistent(haplotypes, genotypes, person)
