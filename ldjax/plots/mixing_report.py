"""A study as one HTML page, which loads nothing from elsewhere."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure

from ldjax.diagnostics.convergence import LEAST_ESS, MOST_RHAT, Study
from ldjax.diagnostics.edge_counts import DISPUTED
from ldjax.plots import mixing as plots

_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>ldjax: how the chains mix</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; color: #222 }
p { max-width: 52em }
div { overflow-x: auto }
table { border-collapse: collapse; margin: 1em 0 }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: left; vertical-align: bottom }
td:first-child, td.number { white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums }
img { max-width: 100% }
</style>
<h1>How the chains mix</h1>"""


class _Number(str):
    """A cell that is set flush right."""


def report(study: Study) -> str:
    """The whole page: convergence, proposals, scores, edges and settings."""
    sections = _convergence, _proposals, _scores, _edges, _settings
    return "\n".join([_HEAD, *(piece for section in sections for piece in section(study)), "</html>"])


def _convergence(study: Study) -> Iterator[str]:
    data, settings = study.summary["data"], study.summary["settings"]
    first, last = study.sites.position[[0, -1]]
    start = "annealed from" if settings["anneal"] else "at"
    yield _text(
        f"{data['loci']:,} loci on {data['contig']}:{first:,}-{last:,} in {data['haplotypes']:,} haplotypes. "
        f"Chains of each sampler: {settings['chains']:,}, {start} temperature {settings['temperature']:g}, "
        f"starting at the empty graph, which scores {data['empty_score']:,.1f}."
    )
    yield "<h2>Convergence</h2>"

    def row(each: dict[str, Any]) -> Sequence[str]:
        bound = "≥ " if each["ess_is_lower_bound"] else ""
        ess, speed = bound + _number(each["ess"]), bound + _number(each["ess_per_second"], ",.1f")
        return each["verdict"], each["reason"], _number(each["rhat"], ".3f"), _Number(ess), _Number(speed)

    yield _sampler_table(study, ("Verdict", "Why", "R-hat", "ESS", "ESS a second"), row)
    yield _text(
        "Rank-normalised split R-hat and bulk effective sample size (ESS) are of the score, past a warm-up "
        f"of half the run. The score has converged when R-hat is at most {MOST_RHAT} and ESS at least "
        f"{LEAST_ESS}; otherwise ESS means nothing and is left out. ESS a second counts the whole run's "
        "time, and ≥ marks draws so far apart that they are nearly independent. Chains that share a start "
        "can agree and still all miss better graphs, so see the gaps below too."
    )
    yield _picture(plots.draw_chains(study), "The scores of single chains in the second half of the run")


def _proposals(study: Study) -> Iterator[str]:
    yield "<h2>Proposals</h2>"
    counts = {"Legal": "legal", "Accepted": "accepted", "New graph": "changed", "Over a cap": "capped"}

    def row(each: dict[str, Any]) -> Sequence[str]:
        whole, late, speed = each["shares"], each["last_tenth"], each["proposals_per_second"]
        shares = (_Number(f"{_percent(whole[name])} ({_percent(late[name])})") for name in counts.values())
        return _number(each["proposals"]), _number(each["seconds"], ",.2f"), _number(speed), *shares

    yield _sampler_table(study, ("Per chain", "Seconds", "Per second", *counts), row)
    yield _text(
        "Rates are summed over the chains. Shares are of all proposals, with those of the last tenth of the "
        "run in brackets. A proposal of an ldjax sampler weighs many candidates, so compare the two kinds of "
        "move by time."
    )


