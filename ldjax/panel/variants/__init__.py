"""Loci and their alleles, and the ways in which users name them.

`loci.Loci` holds a map in memory. `locus_map.LocusMap` is a map that is fetched a segment at a time, as from
a model file or, in `spooled_loci`, a scratch file. Users point at loci by `region`, by the names in `lookup`
and by the synonyms in `contigs`; `labels` names them in output. `alleles` says what a spelling means.
"""
