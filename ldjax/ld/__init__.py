"""Classical measures of LD between pairs of loci, and the haplotype blocks and tag SNPs built on them.

- Pairs: `markers` counts two-locus haplotypes, in genotypes or in a model's draws (`drawn`). `statistics`
  gives D', r and LOD from the counts, and is the place for a new measure. `confidence` gives the interval of
  D', and `pairs` the D' of loci with many alleles.
- Blocks: `gabriel`, `rules` and `blocks` list candidates, `block_selection` chooses among them, and
  `haplotypes` estimates each block's haplotypes. A new rule is a function that returns `Candidates`, called
  from `ldjax.genome.block_windows`.
- Tags: `tags` chooses them by pairwise r2, and `tags_model` by how well a model imputes from them.
"""
