"""What a user may set in a sampler."""

from dataclasses import dataclass
from typing import Literal

from ldjax.markov.settings import Penalty, Settings
from ldjax.runtime.checks import check_number
from ldjax.runtime.errors import InputError

SAMPLERS = (
    "decomposable-paper", "decomposable-ldjax",
    "interval-paper", "interval-ldjax",
    "constrained-paper", "constrained-ldjax",
)  # fmt: skip


@dataclass(frozen=True)
class SamplerSettings:
    """The target that the samplers of a class share. Lengths are in mean spacings of the loci."""

    penalty: Penalty = "bic"
    max_clique: int = 8
    mean_length: float = 1.0
    """Under the prior: of a general interval, or of each arm of a constrained one."""
    overlap: float = 0.5
    """The least overlap that joins two constrained intervals."""
    positions: Literal["even", "physical"] = "even"

    def __post_init__(self) -> None:
        Settings(penalty=self.penalty, max_clique=self.max_clique)
        check_number("mean_length", self.mean_length, 0.01, 20)
        check_number("overlap", self.overlap, 0, 10)
        if self.positions not in ("even", "physical"):
            raise InputError(f"positions must be even or physical, not {self.positions!r}")

    def alpha(self, num_haplotypes: int) -> float:
        return Settings(penalty=self.penalty).alpha(num_haplotypes)
