"""The figure of a locus."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldjax.genome.ld_source import max_bp, open_input
from ldjax.genome.queries.blocks import find_blocks
from ldjax.genome.queries.locus_view import ShownModel, block_ends, pair_values
from ldjax.io.inputs import ModelSource, Names, Source, open_model
from ldjax.io.output import PathLike, check_output, replacing
from ldjax.ld.rules import RULES
from ldjax.model.model import Model
from ldjax.network.settings import Settings
from ldjax.runtime.checks import check_choice
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LOCI = 5000


def plot(
    data: Source | Model,
    output: PathLike | None = None,
    *,
    model: ModelSource | None = None,
    rule: str | None = None,
    statistic: Literal["r2", "dprime"] = "r2",
    title: str = "",
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    ignore_phase: bool = False,
    max_kb: float = 500.0,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Figure:
    """Draw a locus: its LD triangle, its blocks, and a model's intervals or edges.

    Args:
        data: A file of genotypes, an array of haplotypes x loci, `Genotypes`, a `Model`, or a model file.
        output: A PNG, SVG or PDF file to save it as.
        model: A `Model`, or the path of one, to draw above genotypes.
        rule: A comma-separated list of the rules of `blocks`, or `none`. By default it is `gabriel`, or none
            for a model alone.
        statistic: What the colours show: `r2` or `dprime`.
        title: Text above the figure.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        ignore_phase: Treat every call as unphased.
        max_kb: Compare only loci within this many kilobases.
        seed: The same seed repeats a run exactly.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The matplotlib figure.

    Examples:
        >>> figure = ldjax.plot("segment.vcf.gz", "locus.png", model="model.h5", rule="spine")
    """
    span, settings = max_bp(max_kb), Settings(seed=seed)
    check_choice("statistic", statistic, ["r2", "dprime"])
    rules = [] if rule in (None, "none") else [name.strip() for name in str(rule).split(",")]
    for name in rules:
        check_choice("rule", name, [*RULES, "network"])
    if output is not None:
        check_choice("the output's suffix", Path(output).suffix.lower(), [".png", ".svg", ".pdf"])
    check_output(output, data, samples, model)
    progress("reading", 0.0)
    with ExitStack() as stack:
        runner = stack.enter_context(running(device=device, progress=progress))
        source = stack.enter_context(open_input(data, region, samples, maf, ignore_phase))
        contigs = len(np.unique(source.places()[0]))
        if len(source) > MAX_LOCI or contigs > 1:
            raise InputError(
                f"a figure shows one contig and at most {MAX_LOCI:,} loci, but this has {len(source):,} loci"
                f" on {contigs:,}; choose some with --region or --maf"
            )
        shown = None
        if source.is_model:
            if model is not None:
                raise InputError("the input is a model already; give genotypes, or leave out --model")
            shown = ShownModel(source, np.arange(len(source)))
        else:
            rules = ["gabriel"] if rule is None else rules
            if model is not None:
                shown = ShownModel.over(source, stack.enter_context(open_model(model)))
        blocks = {}
        for name in rules:
            if name == "network" and shown and shown.graph_class == "network":
                members = find_blocks(shown.source, name, span, settings, runner)
                blocks[name] = block_ends(shown.place[block] for block in members)
            else:
                blocks[name] = block_ends(find_blocks(source, name, span, settings, runner))
        markers = source.markers(slice(None), seed)

    from ldjax.plots.locus import draw_locus

    edges, intervals = shown.edges_or_intervals() if shown else (None, None)
    values = pair_values(markers, statistic, span)
    figure = draw_locus(markers.loci, values, statistic, blocks, edges, intervals, title)
    if output is not None:
        from matplotlib import rc_context

        with replacing(output) as aside, rc_context({"pdf.fonttype": 42}):  # Journals refuse Type 3 fonts.
            figure.savefig(aside, dpi=300, bbox_inches="tight")
    return figure
