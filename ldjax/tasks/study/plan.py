"""What a user may set in a study of mixing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from ldjax.markov.sampler_settings import SAMPLERS
from ldjax.markov.settings import MAX_CHAINS, Effort
from ldjax.runtime.checks import check_choice, check_number, check_seed, check_whole
from ldjax.runtime.errors import InputError

"""Each holds the next."""
PROPOSALS = 100_000
MAX_THIN = 10**9
MAX_RECORDS = 2**23
"""Draws times chains. The diagnostics hold that many scores at once."""


@dataclass(frozen=True)
class Plan:
    """How the samplers are run. A run's length is in `proposals` of a chain, or else in `seconds`."""

    samplers: tuple[str, ...]
    chains: int
    proposals: int | None
    seconds: float | None
    draws: int
    edge_draws: int
    temperature: float
    anneal: bool
    effort: str
    seed: int
    part: int

    def __post_init__(self) -> None:
        check_choice("effort", self.effort, (*get_args(Effort), "none"))
        if self.seconds is not None and self.proposals is not None:
            raise InputError("give the length of a run in proposals or in seconds, not both")
        check_whole("chains", self.chains, 1, MAX_CHAINS)
        if self.seconds is None:
            check_whole("proposals", self.proposals, 1, 10**12)
        else:
            check_number("seconds", self.seconds, 0.01, 10**7)
        check_whole("draws", self.draws, 1, 10**6)
        check_whole("edge_draws", self.edge_draws, 0, 10**4)
        check_number("temperature", self.temperature, 0.001, 10**6)
        check_seed(self.seed)
        check_whole("part", self.part, 0, 10**6)
        if self.draws * self.chains > MAX_RECORDS:
            raise InputError(f"draws times chains must be at most {MAX_RECORDS:,}; keep fewer draws")
        if (self.proposals or 0) > self.draws * MAX_THIN:
            raise InputError(f"at most {MAX_THIN:,} proposals may lie between draws; keep more draws")
        if self.part and self.seconds is not None:
            raise InputError("runs that are to be pooled need one length: give proposals, not seconds")


def choose_samplers(wanted: str | Iterable[str]) -> tuple[str, ...]:
    """Samplers by name, or by either half of it, such as `interval` or `paper`."""
    parts = wanted.split(",") if isinstance(wanted, str) else wanted
    words = {word for part in parts if (word := str(part).strip().lower())}
    known = {name: {"all", name, *name.split("-")} for name in SAMPLERS}
    if not words or (unknown := words.difference(*known.values())):
        problem = f"there is no sampler {', '.join(sorted(unknown))}" if words else "no sampler was named"
        raise InputError(f"{problem}; choose from {', '.join(SAMPLERS)}, either half of a name, or all")
    return tuple(name for name in SAMPLERS if words & known[name])
