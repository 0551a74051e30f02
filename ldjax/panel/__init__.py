"""Haplotypes or genotypes as arrays, with their loci."""

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.haplotypes import Panel
from ldjax.panel.variants.loci import Loci

__all__ = ["ABSENT", "MISSING", "Genotypes", "Loci", "Panel"]
