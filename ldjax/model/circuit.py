"""A junction tree, flattened into rows of arithmetic that one fixed kernel can run.

Every unknown is a bit, and eliminating one is a node of the tree. A node has a row for each state of its
separator. A row adds up the logarithms of table entries and messages on each of two branches, and then
either takes the log-sum-exp of the two, which eliminates the bit, or adds them, which only gathers inputs
that one node has no room for. So a clique costs as many rows as it has cells, whatever the largest is.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldjax.model.graphs import MAX_BITS, TooLargeError
from ldjax.shapes import Int, Int32

MESSAGES = 2
"""Messages that one branch of a row reads."""
MAX_ROWS = 2**24
GATHER, ROOT = 1, 2
"""Flags of a row."""

Scope = tuple[int, ...]
"""Bits, ascending. Bits are numbered in their order of elimination."""
Input = tuple[int, int, Scope]
"""The number of bits of a factor or message, its number or sender, and its scope. Small ones sort first."""


class Factor(NamedTuple):
    scope: Scope
    masks: tuple[int, ...]
    """For each bit, the bits of the table's index that it may invert."""


class Circuit(NamedTuple):
    """Indices for each step. A step runs `width` rows that do not depend on each other.

    Branch 0 of all the step's rows comes before branch 1. Index 0 is neutral: message row 0 and
    the entry of factor 0 hold zero, and whatever flows back to row 0 is dropped.
    """

    messages: Int32[np.ndarray, "steps reads"]
    """The rows to add, then one to subtract, which keeps messages near zero on any length of chromosome."""
    factors: Int32[np.ndarray, "steps entries"]
    masks: Int32[np.ndarray, "steps entries"]
    outputs: Int32[np.ndarray, "steps 2*width"]
    """The state of a variable to which each branch's posterior probability belongs, after all the rows."""
    flags: Int32[np.ndarray, "steps width"]