def _scores(study: Study) -> Iterator[str]:
    summary = study.summary
    yield "<h2>Scores</h2>"
    yield _picture(plots.draw_scores(study), "Score against proposals and against time")
    yield _text("Lines are the median of the chains, and bands their range.")
    columns = {
        "Best score recorded": "best_score",
        "Below the best known": "best_gap",
        "Below the exact optimum": "exact_gap",
        "Mean final score": "final_score",
        "Final, below the best known": "final_gap",
    }
    yield _sampler_table(study, columns, lambda each: [_number(each[k], ",.1f") for k in columns.values()])
    yield _text(
        "The exact optimum holds within its reach and clique size. The samplers have only their caps, and "
        "may pass it. A chain that samples its target well stays below the best score, the more so when hot."
    )
    best = list(summary["best_known"].items())
    known = [*summary["references"], *(each for _, each in best if each not in summary["references"])]

    def row(each: dict[str, Any]) -> Sequence[str]:
        numbers = _number(each["score"], ",.1f"), _number(each["reach"]), _number(each["max_clique"])
        best_for = ", ".join(graph for graph, winner in best if winner == each)
        return each["graph"], each["source"], *numbers, best_for

    header = "Class", "Found by", "Score", "Reach", "Largest clique allowed", "Best known for"
    yield _table(header, map(row, {tuple(each.values()): each for each in known}.values()))


def _edges(study: Study) -> Iterator[str]:
    seen = next(iter(study.edges.values()))
    if not seen.graphs:
        return
    yield "<h2>Edges</h2>"
    header = "Edges in a graph", "Disagreement", "Disputed edges"
    formats = {"mean_edges": ",.1f", "edge_disagreement": ".3f", "disputed_edges": ",.0f"}
    yield _sampler_table(study, header, lambda each: [_number(each[k], spec) for k, spec in formats.items()])
    most = study.summary["settings"]["edge_draws"]
    graphs = "the last graph" if seen.graphs == 1 else f"up to {most:,} graphs"
    yield _text(
        f"From {graphs} of a chain, in {len(seen.counts):,} of the chains, past the warm-up. "
        "Disagreement is 0 when two chains give every edge the same probability, and 1 when they share no "
        f"edge. An edge is disputed when two chains' probabilities differ by over {DISPUTED}. Unless a "
        "sampler has converged, these probabilities describe its chains and not its target."
    )
    yield _picture(plots.draw_edges(study), "Edge probabilities by place and length")
    if len(seen.counts) > 1:
        yield _picture(plots.draw_disagreement(study), "How far the chains disagree on edges")


def _settings(study: Study) -> Iterator[str]:
    summary = study.summary

    def listed(values: dict[str, Any]) -> str:
        shown = {name: value for name, value in values.items() if value is not None and name != "samplers"}
        return ", ".join(f"{name}: {value}" for name, value in shown.items())

    yield "<h2>Caps and settings</h2>"
    rejected = {name: _number(each["capped_proposals"]) for name, each in summary["samplers"].items()}
    rows = ((name, listed(caps), rejected[name]) for name, caps in summary["caps"].items())
    yield _table(("Sampler", "Caps", "Proposals that they rejected"), rows)
    yield _text(f"{listed(summary['settings'])}.")
    yield _text(f"Run on {', '.join(summary['devices'])}, with {listed(summary['versions'])}.")


def _number(value: float | None, spec: str = ",.0f") -> _Number:
    return _Number("\N{EN DASH}" if value is None else format(value, f"z{spec}"))


def _percent(share: float | None) -> str:
    return _number(None) if share is None else f"{100 * share:.3g}%"


def _text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _sampler_table(study: Study, header: Iterable[str], row: Callable[[Any], Sequence[str]]) -> str:
    """A table with a line for each sampler, whose cells `row` makes from its figures."""
    samplers = study.summary["samplers"]
    return _table(("Sampler", *header), ((name, *row(each)) for name, each in samplers.items()))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = list(rows)
    kinds = [' class="number"' if isinstance(cell, _Number) else "" for cell in body[0]]

    def line(tag: str, cells: Sequence[str]) -> str:
        inside = (f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(inside)}</tr>"

    lines = [line("th", header), *(line("td", row) for row in body)]
    return "\n".join(["<div><table>", *lines, "</table></div>"])


def _picture(figure: Figure, description: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    encoded = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
