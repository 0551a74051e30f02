"""The log-likelihood of people's genotypes under a model of any length.

The probability of a chromosome is the product, over windows from left to right, of the probability of each
window's calls given those before it. A window finds that as a ratio: the likelihood of its left flank and
its own loci, over that of the flank alone. Phase sets can span windows, so the ways in which they can lie
against each other are counted once, at the end.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.queries.tiles import map_tiles
from ldjax.genome.query_windows import WINDOW, Target, Tile, flanked
from ldjax.inference.likelihood import leading_log_likelihood
from ldjax.panel import Genotypes
from ldjax.panel.matching.phase_transfer import set_keys
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window, overlapping

if TYPE_CHECKING:
    from jaxtyping import Float, Int


def log_likelihood(
    target: Target, in_region: bool, size: int | None, runner: Runner
) -> Float[np.ndarray, " people"]:
    """Each person's log-likelihood. For data `in_region`, only the model around its sites is read."""
    typed, span = target.pairs.loci, slice(0, len(target.stored))
    if in_region:
        span = flanked(target.stored, slice(typed.item(0), typed.item(-1) + 1))
    reached = _windows(target, span, size or WINDOW)
    windows = list(reached)
    groups = target.blocks(windows)
    results = map_tiles(
        _score, lambda w, _: (reached[w],), target, windows, runner, "scoring", predictors=1, keep=False
    )
    total = np.zeros(target.store.num_people)
    sets: list[list[np.ndarray]] = [[] for _ in groups]
    for index, (values, keys) in enumerate(results):
        total[groups[index % len(groups)]] += values
        sets[index % len(groups)].append(keys)
    for people, own in zip(groups, sets, strict=True):
        total[people] += _log_orientations(np.unique(np.concatenate(own)), people.stop - people.start)
    return total


def _windows(target: Target, span: slice, size: int) -> dict[Window, int]:
    """The windows that have data, and how many loci of each the one before it has reached.

    A window ends at the last parent of any locus so far.
    """
    stored, reached, high = target.stored, {}, span.start
    for part in overlapping(span.stop - span.start, size, 0):
        core, before = slice(span.start + part.start, span.start + part.stop), high
        last_parent = int(stored.parents(core, predictors=1)[-1].max(initial=0))
        high = min(max(high, core.stop, last_parent + 1), span.stop)
        low = max(flanked(stored, core, target.pairs.loci).start, span.start)
        if len(target.pairs.loci[target.matched(low, high)]):
            reached[Window(low, core.start, core.stop, high)] = before - low
    return reached


def _score(
    tile: Tile, reached: int, progress: Progress = silent
) -> tuple[Float[np.ndarray, " people"], Int[np.ndarray, " sets"]]:
    """The log-likelihood that the window's core adds, averaged over how phase sets lie; and those sets.

    A set that spans windows has one orientation in all of them, so only the caller can count them.
    """
    genotypes, people = tile.genotypes(), tile.typed.genotypes.num_people
    sets = _phase_sets(genotypes)
    value = leading_log_likelihood(tile.model, genotypes, tile.core.stop, progress)
    value = value - _log_orientations(sets, people)
    if reached:
        before = genotypes.take(slice(reached))
        value -= leading_log_likelihood(tile.model, before, tile.core.start)
        value += _log_orientations(_phase_sets(before), people)
    return value, sets


def _phase_sets(genotypes: Genotypes) -> Int[np.ndarray, " sets"]:
    """The keys of the phase sets that order at least one heterozygote."""
    if genotypes.phase_sets is None:
        return np.zeros(0, np.int64)
    return np.unique(set_keys(genotypes, genotypes.ordered & genotypes.phased))


def _log_orientations(sets: Int[np.ndarray, " sets"], people: int) -> Float[np.ndarray, " people"]:
    """The log of how many ways a person's phase sets can lie: two each, but for one set on each contig."""
    owner = sets >> 32
    return np.log(2) * np.bincount(owner[1:][np.diff(owner) == 0] % people, minlength=people)
