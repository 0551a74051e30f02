"""Statistics of pairs of loci, and blocks."""
