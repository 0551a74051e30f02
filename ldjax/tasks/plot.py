"""The figure of a locus."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldjax.genome import ld_source as inputs
from ldjax.io.inputs import ModelSource, Names, Source, open_model
from ldjax.io.output import PathLike, check_output, replacing
from ldjax.ld.rules import RULES
from ldjax.ld.statistics import estimate
from ldjax.model.model import Model
from ldjax.model.stored import StoredModel
from ldjax.network.settings import Settings
from ldjax.panel.matching.links import pair
from ldjax.runtime.checks import check_choice
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.blocks import find_blocks
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Int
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

    Example:
        >>> figure = ldjax.plot("segment.vcf.gz", "locus.png", model="model.h5", rule="spine")
    """
    span, settings = inputs.max_bp(max_kb), Settings(seed=seed)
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
        source = stack.enter_context(inputs.open_input(data, region, samples, maf, ignore_phase))
        contigs = len(np.unique(source.places()[0]))
        if len(source) > MAX_LOCI or contigs > 1:
            raise InputError(
                f"a figure shows one contig and at most {MAX_LOCI:,} loci, but this has {len(source):,} loci"
                f" on {contigs:,}; choose some with --region or --maf"
            )
        # `shown` gives each locus of the fitted model its place in the figure, or -1.
        fitted, place = None, np.arange(len(source))
        if source.is_model:
            if model is not None:
                raise InputError("the input is a model already; give genotypes, or leave out --model")
            fitted, shown = source, place
        else:
            rules = ["gabriel"] if rule is None else rules
            if model is not None:
                fitted, shown = _matched(source, stack.enter_context(open_model(model)))
        graph = None if fitted is None else fitted.graph()

        blocks = {}
        for name in rules:
            stored = name == "network" and graph is not None and graph.settings["graph"] == "network"
            origin, where = (fitted, shown) if stored and fitted else (source, place)
            members = (where[block] for block in find_blocks(origin, name, span, settings, runner))
            blocks[name] = [(int(b[b >= 0].min()), int(b.max())) for b in members if (b >= 0).sum() > 1]
        markers = source.markers(slice(None), seed)
    values = np.full((len(markers), len(markers)), -1, np.float32)
    for first, second, counts in markers.window(lambda *batch: batch, span):
        found = estimate(counts)
        values[first, second] = found.r**2 if statistic == "r2" else found.d_prime

    from ldjax.plots.locus import draw_locus

    edges = intervals = None
    if fitted is not None and graph is not None:
        edges = shown[graph.best.edges]
        edges = edges[(edges >= 0).all(axis=1)]
        ends, here = (
            np.asarray(graph.extras.get("intervals", ())) - fitted.region.start,
            np.flatnonzero(shown >= 0),
        )
        # Only a constrained graph's intervals lie on the map.
        if graph.settings["graph"] == "constrained" and ends.shape == (len(shown), 2):
            edges, intervals = None, np.interp(np.column_stack([ends[here], here]), here, shown[here])
    figure = draw_locus(markers.loci, values, statistic, blocks, edges, intervals, title)
    if output is not None:
        from matplotlib import rc_context

        with replacing(output) as aside, rc_context({"pdf.fonttype": 42}):  # Journals refuse Type 3 fonts.
            figure.savefig(aside, dpi=300, bbox_inches="tight")
    return figure


def _matched(source: inputs.Input, stored: StoredModel) -> tuple[inputs.Input, Int[np.ndarray, " loci"]]:
    """The stretch of the model that the figure's sites lie in, and each of its loci's site, or -1."""
    sites, loci = pair(source.stored, stored)
    shown = np.full(loci[-1] + 1 - loci[0], -1)
    shown[loci - loci[0]] = sites
    return inputs.Input(stored, slice(int(loci[0]), int(loci[-1]) + 1)), shown
