"""Whether chains have converged, and how far they agree on edges."""
