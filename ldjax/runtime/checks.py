"""Checks of the numbers and names that users give as options."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Literal

from ldjax.runtime.errors import InputError

Effort = Literal["fast", "default", "thorough"]
"""How long a search runs."""


def is_within(value: object, kind: type, low: float, high: float) -> bool:
    """Whether `value` is a number of this `kind` from `low` to `high`. A bool is not."""
    return isinstance(value, kind) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if not is_within(value, Integral, low, high):
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")


def check_number(name: str, value: object, low: float, high: float) -> None:
    if not is_within(value, Real, low, high):
        raise InputError(f"{name} must be a number from {low:,} to {high:,}, not {value!r}")


def check_seed(seed: object) -> None:
    check_whole("seed", seed, 0, 2**32 - 1)


def check_window(window: object, least: int = 1) -> None:
    if window is not None:
        check_whole("window", window, least, 10**9)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
