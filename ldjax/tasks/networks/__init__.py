"""The commands for Bayesian networks."""
