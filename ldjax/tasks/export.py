"""A model's graph in formats that other tools read."""

from pkgutil import resolve_name

from ldjax.io.inputs import ModelSource, open_model
from ldjax.io.output import PathLike, check_output, write_text
from ldjax.runtime.checks import check_choice

FORMATS = {
    "edges": "ldjax.io.export.edges:edge_lines",
    "dot": "ldjax.io.export.graphs:dot_lines",
    "graphml": "ldjax.io.export.graphs:graphml_lines",
    "bif": "ldjax.io.export.bif:bif_lines",
    "ld.par": "ldjax.io.export.ld_par:ld_par_lines",
}
"""Each names a function from a model to lines of text, which is imported only when it is wanted.

The edges are streamed. The other formats get the whole model.
"""


def export(model: ModelSource, output: PathLike | None = None, *, format: str = "edges") -> None:
    """Write a model's best-scoring graph in a format that other tools read.

    Args:
        model: A `Model`, or the path of one.
        output: Where to write; by default standard output.
        format: `edges`, `dot`, `graphml`, or with the probabilities `bif` or `ld.par`.

    Examples:
        >>> ldjax.export("model.h5", "graph.dot", format="dot")
    """
    check_choice("format", format, FORMATS)
    check_output(output, model)
    lines_of = resolve_name(FORMATS[format])
    with open_model(model) as stored:
        write_text(output, lines_of(stored if format == "edges" else stored.take(slice(None))))
