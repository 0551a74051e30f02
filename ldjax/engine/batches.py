"""Chains in batches, one batch for each compiled call that can run side by side."""

from typing import Any, Generic, TypeVar

import jax
import numpy as np

from ldjax.devices import lanes

State = TypeVar("State")


class Batches(Generic[State]):
    """A chain's key depends on the seed and its own number, not on how the chains are batched."""

    def __init__(self, chains: int, seed: int | tuple[int, ...]):
        self.chains = chains
        self.width = -(-chains // min(lanes(), chains))
        self.count = -(-chains // self.width)
        words = np.random.SeedSequence(seed).generate_state(2 * self.count * self.width)
        self.keys = jax.device_put(list(words.reshape(self.count, self.width, 2)))

    def copies(self, state: State) -> list[State]:
        """`state` for every chain, on the device."""
        batch = jax.tree.map(lambda part: np.broadcast_to(part, (self.width, *np.shape(part))), state)
        return [jax.device_put(batch) for _ in range(self.count)]

    def chain(self, batches: list[State], number: int) -> State:
        """One chain's state, on the host."""
        return jax.tree.map(lambda part: np.asarray(part)[number % self.width], batches[number // self.width])

    def joined(self, batches: list[Any]) -> Any:
        """All chains' values along one axis, on the host."""
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self.chains], *batches)
