"""The links between sites and loci, as arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.matching.site_match import Coding, Outcome

if TYPE_CHECKING:
    from jaxtyping import Bool, Int


class Links(NamedTuple):
    """Each site of the target with each locus that it calls, in the order of the loci."""

    site: Int[np.ndarray, " links"]
    locus: Int[np.ndarray, " links"]
    coding: Int[np.ndarray, " links"]
    """Index into `codings`."""
    codings: Sequence[Coding]

    @property
    def starts(self) -> Int[np.ndarray, " called+1"]:
        """Each locus's first link, and then the number of links."""
        return np.flatnonzero(np.diff(self.locus, prepend=-1, append=-2))


class LinkTable:
    """The links that have been found so far, and the outcome for each site."""

    def __init__(self, num_sites: int):
        self.outcome = np.full(num_sites, Outcome.UNKNOWN, np.int8)
        self.either_strand = np.zeros(num_sites, bool)
        """The sites whose alleles would fit their loci on the other strand too."""
        self._columns = [np.zeros((3, 0), np.int64)]
        self._codings: dict[Coding, int] = {}

    @property
    def used(self) -> Bool[np.ndarray, " sites"]:
        return self.outcome <= Outcome.BLOCK

    def record(self, sites: Int[np.ndarray, " sites"], outcome: np.ndarray | Outcome) -> None:
        """Note an outcome for some sites. Of several for one site, the best counts."""
        np.minimum.at(self.outcome, sites, np.asarray(outcome, np.int8))

    def number(self, coding: Coding) -> int:
        """A coding's index in `Links.codings`."""
        return self._codings.setdefault(coding, len(self._codings))

    def add(self, links: Iterable[tuple[int, int, Coding]]) -> None:
        """Add links, each a site, a locus and a coding."""
        rows = [(site, locus, self.number(coding)) for site, locus, coding in links]
        self.add_numbered(np.array(rows, np.int64).reshape(-1, 3).T)

    def add_numbered(self, links: Int[np.ndarray, "3 links"]) -> None:
        """Add links as rows of sites, of loci and of the numbers of codings."""
        self._columns.append(links)

    def leave_out_split_parts(self, outcome: Outcome) -> None:
        """Give `outcome` to all parts of a split site if one has it, as their REF may hide that one's ALT."""
        site, locus, _ = np.concatenate(self._columns, axis=1)
        affected = locus[self.outcome[site] == outcome]
        self.outcome[site[np.isin(locus, affected)]] = outcome

    def links(self) -> Links:
        """The links of the sites that are used."""
        columns = np.concatenate(self._columns, axis=1)
        columns = columns[:, self.used[columns[0]]]
        site, locus, coding = columns[:, np.argsort(columns[1], kind="stable")]
        return Links(site, locus, coding, list(self._codings))
