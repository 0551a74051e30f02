"""The probability of new haplotypes and genotypes under a model's smoothed tables.

A complete haplotype's is a product of one table entry for each locus. Missing alleles and unknown phase are
summed over on a junction tree.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ldjax.inference.evidence import groups, phase_ties
from ldjax.model.model import Dag, Model
from ldjax.model.segments import closed, cut
from ldjax.model.smoothing import Conditionals, in_batches
from ldjax.panel import Genotypes
from ldjax.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from jaxtyping import Float, Int, Int8

_SEGMENT = 2**12
"""Loci whose tables are laid out at a time."""


def log_likelihood(
    model: Model, genotypes: Genotypes, *, progress: Progress = silent
) -> Float[np.ndarray, " people"]:
    """Give each person's log-probability, summed over the ordered pairs of haplotypes that fit the calls.

    One phase set on each contig counts in its written order only, so two phased haplotypes score the sum of
    their own log-likelihoods.
    """
    dag, num_alleles = model.distribution, model.loci.num_alleles
    total, factors = np.zeros(genotypes.num_people), None
    done, work = 0, genotypes.num_people + genotypes.diploid.sum()
    for group in groups(genotypes, phase_ties(genotypes)):
        if group.copies == 1 and not group.free.any():
            np.add.at(total, group.people, haplotype_log_likelihood(dag, num_alleles, group.calls[:, 0]))
            done += len(group.people)
            continue
        # Complete haplotypes need neither JAX nor small cliques.
        from ldjax.inference.junction_tree import Factors
        from ldjax.inference.queries import log_likelihoods

        factors = factors or Factors(dag, num_alleles)
        for lanes, values in log_likelihoods(factors, group):
            np.add.at(total, group.people[lanes], values)
            done += group.copies * len(values)
            progress("scoring", done / work)
    return total


def leading_log_likelihood(
    model: Model, genotypes: Genotypes, count: int, progress: Progress = silent
) -> Float[np.ndarray, " people"]:
    """Score genotypes at the model's first loci, with uniform tables for all after the first `count`.

    Those later loci then serve only as parents. As `count` grows window by window, the differences add up to
    the log-likelihood, and for complete haplotypes each is just a sum over the window's tables.
    """
    dag = closed(cut(model.distribution, 0, len(genotypes.loci)), 0)
    starts = np.minimum(dag.cell_start, dag.cell_start[count])
    dag = replace(cut(dag, 0, count), parents=dag.parents, cell_start=starts)
    leading = replace(model, loci=genotypes.loci, best=dag, predictors=())
    return log_likelihood(leading, genotypes, progress=progress)


def haplotype_log_likelihood(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], alleles: Int8[np.ndarray, "loci haplotypes"]
) -> Float[np.ndarray, " haplotypes"]:
    """Give the log-probability of complete haplotypes, straight from the tables."""
    total, row_of = np.zeros(alleles.shape[1]), np.arange(len(alleles))
    for start in range(0, len(alleles), _SEGMENT):
        loci = row_of[start : start + _SEGMENT]
        tables = Conditionals(dag, num_alleles, loci)
        logs = np.log(tables.chances())
        for some in (loci[rows] for rows in in_batches(tables, loci, 0 * loci, len(total))):
            if tables.is_dense[some[0]]:
                total += logs.take(tables.first_cells(some, alleles, row_of) + alleles[some]).sum(axis=0)
            else:
                table, state = tables.sparse(some[0], alleles, row_of)
                total += np.log(table)[state, alleles[some[0]]]
    return total
