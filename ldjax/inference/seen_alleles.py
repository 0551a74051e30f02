"""Leaving out alleles that are declared but never seen, so that they cost nothing.

A subset of a large cohort may declare a hundred alleles of a microsatellite and carry eight. A model treats
all the alleles that it never counted alike, as parents and as children. So those that nobody's calls show
either can share one code in exact inference, and its probability is divided among them afterwards.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.evidence import Group, bits_for
from ldjax.model.model import Dag
from ldjax.panel import Genotypes
from ldjax.panel.genotypes import ABSENT, MISSING

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8, UInt32

_CODES = 128
_FEW_ALLELES = 4
"""Merging among so few would save less than it costs."""


def called_alleles(calls: Int8[np.ndarray, "loci ..."], count: int) -> Bool[np.ndarray, "loci alleles"]:
    """Say which of the first `count` alleles occur at each locus."""
    calls = calls.reshape(len(calls), np.prod(calls.shape[1:]))
    seen, highest = np.zeros((len(calls), count), bool), calls.max(axis=1)
    for allele in range(count):
        loci = np.flatnonzero(highest > allele)
        seen[:, allele] = highest == allele
        seen[loci, allele] = (calls[loci] == allele).any(axis=1)
    return seen


def recoded(
    calls: Int8[np.ndarray, "loci ..."],
    loci: Int[np.ndarray, " changed"],
    codes: Int[np.ndarray, "changed alleles"],
) -> Int8[np.ndarray, "loci ..."]:
    """Replace each allele of some loci by its code. Missing and absent ones stay so."""
    calls = calls.copy() if len(loci) else calls
    for locus, own in zip(loci, codes, strict=True):
        calls[locus] = np.append(own, [ABSENT, MISSING]).astype(np.int8)[calls[locus]]
    return calls


class CalledOnly:
    """A cohort's genotypes as if its file declared only the alleles that it carries."""

    def __init__(self, genotypes: Genotypes) -> None:
        declared = genotypes.loci.num_alleles
        seen = called_alleles(genotypes.calls, declared.max())
        seen[:, 0] |= ~seen.any(axis=1)
        alleles = list(genotypes.loci.alleles)
        for locus in np.flatnonzero(seen.sum(axis=1) < declared):
            alleles[locus] = tuple(compress(alleles[locus], seen[locus]))
        self._loci = np.flatnonzero((seen[:, 1:] > seen[:, :-1]).any(axis=1))
        self._original = np.argsort(~seen[self._loci], axis=1, kind="stable")
        calls = recoded(genotypes.calls, self._loci, np.cumsum(seen[self._loci], axis=1) - 1)
        self.genotypes = replace(genotypes, loci=replace(genotypes.loci, alleles=tuple(alleles)), calls=calls)

    def restored(self, calls: Int8[np.ndarray, "loci people 2"]) -> Int8[np.ndarray, "loci people 2"]:
        """Translate calls from the codes of `self.genotypes` back into the declared alleles."""
        return recoded(calls, self._loci, self._original)


class MergedAlleles:
    """A recoding in which all alleles that neither a graph nor a group shows share the last code."""

    def __init__(self, dag: Dag, declared: Int[np.ndarray, " loci"], group: Group) -> None:
        many = np.flatnonzero(declared > _FEW_ALLELES)
        seen = called_alleles(group.calls[many], declared[many].max(initial=0))
        cell, column, row = _cells_of(dag, many)
        seen[row, dag.cell_alleles[cell, column]] = True
        kept = seen.sum(axis=1)
        saves = bits_for(kept + 1) < bits_for(declared[many])
        self.loci, kept = many[saves], kept[saves]
        """Those at which merging makes the codes shorter."""
        self.num_alleles = declared.copy()
        self.num_alleles[self.loci] = kept + 1
        self.seen = np.pad(seen[saves], ((0, 0), (0, _CODES - seen.shape[1])))
        self.unseen = ~self.seen & (np.arange(_CODES) < declared[self.loci, None])
        self.codes = np.where(self.seen, np.cumsum(self.seen, axis=1) - 1, kept[:, None])

    def dag(self, dag: Dag) -> Dag:
        """Recode a graph's counts."""
        alleles = dag.cell_alleles.copy()
        cell, column, row = _cells_of(dag, self.loci)
        alleles[cell, column] = self.codes[row, alleles[cell, column]]
        return replace(dag, cell_alleles=alleles)

    def group(self, group: Group) -> Group:
        """Recode a group's calls."""
        calls = recoded(group.calls, self.loci, self.codes)
        return replace(group, calls=calls, bits=bits_for(self.num_alleles))

    def even_shares(self) -> Float[np.ndarray, "merged alleles 1 1"]:
        """Give each allele's share of its code's probability."""
        shares = self.seen + self.unseen / self.unseen.sum(axis=1, keepdims=True)
        return shares[:, :, None, None].astype(np.float32)

    def drawn_shares(
        self, keys: UInt32[np.ndarray, " lanes"], copies: int
    ) -> Bool[np.ndarray, "merged alleles copies lanes"]:
        """Choose the alleles that take their code's draws: each seen one, and a random unseen one."""
        count = self.unseen.sum(axis=1)[:, None, None]
        chosen = np.random.default_rng(keys).integers(count, size=(len(count), copies, len(keys)))
        rank = np.where(self.unseen, np.cumsum(self.unseen, axis=1) - 1, -1)
        return self.seen[:, :, None, None] | (rank[:, :, None, None] == chosen[:, None])


def _cells_of(dag: Dag, loci: Int[np.ndarray, " chosen"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the rows and columns of `dag.cell_alleles` that belong to `loci`, and to which of them."""
    place = np.full(len(dag.parents) + 1, -1)
    place[loci] = np.arange(len(loci))
    family = np.column_stack([place[:-1], place[dag.parents]])
    child, column = np.nonzero(family >= 0)
    member, cell = dag.cells_of(child)
    return cell, column[member], family[child, column][member]
