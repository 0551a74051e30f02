"""Opening the genotypes or the model that a public function was given, as a path or in memory."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ldjax.io.filesets import calls_file
from ldjax.io.output import PathLike
from ldjax.io.readers.formats import reader_for
from ldjax.io.readers.haploid import make_haploid
from ldjax.io.source import InputFile, input_file
from ldjax.io.text import read_names
from ldjax.io.vcf.reader import spool_vcf
from ldjax.io.vcf.records import VcfFile
from ldjax.model.model import Model
from ldjax.model.stored import LazyModel, StoredModel
from ldjax.panel import Genotypes, Loci, Panel
from ldjax.panel.arrays import haplotype_pieces
from ldjax.panel.filters import check_maf, find_samples, is_common, report_losses
from ldjax.panel.ploidy import called_on_y, has_human_codes
from ldjax.panel.ploidy_inference import men_with_diploid_x, settle_ploidy
from ldjax.panel.store import Spool, Store
from ldjax.runtime.errors import InputError

type Source = PathLike | ArrayLike | Panel | Genotypes | InputFile
"""A file of genotypes in any known format, an array of haplotypes x loci, or data already read."""
ModelSource = PathLike | Model
Names = PathLike | Iterable[str]
"""Names, one comma-separated string of them, or a file with one on each line, or as for PLINK's `--keep`."""


@contextmanager
def open_genotypes(
    data: Source,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    loci: Loci | None = None,
) -> Iterator[Store]:
    """Check all of the data in one pass, and give it in a form from which any segment can be fetched."""
    check_maf(maf)
    names = None if samples is None else as_names(samples)
    if isinstance(data, Genotypes) and not len(data.loci):
        raise InputError("there are no sites to use")
    if isinstance(data, Genotypes) and names is None and not maf:
        store = Store.of(data)
        store = store if region is None else Store.of(store.take(store.around(region)))
        _settle_ploidy(store)
        yield store
        return
    with closing(Spool()) as spool:
        with held_open(data) as source:
            if not isinstance(source, InputFile):
                _from_memory(source, region, names, loci, spool)
            elif reader := reader_for(source):
                reader(source, region, names, spool)
            else:
                vcf = VcfFile(source, names)
                spool_vcf(vcf, vcf.region(region), maf, spool)
                maf = 0.0
        _settle_ploidy(spool)
        if maf:
            kept = np.flatnonzero(np.concatenate([is_common(piece.calls, maf) for piece in spool.pieces()]))
            lost = Counter({f"with MAF below {maf}": len(spool) - len(kept)})
            report_losses(len(kept), lost, "there are no sites to use")
            spool.keep(kept)
        yield spool


@contextmanager
def open_model(model: ModelSource) -> Iterator[StoredModel]:
    """A model of which any segment can be fetched, without reading the rest of its file."""
    if isinstance(model, LazyModel) and model.opener is not None:
        opened = model.opener()
    elif isinstance(model, Model):
        opened = nullcontext(StoredModel.of(model))
    elif isinstance(model, str | os.PathLike):
        from ldjax.io.model.file import open_model_file

        opened = open_model_file(model)
    else:
        raise InputError(f"expected a model or the path of one, not {type(model).__name__}")
    with opened as stored:
        yield stored


def is_array(data: Source) -> bool:
    """Whether the data is a bare array, which does not say what its columns are."""
    return not isinstance(data, str | os.PathLike | InputFile | Genotypes | Panel)


def read_genotypes(
    data: Source,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    loci: Loci | None = None,
) -> Genotypes:
    """Read genotypes into memory, from a file in any known format or from an array.

    Args:
        data: The path of a file (VCF, BCF, PLINK and others; `-` for standard input), an array of
            haplotypes x loci, or `Genotypes`.
        region: Keep only CONTIG or CONTIG:START-END. A `.tbi` or `.csi` index is used if there is one.
        samples: Keep only these people: a list of names, a comma-separated string, or a file of them.
        maf: Keep only sites whose minor allele frequency, among those people, is at least this.
        loci: What the columns of an array are.

    Returns:
        The genotypes, with loci in map order and people in the order of the data.

    Examples:
        >>> everyone = ldjax.read_genotypes("panel.vcf.gz")
        >>> ldjax.read_genotypes("panel.vcf.gz", samples=everyone.samples[:10], maf=0.05).num_people
        10
    """
    with open_genotypes(data, region=region, samples=samples, maf=maf, loci=loci) as store:
        return store.take(slice(None))


def _settle_ploidy(store: Store) -> None:
    settle_ploidy(store)
    # Many callers write a man's X as homozygotes, and a VCF shows his sex only by his Y.
    if (men := men_with_diploid_x(store)).any():
        make_haploid(store, men, ~called_on_y(store), has_human_codes(store.contig_names))


def _from_memory(
    data: Source, region: str | None, names: list[str] | None, loci: Loci | None, into: Spool
) -> None:
    """Fill the spool from an array, a panel or genotypes."""
    if isinstance(data, Panel):
        loci, data = data.loci, data.alleles.T
    pieces = Store.of(data).pieces() if isinstance(data, Genotypes) else haplotype_pieces(data, loci)  # type: ignore[arg-type]
    into.fill(pieces if names is None else _of_people(pieces, names))
    if region is not None:
        into.keep(np.arange(*into.bounds(into.around(region))))


def _of_people(pieces: Iterable[Genotypes], names: list[str]) -> Iterator[Genotypes]:
    index = None
    for piece in pieces:
        index = find_samples(names, piece.samples) if index is None else index
        yield piece.take_people(index)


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
    """The whole model, in memory."""
    if isinstance(model, Model):
        return model
    with open_model(model) as stored:
        return stored.take(slice(None))


def as_names(names: Names) -> list[str]:
    """The names as a list. A string is a file if there is one of that name, and else comma-separated."""
    if not isinstance(names, str | os.PathLike):
        return list(names)
    # Unlike Path.exists, this takes a list that is too long to be a file's name.
    if not isinstance(names, str) or (os.path.exists(names) and not Path(names).is_dir()):  # noqa: PTH110
        with input_file(names) as file:
            return read_names(file)
    return [name for part in names.split(",") if (name := part.strip())]
