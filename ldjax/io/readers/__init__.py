"""Readers of every genotype format but VCF and BCF, which `ldjax.io.vcf` reads.

`plink`, `linkage`, `oxford`, `hapmap` and `table` each read a family of formats, and `formats` picks one for
a file. They share `sites` (the region and the contigs), `people` (samples, founders and sex), `symbols`
(from allele names to numbers) and `haploid` (X, Y and MT written as homozygotes).

To add a format:

1. Write a module here with a function `read_NAME(file, region, samples, into)`. `hapmap.read_phased` is a
   short one to copy. With lines from `ldjax.io.text.read_lines`, which sees to compression and quotes, it
   - lists each `Person` and calls `People.choose(everyone, samples, file)`;
   - lists each `Site` and opens `with choose_sites(sites, region, file) as chosen`;
   - turns each block of `chosen.with_lines(...)` into `people.genotypes(loci, calls, phased)`, where `calls`
     is int8, loci x people x 2, and holds allele numbers or `MISSING`;
   - gives those blocks to `people.fill(into, blocks, chosen.human_codes)`.
   Bad input raises `line.error("what is wrong")`.
2. Enter it in `formats.py`: in `BY_SUFFIX`, or in `BY_HEADING` if it is known by its first line.
3. If it keeps sites or people in other files, open those with `file.companion(".suffix")` and enter the
   suffixes in `CALLS` and `CALLS_FOR` of `ldjax.io.filesets`.
4. Name it in the help in `ldjax.cli.options`, and in the message for an unknown file in
   `ldjax.io.vcf.records`. Add it to `tests/io/test_formats.py` and `docs/formats.md`.

Every command and function then reads it.
"""
