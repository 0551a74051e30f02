"""Cutting a run of loci into windows."""

from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    """A window answers for the loci `start:stop`, its core, and sees the loci `low:high`."""

    low: int
    start: int
    stop: int
    high: int

    @property
    def span(self) -> slice:
        """The core and its flanks, among all loci."""
        return slice(self.low, self.high)

    @property
    def core(self) -> slice:
        """The core, among the loci of the span."""
        return slice(self.start - self.low, self.stop - self.low)


class Sizing(NamedTuple):
    """The rule for a default window: about `calls` calls, but from `least` to `most` loci."""

    calls: int
    least: int
    most: int

    def loci(self, people: int) -> int:
        return min(max(self.calls // people, self.least), self.most)


def overlapping(count: int, size: int, margin: int) -> list[Window]:
    """The fewest near-equal cores of at most `size` loci, each with up to `margin` more on either side."""
    number = -(-count // size)
    cuts = [count * index // number for index in range(number + 1)] if count else []
    return [
        Window(max(0, start - margin), start, stop, min(count, stop + margin))
        for start, stop in pairwise(cuts)
    ]
