"""People as pedigree files describe them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.io.readers.haploid import make_haploid
from ldjax.io.source import InputFile
from ldjax.panel import Genotypes, Loci
from ldjax.panel.filters import EVERYONE, find_samples
from ldjax.panel.store import Spool
from ldjax.runtime.errors import InputError, listed
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8

_NOBODY = {"0", "0.0", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", ".", "-9"}
# Taken for alleles, 0.0 would no longer mean a missing one, and a comma would break a VCF.
_RESPELT = re.compile(r".*([,;]|[^!-~]).*|-?\d+\.0+|\d(\.\d+)?[eE]\+\d+")
_MALE = {"1", "1.0", "m", "male"}
_FEMALE = {"2", "2.0", "f", "female"}


class Person(NamedTuple):
    """The first five columns of a ped or fam file, as they are written."""

    family: str
    id: str
    father: str = "0"
    mother: str = "0"
    sex: str = "0"


@dataclass(frozen=True, eq=False)
class People:
    """The people of a file who are to be used. `index` has their places among everyone in it."""

    index: Int[np.ndarray, " people"]
    names: tuple[str, ...]
    male: Bool[np.ndarray, " people"]
    female: Bool[np.ndarray, " people"]

    @classmethod
    def choose(cls, everyone: Sequence[Person], wanted: list[str] | None, file: InputFile) -> People:
        """The people with the `wanted` names, or if there is no such list, the founders."""
        names = _names(everyone, file)
        if wanted is not None:
            index = find_samples(wanted, names, [person[:2] for person in everyone])
        else:
            index = np.flatnonzero([{person.father, person.mother} <= _NOBODY for person in everyone])
            remedy = f"`--samples {EVERYONE}` keeps everyone"
            if not len(index):
                raise InputError(f"{file.name} has no founders, as each person has a parent; {remedy}")
            if children := len(names) - len(index):
                notice(f"kept {len(index):,} founders; left out {children:,} people with a parent ({remedy})")
        sexes = [everyone[i].sex.lower() for i in index]
        male, female = (np.array([sex in codes for sex in sexes]) for codes in (_MALE, _FEMALE))
        return cls(index, tuple(names[i] for i in index), male, female)

    def pick(self, array: np.ndarray) -> np.ndarray:
        """These people's columns of an array of loci x everyone."""
        return array if array.shape[1] == len(self.index) else array.take(self.index, axis=1)

    def genotypes(
        self, loci: Loci, calls: Int8[np.ndarray, "loci people 2"], phased: np.ndarray | bool
    ) -> Genotypes:
        """Wrap these people's calls at some sites. Wholly unphased calls are sorted, in place."""
        if odd := sorted(filter(_RESPELT.fullmatch, set().union(*set(loci.alleles)))):
            raise InputError(f"{odd[0]!r} is not an allele; has a spreadsheet changed the file?")
        calls = np.ascontiguousarray(calls)
        if phased is False:
            first, second = calls[:, :, 0], calls[:, :, 1]
            first[:], second[:] = np.minimum(first, second), np.maximum(first, second)
        return Genotypes(loci, self.names, calls, np.broadcast_to(phased, calls.shape[:2]))

    def fill(self, spool: Spool, pieces: Iterable[Genotypes], human_codes: bool) -> None:
        """Store all of the calls in map order, with one allele where a person is haploid."""
        spool.fill(pieces)
        spool.sort()
        make_haploid(spool, self.male, self.female, human_codes)


def _names(everyone: Sequence[Person], file: InputFile) -> list[str]:
    """A unique name for each person: the ID, or FAMILY_ID if any ID repeats."""
    if not everyone:
        raise InputError(f"{file.name} has no samples")
    names = [person.id for person in everyone]
    if len(set(names)) < len(names):
        names = [p.id if p.family in (p.id, "") else f"{p.family}_{p.id}" for p in everyone]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file.name} names these samples more than once: {listed(repeated)}")
    return names
