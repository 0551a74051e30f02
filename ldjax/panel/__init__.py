"""Haplotypes or genotypes as arrays, with their loci."""

from ldjax.panel.haplotypes import Panel
from ldjax.panel.loci import Loci

__all__ = ["Loci", "Panel"]
