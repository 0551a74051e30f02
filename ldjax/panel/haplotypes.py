"""Complete, phased haplotypes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldjax.panel.variants.loci import Loci

if TYPE_CHECKING:
    from jaxtyping import Int, Int8


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Complete, phased haplotypes, which the searches learn from. It holds no sample IDs.

    Attributes:
        loci: The sites, in map order.
        alleles: Loci x haplotypes. Each is an index into the locus's alleles.

    Examples:
        >>> panel = ldjax.from_haplotypes([[0, 1], [1, 1], [0, 0]]).to_panel()
        >>> panel.alleles.tolist()
        [[0, 1, 0], [1, 1, 0]]
    """

    loci: Loci
    alleles: Int8[np.ndarray, "loci haplotypes"]

    def __repr__(self) -> str:
        return f"Panel of {self.num_haplotypes:,} haplotypes\n  {repr(self.loci).splitlines()[0]}"

    @property
    def num_haplotypes(self) -> int:
        return self.alleles.shape[1]

    def take(self, index: Int[np.ndarray, " kept"] | slice) -> Panel:
        """The same haplotypes at some of the loci."""
        return Panel(self.loci.take(index), self.alleles[index])
