"""Interval graphs, general and constrained: their searches and their samplers."""
