"""Run a function on every tile of a query: each group of people, in each window of the model."""

import sys
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from ldjax.genome.query_windows import Target
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.windows import Window


def map_tiles[Result](
    function: Callable[..., Result],
    arguments: Callable[[Window, slice], tuple[Any, ...]],
    target: Target,
    windows: list[Window],
    runner: Runner,
    stage: str,
    predictors: int = sys.maxsize,
    keep: bool = True,
) -> Iterator[Result]:
    """Yield `function(tile, *arguments(window, people))`, window by window, for each of `target.blocks`.

    A tile's model has the first `predictors` graphs. `stage` and `keep` are as for `Runner.map`.
    """
    groups = target.blocks(windows)
    tiles = zip(target.tiles(windows, groups, predictors), product(windows, groups), strict=True)
    calls = ((tile, *arguments(window, people)) for tile, (window, people) in tiles)
    count, memory = len(windows) * len(groups), target.memory(windows, groups)
    return runner.map(function, calls, stage=stage, count=count, memory=memory, keep=keep)
