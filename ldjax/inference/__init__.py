"""Exact answers from a model: likelihoods, dosages, phase, haplotype frequencies and new haplotypes.

Each question has a module: `likelihood`, `dosages` (results in `imputed`), `phase_votes` (helped by
`long_matches`), `frequencies` and `simulation`.

The first three sum over what the calls leave unknown, on a junction tree. From top to bottom:

- `evidence` turns missing alleles and unknown phase into variables that a group of people shares.
- `queries` chooses the trees for a group, after `seen_alleles` has merged the alleles that nobody carries.
  A new question starts from its `log_likelihoods`, `marginals` or `draws`.
- `junction_tree` builds one tree, `circuit` flattens it into arrays, and `passes` runs those in JAX.
"""
