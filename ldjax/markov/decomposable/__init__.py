"""Decomposable (chordal) graphs: their search and their samplers."""
