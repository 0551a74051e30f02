"""Taking phase that was found in a model's terms back to the genotypes as they were given."""

from dataclasses import replace

import numpy as np
from jaxtyping import Int, Int8

from ldjax.panel.genotypes import ABSENT, MISSING, Genotypes


def carry_phase(
    target: Genotypes,
    sites: Int[np.ndarray, " sites"],
    before: Int8[np.ndarray, "sites people 2"],
    after: Int8[np.ndarray, "sites people 2"],
) -> Genotypes:
    """Order the target's calls as `after` orders `before`, which are its `sites` in other allele codes.

    Those calls form phase set 0. Any other heterozygote with known phase follows its own set: into set 0
    if a call of that set was ordered, and otherwise into a set apart.
    """
    first, second = target.calls[:, :, 0], target.calls[:, :, 1]
    differ = (first != second) & (second != ABSENT)
    seen, swapped = np.zeros_like(differ), np.zeros_like(differ)
    seen[sites] = (
        (before[:, :, 0] >= 0) | (before[:, :, 1] >= 0) | (first == second)[sites] & (first != MISSING)[sites]
    )
    swapped[sites] = after[:, :, 0] != before[:, :, 0]
    ordered, left_over = differ & seen, differ & ~seen & target.phased

    phase_sets = None
    if left_over.any():
        sets = np.zeros(differ.shape, np.int32) if target.phase_sets is None else target.phase_sets
        width = int(sets.max()) + 1

        def set_of(locus: np.ndarray, person: np.ndarray) -> np.ndarray:
            group = target.loci.contig[locus].astype(np.int64) * target.num_people + person
            return group * width + sets[locus, person]

        anchors, calls = np.nonzero(ordered & target.phased), np.nonzero(left_over)
        anchor_set, call_set = set_of(*anchors), set_of(*calls)
        swapped[calls] = np.isin(call_set, anchor_set[swapped[anchors]])
        # Set 0 needs a new number only beside calls that the model ordered.
        clashes = np.isin(call_set // width, set_of(*np.nonzero(ordered)) // width)
        apart = np.where(
            np.isin(call_set, anchor_set), 0, np.where(sets[calls] > 0, sets[calls], clashes * width)
        )
        if apart.any():
            phase_sets = np.zeros(differ.shape, np.int32)
            phase_sets[calls] = apart

    calls_in_order = np.where(swapped[:, :, None], target.calls[:, :, ::-1], target.calls)
    return replace(target, calls=calls_in_order, phased=seen | target.phased, phase_sets=phase_sets)
