"""Bringing people's genotypes, the target, to the loci and allele codes of a model.

A *site* is a record of the target, and a *locus* is one of the model. A *link* says that a site's calls are
calls of a locus, and how to recode them. A site may have several links and so may a locus, since one side can
split a multi-allelic site that the other joins.

- `links.link` finds the links, a segment of the `shared_map` at a time, and gathers them in a `link_table`.
- `site_match` compares the alleles of one site with those of the loci near it. A new rule goes there.
- `site_conflicts` decides where sites compete for loci, and `substitutions` joins the SNPs of an MNP.
- `matched_calls` gives the calls by locus, `target_ploidy` their ploidy, and `layout` adds the untyped loci.
- `phase_transfer` takes phase that was found at the loci back to the sites.
"""
