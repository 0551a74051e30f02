"""Imputation: each missing allele's posterior dosage, and the likeliest genotypes.

Each of a model's predictors gives the exact posterior probability of every missing allele, given all of the
person's calls. These are averaged over the predictors. A dosage is the expected number of copies of an ALT
allele, and a genotype is the dosage rounded.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.evidence import FIXED, Group, groups, phase_ties
from ldjax.inference.imputed import DosageSums, Imputed, Posterior, alt_starts
from ldjax.inference.junction_tree import Factors
from ldjax.inference.queries import marginals, over_ensemble
from ldjax.model.graphs import ragged
from ldjax.model.model import Dag, Model
from ldjax.panel import Genotypes
from ldjax.panel.genotypes import ABSENT, MISSING
from ldjax.runtime.devices import stream
from ldjax.runtime.notices import notice
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int, Int8

_BATCH = 128
_TIE = np.float32(1e-4)
"""Amounts this close are a tie, which the earlier allele wins however a window or a device rounds."""


def impute(model: Model, genotypes: Genotypes) -> Imputed:
    """Impute genotypes that lie on the model's loci, from the mean posterior of its predictors."""
    return posterior(model, genotypes).imputed()


def posterior(
    model: Model,
    genotypes: Genotypes,
    phased_elsewhere: Bool[np.ndarray, " people"] | bool = True,
    *,
    progress: Progress = silent,
) -> Posterior:
    """As `impute`, in a form that can be joined with other windows and other people.

    `phased_elsewhere` says whose phase is all known outside this window. Only they get phased calls.
    """
    num_alleles, ties = model.loci.num_alleles, phase_ties(genotypes)
    alt_start = alt_starts(model.loci)
    dosage = np.zeros((alt_start[-1], genotypes.num_people), np.float32)
    moments = np.zeros((5, alt_start[-1]))
    calls, in_phase = genotypes.calls.copy(), np.zeros(genotypes.num_people, bool)
    factors_of, warn = cache(partial(Factors, num_alleles=num_alleles)), cache(notice)
    done, work = 0, len(model.ensemble) * (genotypes.num_people + genotypes.diploid.sum())

    def add_marginals(
        group: Group, total: Float[np.ndarray, "states lanes"], dag: Dag, optional: bool
    ) -> None:
        nonlocal done
        rows = np.setdiff1d(np.arange(1, group.first_state[-1]), group.first_state)
        for lanes, chance in marginals(factors_of(dag), group, rows, optional):
            total[:, lanes] += chance
            done += group.copies * chance.shape[1]
            progress("imputing", done / work)

    for group in groups(genotypes, ties):
        in_phase[group.people] = group.copies == 1
        # One graph at a time, since its circuit can be far larger than these sums.
        total = np.zeros((group.first_state[-1] - len(group.first_state), len(group.people)), np.float32)
        if group.free.any():
            total /= over_ensemble(model, partial(add_marginals, group, total), warn)
            group.buffers.clear()
        batches = [slice(at, at + _BATCH) for at in range(0, len(group.people), _BATCH)]
        summaries = stream(partial(_summarise, group, total, alt_start), batches)
        for lanes, (best, dose, sums) in zip(batches, summaries, strict=True):
            moments += sums
            for copy in range(group.copies):
                for slot in (0, 1):
                    lane = np.flatnonzero(group.slots[lanes, copy] == slot)
                    people = _as_slice(group.people[lanes][lane])
                    calls[:, people, slot] = best[:, copy, _as_slice(lane)]
                    if copy == 0:
                        dosage[:, people] += dose[:, _as_slice(lane)]
    if len(loose := np.flatnonzero(in_phase & np.logical_not(phased_elsewhere))):
        calls[:, loose] = _rounded(genotypes.calls[:, loose], dosage[:, loose], alt_start)
    if (no_copy := calls[:, :, 0] == ABSENT).any():
        calls[no_copy, 0] = MISSING
        dosage[np.repeat(no_copy, num_alleles - 1, axis=0)] = np.nan
    progress("imputing", 1.0)

    slots = genotypes.calls.reshape(len(calls), -1)
    alleles = np.array([slots.max(axis=1) >= 0, (slots == MISSING).any(axis=1)], int)
    completed = _completed(genotypes, calls, in_phase & phased_elsewhere)
    return Posterior(completed, dosage, DosageSums(moments, alleles))


