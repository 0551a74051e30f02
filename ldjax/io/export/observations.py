"""Observations of a table's variables, written as a table again."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ldjax.io.filesets import split_name
from ldjax.io.output import PathLike, table_lines, write_text
from ldjax.panel import ABSENT, Genotypes, Loci
from ldjax.runtime.errors import InputError


def is_table_output(path: PathLike | None, loci: Loci) -> bool:
    """Whether to write a table: for variables, unless the name asks for VCF. It may refuse, so ask early."""
    if path is None or loci.has_positions:
        return False
    if split_name(Path(path))[1] != ".vcf" and Path(path).suffix.lower() not in (".gz", ".bgz"):
        return True
    if unfit := [name for names in loci.alleles for name in names if re.search(r"[,\s]", name)]:
        raise InputError(f"cannot write {path}: VCF cannot hold the category {unfit[0]!r}; name it .csv")
    return False


def write_observations(path: PathLike, loci: Loci, blocks: Iterable[Genotypes]) -> None:
    """Write a table with a row for each haplotype, from consecutive blocks of `loci`."""
    parts = list(blocks)
    calls = np.concatenate([part.calls for part in parts])
    spelt = [(*names, "NA", "NA") for names in loci.alleles]
    rows = (
        [sample, *(names[allele] for names, allele in zip(spelt, haplotype, strict=True))]
        for person, sample in enumerate(parts[0].samples)
        for haplotype in calls[:, person].T.tolist()
        if max(haplotype) > ABSENT
    )
    delimiter = "," if Path(path).suffix.lower() == ".csv" else "\t"
    write_text(path, table_lines(["sample", *loci.labels], rows, delimiter))
