"""Loci and their alleles, and the ways in which users name them."""
