"""The commonest haplotypes over any list of loci, by a model's observed frequencies.

There are too many haplotypes to list, so a beam search builds them up a locus at a time, from the leaves of
the junction tree to its root, and keeps only the most promising partial ones.

A first pass tells what is promising. It sums out the other loci and maximises over the chosen ones, which
bounds how frequent a haplotype with each state of a clique can become. In the second pass each partial
haplotype carries its own exact message, so the frequencies are exact, though a narrow beam could miss a
haplotype.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.model.graphs import TooLargeError, ancestral_order, greedy_order, parent_lists, perfect_order
from ldjax.model.model import Dag, Model
from ldjax.model.smoothing import dense_tables
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8

MAX_TOP = 1000
_MAX_CELLS = 2**26
"""The most cells in the candidates' messages at one clique, and in all cliques together."""
_TIE_BREAK = 1e-8
"""Observed frequencies often tie. Unless all beams break ties alike, they may keep parts that do not join."""

Scope = tuple[int, ...]
"""Loci by their rank in the order of elimination, ascending."""


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Haplotypes, commonest first."""

    haplotypes: Int8[np.ndarray, "found chosen"]
    log_frequency: Float[np.ndarray, " found"]

    @property
    def frequency(self) -> Float[np.ndarray, " found"]:
        return np.exp(self.log_frequency)


@dataclass(eq=False)
class _Clique:
    """One step of the elimination. Axis 0 of its tables is the locus that it eliminates."""

    scope: Scope
    chosen: bool
    share: np.ndarray
    """Each allele's part in the first pass's message."""
    promise: np.ndarray = field(init=False)
    """How frequent a whole haplotype with each state of the clique can become, up to a constant."""
    possible: Bool[np.ndarray, "*separator"] = field(init=False)
    """The states of its other loci that can occur. They are few, and the beams carry only those."""

    def compact(self, table: np.ndarray) -> np.ndarray:
        """Turn a table that broadcasts over the clique into one of alleles x possible states."""
        return np.broadcast_to(table, self.share.shape)[:, self.possible]


@dataclass(eq=False)
class _Trail:
    """Back-pointers: which candidate of each earlier beam each one extends, and by which allele, if any."""

    sources: list[tuple["_Trail", Int[np.ndarray, " candidates"]]]
    allele: tuple[int, Int[np.ndarray, " candidates"]] | None = None


@dataclass(eq=False)
class _Beam:
    """The partial haplotypes (candidates) that are kept at one clique."""

    ratio: Float[np.ndarray, "candidates ..."]
    """Each candidate's message over that of the first pass, divided by `exp(scale)`."""
    scale: float
    trail: _Trail


def commonest(
    model: Model, index: Int[np.ndarray, " chosen"], top: int, beam: int | None = None
) -> Frequencies:
    """List the `top` commonest haplotypes at the loci of `index`, keeping `beam` at each clique."""
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"the number of haplotypes to list must be from 1 to {MAX_TOP:,}, not {top}")
    beam = beam or top + 256
    dag, seen = _seen_alleles((model.population or model.distribution).unsmoothed)
    bonus = np.zeros(seen.shape)
    bonus[index] = _TIE_BREAK * np.random.default_rng(0).random((len(index), seen.shape[1]))
    order, cliques, log_bound = _first_pass(dag, seen.sum(axis=1), index.tolist(), bonus, beam)
    waiting: dict[int, list[tuple[np.ndarray, _Beam]]] = {}
    for rank, clique in enumerate(cliques):
        promise = clique.compact(clique.promise)
        merged = _merge(waiting.pop(rank, []), promise, beam)
        if not merged and not clique.chosen:
            continue
        found = _eliminate(
            merged or _Beam(np.ones((1, *promise.shape)), 0.0, _Trail([])), clique, promise, beam
        )
        # An impossible state may read any column, since its share in the parent is 0.
        column = np.maximum(np.cumsum(clique.possible) - 1, 0).reshape(clique.possible.shape)
        parent = clique.scope[1] if clique.scope[1:] else -1
        if parent >= 0:
            column = cliques[parent].compact(_widen(column, clique.scope[1:], cliques[parent].scope))
        waiting.setdefault(parent, []).append((column, found))
    final = _merge(waiting[-1], np.ones(()), beam)
    assert final is not None
    best = np.argsort(-final.ratio, kind="stable")[:top]
    best = best[final.ratio[best] > 0]

    alleles, stack = {}, [(final.trail, best)]
    while stack:
        trail, rows = stack.pop()
        if trail.allele:
            alleles[order[trail.allele[0]]] = trail.allele[1][rows]
        stack += [(source, picked[rows]) for source, picked in trail.sources]
    codes = np.stack([alleles[locus] for locus in index.tolist()], axis=1)
    log_frequency = log_bound + final.scale + np.log(final.ratio[best]) - bonus[index, codes].sum(axis=1)
    declared = np.argsort(~seen, axis=1, kind="stable").astype(np.int8)
    return Frequencies(declared[index, codes], log_frequency)


def _seen_alleles(dag: Dag) -> tuple[Dag, Bool[np.ndarray, "loci alleles"]]:
    """Renumber each locus's alleles to leave out those never counted. Also says which are kept."""
    family = np.column_stack([np.arange(len(dag.parents)), dag.parents])
    locus = family[dag.cell_locus]
    # The last row takes the unused slots.
    seen = np.zeros((len(family) + 1, int(dag.cell_alleles.max(initial=0)) + 1), bool)
    seen[locus, dag.cell_alleles] = True
    seen[:, 0] |= ~seen.any(axis=1)
    codes = np.cumsum(seen, axis=1, dtype=np.int8) - 1
    return replace(dag, cell_alleles=codes[locus, dag.cell_alleles]), seen[:-1]


