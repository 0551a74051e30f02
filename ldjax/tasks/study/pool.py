"""One study from runs on several devices or machines."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from ldjax.diagnostics.convergence import Study
from ldjax.diagnostics.edge_counts import EdgeCounts
from ldjax.io.output import PathLike
from ldjax.io.traces import TraceFile, open_traces
from ldjax.runtime.errors import InputError
from ldjax.tasks.study.folder import TRACES, StudyFolder

MAY_DIFFER = "part", "seed", "chains", "effort"
BLOCK = 2**18
"""Values copied at a time."""


def pool_mixing(folders: Iterable[PathLike], output: PathLike | None = None) -> Study:
    """Judge the chains of several runs of `mixing` together. Their times count as side by side.

    Args:
        folders: The outputs of runs on the same data, each with its own `part` or `seed`.
        output: A folder for the pooled traces, summaries and report.

    Returns:
        The study of all the chains.

    Examples:
        >>> options = dict(samplers="constrained-paper", proposals=1000, draws=20, effort="none")
        >>> for part in 0, 1:
        ...     _ = ldjax.mixing("segment.vcf.gz", f"part{part}", part=part, **options)
        >>> ldjax.pool_mixing(["part0", "part1"]).summary["settings"]["chains"]
        8
    """
    paths = [Path(folder, TRACES) for folder in ([folders] if isinstance(folders, str | Path) else folders)]
    if not paths:
        raise InputError("there are no runs to pool")
    with ExitStack() as stack:
        parts = [stack.enter_context(open_traces(path)) for path in paths]
        study = _join_studies(parts)
        folder = stack.enter_context(StudyFolder.create(output, *paths))
        folder.traces.describe(parts[0].sites, study)
        for name in study["settings"]["samplers"]:
            _join_traces(parts, name, folder.traces)
            folder.traces.finish(name, reduce(EdgeCounts.beside, (part.edges(name) for part in parts)))
        return folder.conclude()


def _join_studies(parts: list[TraceFile]) -> dict[str, Any]:
    """The description of the pooled study. Runs that cannot be pooled are refused."""
    first, *others = studies = [part.study for part in parts]
    if any(study["settings"]["seconds"] for study in studies):
        raise InputError("runs that are to be pooled need one length: give proposals, not seconds")
    for part, study in zip(parts[1:], others, strict=True):
        ours, theirs = first["settings"], study["settings"]
        if names := [name for name in ours if name not in MAY_DIFFER and theirs[name] != ours[name]]:
            raise InputError(f"these runs differ in {', '.join(names)}")
        if study["data"] != first["data"] or part.sites.labels != parts[0].sites.labels:
            raise InputError("these runs were made on different data")
    # The same chains twice would agree perfectly.
    runs = [
        tuple(run)
        for study in studies
        for run in study.get("pooled", [[study["settings"]["seed"], study["settings"]["part"]]])
    ]
    if len(set(runs)) < len(runs):
        raise InputError("some of these runs have the same chains; give each its own --part")
    references = {tuple(known.values()): known for study in studies for known in study["references"]}
    return first | {
        "settings": first["settings"] | {"chains": sum(study["settings"]["chains"] for study in studies)},
        "pooled": runs,
        "references": list(references.values()),
        "devices": [device for study in studies for device in study["devices"]],
    }


def _join_traces(parts: list[TraceFile], sampler: str, joined: TraceFile) -> None:
    traces = [part.trace(sampler) for part in parts]
    rows = max(BLOCK // sum(trace["score"].shape[1] for trace in traces), 1)
    for name, array in traces[0].items():
        for start in range(0, len(array), rows):
            blocks = [trace[name][start : start + rows] for trace in traces]
            join = np.sum if name == "cpu_seconds" else np.max
            joined.extend(sampler, name, np.hstack(blocks) if array.ndim == 2 else join(blocks, axis=0))
