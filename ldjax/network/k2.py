"""Greedy K2 (Cooper and Herskovits 1992) under many orderings at once.

K2 gives each locus, again and again, the parent that raises its score most among the loci before it in the
ordering, until none does. The gains of every possible next parent depend on the locus and its parents so far,
not on the ordering, and orderings ask for the same ones. They are computed once and kept in a hash table.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ldjax.network.problem import Problem
from ldjax.network.settings import MIN_GAIN
from ldjax.scores.bde import IMPOSSIBLE, UNIT, Scorer, score_additions
from ldjax.scores.counting import take

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

MAX_LOCI = 256
_TIE_BITS = 9
_MEMO_ROWS = 2**16
# Few, because after the first generations a step meets only a handful of new parent sets.
_SCORED_AT_ONCE = 4


class Memo(NamedTuple):
    """Scores of parent sets. A row is found by the set's 64-bit hash, and a newer set may take it over."""

    hashes: Int[Array, " rows"]
    scores: Int[Array, " rows"]
    gains: Int[Array, "rows loci"]
    """Of each locus as one more parent, above low bits that break ties and name the locus."""


class _Growth(NamedTuple):
    """Every locus under every ordering, part of the way through K2."""

    hashes: Int[Array, " nodes"]
    parents: Int[Array, "nodes slots"]
    size: Int[Array, " nodes"]
    scores: Int[Array, " nodes"]
    growing: Bool[Array, " nodes"]


def empty_memo(num_loci: int) -> Memo:
    shapes = _MEMO_ROWS, _MEMO_ROWS, (_MEMO_ROWS, num_loci)
    return Memo(*jax.device_put([np.zeros(shape, np.int64) for shape in shapes]))


@jax.enable_x64()
def k2_networks(
    problem: Problem, orderings: Int[np.ndarray, "orderings loci"]
) -> Int[np.ndarray, "orderings loci slots"]:
    """The parents that K2 gives each locus under each ordering, in the order added."""
    scorer, memo = problem.scorer(np.arange(len(problem))), empty_memo(len(problem))
    return np.asarray(k2(scorer, problem.allowed_pairs(), memo, orderings, problem.max_parents)[1])


@partial(jax.jit, static_argnames="max_parents", donate_argnames="memo")
def k2(
    scorer: Scorer,
    allowed: Bool[Array, "loci loci"],
    memo: Memo,
    orderings: Int[Array, "*batch loci"],
    max_parents: int,
) -> tuple[Memo, Int[Array, "*batch loci slots"], Int[Array, "*batch"]]:
    """The network that K2 builds under each ordering, with parents in the order added, and its score.

    Of parents that gain the same, the nearest in map order is taken, then the earlier.
    """
    n = len(allowed)
    place = jnp.argsort(orderings.reshape(-1, n)).astype(jnp.int32)
    precedes = jax.vmap(lambda at: allowed & (at < at[:, None]))(place).reshape(-1, n)
    node = jnp.arange(len(precedes), dtype=jnp.int32)
    locus = node % n
    as_child, as_parent = jnp.asarray(np.random.default_rng(0).integers(1, 2**63, (2, n)))

    def step(carry: tuple[Memo, _Growth]) -> tuple[Memo, _Growth]:
        memo, state = carry
        row = (state.hashes % len(memo.hashes)).astype(jnp.int32)
        missing = state.growing & (take(memo.hashes, row) != state.hashes)
        memo = _fill(scorer, memo, state, row, missing)
        # A node whose row went to another set waits for the next step.
        ready = state.growing & (take(memo.hashes, row) == state.hashes)
        best = jnp.where(precedes, take(memo.gains, row), IMPOSSIBLE).max(1)
        gain, tie = best >> _TIE_BITS, (~best & (2**_TIE_BITS - 1)).astype(jnp.int32)
        parent = locus + jnp.where(tie & 1, tie >> 1, -(tie >> 1))
        add = ready & (gain >= round(MIN_GAIN * UNIT))
        size = state.size + add
        return memo, _Growth(
            state.hashes ^ jnp.where(add, as_parent[parent], 0),
            state.parents.at[node, state.size].set(jnp.where(add, parent, -1), mode="drop"),
            size,
            jnp.where(ready, take(memo.scores, row) + gain * add, state.scores),
            jnp.where(ready, add & (size < max_parents), state.growing),
        )

    start = _Growth(
        as_child[locus],
        jnp.full((len(node), max_parents), -1, jnp.int32),
        jnp.zeros_like(node),
        jnp.zeros(len(node), jnp.int64),
        jnp.ones(len(node), bool),
    )
    memo, end = jax.lax.while_loop(lambda carry: carry[1].growing.any(), step, (memo, start))
    return memo, end.parents.reshape(*orderings.shape, -1), end.scores.reshape(orderings.shape).sum(-1)


def _fill(
    scorer: Scorer, memo: Memo, state: _Growth, row: Int[Array, " nodes"], missing: Bool[Array, " nodes"]
) -> Memo:
    """Score the parent sets that are missing, each once."""
    n = memo.gains.shape[1]
    loci = jnp.arange(n)

    def score(node: Array) -> tuple[Array, Array]:
        locus, parents = node % n, take(state.parents, node)
        own, added = score_additions(scorer, locus, parents, 0, n, len(scorer.weights) + 1)
        gains = jnp.where((parents[:, None] == loci).any(0), IMPOSSIBLE, added - own)
        return own, (gains << _TIE_BITS) + 2**_TIE_BITS - 1 - 2 * jnp.abs(loci - locus) - (loci > locus)

    def fill_some(carry: tuple[Memo, Array]) -> tuple[Memo, Array]:
        memo, missing = carry
        picks = []
        for _ in range(_SCORED_AT_ONCE):
            picks.append(jnp.where(missing, jnp.arange(len(row), dtype=jnp.int32), -1).max())
            missing &= row != take(row, jnp.maximum(picks[-1], 0))
        nodes = jnp.maximum(jnp.stack(picks), picks[0] * (jnp.stack(picks) < 0))
        rows = take(row, nodes)
        found = take(state.hashes, nodes), *jax.vmap(score)(nodes)
        return Memo(*(old.at[rows].set(new) for old, new in zip(memo, found, strict=True))), missing

    return jax.lax.while_loop(lambda carry: carry[1].any(), fill_some, (memo, missing))[0]
