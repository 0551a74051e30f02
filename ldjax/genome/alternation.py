"""Windows that are searched in two passes, so that a graph crosses their bounds as freely as elsewhere.

Even windows are searched freely. Each odd one then overlaps its two neighbours by twice the margin. It
searches again the margin at a neighbour's end, which lacked what lies beyond, and holds the next one fixed:

    even   ================|==fixed==|~~again~~|                 |~~again~~|==fixed==|================
    odd                    |..fixed..|=======================================|..fixed..|
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ldjax.runtime.jobs.runner import Runner

MARGINS = 8
"""A window is at least this many margins long, so even the shortest ones have two at each end."""


def spans(count: int, size: int, margin: int) -> list[range]:
    """Cover `count` loci with the fewest near-equal windows of at most `size` that overlap by two margins."""
    if count <= size:
        return [range(count)]
    assert MARGINS * margin <= size
    steps = count - 2 * margin
    windows = -(-steps // (size - 2 * margin))
    return [range(i * steps // windows, (i + 1) * steps // windows + 2 * margin) for i in range(windows)]


def whole_contigs(contigs: Iterable[slice], size: int) -> list[range]:
    """Cut windows only between contigs, as an exact search needs. Short ones share up to `size` loci."""
    windows: list[range] = []
    for contig in contigs:
        start = windows.pop().start if windows and contig.stop - windows[-1].start <= size else contig.start
        windows.append(range(start, contig.stop))
    return windows


def alternate[Result](
    runner: Runner,
    work: Callable[..., Result],
    arguments: Callable[[int, Result | None, Result | None], tuple],
    windows: int,
    **options: Any,
) -> Iterator[Result]:
    """Run `work` on the even windows, and on each odd one after its neighbours. Yields in map order.

    `arguments(number, left, right)` gives the arguments of `work`. The neighbours' results are `None` for an
    even window, and to the right of the last. `options` go to `runner.map`.
    """
    firsts = runner.map(
        work, (arguments(n, None, None) for n in range(0, windows, 2)), count=windows, **options
    )
    # Not `itertools.tee`, which frees what it holds only dozens of items at a time.
    evens = deque([next(firsts)])

    def between() -> Iterator[tuple]:
        right: Result | None = evens[0]
        for number in range(1, windows, 2):
            left, right = right, next(firsts, None)
            if right is not None:
                evens.append(right)
            yield arguments(number, left, right)

    for odd in runner.map(work, between(), count=windows, **options) if windows > 1 else ():
        yield evens.popleft()
        yield odd
    yield from evens
