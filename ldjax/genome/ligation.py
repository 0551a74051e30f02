"""Joining the phase of overlapping windows.

Each window orders a person's calls only up to an exchange of the two haplotypes. The exchange is chosen so
that the window agrees with those before it at the last heterozygote before the seam. The first heterozygote
after the seam is thus oriented by a window that sees both, with context on either side.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.panel.genotypes import Genotypes

if TYPE_CHECKING:
    from jaxtyping import Bool, Int, Int8, Int32


class PhaseSwaps(NamedTuple):
    """How one window phased the calls that it saw: `turned` marks those whose alleles it swapped."""

    locus: Int[np.ndarray, " rows"]
    """Ascending, and numbered alike in all windows."""
    contig: Int[np.ndarray, " rows"]
    called: Bool[np.ndarray, "rows people"]
    """Where at least one allele was called."""
    turned: Bool[np.ndarray, "rows people"]
    heterozygous: Bool[np.ndarray, "rows people"]
    """Where two different alleles were called."""
    known: Bool[np.ndarray, "rows people"]
    """Calls whose order is fixed within their phase set."""
    phase_sets: Int32[np.ndarray, "rows people"] | None

    @classmethod
    def between(
        cls, given: Genotypes, result: Int8[np.ndarray, "rows people 2"], locus: Int[np.ndarray, " rows"]
    ) -> PhaseSwaps:
        """Compare the `given` calls with their phased `result`, which may have missing alleles filled."""
        first, second = given.calls[:, :, 0], given.calls[:, :, 1]
        told = given.ordered & (result[:, :, 0] != result[:, :, 1])
        turned = told & np.where(first >= 0, result[:, :, 0] != first, result[:, :, 1] != second)
        heterozygous = told & (first >= 0) & (second >= 0)
        called, known = np.maximum(first, second) >= 0, told & given.phased
        return cls(locus, given.loci.contig, called, turned, heterozygous, known, given.phase_sets)


class Ligation:
    """Joins some people's windows, given in map order. Phase sets stay whole, and set 0 as written."""

    def __init__(self) -> None:
        self._contig = -1

    def exchanges(self, turns: PhaseSwaps, start: int, stop: int) -> Bool[np.ndarray, "core people"]:
        """Say where to exchange the window's two haplotypes, in its rows of the loci `start:stop`."""
        low, high = np.searchsorted(turns.locus, [start, stop]).tolist()
        exchanged = np.zeros((high - low, turns.turned.shape[1]), bool)
        contigs, firsts = np.unique(turns.contig[low:high], return_index=True)
        for contig, first, last in zip(contigs, firsts, [*firsts[1:], high - low], strict=False):
            if contig != self._contig:
                self._begin(contig, exchanged.shape[1])
            exchanged[first:last] = self._follow(turns, slice(low + first, low + last))
        return exchanged

    def _begin(self, contig: int, people: int) -> None:
        self._contig = contig
        # Each person's last heterozygote, and every phase set so far, with whether they ended up turned.
        self._last, self._last_turned = np.full(people, -1), np.zeros(people, bool)
        self._sets, self._sets_turned = np.arange(people, dtype=np.int64) << 32, np.zeros(people, bool)

    def _follow(self, turns: PhaseSwaps, rows: slice) -> Bool[np.ndarray, "rows people"]:
        """Give the exchanges for a window's `rows` on one contig, and remember the last heterozygotes."""
        turned, everyone = turns.turned[rows], np.arange(len(self._last))
        anchor = np.searchsorted(turns.locus, self._last)
        at_seam = (turns.locus[anchor] == self._last) & (turns.turned[anchor, everyone] != self._last_turned)

        # A call of known phase overrules the exchange, for itself and for the calls that come after it.
        person, row = np.nonzero(turns.known[rows].T)
        names = 0 if turns.phase_sets is None else turns.phase_sets[rows][row, person].view(np.uint32)
        exchange = self._settle(person, person << 32 | names, turned[row, person], at_seam)
        before = np.where(np.diff(person, prepend=-1) != 0, at_seam[person], np.roll(exchange, 1))
        changes = np.zeros(turned.shape, bool)
        changes[row, person] = exchange != before
        exchanged = np.logical_xor.accumulate(changes, axis=0) ^ at_seam

        heterozygous = turns.heterozygous[rows]
        latest, found = len(turned) - 1 - heterozygous[::-1].argmax(axis=0), heterozygous.any(axis=0)
        self._last[found] = turns.locus[rows][latest[found]]
        self._last_turned[found] = (turned[latest, everyone] ^ exchanged[latest, everyone])[found]
        return exchanged

    def _settle(
        self,
        person: Int[np.ndarray, " calls"],
        key: Int[np.ndarray, " calls"],
        turned: Bool[np.ndarray, " calls"],
        at_seam: Bool[np.ndarray, " people"],
    ) -> Bool[np.ndarray, " calls"]:
        """Give the exchange at each call of known phase. The calls come by person, then in map order.

        A call follows its phase set, which `key` names. The first call of a new set keeps the exchange of the
        call before it.
        """
        count, (sets, head, member) = len(key), np.unique(key, return_index=True, return_inverse=True)
        place = np.searchsorted(self._sets, sets)
        found = np.minimum(place, len(self._sets) - 1)
        old, opens = self._sets[found] == sets, np.diff(person, prepend=-1)[head] != 0
        # Whether a set ends up turned is `final` exclusive-or the same for its `source`, if it has one.
        final = turned[head] ^ np.where(opens, at_seam[person[head]], turned[head - 1])
        final = np.where(old, self._sets_turned[found], final)
        source = np.where(old | opens, count, member[head - 1])
        while len(waiting := np.flatnonzero(source < count)):
            final[waiting] ^= final[source[waiting]]
            source[waiting] = source[source[waiting]]
        self._sets = np.insert(self._sets, place[~old], sets[~old])
        self._sets_turned = np.insert(self._sets_turned, place[~old], final[~old])
        return final[member] ^ turned