def _first_pass(
    dag: Dag,
    num_alleles: Int[np.ndarray, " loci"],
    chosen: list[int],
    bonus: Float[np.ndarray, "loci alleles"],
    beam: int,
) -> tuple[list[int], list[_Clique], float]:
    """Give the elimination order, its cliques, and the log of a bound on the highest frequency."""
    parents = parent_lists(dag.parents)
    # Loci that are not ancestors of a chosen one sum to 1.
    order = list(ancestral_order(parents, chosen))[::-1]
    if perfect_order(parents) is None:
        order = greedy_order(([v, *parents[v]] for v in order), np.log2(num_alleles).tolist())
    rank = {locus: i for i, locus in enumerate(order)}
    members: list[set[int]] = [{i} for i in range(len(order))]
    for locus in order:
        family = {rank[v] for v in (locus, *parents[locus])}
        members[min(family)] |= family
    scopes = []
    for clique in members:
        scopes.append(tuple(sorted(clique)))
        if len(clique) > 1:
            members[scopes[-1][1]].update(scopes[-1][1:])
    radix = num_alleles[order].astype(float)
    sizes = np.array([radix[list(scope)].prod() for scope in scopes])
    if max(sizes.max() * beam, sizes.sum()) > _MAX_CELLS or max(map(len, scopes)) > 60:
        raise TooLargeError(f"more than {_MAX_CELLS:,} cells")

    beliefs = [np.zeros(radix[list(scope)].astype(int)) for scope in scopes]
    for some, tables in dense_tables(dag, num_alleles, np.array(order)):
        logs = np.log(tables, out=np.full_like(tables, -np.inf), where=tables > 0)
        for locus, table in zip(some.tolist(), logs, strict=True):
            table += bonus[locus, : table.shape[-1]]
            axes = [rank[v] for v in (*parents[locus], locus)]
            ordered = table.transpose(np.argsort(axes))
            beliefs[min(axes)] += _widen(ordered, tuple(sorted(axes)), scopes[min(axes)])
    cliques, log_bound, wanted = [], 0.0, set(chosen)
    for locus, scope, belief in zip(order, scopes, beliefs, strict=True):
        message = belief.max(axis=0) if locus in wanted else np.logaddexp.reduce(belief, axis=0)
        share = np.exp(belief - np.where(message > -np.inf, message, 0))
        cliques.append(_Clique(scope, locus in wanted, share))
        if len(scope) > 1:
            beliefs[scope[1]] += _widen(message, scope[1:], scopes[scope[1]])
        else:
            log_bound += float(message)
    for own in reversed(cliques):
        outside = np.ones(())
        if len(own.scope) > 1:
            above = cliques[own.scope[1]]
            gone = [axis for axis, i in enumerate(above.scope) if i not in own.scope]
            summed = tuple(axis for axis in gone if not cliques[above.scope[axis]].chosen)
            outside = above.promise.sum(summed, keepdims=True).max(axis=tuple(gone))
        own.promise, own.possible = own.share * (outside / outside.max()), np.asarray(outside > 0)
    return order, cliques, log_bound


def _widen(table: np.ndarray, scope: Scope, wider: Scope) -> np.ndarray:
    """Insert axes of length one, so that a table over `scope` broadcasts against one over `wider`."""
    return table[..., *(slice(None) if i in scope else None for i in wider)]


def _merge(inputs: list[tuple[np.ndarray, _Beam]], promise: np.ndarray, beam: int) -> _Beam | None:
    """Join the beams of a clique's children, keeping the most promising combinations of candidates.

    Each beam comes with the column of its messages that each cell of `promise` reads.
    """
    merged = None
    for column, other in sorted(inputs, key=lambda child: len(child[1].ratio)):
        ratio = other.ratio.take(column, axis=1)
        if merged is None:
            merged = _Beam(ratio, other.scale, other.trail)
            continue
        scores = (merged.ratio * promise).reshape(len(merged.ratio), -1) @ ratio.reshape(len(ratio), -1).T
        left, right, peak = _best(scores, beam)
        trail = _Trail([(merged.trail, left), (other.trail, right)])
        scale = merged.scale + other.scale + np.log(peak)
        merged = _Beam(merged.ratio[left] * ratio[right] / peak, scale, trail)
    return merged


def _eliminate(found: _Beam, clique: _Clique, promise: np.ndarray, beam: int) -> _Beam:
    """Sum a clique's locus out or, if it is a chosen one, extend the candidates by its alleles."""
    share = clique.compact(clique.share)
    if not clique.chosen:
        return _Beam((found.ratio * share).sum(axis=1), found.scale, found.trail)
    scores = np.einsum("cas,as->ca", found.ratio, promise)
    row, allele, peak = _best(scores, beam)
    trail = _Trail([(found.trail, row)], (clique.scope[0], allele))
    return _Beam(found.ratio[row, allele] * share[allele] / peak, found.scale + np.log(peak), trail)


def _best(scores: Float[np.ndarray, "rows columns"], beam: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Give the rows and columns of the `beam` highest scores, and the very highest score."""
    kept = np.argpartition(-scores.ravel(), min(beam, scores.size) - 1)[:beam].astype(np.int32)
    return *np.divmod(kept, scores.shape[1]), scores.max()
