"""Decomposable (chordal) graphs.

`search` anneals with the moves of `clique_moves`. `edge_samplers` has the reversible moves, which ask
`chordal` whether an edge may come or go.
"""
