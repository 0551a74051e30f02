"""Graphs and results in the layouts that other tools read.

A model's graph: `edges`, `graphs` (DOT and GraphML), `bif` and `ld_par`. Results of other commands: `blocks`,
`ld_tables`, `mixing_tables` and `observations`. `columns` formats long tables quickly.

To add a format to `ldjax export`:

1. Write a module here with a function `NAME_lines(model: Model) -> Iterator[str]` that yields the lines
   without their line ends. `graphs.graphml_lines` is a short one to copy. `model.best.edges` has the graph,
   `model.loci.labels` has unique names, and `ldjax.model.smoothing.conditional` gives a locus's table.
   Raise `InputError` for a model that the format cannot hold.
2. Enter it in `FORMATS` of `ldjax.tasks.export`, which opens the model and writes the file, and name it in
   the docstring of `export` there and in the help for `--format` in `ldjax.cli`.
3. Add a test, and describe it in the docs beside the other formats.

To add a layout to `ldjax ld`, enter it in `ld_tables.LAYOUTS`.
"""
