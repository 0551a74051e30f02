"""Interval graphs, general and constrained: each locus has an interval on a line, and overlaps are edges.

`search` anneals with `moves`, and `exact` finds the best constrained graph outright. The reversible moves are
Thomas's in `samplers` and ldjax's in `redraws`. `intervals` and `frames` convert and join sets of intervals.
"""
