"""Contingency counts, and the scores built on them."""
