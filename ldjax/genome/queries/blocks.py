"""Blocks of LD by any rule, from genotypes or from a network."""

import os
from contextlib import ExitStack

from ldjax.genome.block_windows import classical_blocks, network_blocks
from ldjax.genome.ld_source import LdSource
from ldjax.io.inputs import open_model
from ldjax.ld.block_selection import Members
from ldjax.ld.rules import RULES
from ldjax.network.settings import Settings
from ldjax.panel.store import Store, spooled
from ldjax.runtime.jobs.runner import Runner


def find_blocks(
    source: LdSource,
    rule: str,
    max_bp: float,
    settings: Settings,
    runner: Runner,
    window: int | None = None,
    prune: float | None = None,
) -> Members:
    """The loci of each block. The network rule first learns a network, if the source is genotypes."""
    if rule in RULES:
        return classical_blocks(source, rule, max_bp, window, runner)
    store = source.stored
    if not isinstance(store, Store):
        return network_blocks(source, max_bp, prune, settings.seed, window, runner)
    from ldjax.genome.learn_network import learn_network  # The other rules need not wait for it.

    with ExitStack() as stack:
        if source.ignore_phase:
            store = stack.enter_context(spooled(map(source.genotypes, store.spans(source.window_size()))))
        # A long model that is written anywhere stays on disk, in a nameless file.
        network = learn_network(store, settings, runner, window, os.devnull)
        stored = stack.enter_context(open_model(network))
        return network_blocks(LdSource.of(stored), max_bp, prune, settings.seed, window, runner)
