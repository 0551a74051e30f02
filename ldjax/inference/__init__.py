"""Exact inference on a junction tree: likelihoods, dosages, phase, draws and frequencies."""
