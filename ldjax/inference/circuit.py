"""A junction tree, flattened into rows of arithmetic that one compiled loop can run for any model.

The probability of a person's calls is a product of table entries (*factors*), summed over the alleles and
phases that are unknown. Variable elimination does that sum one unknown at a time: it multiplies the factors
that mention the unknown, sums it out, and passes the result on as a *message* over the unknowns that remain,
the *separator*.

Here every unknown is a bit, and eliminating one is a *node* of the tree. A node has a *row* for each state of
its separator, and a row has two *branches*, for the bit's two values. Each branch adds up a fixed number of
log factors and messages, and the row takes the log-sum-exp of the two. Where a node has more inputs than
that, a *gathering* node first adds some of them up, on both branches, and eliminates nothing.

All rows thus do the same arithmetic on different indices, so a clique costs as many rows as it has cells,
whatever the largest clique is. `Tree` builds the nodes, and `flatten` writes out the indices.
"""

from __future__ import annotations

import heapq
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.model.graphs import MAX_BITS, TooLargeError, ragged

if TYPE_CHECKING:
    from jaxtyping import Int, Int32

MESSAGES = 2
"""Messages that one branch of a row reads."""
MAX_ROWS = 2**24
_ROWS_AT_ONCE = 2**14
GATHER, ROOT = 1, 2
"""Flags of a row: its node only gathers inputs; its node has no parent."""

Scope = tuple[int, ...]
"""Bits, ascending. Bits are numbered in their order of elimination."""
Input = tuple[int, int, Scope]
"""The number of bits of a factor or message, its number or sender, and its scope. Small ones sort first."""


class Scopes(NamedTuple):
    """Which unknowns the factors depend on, sorted by factor and then by unknown."""

    num_factors: int
    factor: Int[np.ndarray, " entries"]
    unknown: Int[np.ndarray, " entries"]
    mask: Int[np.ndarray, " entries"]
    """The bits of the table's index that the unknown may invert."""

    @classmethod
    def merged(cls, num_factors: int, factor: np.ndarray, unknown: np.ndarray, mask: np.ndarray) -> Scopes:
        """Build from entries in any order, joining the masks where a factor names an unknown twice."""
        order = np.argsort(key := factor << 32 | unknown, kind="stable")
        firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
        kept = order[firsts]
        return cls(num_factors, factor[kept], unknown[kept], np.bitwise_or.reduceat(mask[order], firsts))

    def each(self) -> list[Scope]:
        """Give each factor's unknowns as a tuple."""
        unknowns = tuple(self.unknown.tolist())
        ends = np.searchsorted(self.factor, range(self.num_factors + 1))
        return [unknowns[start:stop] for start, stop in pairwise(ends.tolist())]


class Circuit(NamedTuple):
    """The indices that each step reads and writes. A step runs `width` rows that are independent.

    Branch 0 of all the step's rows comes before branch 1. Index 0 is neutral: message row 0 and the entry of
    factor 0 hold zero, and whatever flows back to row 0 is dropped.
    """

    messages: Int32[np.ndarray, "steps reads"]
    """The rows to add, then one to subtract, which keeps messages near zero on any length of chromosome."""
    factors: Int32[np.ndarray, "steps entries"]
    """The factors whose entries to add."""
    masks: Int32[np.ndarray, "steps entries"]
    """The bits of each factor's index that the row's state inverts, in the lanes where they may change."""
    outputs: Int32[np.ndarray, "steps 2*width"]
    """The state of a variable to which each branch's posterior probability belongs, after all the rows."""
    flags: Int32[np.ndarray, "steps width"]


