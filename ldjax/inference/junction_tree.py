"""One junction tree for a graph and a group of people: building it, and running it in batches.

The graph's conditional tables are the factors, once for each haplotype of a lane. Known alleles only pick a
cell of a table, so the tree spans just the variables of `evidence.Group`. A decomposable graph gives their
elimination order for free; a general network, or a phase set, has to be triangulated first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from ldjax.inference.circuit import MAX_ROWS, Scopes, Tree, flatten, padded
from ldjax.inference.evidence import IMPOSSIBLE, Group, bits_for
from ldjax.inference.passes import Program, Workspace, downward, upward
from ldjax.inference.seen_alleles import MergedAlleles
from ldjax.model.graphs import MAX_BITS, TooLargeError, greedy_order, parent_lists, perfect_order, ragged
from ldjax.model.model import Dag
from ldjax.model.smoothing import dense_counts, dense_tables, neighbours, smoothed
from ldjax.runtime import devices

if TYPE_CHECKING:
    from jaxtyping import Float, Int, UInt32

_CPU_LANES, _GPU_LANES = (1, 8, 32, 128), (1, 32, 512, 4096)
_THREAD_CELLS = 2**25
"""Rows times lanes that one thread of a CPU holds."""
_CELL_BYTES = 24
"""Three arrays of four bytes, whose rows are padded to up to twice their number."""


class Factors:
    """A graph's conditional tables as logarithms, indexed by the bits of the alleles.

    An index has a *field* of bits for each parent, and lowest the locus's own; `shift` says where each
    starts. Where a locus has fewer alleles than were `declared`, its last stands for all that are left out.
    """

    def __init__(
        self,
        dag: Dag,
        num_alleles: Int[np.ndarray, " loci"],
        declared: Int[np.ndarray, " loci"] | None = None,
    ) -> None:
        self.dag, self.num_alleles = dag, num_alleles
        self._declared = num_alleles if declared is None else declared
        self.family = np.concatenate([dag.parents, np.arange(len(num_alleles))[:, None]], axis=1)
        bits = np.where(self.family >= 0, bits_for(num_alleles)[self.family], 0)
        self.shift = np.cumsum(bits[:, ::-1], axis=1)[:, ::-1] - bits
        self.size = 1 << np.minimum(bits.sum(axis=1, dtype=np.int64), MAX_BITS + 1)
        self._merged: dict[bytes, Factors] = {}

    def merged(self, alleles: MergedAlleles) -> Factors:
        """Give the factors under merged alleles. The latest are cached, as successive groups share them."""
        if (key := alleles.loci.tobytes() + alleles.seen.tobytes()) not in self._merged:
            self._merged = {key: Factors(alleles.dag(self.dag), alleles.num_alleles, self.num_alleles)}
        return self._merged[key]

    @cached_property
    def order(self) -> list[int] | None:
        """An elimination order that adds no edge, or `None` if the graph is not decomposable."""
        return perfect_order(parent_lists(self.dag.parents))

    @cached_property
    def table(self) -> tuple[Float[np.ndarray, " cells"], Int[np.ndarray, " loci"]]:
        """All tables in one array, and where each starts: at a multiple of its size, a power of two."""
        by_size = np.argsort(-self.size, kind="stable")
        start = np.empty_like(self.size)
        start[by_size] = np.cumsum(self.size[by_size]) - self.size[by_size]
        table = np.empty(self.size.sum(), np.float32)
        for loci, chance in self._chances():
            spare = [(0, 0), *((0, 2 ** bits_for(np.array(r)) - r) for r in chance.shape[1:])]
            cells = np.pad(np.log(chance), spare, constant_values=IMPOSSIBLE).reshape(len(loci), -1)
            table[start[loci, None] + np.arange(cells.shape[1])] = cells
        return table, start

    def _chances(
        self,
    ) -> Iterator[tuple[Int[np.ndarray, " some"], Float[np.ndarray, "some *parents alleles"]]]:
        """As `dense_tables`. Smoothing counts the declared alleles, whose probabilities are then merged."""
        dag, declared, used = self.dag, self._declared, self.family >= 0
        has_merged = (self.num_alleles < declared)[self.family].any(axis=1, where=used)
        yield from dense_tables(dag, self.num_alleles, np.flatnonzero(~has_merged))
        cells = declared[self.family].prod(axis=1, where=used, dtype=float)
        for loci, tables in dense_counts(dag, self.num_alleles, np.flatnonzero(has_merged)):
            for locus, table in zip(loci, tables, strict=True):
                counts = np.zeros((1, *table.shape[:-1], declared[locus]))
                counts[..., : table.shape[-1]] = table
                chance = smoothed(dag, counts, neighbours(counts), cells[locus])
                yield np.array([locus]), np.add.reduceat(chance, np.arange(table.shape[-1]), axis=-1)


class JunctionTree:
    """One junction tree for a group's variables under a graph. Nothing large is allocated until `map`."""

    def __init__(self, factors: Factors, group: Group) -> None:
        if factors.size.max() > 2**MAX_BITS or factors.size.sum() > 2 * MAX_ROWS:
            raise TooLargeError
        self._factors, self.group = factors, group
        terms = _terms(factors, group)
        bits = group.variable_bits
        if factors.order is None or group.tie.max() >= 0:
            order = greedy_order(terms.each(), bits.tolist())
        else:
            order = [v for v in dict.fromkeys(group.variable[factors.order].ravel().tolist()) if v >= 0]
        first_bit = np.zeros(len(bits), int)
        first_bit[order] = np.cumsum(bits[order]) - bits[order]
        self._tree = Tree(_over_bits(terms, first_bit, bits), int(bits.sum()), group.copies)
        self._outputs = np.stack([first_bit, bits, group.first_state[:-1]])
        self.num_rows = max(self._tree.num_rows, 1)

    def map[T](self, work: Callable[[slice], T]) -> Iterator[tuple[slice, T]]:
        """Put the tree on the device, once only, and call `work` on each batch of lanes, on all cores."""
        count = len(self.group.people)
        # A step should do microseconds of work, but a deep and narrow tree cannot fill a wide one.
        # The width numbers the rows, and so picks the random draws: it must not follow the machine.
        usual = _lanes(_CPU_LANES, count, _THREAD_CELLS // self.num_rows)
        width, height = 32, self._tree.heights.max()
        while width * usual < 4096 and 4 * width * height < self.num_rows:
            width *= 4
        circuit, steps, self._terms = flatten(self._tree, self._outputs, width)
        del self._tree
        arrays = circuit, np.int32(steps), *_tables(self._factors, self.group)
        self._program = Program(*jax.device_put(arrays))
        self._rows = circuit.flags.size
        # Half of the memory is left for the results.
        room = devices.memory() // 2 // (_CELL_BYTES * self.num_rows)
        if devices.on_cpu():
            self.lanes = _lanes(_CPU_LANES, usual, min(usual, room // devices.lanes()))
        else:
            self.lanes = _lanes(_GPU_LANES, count, room)
        batches = [slice(at, min(at + self.lanes, count)) for at in range(0, count, self.lanes)]
        threads = max(1, min(devices.lanes(), room // self.lanes))
        return zip(batches, devices.stream(work, batches, threads), strict=True)

    def log_likelihood(self, lanes: slice) -> Float[np.ndarray, " lanes"]:
        """Give the log-probability of each lane's calls."""
        space = self._upward(lanes)
        total = np.asarray(space.messages)[self._terms].sum(axis=0, dtype=np.float64)
        self._put_back(*space)
        return total[: lanes.stop - lanes.start] - np.log(2) * self.group.idle_bits(lanes)

    def marginals(self, lanes: slice, rows: Int[np.ndarray, " states"]) -> Float[np.ndarray, "states lanes"]:
        """Give the posterior probability of some states, numbered as in `group.first_state`."""
        return self._downward(lanes, rows, np.float32, np.zeros(len(self.group.people), np.uint32))

    def draws(
        self, lanes: slice, keys: UInt32[np.ndarray, " all_lanes"]
    ) -> UInt32[np.ndarray, "states lanes"]:
        """Make 32 stratified posterior draws. Bit `i` of a state's word says whether draw `i` takes it."""
        return self._downward(lanes, np.arange(self.group.first_state[-1]), np.uint32, keys)

    def _upward(self, lanes: slice) -> Workspace:
        group, program = self.group, self._program
        count, own = lanes.stop - lanes.start, group.variable.size
        sources = np.zeros((2, padded(own + len(group.coupled) + 2), self.lanes), np.uint16)
        sources[:, :own, :count] = group.alleles(lanes).reshape(2, own, count)
        sources[0, own : own + len(group.coupled), :count] = group.constraints[0][:, lanes]
        sources[1, -2] = 1
        space = Workspace(
            self._buffer("messages", np.float32, self._rows),
            self._buffer("branch", np.float32, *program.circuit.flags.shape),
            self._buffer("codes", np.int32, 2 * len(program.table_start)),
        )
        return upward(space, program, sources)

    def _downward(
        self,
        lanes: slice,
        rows: Int[np.ndarray, " states"],
        dtype: type,
        keys: UInt32[np.ndarray, " all_lanes"],
    ) -> np.ndarray:
        """Run both passes, and give some states' probabilities or, if `dtype` is a word, their draws."""
        space = self._upward(lanes)
        flow = self._buffer("flow", dtype, self._rows + padded(int(self.group.first_state[-1])))
        flow = downward(flow, space.branch, *self._program[:2], np.resize(keys[lanes], self.lanes))
        states = np.asarray(flow)[self._rows + rows, : lanes.stop - lanes.start]
        self._put_back(*space, flow)
        return states

    def _buffer(self, name: str, dtype: type, *rows: int) -> jax.Array:
        """Take one of the group's spare buffers or, if that has another shape, make a new one."""
        with suppress(IndexError):
            spare = self.group.buffers[name].pop()
            if spare.dtype == dtype and spare.shape == (*rows, self.lanes):
                return spare
        return _zeros(dtype, *rows, self.lanes)

    def _put_back(self, *buffers: jax.Array) -> None:
        for name, buffer in zip((*Workspace._fields, "flow"), buffers, strict=False):
            self.group.buffers[name].append(buffer)


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _zeros(dtype: type, *shape: int) -> jax.Array:
    return jnp.zeros(shape, dtype)


def _lanes(choices: tuple[int, ...], count: int, room: int) -> int:
    """Choose the widest batch that fits in `room`, and that `count` lanes fill at least half of."""
    return max(size for size in choices if size == 1 or size <= min(2 * count, room))


def _terms(factors: Factors, group: Group) -> Scopes:
    """Find the variables of each factor. The factors are each copy's tables, and then the constraints."""
    count, full, parts = len(group.bits), (1 << group.bits.astype(np.int64)) - 1, []
    for copy, variable in enumerate(group.variable.T):
        locus, slot = np.nonzero((factors.family >= 0) & (variable[factors.family] >= 0))
        member = factors.family[locus, slot]
        parts.append((copy * count + locus, variable[member], full[member] << factors.shift[locus, slot]))
    if len(v := group.coupled):
        factor, bits, in_set = group.copies * count + np.arange(len(v)), group.bits[v], group.swap[v] >= 0
        parts += [
            (factor, group.variable[v, 0], full[v] << bits),
            (factor, group.variable[v, 1], full[v]),
            (factor[in_set], group.swap[v][in_set], 1 << 2 * bits[in_set]),
        ]
    return Scopes.merged(group.copies * count + len(v), *map(np.concatenate, zip(*parts, strict=True)))


def _over_bits(
    terms: Scopes, first: Int[np.ndarray, " variables"], bits: Int[np.ndarray, " variables"]
) -> Scopes:
    """Restate scopes over variables as scopes over their bits, which start at `first`."""
    entry, j = ragged(bits[terms.unknown])
    variable, mask = terms.unknown[entry], terms.mask[entry]
    mask = np.where(bits[variable] == 1, mask, (mask & -mask) << j)
    return Scopes.merged(terms.num_factors, terms.factor[entry], first[variable] + j, mask)


def _tables(factors: Factors, group: Group) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Build a `Program`'s `table`, `table_start` and `fields`, for the factors of `_terms` counted from 1."""
    table, start = factors.table
    num_loci, copies, coupled = len(start), group.copies, group.coupled
    locus, slot = np.nonzero(factors.family >= 0)
    fields = [
        (1 + copy * num_loci + locus, factors.family[locus, slot] * copies + copy, factors.shift[locus, slot])
        for copy in range(copies)
    ]
    # The last source is all zeros, and the one before it lets a phase set's bit move.
    num_sources = padded(num_loci * copies + len(coupled) + 2)
    factor, bits, rank = 1 + copies * num_loci + np.arange(len(coupled)), group.bits[coupled], 0 * coupled
    fields += [
        (factor, 2 * coupled, bits),
        (factor, 2 * coupled + 1, rank),
        (factor, rank + num_sources - 2, 2 * bits),
        (factor, num_loci * copies + np.arange(len(coupled)), 2 * bits + 1),
    ]
    constraint_start = np.zeros(len(coupled), int)
    for width, allowed in group.constraints[1].items():
        table = np.pad(table, (0, -len(table) % 2 ** (2 * width + 1)))
        constraint_start[bits == width] = len(table)
        table = np.concatenate([table, allowed])
    starts = np.concatenate([[len(table)], np.tile(start, copies), constraint_start]).astype(np.int32)
    used = np.concatenate([np.stack(part) for part in fields], axis=1)
    all_fields = np.zeros((3, padded(used.shape[1])), np.int32)
    all_fields[1] = num_sources - 1
    all_fields[:, : used.shape[1]] = used
    table = np.pad(table, (0, padded(len(table) + 1) - len(table)))
    return table, np.pad(starts, (0, padded(len(starts)) - len(starts))), all_fields