class Tree:
    """The nodes that eliminate all the bits of some factors, children before parents."""

    def __init__(self, factors: Sequence[Factor], num_bits: int, lookups: int) -> None:
        self.factors, self.lookups = factors, lookups
        self.separator: list[Scope] = []
        self.bit: list[int] = []
        """The bit that a node eliminates, or -1."""
        self.inputs: list[tuple[list[Input], list[Input]]] = []
        self.parent: list[int] = []
        self.num_rows = 0
        # Bits start from 0, so the last bucket, -1, takes what depends on none.
        buckets: list[tuple[list[Input], list[Input]]] = [([], []) for _ in range(num_bits + 1)]
        for number, (scope, _) in enumerate(factors):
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
        """Replace the smallest inputs that find no room with one message: their sum."""

        def smallest(inputs: list[Input], count: int) -> list[Input]:
            return [heapq.heappop(inputs) for _ in range(count)]

        own_tables = smallest(tables, min(len(tables) - self.lookups, 2 * self.lookups))
        own_messages = smallest(messages, min(len(messages) + 1 - MESSAGES, 2 * MESSAGES))
        heapq.heappush(messages, self._add(own_tables, own_messages, -1))

    def _add(self, tables: list[Input], messages: list[Input], bit: int) -> Input:
        node = len(self.bit)
        clique = {b for _, _, scope in tables + messages for b in scope}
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

    def heights(self) -> list[int]:
        height = [1] * len(self.parent)
        for node, parent in enumerate(self.parent):
            if parent >= 0 and height[parent] <= height[node]:
                height[parent] = height[node] + 1
        return height

    def schedule(self, width: int) -> tuple[Int[np.ndarray, " nodes"], int]:
        """Each node's first row, and the number of steps. Step 0 stays empty.

        The nodes farthest from a root go first, and side branches fill the rest of each step.
        """
        count = len(self.parent)
        depth, waiting = [0] * count, [len(messages) for _, messages in self.inputs]
        for node in reversed(range(count)):
            if self.parent[node] >= 0:
                depth[node] = depth[self.parent[node]] - 1
        ready = [(depth[node], node) for node in range(count) if not waiting[node]]
        heapq.heapify(ready)
        start, cursor = [0] * count, width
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
    tree: Tree, outputs: dict[int, tuple[int, int]], width: int
) -> tuple[Circuit, int, Int[np.ndarray, " terms"]]:
    """The circuit, its number of steps, and the rows whose sum is the log-likelihood.

    `outputs` maps the first bit of a variable to its number of bits and the output row of its state 0.
    """
    start, steps = tree.schedule(width)
    first, height, lookups = start.tolist(), tree.heights(), tree.lookups
    # Each index is linear in the bits of its clique. Columns: messages, masks, output, factors.
    mask_at, output_at = MESSAGES, MESSAGES + lookups
    columns = output_at + 1 + lookups
    size = np.array([len(separator) for separator in tree.separator])
    bases: list[int] = []
    weights: list[int] = []
    origin = [0] * len(first)
    for node, (tables, messages) in enumerate(tree.inputs):
        bit = tree.bit[node]
        place = {b: i for i, b in enumerate(tree.separator[node])}
        place[bit] = MAX_BITS
        at = node * 2 * columns
        for i, (_, child, scope) in enumerate(messages):
            slot = at + i // MESSAGES * columns + i % MESSAGES
            bases += slot, first[child]
            for j, b in enumerate(scope):
                weights += slot, place[b], 1 << j
        for i, (_, number, scope) in enumerate(tables):
            slot = at + i // lookups * columns + i % lookups + mask_at
            bases += slot + lookups + 1, number + 1
            for b, mask in zip(scope, tree.factors[number].masks, strict=True):
                weights += slot, place[b], mask
        if bit in outputs:
            bits, row = outputs[bit]
            bases += at + output_at, padded(steps) * width + row
            for j in range(bits):
                weights += at + output_at, place[bit + j], 1 << j
        if messages:
            origin[node] = first[max((child for _, child, _ in messages), key=height.__getitem__)]

    base = np.zeros((len(first), 2, columns), np.int32)
    slots, values = np.array(bases, np.int64).reshape(-1, 2).T
    base.ravel()[slots] = values
    weight = np.zeros((base.size, size.max() + 1), np.int32)
    slots, positions, values = np.array(weights, np.int64).reshape(-1, 3).T
    weight[slots, np.minimum(positions, size.max())] = values
    weight = weight.reshape(*base.shape, -1)
    eliminates = np.array(tree.bit) >= 0
    base[eliminates, 1] = base[eliminates, 0] + weight[eliminates, 0, :, -1]
    weight[eliminates, 1] = weight[eliminates, 0]

    is_root = np.array(tree.parent) < 0
    about = np.stack([origin, GATHER * ~eliminates + ROOT * is_root], axis=1)
    rows = np.zeros((padded(steps) * width, 2, columns + 1), np.int32)
    for bits in np.unique(size):
        nodes = np.flatnonzero(size == bits)
        cells = np.concatenate([base[nodes], about[nodes, :, None]], axis=2, dtype=np.int32)[:, None]
        stride = np.pad(weight[nodes, :, :, :bits], ((0, 0), (0, 0), (0, 1), (0, 0)))
        for j in range(bits):
            cells = np.concatenate([cells, cells + stride[:, None, :, :, j]], axis=1)
        rows[start[nodes, None] + np.arange(1 << bits)] = cells
    table = rows.reshape(-1, width, 2, columns + 1).transpose(0, 3, 2, 1)
    parts = (
        np.concatenate([table[:, :mask_at].reshape(len(table), -1), table[:, -1, 0]], axis=1),
        table[:, output_at + 1 : columns],
        table[:, mask_at:output_at],
        table[:, output_at],
        table[:, -1, 1],
    )
    terms = np.concatenate([start[is_root], np.array(origin)[np.flatnonzero(origin)]])
    return Circuit(*(part.reshape(len(table), -1) for part in parts)), steps, terms


def padded(size: int) -> int:
    """A power of two, so that a few compiled shapes serve all models."""
    return max(256, 1 << (size - 1).bit_length())
