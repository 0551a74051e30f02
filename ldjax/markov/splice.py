"""One graph from the best segments of several chains' graphs.

On a long map every chain is lucky in some places and unlucky in others. Where two graphs are cut by the same
complete set of loci into the same two parts, either part of one may be joined to the other part of the other,
and the scores add. Dynamic programming picks the best combination. Cuts are matched by 64-bit sums of random
labels.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float, Int, UInt64


SPLICED = 16
"""The best this many chains are combined; the work is on the host, and more add little."""


def labels(*shape: int) -> UInt64[np.ndarray, "..."]:
    """Fixed random 64-bit numbers, whose sums identify sets."""
    return np.random.default_rng(0).integers(0, 2**64, shape, np.uint64)


def splice_rows(
    cut: UInt64[np.ndarray, "chains events"], score: Float[np.ndarray, "chains events"]
) -> Int[np.ndarray, " events"]:
    """The chain to follow at each event, switching only where cuts agree. Ties go to the first."""
    chains, events = cut.shape
    ordered = np.sort(cut, axis=0)
    stops = np.union1d(np.flatnonzero((ordered[1:] == ordered[:-1]).any(axis=0)), [events - 1])
    between = np.add.reduceat(score, np.append(0, stops[:-1] + 1), axis=1)
    total = np.zeros(chains)
    came_from = []
    for gain, key in zip(between.T, cut[:, stops].T, strict=True):
        total += gain
        source = np.where(key[:, None] == key, total, -np.inf).argmax(axis=1)
        total = total[source]
        came_from.append(source)
    path = [int(total.argmax())]
    for source in reversed(came_from):
        path.append(source[path[-1]])
    return np.repeat(path[:0:-1], np.diff(stops, prepend=-1))


def splice_trees(
    graphs: Sequence[Int[np.ndarray, "loci slots"]],
    scores: Sequence[Float[np.ndarray, " loci"]],
    anchor: Int[np.ndarray, " loci"] | int = -1,
) -> Int[np.ndarray, " loci"]:
    """The graph from which each locus should take its parents. Ties go to the first.

    A locus's *branch* is the locus with all that hangs below it, and the parents that hold them. Each
    branch, smallest first, is filled in the best way that any graph offers. `anchor` is as in `hosts`.
    """
    loci = len(graphs[0])
    if len(graphs) == 1:
        return np.zeros(loci, np.int64)
    as_member, as_parent = labels(2, loci)
    offers = []
    for graph, parents in enumerate(graphs):
        host, deepest_first = _single_tree(hosts(parents, anchor))
        held = np.append(as_parent, np.uint64(0))[parents].sum(axis=1).tolist()
        below, size = [*as_member.tolist(), 0], [1] * (loci + 1)
        guests: list[list[int]] = [[] for _ in range(loci + 1)]
        for locus in deepest_first:
            above, branch = host[locus], (below[locus] + held[locus]) % 2**64
            below[above] += below[locus]
            size[above] += size[locus]
            guests[above].append(branch)
            offers.append((size[locus], graph, locus, branch, guests[locus]))
    offers.sort(key=lambda offer: offer[0])

    worth = [score.tolist() for score in scores]
    best: dict[int, tuple[float, int, int, list[int]]] = {}
    for _, graph, locus, branch, inner in offers:
        total = worth[graph][locus] + sum(best[guest][0] for guest in inner)
        if branch not in best or total > best[branch][0]:
            best[branch] = total, graph, locus, inner

    choice = np.zeros(loci, np.int64)
    pending = [offers[-1][3]]
    while pending:
        _, graph, locus, inner = best[pending.pop()]
        choice[locus] = graph
        pending += inner
    return choice


def hosts(
    parents: Int[np.ndarray, "loci slots"], anchor: Int[np.ndarray, " loci"] | int = -1
) -> Int[np.ndarray, " loci"]:
    """Each locus's host: its `anchor`, or the parent whose own parents include all its others, or -1."""
    # Of the parents, the last has the most of the others among its own.
    child, slot = np.nonzero((parents >= 0) & ((parents >= 0).sum(axis=1, keepdims=True) > 1))
    mine, theirs = parents[child].T.copy(), parents[parents[child, slot]].T.copy()
    shared = np.where(parents >= 0, 0, -1)
    shared[child, slot] = sum((mine == column).any(axis=0) & (column >= 0) for column in theirs)
    last = parents[np.arange(len(parents)), shared.argmax(axis=1)]
    return np.where(anchor < 0, last, anchor)


def _single_tree(host: Int[np.ndarray, " loci"]) -> tuple[list[int], list[int]]:
    """Hosts, and the loci from the leaves up, with each component hung on the locus before its first.

    That keeps a component inside the segment where it lies, so it spoils no cut elsewhere.
    """
    root, _ = _climb(host)
    roots, first = np.unique(root, return_index=True)
    host[roots] = first - 1
    return host.tolist(), np.argsort(-_climb(host)[1], kind="stable").tolist()


def _climb(host: Int[np.ndarray, " loci"]) -> tuple[Int[np.ndarray, " loci"], Int[np.ndarray, " loci"]]:
    """Each locus's root and depth."""
    up, depth = np.where(host < 0, np.arange(len(host)), host), (host >= 0).astype(np.int64)
    for _ in range(len(host).bit_length()):
        up, depth = up[up], depth + depth[up]
    return up, depth
