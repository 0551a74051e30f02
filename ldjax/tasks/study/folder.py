"""From traces to a study and its files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ldjax.diagnostics.convergence import Reference, Study, best_known, gaps, graph_class, summarise
from ldjax.io.export.mixing_tables import write_edges, write_json, write_summary
from ldjax.io.output import PathLike, check_outputs, making_folder, replacing, write_text
from ldjax.io.traces import TraceFile, create_traces
from ldjax.runtime.scratch import scratch_folder

TRACES = "traces.h5"


def _write_report(path: Path, study: Study) -> None:
    from ldjax.plots.mixing_report import report

    write_text(path, [report(study)])


WRITERS = {
    "summary.json": write_json,
    "summary.tsv": write_summary,
    "edges.tsv": write_edges,
    "report.html": _write_report,
}


@dataclass(frozen=True)
class StudyFolder:
    """A study's files while they are being written."""

    traces: TraceFile
    aside: dict[str, Path]
    """Where each of the other files is written, if they are wanted."""

    @classmethod
    @contextmanager
    def create(cls, output: PathLike | None, *inputs: object) -> Iterator[StudyFolder]:
        """No file takes its place until all are complete. Without `output`, the traces are temporary."""
        with ExitStack() as stack:
            if output is None:
                aside = {TRACES: stack.enter_context(scratch_folder()).path / TRACES}
            else:
                stack.enter_context(making_folder(Path(output)))
                paths = {name: Path(output, name) for name in (*WRITERS, TRACES)}
                check_outputs(paths.values(), *inputs)
                aside = {name: stack.enter_context(replacing(path)) for name, path in paths.items()}
            yield cls(stack.enter_context(create_traces(aside.pop(TRACES))), aside)

    def conclude(self) -> Study:
        """Summarise the traces, and write the tables and the report."""
        study = read_study(self.traces)
        for name, path in self.aside.items():
            WRITERS[name](path, study)
        return study


def read_study(traces: TraceFile) -> Study:
    """The diagnostics of every sampler in a file of traces."""
    summary = traces.study
    settings, references = summary["settings"], [Reference(**known) for known in summary["references"]]
    edges = {name: traces.edges(name) for name in settings["samplers"]}
    figures, curves = {}, {}
    for name in edges:
        figures[name], curves[name] = summarise(traces.trace(name), edges[name], settings["anneal"])
    best = best_known(figures, references, settings["max_clique"])
    exact = {known.graph: known for known in references if known.source == "exact"}
    for name, each in figures.items():
        each |= gaps(each, best[graph_class(name)], exact.get(graph_class(name)))
    summary |= {"best_known": {graph: known._asdict() for graph, known in best.items()}, "samplers": figures}
    return Study(summary, traces.sites, curves, edges)
