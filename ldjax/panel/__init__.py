"""Haplotypes or genotypes as arrays, with their loci.

`Genotypes` holds calls as they were read, and `Panel` complete, phased haplotypes. A `store` holds a whole
data set, `packed` on disk, and gives any segment of it as `Genotypes`. `arrays` takes in users' arrays,
`filters` chooses people and sites, and `ploidy` and `ploidy_inference` deal with X, Y and MT. `variants/`
describes loci, and `matching/` pairs those of two maps.
"""

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes
from ldjax.panel.haplotypes import Panel
from ldjax.panel.variants.loci import Loci

__all__ = ["ABSENT", "MISSING", "Genotypes", "Loci", "Panel"]
