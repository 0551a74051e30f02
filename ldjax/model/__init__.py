"""The one model type, in which every search ends: loci, graphs over them, and their tables of counts.

- `model` defines `Model` and `Dag`, and `pytree` lets JAX trace them.
- `tables` counts a graph's tables. `smoothing` turns counts into probabilities, with weights from
  `backoff_fit`. `log_prob` does so in JAX, so a new prior goes into both.
- `stored` and `segments` fetch, cut and join the parts of a model that is too long for memory.
- `graphs` orders a graph's loci, and `ploidy` records where men are haploid.

Questions that need more than a table look-up are answered by `ldjax.inference`.
"""
