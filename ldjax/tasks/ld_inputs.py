"""What the functions for pairs, blocks, tags and the locus figure share."""

import os
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np
from jaxtyping import Int

from ldjax.errors import InputError
from ldjax.io.output import PathLike, check_output
from ldjax.ld.drawn import drawn_markers
from ldjax.ld.markers import Markers, from_genotypes
from ldjax.model.model import Model
from ldjax.panel import Genotypes
from ldjax.panel.region import loci_in_region
from ldjax.tasks.inputs import Names, Source, as_model, read_genotypes


def read_data_or_model(
    data: Source | Model, region: str | None, samples: Names | None, maf: float, ignore_phase: bool
) -> Genotypes | Model:
    """A model comes whole: `chosen_loci` applies the region to it."""
    if isinstance(data, Model) or _is_model_file(data):
        if samples is not None or maf or ignore_phase:
            raise InputError("samples, maf and ignore_phase apply to genotypes, not to a model")
        return as_model(data)  # type: ignore[arg-type]
    genotypes = read_genotypes(data, region=region, samples=samples, maf=maf)
    if ignore_phase:
        return replace(genotypes, phased=np.zeros_like(genotypes.phased), phase_sets=None)
    return genotypes


def chosen_loci(source: Genotypes | Model, region: str | None) -> Int[np.ndarray, " chosen"]:
    if isinstance(source, Model) and region is not None:
        return loci_in_region(source.loci, region)
    return np.arange(len(source.loci))


def as_markers(source: Genotypes | Model, index: Int[np.ndarray, " chosen"], seed: int) -> Markers:
    return drawn_markers(source, index, seed) if isinstance(source, Model) else from_genotypes(source)


def max_bp(max_kb: float) -> float:
    if not isinstance(max_kb, Real) or not max_kb > 0:
        raise InputError(f"max_kb must be a positive number, not {max_kb!r}")
    return round(1000 * float(max_kb), 6)


def check_share(name: str, value: float) -> None:
    if not isinstance(value, Real) or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")


def check_outputs(paths: Iterable[PathLike | None], *inputs: object) -> None:
    for path in paths:
        check_output(path, *inputs)


def _is_model_file(data: object) -> bool:
    import h5py

    return isinstance(data, str | os.PathLike) and os.path.isfile(data) and h5py.is_hdf5(Path(data))  # noqa: PTH113
