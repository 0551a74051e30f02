"""What a user may set in a search over Markov graphs."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from ldjax.runtime.checks import Effort, check_choice, check_number, check_seed, check_whole, is_within
from ldjax.runtime.errors import InputError

GraphClass = Literal["decomposable", "interval", "constrained"]
Method = Literal["anneal", "exact"]
Penalty = Literal["bic", "aic"] | float

MAX_CLIQUE = 10
MAX_CHAINS = 4096


@dataclass(frozen=True)
class Settings:
    """Settings of a search. Those left as `None` come from the data and the effort."""

    graph: GraphClass = "decomposable"
    method: Method = "anneal"
    effort: Effort = "default"
    penalty: Penalty = "bic"
    reach: int | None = None
    max_clique: int | None = None
    chains: int | None = None
    sweeps: int | None = None
    """Length of a chain. In a sweep, every locus proposes a move."""
    temperature: float | None = None
    """Where the schedule starts."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in ("graph", GraphClass), ("method", Method), ("effort", Effort):
            check_choice(name, getattr(self, name), get_args(kind))
        if self.method == "exact" and self.graph != "constrained":
            raise InputError(f"the exact method is for the constrained graph class, not {self.graph}")
        if self.penalty not in ("bic", "aic") and not is_within(self.penalty, Real, 0, 1e6):
            raise InputError(f"penalty must be bic, aic or a number from 0 to 1e6, not {self.penalty!r}")
        if self.temperature is not None:
            check_number("temperature", self.temperature, 0, 10**6)
        for name, low, high in (
            ("reach", 1, 10**9),
            ("max_clique", 2, MAX_CLIQUE),
            ("chains", 1, MAX_CHAINS),
            ("sweeps", 0, 10**7),
        ):
            if (value := getattr(self, name)) is not None:
                check_whole(name, value, low, high)
        check_seed(self.seed)

    def alpha(self, num_haplotypes: int) -> float:
        """The price of one degree of freedom."""
        if self.penalty == "bic":
            return 0.5 * math.log(num_haplotypes)
        return 1.0 if self.penalty == "aic" else float(self.penalty)
