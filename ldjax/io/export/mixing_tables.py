"""The results of a mixing study as JSON and as tables."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ldjax.diagnostics.convergence import Study
from ldjax.io.output import write_table, write_text


def write_json(path: Path, study: Study) -> None:
    write_text(path, [json.dumps(study.summary, indent=2, allow_nan=False)])


def write_summary(path: Path, study: Study) -> None:
    """Write a table with a row for each sampler."""
    rows = [{"sampler": name, **_flat(figures)} for name, figures in study.summary["samplers"].items()]
    write_table(path, list(rows[0]), (list(map(_cell, row.values())) for row in rows))


def write_edges(path: Path, study: Study) -> None:
    """Write a table with a row for each edge that a sampler was seen to hold."""
    labels = study.sites.labels

    def rows() -> Iterator[list[object]]:
        for name, seen in study.edges.items():
            for (u, v), *shares in zip(seen.edges, seen.probability, *seen.extremes, strict=True):
                yield [name, u, v, labels[u], labels[v], *(f"{share:.4g}" for share in shares)]

    header = "sampler", "first", "second", "first_id", "second_id", "probability", "lowest", "highest"
    write_table(path, header, rows())


def _flat(figures: dict[str, Any]) -> dict[str, Any]:
    plain = {name: value for name, value in figures.items() if not isinstance(value, dict)}
    late = {f"{name}_last_tenth": share for name, share in figures["last_tenth"].items()}
    return plain | figures["shares"] | late


def _cell(value: Any) -> object:
    return "NA" if value is None else f"{value:.10g}" if isinstance(value, float) else value
