"""Simulate a phased panel with human rates, for the benchmarks.

    python scripts/panels.py FOLDER HAPLOTYPES SNPS [--seed 1] [--contigs 1] [--maf 0.01]

A contig is made of independent stretches of 2 Mb, laid end to end, so no LD spans two of them. With the
same haplotypes and seed, a panel of fewer SNPs is the start of a larger one. A panel of fewer haplotypes
is another draw from the same population. It needs msprime.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ldjax.io import bgzf

STRETCH_BASES = 2_000_000
POPULATION_SIZE = 10_000
RECOMBINATION_RATE = 1e-8
MUTATION_RATE = 1.25e-8
BATCH_BYTES = 1 << 22


def simulated_panel(
    folder: Path, haplotypes: int, snps: int, seed: int = 1, contigs: int = 1, maf: float = 0.01
) -> Path:
    """The .vcf.gz of these parameters in `folder`, which is simulated unless it is there already.

    `snps` counts those of all contigs together, and each has a minor allele frequency of at least `maf`.
    """
    if haplotypes < 2 or haplotypes % 2 or not 1 <= contigs <= snps or not 0 <= maf < 0.5:
        raise ValueError(
            "a panel needs an even number of haplotypes, a SNP on each contig and a MAF under 0.5"
        )
    path = Path(folder) / f"sim_{haplotypes}x{snps}_seed{seed}_contigs{contigs}_maf{maf:g}.vcf.gz"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = _lines(haplotypes, snps, seed, contigs, maf)
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        while batch := b"".join(itertools.islice(lines, 1 + BATCH_BYTES // (2 * haplotypes))):
            file.write(bgzf.compress(batch))
        file.write(bgzf.END_MARKER)
    return unfinished.replace(path)


def _lines(haplotypes: int, snps: int, seed: int, contigs: int, maf: float) -> Iterator[bytes]:
    yield b"##fileformat=VCFv4.2\n"
    for contig in range(1, contigs + 1):
        yield b"##contig=<ID=%d>\n" % contig
    yield b'##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    people = b"\t".join(b"sim%d" % person for person in range(haplotypes // 2))
    yield b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t%s\n" % people
    calls = np.frombuffer(bytearray(b"\t0|0" * (haplotypes // 2)), np.uint8)
    for contig in range(1, contigs + 1):
        share = snps // contigs + (contig <= snps % contigs)
        for position, alleles in itertools.islice(_sites(haplotypes, seed, contig, maf), share):
            calls[1::2] = alleles + ord("0")
            site = b"%d\t%d\tsnp%d_%d" % (contig, position, contig, position)
            yield b"%s\tA\tG\t.\t.\t.\tGT%s\n" % (site, calls.tobytes())


def _sites(haplotypes: int, seed: int, contig: int, maf: float) -> Iterator[tuple[int, np.ndarray]]:
    """The positions and alleles along a contig without end. Each array lasts until the next is taken."""
    import msprime

    least = max(1, maf * haplotypes)
    for stretch in itertools.count():
        seeds = np.random.default_rng([seed, contig, stretch]).integers(1, 2**31, size=2)
        ancestry = msprime.sim_ancestry(
            haplotypes // 2,
            population_size=POPULATION_SIZE,
            sequence_length=STRETCH_BASES,
            recombination_rate=RECOMBINATION_RATE,
            random_seed=seeds[0],
        )
        trees = msprime.sim_mutations(
            ancestry, rate=MUTATION_RATE, model=msprime.BinaryMutationModel(), random_seed=seeds[1]
        )
        positions = trees.sites_position.astype(int) + stretch * STRETCH_BASES + 1
        for position, variant in zip(positions.tolist(), trees.variants(copy=False), strict=True):
            if least <= np.count_nonzero(variant.genotypes) <= haplotypes - least:
                yield position, variant.genotypes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("haplotypes", type=int)
    parser.add_argument("snps", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--contigs", type=int, default=1)
    parser.add_argument("--maf", type=float, default=0.01, help="the least minor allele frequency")
    try:
        print(simulated_panel(**vars(parser.parse_args())))
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