class Tree:
    """Bucket elimination of bits 0, 1, ... in turn, as lists with an entry per node, children first.

    One branch of a row reads at most `lookups` factors and `MESSAGES` messages.
    """

    def __init__(self, factors: Scopes, num_bits: int, lookups: int) -> None:
        self.factors, self.lookups = factors, lookups
        self.separator: list[Scope] = []
        self.bit: list[int] = []
        """The bit that a node eliminates, or -1."""
        self.inputs: list[tuple[list[Input], list[Input]]] = []
        self.parent: list[int] = []
        self.num_rows = 0
        # Bits start from 0, so the last bucket, -1, takes what depends on none.
        buckets: list[tuple[list[Input], list[Input]]] = [([], []) for _ in range(num_bits + 1)]
        for number, scope in enumerate(factors.each()):
            heapq.heappush(buckets[scope[0] if scope else -1][0], (len(scope), number, scope))
        for bit in range(num_bits):
            tables, messages = buckets[bit]
            while len(tables) > lookups or len(messages) > MESSAGES:
                self._gather(tables, messages)
            size, _, separator = message = self._add(tables, messages, bit)
            if size:
                heapq.heappush(buckets[separator[0]][1], message)
        constants = buckets[-1][0]
        for at in range(0, len(constants), 2 * lookups):
            self._add(constants[at : at + 2 * lookups], [], -1)

    def _gather(self, tables: list[Input], messages: list[Input]) -> None:
        """Replace the smallest of a bucket's surplus inputs with one message, their sum."""

        def smallest(inputs: list[Input], count: int) -> list[Input]:
            return [heapq.heappop(inputs) for _ in range(count)]

        own_tables = smallest(tables, min(len(tables) - self.lookups, 2 * self.lookups))
        own_messages = smallest(messages, min(len(messages) + 1 - MESSAGES, 2 * MESSAGES))
        heapq.heappush(messages, self._add(own_tables, own_messages, -1))

    def _add(self, tables: list[Input], messages: list[Input], bit: int) -> Input:
        """Append a node that reads these inputs and eliminates `bit`, and give its message."""
        node = len(self.bit)
        clique: set[int] = set()
        for _, _, scope in tables + messages:
            clique.update(scope)
        if len(clique) > MAX_BITS:
            raise TooLargeError
        clique.discard(bit)
        self.num_rows += 1 << len(clique)
        if self.num_rows > MAX_ROWS:
            raise TooLargeError(f"more than {MAX_ROWS:,} cells in all")
        separator = tuple(sorted(clique))
        self.separator.append(separator)
        self.bit.append(bit)
        self.inputs.append((tables, messages))
        self.parent.append(-1)
        for _, child, _ in messages:
            self.parent[child] = node
        return len(separator), node, separator

    @cached_property
    def heights(self) -> Int[np.ndarray, " nodes"]:
        """The number of nodes on the longest path from each node down to a leaf."""
        height = [1] * len(self.parent)
        for node, parent in enumerate(self.parent):
            if parent >= 0 and height[parent] <= height[node]:
                height[parent] = height[node] + 1
        return np.array(height)

    def schedule(self, width: int) -> tuple[Int[np.ndarray, " nodes"], int]:
        """Pack the rows into steps of `width`. Gives each node's first row, and the number of steps.

        A node runs in a later step than its children. The nodes farthest from a root go first, and side
        branches fill the rest of each step. Step 0 stays empty.
        """
        count = len(self.parent)
        depth, waiting = [0] * count, [len(messages) for _, messages in self.inputs]
        for node in reversed(range(count)):
            if self.parent[node] >= 0:
                depth[node] = depth[self.parent[node]] - 1
        ready = [(depth[node], node) for node in range(count) if not waiting[node]]
        heapq.heapify(ready)
        start, cursor = [0] * count, width
        # Nodes whose last child runs in the current step, and which must wait for the next.
        soon: list[int] = []
        while ready or soon:
            if not ready:
                cursor += -cursor % width
                step = -1
            else:
                node = heapq.heappop(ready)[1]
                start[node], step = cursor, cursor // width
                cursor += 1 << len(self.separator[node])
            if cursor // width != step:
                for parent in soon:
                    heapq.heappush(ready, (depth[parent], parent))
                soon = []
            if step >= 0 and (parent := self.parent[node]) >= 0:
                waiting[parent] -= 1
                if not waiting[parent] and cursor % width:
                    soon.append(parent)
                elif not waiting[parent]:
                    heapq.heappush(ready, (depth[parent], parent))
        return np.array(start, np.int32), -(-cursor // width)


def flatten(
    tree: Tree, outputs: Int[np.ndarray, "3 variables"], width: int
) -> tuple[Circuit, int, Int[np.ndarray, " terms"]]:
    """Write a tree out as a circuit. Also gives its steps, and the rows that sum to the log-likelihood.

    `outputs` has each variable's first bit, its number of bits, and the output row of its state 0.
    """
    start, steps = tree.schedule(width)
    base, weight, origin = _indices(tree, outputs, start, padded(steps) * width)
    eliminates, is_root = np.array(tree.bit) >= 0, np.array(tree.parent) < 0
    base[eliminates, 1] = base[eliminates, 0] + weight[eliminates, 0, :, -1]
    weight[eliminates, 1] = weight[eliminates, 0]

    # The last column has the origin on branch 0 and the flags on branch 1.
    base[:, 0, -1], base[:, 1, -1] = origin, GATHER * ~eliminates + ROOT * is_root
    size = np.fromiter(map(len, tree.separator), int)
    rows = np.zeros((padded(steps) * width, *base.shape[1:]), np.int32)
    for bits in np.unique(size).tolist():
        alike, step = np.flatnonzero(size == bits), max(1, _ROWS_AT_ONCE >> bits)
        for nodes in np.split(alike, range(step, len(alike), step)):
            cells = np.empty((1 << bits, len(nodes), *base.shape[1:]), np.int32)
            cells[0] = base[nodes]
            for j in range(bits):
                np.add(cells[: 1 << j], weight[nodes, :, :, j], out=cells[1 << j : 2 << j])
            _whole_rows(rows)[start[nodes] + np.arange(1 << bits)[:, None]] = _whole_rows(cells)
    table, output_at = rows.reshape(-1, width, *base.shape[1:]).transpose(0, 3, 2, 1), MESSAGES + tree.lookups
    parts = (
        np.concatenate([table[:, :MESSAGES].reshape(len(table), -1), table[:, -1, 0]], axis=1),
        table[:, output_at + 1 : -1],
        table[:, MESSAGES:output_at],
        table[:, output_at],
        table[:, -1, 1],
    )
    terms = np.concatenate([start[is_root], origin[origin > 0]])
    return Circuit(*(part.reshape(len(table), -1) for part in parts)), steps, terms


def _indices(
    tree: Tree, outputs: Int[np.ndarray, "3 variables"], start: Int[np.ndarray, " nodes"], first_output: int
) -> tuple[Int32[np.ndarray, "nodes 2 columns"], Int32[np.ndarray, "nodes 2 columns bits"], np.ndarray]:
    """Express each index that a node uses as a base plus a weight for each bit of its clique.

    The columns are messages, masks, the output, factors and a spare. The last weight is the eliminated bit's.
    Also gives each node's *origin*: the first row of its highest child, which is subtracted from its messages
    to keep them near zero.
    """
    lookups, count, factors = tree.lookups, len(start), tree.factors
    output_at, size = MESSAGES + lookups, np.fromiter(map(len, tree.separator), int)
    owner, rank = ragged(size)
    bit = np.fromiter(chain.from_iterable(tree.separator), int)
    keys = np.append(owner << 32 | bit, np.iinfo(np.int64).max)
    base = np.zeros((count, 2, output_at + lookups + 2), np.int32)
    weight = np.zeros((*base.shape, size.max() + 1), np.int32)

    def weigh(
        node: np.ndarray, branch: np.ndarray, column: np.ndarray | int, bit: np.ndarray, by: np.ndarray
    ) -> None:
        at = np.searchsorted(keys, node << 32 | bit)
        weight[node, branch, column, np.where(keys[at] == node << 32 | bit, np.append(rank, 0)[at], -1)] = by

    def readers(kind: int, total: int) -> Int[np.ndarray, "2 total"]:
        """The node that reads each factor or message, or -1, and its place among that node's."""
        found = np.full((2, total), -1)
        numbers = [number for inputs in tree.inputs for _, number, _ in inputs[kind]]
        found[:, numbers] = ragged(np.array([len(inputs[kind]) for inputs in tree.inputs]))
        return found

    node, slot = readers(0, factors.num_factors)
    branch, column = np.divmod(slot, lookups)
    base[node, branch, output_at + 1 + column] = np.arange(1, len(node) + 1)
    own = factors.factor
    weigh(node[own], branch[own], MESSAGES + column[own], factors.unknown, factors.mask)

    node, slot = readers(1, count)
    (branch, column), child = np.divmod(slot, MESSAGES), np.flatnonzero(node >= 0)
    base[node[child], branch[child], column[child]] = start[child]
    weigh(node[owner], branch[owner], column[owner], bit, 1 << rank)
    child = child[np.lexsort((slot[child], -tree.heights[child], node[child]))]
    highest, origin = child[np.diff(node[child], prepend=-1) != 0], np.zeros(count, np.int32)
    origin[node[highest]] = start[highest]

    first_bit, num_bits, row = outputs
    node, (variable, j) = np.flatnonzero(np.array(tree.bit) >= 0)[first_bit], ragged(num_bits)
    base[node, 0, output_at] = first_output + row
    weigh(node[variable], 0 * j, output_at, first_bit[variable] + j, 1 << j)
    return base, weight, origin


def _whole_rows(cells: Int32[np.ndarray, "*rows 2 columns"]) -> np.ndarray:
    """View each row as one element, which NumPy moves several times faster."""
    flat = cells.reshape(*cells.shape[:-2], -1)
    return flat.view(f"V{flat.itemsize * flat.shape[-1]}")[..., 0]


def padded(size: int) -> int:
    """Round up to a power of two, so that a few compiled shapes serve all models."""
    return max(256, 1 << (size - 1).bit_length())
