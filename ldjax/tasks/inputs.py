"""From whatever a public function was given to data or a model."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ldjax.errors import InputError
from ldjax.io.filesets import calls_file
from ldjax.io.formats import reader_for
from ldjax.io.output import PathLike
from ldjax.io.source import InputFile, input_file, read_names
from ldjax.io.vcf_reader import read_vcf
from ldjax.io.vcf_records import VcfFile
from ldjax.model.model import Model
from ldjax.model.stretch import StoredModel
from ldjax.panel import Genotypes, Loci, Panel
from ldjax.panel.arrays import from_haplotypes
from ldjax.panel.filters import check_maf, find_samples, is_common, report_losses
from ldjax.panel.region import loci_in_region
from ldjax.panel.store import Store

Source = PathLike | ArrayLike | Panel | Genotypes | InputFile
"""A file of genotypes in any known format, an array of haplotypes x loci, or data already read."""
ModelSource = PathLike | Model
Names = PathLike | Iterable[str]
"""Names, one comma-separated string of them, or a file with one on each line."""


@contextmanager
def open_genotypes(
    data: Source,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    loci: Loci | None = None,
) -> Iterator[Store]:
    """Check all of the data in one pass, and give it in a form from which any stretch can be fetched."""
    with held_open(data) as source:
        if isinstance(source, InputFile) and not reader_for(source):
            check_maf(maf)
            vcf = VcfFile(source, None if samples is None else as_names(samples))
            genotypes, numbers = read_vcf(vcf, vcf.region(region), maf)
            store = Store.of(genotypes)
            store.record_numbers = numbers
        else:
            store = Store.of(read_genotypes(source, region=region, samples=samples, maf=maf, loci=loci))
    yield store


@contextmanager
def open_model(model: ModelSource) -> Iterator[StoredModel]:
    """A model of which any stretch can be fetched, without reading the rest of its file."""
    yield StoredModel.of(as_model(model))


def read_genotypes(
    data: Source,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    loci: Loci | None = None,
) -> Genotypes:
    """Read a file or wrap an array, and keep a region, some people and sites of at least some MAF.

    `loci` says what the columns of a bare array are.
    """
    check_maf(maf)
    names = None if samples is None else as_names(samples)
    with held_open(data) as source:
        if not isinstance(source, InputFile):
            genotypes = _from_memory(source, region, names, loci)
        elif reader := reader_for(source):
            genotypes = reader(source, region, names)
        else:
            vcf = VcfFile(source, names)
            return read_vcf(vcf, vcf.region(region), maf).genotypes
    kept = np.flatnonzero(is_common(genotypes.calls, maf))
    lost = Counter({f"with MAF below {maf}": len(genotypes.loci) - len(kept)})
    report_losses(len(kept), lost, "there are no sites to use")
    return genotypes.take(kept) if lost.total() else genotypes


def _from_memory(data: Source, region: str | None, names: list[str] | None, loci: Loci | None) -> Genotypes:
    if isinstance(data, Panel):
        genotypes = from_haplotypes(data.alleles.T, loci=data.loci)
    else:
        genotypes = data if isinstance(data, Genotypes) else from_haplotypes(data, loci=loci)  # type: ignore[arg-type]
    if names is not None:
        genotypes = genotypes.take_people(find_samples(names, genotypes.samples))
    return genotypes if region is None else genotypes.take(loci_in_region(genotypes.loci, region))


def read_data(
    data: Source, *, region: str | None = None, samples: Names | None = None, maf: float = 0.0
) -> Panel | Genotypes:
    """As `read_genotypes`, but complete, phased data comes as its haplotypes."""
    genotypes = read_genotypes(data, region=region, samples=samples, maf=maf)
    return genotypes if genotypes.why_not_haplotypes() else genotypes.to_panel()


@contextmanager
def held_open(data: Source) -> Iterator[Source]:
    """The same data, in a form that can be read twice even if it comes through a pipe."""
    if isinstance(data, str | os.PathLike):
        with input_file(data if data == "-" else calls_file(Path(data))) as file:
            yield file
    else:
        yield data


def as_model(model: ModelSource) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"expected a model or the path of one, not {type(model).__name__}")
    from ldjax.io.model_file import load_model

    return load_model(model)


def as_names(names: Names) -> list[str]:
    """A string is a file if there is one of that name, and otherwise a comma-separated list."""
    if isinstance(names, os.PathLike):
        return read_names(names)
    if not isinstance(names, str):
        return list(names)
    # Unlike Path.exists, this takes a list that is too long to be a file's name.
    if os.path.exists(names) and not Path(names).is_dir():  # noqa: PTH110
        return read_names(names)
    return [name for part in names.split(",") if (name := part.strip())]
