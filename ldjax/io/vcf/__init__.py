"""Reading and writing VCF and BCF.

`records.VcfFile` opens a file and gives its records as blocks (`block`), which `text` and `bcf` decode.
`index` says where a region starts. `reader` packs the calls into a store, numbering their `phase_sets`.

`writer` writes a new VCF, with sample columns from `cells`, and `imputed` joins imputed records for it.
`rephase` copies a file with a new phase, and mends its INFO through `counts`.
"""
