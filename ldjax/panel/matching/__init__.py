"""Bringing the calls of people's genotypes to a model's loci."""
