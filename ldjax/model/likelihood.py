"""The probability of new haplotypes and genotypes."""

import numpy as np
from jaxtyping import Float, Int, Int8

from ldjax.model.evidence import groups, phase_ties
from ldjax.model.model import Dag, Model
from ldjax.model.smoothing import Conditionals
from ldjax.panel import Genotypes
from ldjax.progress import Progress, silent


def log_likelihood(
    model: Model, genotypes: Genotypes, *, progress: Progress = silent
) -> Float[np.ndarray, " people"]:
    """Nats for each person: the sum over all ordered pairs of haplotypes that agree with the calls.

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
        from ldjax.model.inference import Factors, Inference

        factors = factors or Factors(dag, num_alleles)
        inference = Inference(factors, group)
        for lanes, values in inference.map(inference.log_likelihood):
            np.add.at(total, group.people[lanes], values)
            done += group.copies * len(values)
            progress("scoring", done / work)
    return total


def haplotype_log_likelihood(
    dag: Dag, num_alleles: Int[np.ndarray, " loci"], alleles: Int8[np.ndarray, "loci haplotypes"]
) -> Float[np.ndarray, " haplotypes"]:
    """For complete haplotypes, straight from the tables."""
    tables, total = Conditionals(dag, num_alleles), np.zeros(alleles.shape[1])
    for locus, parents in enumerate(tables.parents):
        table, row = tables.given(locus, [alleles[parent] for parent in parents], len(total))
        total += np.log(table)[row, alleles[locus]]
    return total
