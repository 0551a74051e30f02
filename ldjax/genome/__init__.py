"""Whole-genome work: windows, the seams between them, and phasing while fitting."""
