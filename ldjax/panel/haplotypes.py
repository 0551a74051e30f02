"""Complete, phased haplotypes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.variants.loci import Loci

if TYPE_CHECKING:
    from jaxtyping import Int, Int8


@dataclass(frozen=True, eq=False)
class Panel:
    """What the searches learn from. It holds no sample IDs."""

    loci: Loci
    alleles: Int8[np.ndarray, "loci haplotypes"]
    """Index into the locus's declared alleles."""

    @property
    def num_haplotypes(self) -> int:
        return self.alleles.shape[1]

    def take(self, index: Int[np.ndarray, " kept"] | slice) -> Panel:
        """The same haplotypes at some of the loci."""
        return Panel(self.loci.take(index), self.alleles[index])
