"""Turning missing alleles and unknown phase into variables that a group of people shares.

Building a junction tree costs more than running it, so one tree serves many *lanes*: haplotypes whose phase
is known, or else people with both their haplotypes (*copies*). At each locus the group has

- no variable, if everyone's alleles there are known and in phase;
- one *swap* bit that exchanges the two alleles, if they are known but some are unphased. A phase set is one
  such bit for all its loci;
- a variable for each copy, if someone's allele is missing. The locus is then *free*.

Lanes differ only in what a variable may change. An allele is `called ^ (state & movable)`, where `called` is
0 for a missing allele and `movable` is 0 for a certain one. So state 0 of every variable agrees with the
calls.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ldjax.panel import Genotypes
from ldjax.panel.genotypes import MISSING

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8, UInt16

FIXED, LOOSE = -2, -1
"""Calls whose order stands as written, and those whose order is unknown and tied to no other's."""
IMPOSSIBLE = -1e30
"""Stands for log 0, and stays finite in sums and differences."""
type Lanes = slice | Int[np.ndarray, " lanes"]


def bits_for(num_alleles: Int[np.ndarray, " loci"]) -> Int[np.ndarray, " loci"]:
    """Give the bits that hold an allele of each locus, at least one."""
    return np.maximum(1, np.ceil(np.log2(num_alleles))).astype(np.int32)


def phase_ties(genotypes: Genotypes) -> Int[np.ndarray, "loci people"] | None:
    """Say what each call's order is tied to: `FIXED`, `LOOSE` or the first locus of its phase set.

    Gives `None` if all are `FIXED`. The two haplotypes are interchangeable, so one set on each contig is
    taken as written: set 0 if the person has it, or else the largest.
    """
    ordered = genotypes.ordered
    loose = ordered & ~genotypes.phased
    if genotypes.phase_sets is None and not loose.any():
        return None
    ties = np.where(loose, np.int32(LOOSE), np.int32(FIXED))
    if genotypes.phase_sets is None:
        return ties
    for person in np.flatnonzero(genotypes.phase_sets.any(axis=0)):
        locus = np.flatnonzero(ordered[:, person] & genotypes.phased[:, person])
        contig = genotypes.loci.contig[locus].astype(np.int64)
        names = contig << 32 | genotypes.phase_sets[locus, person].view(np.uint32)
        _, head, member, size = np.unique(names, return_index=True, return_inverse=True, return_counts=True)
        called = np.bincount(member, (genotypes.calls[locus, person] >= 0).all(axis=1), len(head))
        tie = np.where((size > 1) & (called > 0), locus[head], LOOSE)
        ranked = np.lexsort((head, -size, genotypes.phase_sets[locus[head], person] != 0, contig[head]))
        tie[ranked[np.unique(contig[head][ranked], return_index=True)[1]]] = FIXED
        ties[locus, person] = tie[member]
    return ties


def previous_heterozygote(genotypes: Genotypes) -> Int[np.ndarray, "loci people"]:
    """For each call, find the person's previous heterozygous locus on the contig, or -1."""
    first, second = genotypes.calls[:, :, 0], genotypes.calls[:, :, 1]
    heterozygous = (first != second) & (first != MISSING) & (second >= 0)
    previous, index = np.full(first.shape, -1, np.int32), np.arange(len(first), dtype=np.int32)[:, None]
    for span in genotypes.loci.contig_slices():
        previous[span][1:] = np.maximum.accumulate(np.where(heterozygous[span], index[span], -1), axis=0)[:-1]
    return previous


