"""Two-locus haplotype frequencies, and the measures of LD that come from them.

With minor allele frequencies `p` and `q`, D is the frequency of the haplotype with both, less `p q`. D'
divides it by the largest value that `p` and `q` allow, and r by `sqrt(p (1 - p) q (1 - q))`. Double
heterozygotes of unknown phase are shared out by maximum likelihood.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.ld.markers import Counts

if TYPE_CHECKING:
    from jaxtyping import Float

FLOOR = 1e-10
"""The least frequency whose logarithm is taken, as in Haploview."""


class Estimate(NamedTuple):
    """Frequencies of the two minor alleles, and D between them. D is NaN if either does not vary."""

    p: np.ndarray
    q: np.ndarray
    d: np.ndarray

    @property
    def frequencies(self) -> Float[np.ndarray, "4 ..."]:
        """The four haplotypes' frequencies, in the order of `Counts.cells`."""
        p, q, d = self
        return np.array([p * q + d, p * (1 - q) - d, (1 - p) * q - d, (1 - p) * (1 - q) + d])

    @property
    def d_prime(self) -> np.ndarray:
        """The absolute value of D'."""
        q = np.where(self.d < 0, 1 - self.q, self.q)
        return np.minimum(abs(self.d) / np.minimum(self.p * (1 - q), (1 - self.p) * q), 1)

    @property
    def r(self) -> np.ndarray:
        """The correlation of the two minor alleles."""
        return np.clip(self.d / np.sqrt(self.p * (1 - self.p) * self.q * (1 - self.q)), -1, 1)


def estimate(counts: Counts) -> Estimate:
    """Estimate `p`, `q` and D by maximum likelihood, which is plain counting if nothing is unresolved.

    Where D is exactly 0, rounding picks its sign, and so the side on which the interval of D' is sought. The
    order of operations is Haploview's for counted pairs and PLINK's for the others, to pick alike.
    """
    total, cells = np.maximum(counts.total, 1, dtype=float), counts.cells()
    f = cells / total
    d = f[0] * f[3] - f[1] * f[2]
    if np.any(counts.unresolved):
        some = np.nonzero(counts.unresolved)
        share = np.broadcast_to(1 / total, d.shape)[some]
        f, h = cells[:, counts.unresolved != 0] * share, counts.unresolved[some] * share
        d[some] = f[0] + _in_coupling(f, h) - (f[0] + f[2] + h) * (f[0] + f[1] + h)
    p, q = counts.first / total, counts.second / total
    return Estimate(p, q, np.where((p > 0) & (p < 1) & (q > 0) & (q < 1), d, np.nan))


def rounded(values: np.ndarray) -> np.ndarray:
    """Round to three decimals, as Haploview does before it applies a threshold."""
    return np.floor(1000 * values + 0.5) / 1000


def lod(counts: Counts, found: Estimate) -> np.ndarray:
    """Give each pair's LOD score: the log10 likelihood ratio against independence."""
    cells, unresolved = counts.cells(), counts.unresolved
    full = _log_likelihood(cells, unresolved, found.frequencies)
    null = _log_likelihood(cells, unresolved, found._replace(d=0 * found.d).frequencies)
    return np.maximum(full - null, 0) / np.log(10)


def _log_likelihood(cells: np.ndarray, unresolved: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    f = np.maximum(frequencies, FLOOR)
    return (cells * np.log(f)).sum(axis=0) + unresolved * np.log(f[0] * f[3] + f[1] * f[2])


def _in_coupling(cells: Float[np.ndarray, "4 pairs"], h: Float[np.ndarray, " pairs"]) -> np.ndarray:
    """How much of the share `h` of double heterozygotes has both minor alleles on one haplotype.

    A round of EM maps x to h A / (A + B), with A = (n11 + x)(n22 + x) and B = (n12 + h - x)(n21 + h - x).
    Its fixed points are the roots of a cubic (Hill 1974), so the most likely one needs no iteration.
    """
    n11, n12, n21, n22 = cells
    a = (n11 + n22 - n12 - n21 - 3 * h) / 2
    b = (n11 * n22 + n12 * n21 + h * (n12 + n21 - n11 - n22 + h)) / 2
    c = -h * (n11 * n22) / 2
    q, r = (a * a - 3 * b) * (1 / 9), (2 * (a * a) * a - 9 * a * b + 27 * c) * (1 / 54)
    third = a * (1 / 3)
    excess = r * r - q * q * q
    u = -np.copysign(np.float_power(abs(r) + np.sqrt(np.maximum(excess, 0)), 1 / 3), r)
    x = u + np.divide(q, u, out=np.zeros_like(u), where=u != 0) - third

    three = np.flatnonzero((excess <= 0) & (q > 0))
    radius = np.sqrt(q[three])
    angle = np.arccos(np.clip(r[three] / (q[three] * radius), -1, 1)) * (1 / 3)
    # The middle root is a minimum of the likelihood, unless it is the only one in range.
    turns = 2 * np.pi / 3 * np.array([[0], [-1], [1]])
    roots = np.clip(-2 * radius * np.cos(angle + turns) - third[three], 0, h[three])
    seen = cells[:, None, three]
    filled = seen + np.array([roots, h[three] - roots, h[three] - roots, roots])
    best = _log_likelihood(seen, h[three], filled).round(12).argmax(axis=0)
    x[three] = roots[best, np.arange(len(three))]
    # A root on the boundary is often double, and then has only half its digits.
    return np.where(x < 1e-6 * h, 0, np.where(x > (1 - 1e-6) * h, h, x))
