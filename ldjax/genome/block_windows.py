"""Finding haplotype blocks along a genome, and counting their haplotypes, a window at a time.

Each window lists the candidate blocks that end in its core, looking back as far as a block may reach.
`ldjax.ld.block_selection` then chooses among them as if there were one window.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ldjax.genome.ld_source import LdSource
from ldjax.ld.block_selection import Candidates, Members, best_cut, longest_first
from ldjax.ld.blocks import MAX_LOCI, earliest_starts, strong_runs
from ldjax.ld.drawn import BLOCK_DRAWS, draws, varying
from ldjax.ld.haplotypes import Haplotypes, block_haplotypes, drawn_haplotypes
from ldjax.ld.markers import from_genotypes
from ldjax.ld.rules import Spines, SpineState, four_gamete, spine
from ldjax.model.model import Model
from ldjax.model.stored import StoredModel
from ldjax.network.stored import check_network, pdags_of, read_networks
from ldjax.panel import Genotypes
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.progress import Progress, silent
from ldjax.runtime.windows import Window

if TYPE_CHECKING:
    from jaxtyping import Bool

type Called = tuple[Genotypes, Bool[np.ndarray, " people"] | None]
_STAGE = "finding blocks"
_BYTES_PER_CALL = 32


def classical_blocks(source: LdSource, rule: str, max_bp: float, size: int | None, runner: Runner) -> Members:
    """Find blocks by one of Haploview's rules. They are the same whatever the windows' `size`."""
    if source.is_model:
        raise InputError(f"the {rule} rule needs genotypes; for a network's model file, use --rule network")
    if rule == "spine":
        return _spines(source, max_bp, size, runner)
    windows = source.windows(size, behind=max_bp)
    jobs = ((rule, source.called(w.span), w.core.start, max_bp) for w in windows)
    found = runner.map(_candidates, jobs, stage=_STAGE, count=len(windows), memory=_memory(source, windows))
    return longest_first(windows, found)


def _candidates(
    rule: str, called: Called, since: int, max_bp: float, progress: Progress = silent
) -> Candidates:
    """List one window's candidate blocks under the Gabriel or the four-gamete rule."""
    if rule == "four-gamete":
        return four_gamete(from_genotypes(*called), since, max_bp, progress)
    from ldjax.ld.gabriel import gabriel  # The other rules need no JAX.

    return gabriel(from_genotypes(*called), since, max_bp, progress)


def _spines(source: LdSource, max_bp: float, size: int | None, runner: Runner) -> Members:
    """Find solid spine blocks in parallel windows, although the rule runs from left to right.

    The rule soon forgets where it began, so each window starts afresh in its flank. If it then enters its
    core in another state than the window before left its own, it is run again from that state.
    """
    windows = source.windows(size, behind=max_bp, ahead=max_bp)

    def arguments(window: Window, state: SpineState) -> tuple[Called, SpineState, slice, float]:
        return source.called(window.span), state, window.core, max_bp

    jobs = (arguments(window, SpineState(0)) for window in windows)
    results = runner.map(_spine, jobs, stage=_STAGE, count=len(windows), memory=_memory(source, windows))
    blocks, state = [], SpineState(0)
    for window, guess in zip(windows, results, strict=True):
        entry = state.moved(-window.low)
        found = guess if guess.entry == entry else _spine(*arguments(window, entry))
        blocks += [np.arange(first, last + 1) for first, last in (found.segments + window.low).tolist()]
        state = found.exit.moved(window.low)
    return blocks


def _spine(
    called: Called, state: SpineState, core: slice, max_bp: float, progress: Progress = silent
) -> Spines:
    return spine(from_genotypes(*called), state, core, max_bp, progress)


def network_blocks(
    source: LdSource, max_bp: float, prune: float | None, seed: int, size: int | None, runner: Runner
) -> Members:
    """Find the blocks of highest D' in a network's draws or, with `prune`, its association blocks."""
    stored = source.stored
    assert isinstance(stored, StoredModel)
    check_network(stored.settings)
    runner.progress(_STAGE, 0.0)
    if prune is not None:
        from ldjax.network.associations import association_blocks

        graph = pdags_of(read_networks(stored, source.region), stored.settings)[0].pruned(prune)
        contig, position = source.places()
        earliest = earliest_starts(contig, position, max_bp)
        return [np.array(run) for run in association_blocks(graph, earliest)]

    def narrowed(window: Window) -> Window:
        """Shorten a window's flank to as many varying loci as a block can hold, as drawing is slow."""
        if window.start - window.low <= MAX_LOCI:
            return window
        behind = source.placed(slice(window.low, window.start))
        varies = np.flatnonzero(varying(stored.take(behind, keep_outside=True, predictors=0)))
        return window._replace(low=window.low + int(varies[-MAX_LOCI])) if len(varies) > MAX_LOCI else window

    windows = list(map(narrowed, source.windows(size, behind=max_bp)))
    jobs = ((*source.model(w.span), w.core.start, max_bp, seed) for w in windows)
    memory = _memory(source, windows)
    return best_cut(windows, runner.map(_runs, jobs, stage=_STAGE, count=len(windows), memory=memory))


def _runs(model: Model, seen: slice, since: int, max_bp: float, seed: int) -> Candidates:
    """List one window's candidate blocks: runs of strong mean D' among haplotypes drawn from the model."""
    varies = varying(model)[seen]
    kept, loci = np.flatnonzero(varies), model.loci
    earliest = earliest_starts(loci.contig[seen][kept], loci.position[seen][kept], max_bp)
    runs = strong_runs(draws(model, seen.start + kept, BLOCK_DRAWS, seed), earliest)
    runs[:2] = kept[runs[:2].astype(int)]
    return Candidates(runs[:, runs[1] >= since], varies[since:])


def in_windows(source: LdSource, blocks: Members, size: int | None) -> list[tuple[slice, Members]]:
    """Group blocks by the window in which they start. Gives each group with the loci that it spans."""
    cuts = np.searchsorted([block[0] for block in blocks], [window.start for window in source.windows(size)])
    groups = filter(None, (blocks[start:stop] for start, stop in zip(cuts, [*cuts[1:], None], strict=True)))
    return [(slice(int(some[0][0]), int(some[-1][-1]) + 1), some) for some in groups]


def haplotypes_of(
    source: LdSource, groups: list[tuple[slice, Members]], seed: int, runner: Runner
) -> Iterator[list[Haplotypes]]:
    """Yield the haplotypes of each group of blocks from `in_windows`."""

    def arguments(span: slice, blocks: Members) -> tuple:
        if not source.is_model:
            return source.genotypes(span), [block - span.start for block in blocks]
        model, own = source.model(span)
        return model, [block - span.start + own.start for block in blocks], seed

    work: Callable[..., list[Haplotypes]] = drawn_haplotypes if source.is_model else block_haplotypes
    memory = _memory(source, [Window(s.start, s.start, s.stop, s.stop) for s, _ in groups])
    jobs = (arguments(*group) for group in groups)
    return runner.map(work, jobs, stage="counting haplotypes", count=len(groups), memory=memory)


def _memory(source: LdSource, windows: list[Window]) -> int:
    """Estimate the bytes that the widest window needs."""
    stored = source.stored
    per_locus = 2 * BLOCK_DRAWS if isinstance(stored, StoredModel) else _BYTES_PER_CALL * stored.num_people
    return per_locus * max((window.high - window.low for window in windows), default=0)