@dataclass(frozen=True, eq=False)
class Group:
    """Lanes that share one junction tree: single haplotypes, or people whose two depend on each other."""

    people: Int[np.ndarray, " lanes"]
    slots: Int[np.ndarray, "lanes copies"]
    """Which of the person's two haplotypes each copy is."""
    calls: Int8[np.ndarray, "loci copies lanes"]
    ties: Int[np.ndarray, "loci lanes"] | None
    """As from `phase_ties`. Only a group of one has phase sets."""
    bits: Int[np.ndarray, " loci"]

    @property
    def copies(self) -> int:
        """The haplotypes in a lane: 1 if phase is known, or else 2."""
        return self.calls.shape[1]

    def take(self, lanes: Int[np.ndarray, " kept"]) -> Group:
        """Keep some of the lanes, as a group with only the variables that they need."""
        ties = None if self.ties is None else self.ties[:, lanes]
        return Group(self.people[lanes], self.slots[lanes], self.calls[:, :, lanes], ties, self.bits)

    @cached_property
    def buffers(self) -> dict[str, list[Any]]:
        """Device arrays that one graph's tree leaves for the next, as fresh pages cost as much as a pass."""
        return defaultdict(list)

    @cached_property
    def free(self) -> Bool[np.ndarray, " loci"]:
        """The loci at which some lane lacks an allele."""
        return self.calls.min(axis=(1, 2)) < 0

    @cached_property
    def tie(self) -> Int[np.ndarray, " loci"]:
        """At each locus, the highest of the lanes' `ties`: a phase set, else `LOOSE`, else `FIXED`."""
        return np.full(len(self.bits), FIXED) if self.ties is None else self.ties.max(axis=1)

    @cached_property
    def swap(self) -> Int[np.ndarray, " loci"]:
        """The variable that swaps a locus's alleles, or -1. Swaps are numbered after the free variables."""
        name = np.where((self.tie == LOOSE) & ~self.free, np.arange(len(self.bits)), self.tie)
        swap = np.full(len(name), -1)
        swap[name >= 0] = np.unique(name[name >= 0], return_inverse=True)[1] + self.copies * self.free.sum()
        return swap

    @cached_property
    def variable(self) -> Int[np.ndarray, "loci copies"]:
        """The variable on which each allele depends, or -1."""
        own = (np.cumsum(self.free)[:, None] - 1) * self.copies + np.arange(self.copies)
        return np.where(self.free[:, None], own, self.swap[:, None])

    @cached_property
    def variable_bits(self) -> Int[np.ndarray, " variables"]:
        bits = np.repeat(self.bits[self.free], self.copies)
        return np.pad(bits, (0, max(0, self.swap.max() + 1 - len(bits))), constant_values=1)

    @cached_property
    def first_state(self) -> Int[np.ndarray, " variables+1"]:
        """Where each variable's states start among the rows of a result. Row 0 is spare."""
        return np.cumsum(np.concatenate([[1], 1 << self.variable_bits]))

    @cached_property
    def coupled(self) -> Int[np.ndarray, " coupled"]:
        """Free loci at which a call of unknown order constrains the two haplotypes jointly."""
        return np.flatnonzero(self.free & (self.tie != FIXED))

    @cached_property
    def constraints(
        self,
    ) -> tuple[UInt16[np.ndarray, "coupled lanes"], dict[int, Float[np.ndarray, " cells"]]]:
        """At the coupled loci, each lane's kind of call, and which pairs of alleles each kind allows.

        There is a table of log 1 and log 0 for each number of bits in an allele. Its axes are the kind, the
        phase set's bit, and the first and second haplotype's allele.
        """
        kinds, tables = np.zeros((len(self.coupled), len(self.people)), np.uint16), {}
        for bits in np.unique(self.bits[self.coupled]).tolist():
            assert self.ties is not None
            rows = self.bits[self.coupled] == bits
            called = np.maximum(self.calls[self.coupled[rows]], MISSING).astype(np.int32) + 1
            code = (self.ties[self.coupled[rows]] == LOOSE) << 14 | called[:, 0] << 7 | called[:, 1]
            seen = np.flatnonzero(np.bincount(code.ravel()))
            kinds[rows] = np.searchsorted(seen, code)
            allele = np.arange(1, 2**bits + 1)
            one, other = seen[:, None] >> 7 & 127, seen[:, None] & 127
            first, second = (one == 0) | (one == allele), (other == 0) | (other == allele)
            written = first[:, :, None] & second[:, None, :]
            allowed = np.stack([written, written.transpose(0, 2, 1)], axis=1)
            allowed[seen >> 14 == 1] = allowed[seen >> 14 == 1].any(axis=1, keepdims=True)
            tables[bits] = np.where(allowed, np.float32(0), np.float32(IMPOSSIBLE)).ravel()
        return kinds, tables

    def alleles(self, lanes: Lanes) -> Int8[np.ndarray, "2 loci copies lanes"]:
        """Give `called` and `movable`: each allele in state 0, and the bits that its variable may invert."""
        calls = self.calls[:, :, lanes]
        full = (2**self.bits - 1).astype(np.int8)[:, None, None]
        movable = (calls >> 7) & full
        if self.ties is not None:
            unordered = (self.ties[:, None, lanes] != FIXED).view(np.int8)
            movable |= np.where(self.free[:, None, None], full, calls ^ calls[:, ::-1]) * unordered
        return np.stack([calls & ~(calls >> 7), movable])

    def idle_bits(self, lanes: Lanes) -> Int[np.ndarray, " lanes"]:
        """Count the bits that change nothing in each lane. Each one doubles the sum over all states."""
        number, where = np.unique(self.variable, return_index=True)
        movable = self.alleles(lanes)[1].reshape(self.variable.size, -1)[where[number >= 0]]
        return self.variable_bits @ (movable == 0)


def groups(genotypes: Genotypes, ties: Int[np.ndarray, "loci people"] | None) -> Iterator[Group]:
    """Yield a group of the phased haplotypes, one of the unphased people, and one per person with sets."""
    calls, bits = genotypes.calls, bits_for(genotypes.loci.num_alleles)
    loosest = np.full(genotypes.num_people, FIXED) if ties is None else ties.max(axis=0)
    known = loosest == FIXED
    person, slot = np.nonzero(np.stack([known, known & genotypes.diploid], axis=1))
    if len(person):
        haplotypes = calls.reshape(len(calls), 1, -1)
        if len(person) < haplotypes.shape[2]:
            haplotypes = np.take(haplotypes, 2 * person + slot, axis=2)
        yield Group(person, slot[:, None], haplotypes, None, bits)
    for people in [np.flatnonzero(loosest == LOOSE), *np.flatnonzero(loosest >= 0)[:, None]]:
        if len(people):
            assert ties is not None
            pairs = np.stack([np.take(calls[:, :, copy], people, axis=1) for copy in (0, 1)], axis=1)
            yield Group(people, np.tile([0, 1], (len(people), 1)), pairs, np.take(ties, people, axis=1), bits)
