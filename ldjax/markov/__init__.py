"""Searches over Thomas's three classes of Markov graph."""
