"""People as pedigree files describe them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ldjax.errors import InputError
from ldjax.io.source import InputFile
from ldjax.notices import notice
from ldjax.panel import ABSENT, MISSING, Genotypes, Loci
from ldjax.panel.filters import EVERYONE, find_samples
from ldjax.panel.store import Spool
from ldjax.shapes import Bool, Int, Int8

_NOBODY = {"0", "NA", ".", "-9"}
# Taken for alleles, 0.0 would no longer mean a missing one, and a comma would break a VCF.
_RESPELT = re.compile(r".*([,;]|[^!-~]).*|-?\d+\.0+|\d(\.\d+)?[eE]\+\d+")
_MALE = {"1", "m", "male"}
_SEX_LINKED = {"X", "Y"}
_SEX_LINKED_IN_HUMANS = {"23", "24"}
_MITOCHONDRIAL = {"M", "MT"}


class Person(NamedTuple):
    family: str
    id: str
    father: str = "0"
    mother: str = "0"
    sex: str = "0"


@dataclass(frozen=True, eq=False)
class People:
    """Those of a file who are to be used."""

    index: Int[np.ndarray, " people"]
    names: tuple[str, ...]
    male: Bool[np.ndarray, " people"]

    @classmethod
    def choose(cls, everyone: Sequence[Person], wanted: list[str] | None, file: InputFile) -> People:
        """The people wanted, or else the founders."""
        names = _names(everyone, file)
        if wanted is not None:
            index = find_samples(wanted, names)
        else:
            index = np.flatnonzero([{person.father, person.mother} <= _NOBODY for person in everyone])
            remedy = f"`--samples {EVERYONE}` keeps everyone"
            if not len(index):
                raise InputError(f"{file.name} has no founders, as each person has a parent; {remedy}")
            if children := len(names) - len(index):
                notice(f"kept {len(index):,} founders; left out {children:,} people with a parent ({remedy})")
        male = np.array([everyone[i].sex.lower() in _MALE for i in index])
        return cls(index, tuple(names[i] for i in index), male)

    def pick(self, array: np.ndarray) -> np.ndarray:
        """From an array of loci x everyone."""
        return array if array.shape[1] == len(self.index) else array.take(self.index, axis=1)

    def genotypes(
        self, loci: Loci, calls: Int8[np.ndarray, "loci people 2"], phased: np.ndarray | bool
    ) -> Genotypes:
        """Their calls at some sites."""
        if odd := sorted(filter(_RESPELT.fullmatch, set().union(*set(loci.alleles)))):
            raise InputError(f"{odd[0]!r} is not an allele; has a spreadsheet changed the file?")
        calls = np.ascontiguousarray(calls)
        if phased is False:
            first, second = calls[:, :, 0], calls[:, :, 1]
            first[:], second[:] = np.minimum(first, second), np.maximum(first, second)
        return Genotypes(loci, self.names, calls, np.broadcast_to(phased, calls.shape[:2]))

    def fill(self, spool: Spool, pieces: Iterable[Genotypes]) -> None:
        """Put their calls in map order, from a format that writes a haploid call as a homozygote."""
        spool.fill(pieces)
        spool.sort()
        for contig, span in zip(spool.contig_names, spool.contig_slices(), strict=True):
            self._undouble(contig, spool, span)

    def _undouble(self, contig: str, spool: Spool, span: slice) -> None:
        """The calls must bear the contig's name out, since 23 is an autosome in cattle."""
        name = contig.removeprefix("chr").upper()
        if name not in _SEX_LINKED | _SEX_LINKED_IN_HUMANS | _MITOCHONDRIAL:
            return
        who = np.ones_like(self.male) if name in _MITOCHONDRIAL else self.male
        if not who.any():
            return
        expected, found = 0.0, 0
        for piece in spool.pieces(span):
            first, second = piece.calls[:, who, 0], piece.calls[:, who, 1]
            if (second == ABSENT).any():
                return
            called = (first >= 0) & (second >= 0)
            zeros = ((first == 0) & called).sum(axis=1) + ((second == 0) & called).sum(axis=1)
            expected += (zeros * (1 - zeros / np.maximum(2 * called.sum(axis=1), 1))).sum()
            found += int(np.count_nonzero(called & (first != second)))
        whom = "everyone" if name in _MITOCHONDRIAL else f"{np.count_nonzero(who):,} males"
        if found > expected / 10:
            if name not in _SEX_LINKED_IN_HUMANS:
                notice(f"reading {whom} as diploid on {contig}, where {found:,} calls are heterozygous")
        elif expected or name not in _SEX_LINKED_IN_HUMANS:
            spool.mend(span, lambda piece: _make_haploid(piece.calls, who))
            lost = f", and their {found:,} heterozygous calls as missing" if found else ""
            notice(f"reading {whom} as haploid on {contig}{lost}")


def _make_haploid(calls: Int8[np.ndarray, "loci people 2"], who: Bool[np.ndarray, " people"]) -> None:
    first, second = calls[:, who, 0], calls[:, who, 1]
    mixed = (first >= 0) & (second >= 0) & (first != second)
    calls[:, who, 0] = np.where(mixed, np.int8(MISSING), np.maximum(first, second))
    calls[:, who, 1] = ABSENT


def _names(everyone: Sequence[Person], file: InputFile) -> list[str]:
    """IDs need be unique only within a family."""
    if not everyone:
        raise InputError(f"{file.name} has no samples")
    names = [person.id for person in everyone]
    if len(set(names)) < len(names):
        names = [p.id if p.family in (p.id, "") else f"{p.family}_{p.id}" for p in everyone]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file.name} names these samples more than once: {', '.join(repeated)}")
    return names
