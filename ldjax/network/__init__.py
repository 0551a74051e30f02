"""Bayesian networks of LD (Villanueva and Maciel 2010), and searches past their limits."""
