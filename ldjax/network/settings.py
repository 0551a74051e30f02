"""What a user may set in a search over Bayesian networks."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from ldjax.runtime.checks import Effort, check_choice, check_number, check_seed, check_whole, is_within
from ldjax.runtime.errors import InputError

Search = Literal["auto", "anneal", "exact", "k2ga", "k2"]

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
        check_choice("search", self.search, get_args(Search))
        check_choice("effort", self.effort, get_args(Effort))
        check_number("sample_size", self.sample_size, 0.001, 10_000)
        for name, high in ("max_parents", 255), ("reach", 255), ("chains", 64):
            if (value := getattr(self, name)) is not None:
                check_whole(name, value, 1, high)
        check_seed(self.seed)
        check_whole("population", self.population, 2, 1000)
        check_whole("couples", self.couples, 1, 500)
        check_number("crossover_rate", self.crossover_rate, 0, 1)
        check_number("mutation_rate", self.mutation_rate, 0, 1)
        check_whole("replacements", self.replacements, 1, 1000)
        check_whole("generations", self.generations, 0, 100_000)
        changed = [name for name in GENETIC if getattr(self, name) != getattr(Settings, name)]
        if changed and self.search != "k2ga":
            raise InputError(f"only the search k2ga has {', '.join(changed)}, and this one is {self.search}")
        if self.replacements > min(self.population, 2 * self.couples):
            raise InputError(
                f"replacements ({self.replacements}) can exceed neither the population ({self.population})"
                f" nor the children of a generation ({2 * self.couples})"
            )


def check_quantile(quantile: float) -> None:
    if not is_within(quantile, Real, 0, 1):
        raise InputError(f"prune must be a quantile from 0 to 1, such as 0.25, not {quantile!r}")
