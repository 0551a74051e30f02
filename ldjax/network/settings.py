"""What a user may set in a search over Bayesian networks."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from ldjax.errors import InputError

Search = Literal["auto", "anneal", "exact", "k2ga", "k2"]
Effort = Literal["fast", "default", "thorough"]

GENETIC = "population", "couples", "crossover_rate", "mutation_rate", "replacements", "generations"
"""The settings that only K2GA uses."""
MIN_GAIN = 1e-3
"""What a parent must add to the score, in nats. Real data gives many gains that are all but zero."""


@dataclass(frozen=True)
class Settings:
    """Settings of a search. Those left as `None` come from the search and the data."""

    search: Search = "auto"
    effort: Effort = "default"
    sample_size: float = 1.0
    """BDe's equivalent sample size."""
    max_parents: int | None = None
    reach: int | None = None
    chains: int | None = None
    """Independent runs of the annealing or of the genetic algorithm."""
    seed: int = 0

    # The genetic algorithm, as the paper sets it.
    population: int = 20
    couples: int = 10
    crossover_rate: float = 0.95
    mutation_rate: float = 0.05
    replacements: int = 10
    generations: int = 300

    def __post_init__(self) -> None:
        for name, choices in ("search", get_args(Search)), ("effort", get_args(Effort)):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        for name, kind, low, high in (
            ("sample_size", Real, 0.001, 10_000),
            ("max_parents", Integral, 1, 255),
            ("reach", Integral, 1, 255),
            ("chains", Integral, 1, 64),
            ("seed", Integral, 0, 2**32 - 1),
            ("population", Integral, 2, 1000),
            ("couples", Integral, 1, 500),
            ("crossover_rate", Real, 0, 1),
            ("mutation_rate", Real, 0, 1),
            ("replacements", Integral, 1, 1000),
            ("generations", Integral, 0, 100_000),
        ):
            value = getattr(self, name)
            if value is None and name in ("max_parents", "reach", "chains"):
                continue
            is_number = isinstance(value, kind) and not isinstance(value, bool)
            if not (is_number and low <= value <= high):
                number = "whole number" if kind is Integral else "number"
                raise InputError(f"{name} must be a {number} from {low} to {high:,}, not {value!r}")
        changed = [name for name in GENETIC if getattr(self, name) != getattr(Settings, name)]
        if changed and self.search != "k2ga":
            raise InputError(f"only the search k2ga has {', '.join(changed)}, and this one is {self.search}")
        if self.replacements > min(self.population, 2 * self.couples):
            raise InputError(
                f"replacements ({self.replacements}) can exceed neither the population ({self.population})"
                f" nor the children of a generation ({2 * self.couples})"
            )
