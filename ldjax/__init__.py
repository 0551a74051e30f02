"""Graphical models of linkage disequilibrium."""
