"""Choosing tag SNPs from which, all together, a model imputes the other loci best.

The model imputes its own draws from the tags so far. The next tags are the loci whose errors best predict
their neighbours' errors, since typing them would remove that much. Imputing is slow, so between imputations
the errors are updated by linear regression on each new tag.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.dosages import impute
from ldjax.ld.drawn import draws
from ldjax.ld.tags import SLACK, Mask
from ldjax.model.model import Model
from ldjax.panel import ABSENT, MISSING, Genotypes
from ldjax.panel.arrays import from_haplotypes
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_DRAWS = 2048
_NEAR = 128
"""How many loci away a new tag is expected to help."""
_GROWTH = 1.3
"""The model imputes again whenever the tags have grown by this factor."""


def imputation_r2(model: Model, genotypes: Genotypes, taken: Mask) -> Float[np.ndarray, " loci"]:
    """Give each locus's r2 between its calls and its dosages as imputed from the tags alone."""
    truth, guess = _dosages(model, genotypes, taken)
    with np.errstate(invalid="ignore"):
        spread = np.where(truth.any(axis=1), (truth**2).sum(axis=1), np.nan)
        return (truth * guess).sum(axis=1) ** 2 / spread / np.maximum((guess**2).sum(axis=1), 1e-12)


def model_tags(
    model: Model,
    wanted: Mask,
    r2: float | None,
    budget: int,
    forced: Mask,
    allowed: Mask,
    seed: int,
    progress: Progress = silent,
) -> tuple[Mask, Float[np.ndarray, " loci"]]:
    """Choose tags that bring the `wanted` loci to `r2` or, without one, raise their mean r2 most.

    Also gives the r2 that each locus reaches.
    """
    model = replace(model, predictors=model.ensemble[:1])
    alleles = np.concatenate(list(draws(model, np.arange(len(wanted)), _DRAWS, seed)))
    people, taken = from_haplotypes(alleles.T, loci=model.loci), forced.copy()
    while True:
        truth, guess = _dosages(model, people, taken)
        scale = np.linalg.norm(truth, axis=1, keepdims=True)
        errors = np.divide(truth - guess, scale, out=np.zeros_like(truth), where=scale > 0)
        reached = np.where(scale[:, 0] > 0, np.clip(1 - (errors**2).sum(axis=1), 0, 1), np.nan)
        before = int(taken.sum())
        progress("choosing tags", before / budget if r2 is None else float(np.mean(~(reached < r2))))
        errors[~wanted] = 0
        most = int(_GROWTH * before) + 1 + int(wanted.sum()) // 100
        _add_tags(errors, taken, allowed, r2, min(budget, most))
        if taken.sum() == before:
            return taken, reached


def _add_tags(
    errors: Float[np.ndarray, "loci draws"], taken: Mask, allowed: Mask, r2: float | None, most: int
) -> None:
    """Add tags to `taken` greedily, up to `most` in all. A locus's squared `errors` sum to 1 - r2."""
    n, enough = len(errors), 0 if r2 is None else 1 - r2 + 1e3 * SLACK
    left, gain = (errors**2).sum(axis=1), np.zeros(n)

    def price(rows: Int[np.ndarray, " some"]) -> None:
        """Work out how much of their neighbours' errors these loci would explain as tags."""
        low, high = max(rows[0] - _NEAR, 0), min(rows[-1] + _NEAR + 1, n)
        explained = (errors[rows] @ errors[low:high].T) ** 2 / np.maximum(left[rows, None], 1e-6)
        useful = np.minimum(explained, np.maximum(left[low:high] - enough, 0))
        # Chance alone explains about 1 / draws of every neighbour.
        counted = (abs(rows[:, None] - np.arange(low, high)) <= _NEAR) & (explained > 0.01 * left[low:high])
        gain[rows] = (useful * counted).sum(axis=1) * (allowed & ~taken)[rows]

    for at in range(0, n, _NEAR):
        price(np.arange(at, min(at + _NEAR, n)))
    for _ in range(most - int(taken.sum())):
        if gain[v := int(gain.argmax())] <= 1e-7:
            return
        near = np.arange(max(v - _NEAR, 0), min(v + _NEAR + 1, n))
        errors[near] -= np.outer(errors[near] @ errors[v] / left[v], errors[v])
        taken[v], left[near] = True, (errors[near] ** 2).sum(axis=1)
        price(near)


def _dosages(model: Model, genotypes: Genotypes, taken: Mask) -> tuple[np.ndarray, np.ndarray]:
    """Give true and imputed counts of each locus's commonest ALT allele, centred, and 0 if uncalled."""
    calls = genotypes.calls
    masked = np.where(taken[:, None, None] | (calls == ABSENT), calls, np.int8(MISSING))
    imputed = impute(model, replace(genotypes, calls=masked))
    allele = np.ones(len(calls), np.int8)
    for v in np.flatnonzero(model.loci.num_alleles > 2):
        allele[v] += np.bincount(calls[v][calls[v] > 0], minlength=2)[1:].argmax()
    called = (calls != MISSING).all(axis=2) & (model.loci.num_alleles > 1)[:, None]
    truth = (calls == allele[:, None, None]).sum(axis=2, dtype=np.float32)
    guess = np.pad(imputed.dosage, ((0, 1), (0, 0)))[imputed.alt_start[:-1] + allele - 1]
    count = np.maximum(called.sum(axis=1, keepdims=True), 1).astype(np.float32)
    truth, guess = ((x - (x * called).sum(axis=1, keepdims=True) / count) * called for x in (truth, guess))
    return truth, guess