def _summarise(
    group: Group,
    chance: Float[np.ndarray, "states all_lanes"],
    alt_start: Int[np.ndarray, " loci+1"],
    lanes: slice,
) -> tuple[
    Int8[np.ndarray, "loci copies lanes"], Float[np.ndarray, "alts lanes"], Float[np.ndarray, "5 alts"]
]:
    """For some lanes, give the likeliest alleles, the dosages, and their `DosageSums.moments`.

    `chance` has a row for every state of every variable but state 0.
    """
    best, chance, num_alts = np.array(group.calls[:, :, lanes]), chance[:, lanes], np.diff(alt_start)
    locus, rank = ragged(num_alts)
    allele = (rank + 1).astype(np.int8)
    dose = (best[locus] == allele[:, None, None]).sum(axis=1, dtype=np.int8).astype(np.float32)
    copies = (best != ABSENT).sum(axis=1, dtype=np.int8)[locus].astype(np.float32)
    for alts in np.unique(num_alts[group.free]).tolist():
        loci = np.flatnonzero(group.free & (num_alts == alts))
        calls, variable = best[loci], group.variable[loci]
        first_row = group.first_state[variable] - variable - 1
        states = chance[first_row[:, :, None] + np.arange(2 ** group.bits[loci[0]] - 1)]
        hidden = (states[:, :, :alts] * (calls == MISSING)[:, :, None]).sum(axis=1)
        if group.ties is not None:
            half = (group.ties[loci, lanes] != FIXED) & (calls.min(axis=1) < 0) & (calls.max(axis=1) >= 0)
            row, lane = np.nonzero(half)
            other = _other_allele(states[row, :, :, lane], calls[row, :, lane])
            hidden[row, :, lane] = other[:, 1 : alts + 1]
        dose[alt_start[loci, None] + np.arange(alts)] += hidden
        best[loci] = _fill(calls, hidden)
    products = (np.einsum("al,al->a", a, b) for a, b in ((dose, dose), (dose, copies), (copies, copies)))
    return best, dose, np.stack([dose.sum(axis=1), copies.sum(axis=1), *products])


def _other_allele(
    states: Float[np.ndarray, "calls 2 states"], calls: Int8[np.ndarray, "calls 2"]
) -> Float[np.ndarray, "calls alleles"]:
    """Give the posterior of the missing allele of an unphased half call: both copies' less the known."""
    states = np.concatenate([1 - states.sum(axis=2, keepdims=True), states], axis=2)
    allele = np.arange(states.shape[2])
    both = np.take_along_axis(states, allele ^ np.maximum(calls, 0)[:, :, None], axis=2).sum(axis=1)
    return np.maximum(both - (allele == calls.max(axis=1, keepdims=True)), 0)


def _fill(
    calls: Int8[np.ndarray, "loci copies lanes"], hidden: Float[np.ndarray, "loci alts lanes"]
) -> Int8[np.ndarray, "loci copies lanes"]:
    """Give each missing slot in turn the allele with most `hidden` dosage left. For a SNP, that rounds it."""
    missing: Bool[np.ndarray, "loci copies lanes"] = calls == MISSING
    left = [missing.sum(axis=1, dtype=np.int8) - hidden.sum(axis=1), *hidden.swapaxes(0, 1)]
    for copy in range(calls.shape[1]):
        likeliest, most = np.zeros(left[0].shape, np.int8), left[0]
        for allele, amount in enumerate(left[1:], 1):
            np.maximum(likeliest, np.int8(allele) * (amount > most + _TIE), out=likeliest)
            most = np.maximum(most, amount)
        calls[:, copy] += (likeliest + 1) * missing[:, copy]
        if copy + 1 < calls.shape[1]:
            left = [amount - (calls[:, copy] == a) * missing[:, copy] for a, amount in enumerate(left)]
    return calls


def _rounded(
    calls: Int8[np.ndarray, "loci people 2"],
    dosage: Float[np.ndarray, "alts people"],
    alt_start: Int[np.ndarray, " loci+1"],
) -> Int8[np.ndarray, "loci people 2"]:
    """Fill missing calls from the whole genotype's dosage, for people whose phase is not all known."""
    slots, num_alts = calls.swapaxes(1, 2).copy(), np.diff(alt_start)
    for alts in map(np.arange, np.unique(num_alts)):
        loci = np.flatnonzero(num_alts == len(alts))
        known = (slots[loci, None] == 1 + alts[:, None, None]).sum(axis=2, dtype=np.int8)
        slots[loci] = _fill(slots[loci], dosage[alt_start[loci, None] + alts] - known)
    return slots.swapaxes(1, 2)


def _completed(
    genotypes: Genotypes, calls: Int8[np.ndarray, "loci people 2"], in_phase: Bool[np.ndarray, " people"]
) -> Genotypes:
    """Put the filled calls in the genotypes. For people `in_phase` they are phased, in the same set."""
    first, second = genotypes.calls[:, :, 0], genotypes.calls[:, :, 1]
    filled = (first == MISSING) | (second == MISSING)
    half = filled & (np.maximum(first, second) >= 0)
    phased = genotypes.phased & (half | ~filled) | filled & in_phase
    if (sets := genotypes.phase_sets) is not None:
        sets, ordered = sets.copy(), genotypes.ordered
        for span in genotypes.loci.contig_slices():
            lowest = np.iinfo(np.int32).min
            name = sets[span].max(axis=0, where=ordered[span], initial=lowest)
            np.copyto(sets[span], np.where(name == lowest, 0, name), where=filled[span] & in_phase)
    return replace(genotypes, calls=calls, phased=phased, phase_sets=sets)


def _as_slice(index: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"] | slice:
    """Turn evenly spaced indices into a slice, through which columns are copied several times faster."""
    steps = np.unique(np.diff(index))
    return slice(index[0], index[-1] + 1, steps[0]) if len(steps) == 1 else index
