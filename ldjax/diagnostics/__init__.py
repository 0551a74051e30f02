"""Whether chains have converged (`convergence`), and how far they agree on edges (`edge_counts`).

A new figure of a study goes into `convergence.summarise`. Nothing here needs JAX.
"""
