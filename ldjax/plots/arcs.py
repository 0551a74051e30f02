"""Edges drawn as arcs above a line of loci."""

import numpy as np


def arc_points(ends: np.ndarray, points: int) -> np.ndarray:
    """The arc between each pair of `ends` on the x axis, as edges x points x 2."""
    length, angle = np.ptp(ends, axis=1)[:, None], np.linspace(0, np.pi, points)
    x = ends.mean(axis=1)[:, None] + length / 2 * np.cos(angle)
    # Most edges are short, and at true height they would lie flat on the axis.
    y = np.sqrt(length) * np.sin(angle)
    return np.stack([x, y], axis=2)
