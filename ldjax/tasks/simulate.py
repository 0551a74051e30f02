"""New people drawn from a model."""

from collections.abc import Iterator
from typing import overload

import numpy as np
from jaxtyping import Int8

from ldjax.checks import check_seed, check_whole
from ldjax.io.output import PathLike
from ldjax.io.table_writer import is_table_output, write_observations
from ldjax.io.vcf_writer import check_vcf_output, write_stream
from ldjax.model import simulate as sampler
from ldjax.model.model import Model
from ldjax.panel import ABSENT, Genotypes
from ldjax.panel.region import loci_in_region
from ldjax.progress import Progress, silent
from ldjax.tasks.inputs import ModelSource, as_model

MAX_PEOPLE = 1_000_000


@overload
def simulate(
    model: ModelSource, people: int, *, region: str | None = ..., seed: int = ..., progress: Progress = ...
) -> Int8[np.ndarray, "haplotypes loci"]: ...
@overload
def simulate(
    model: ModelSource,
    people: int,
    output: PathLike,
    *,
    region: str | None = ...,
    seed: int = ...,
    progress: Progress = ...,
) -> None: ...
def simulate(
    model: ModelSource,
    people: int,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Int8[np.ndarray, "haplotypes loci"] | None:
    """Draw diploid people, and stream them to `output` as a phased VCF.

    Without `output`, give their haplotypes as an array in which rows 2i and 2i + 1 are person i.
    A model of a table gives one row for each person, and writes a table.
    """
    check_whole("the number of people", people, 1, MAX_PEOPLE)
    check_seed(seed)
    check_vcf_output(output, model)
    model = as_model(model)
    index = np.arange(len(model.loci)) if region is None else loci_in_region(model.loci, region)
    samples = tuple(f"sim{person + 1}" for person in range(people))
    blocks = _blocks(model, samples, index[0], index[-1] + 1, seed)
    if output is None:
        calls = np.concatenate([block.calls for block in blocks])
        return calls.reshape(len(index), -1).T if model.loci.has_positions else calls[:, :, 0].T
    if is_table_output(output, model.loci):
        write_observations(output, model.loci.take(index), blocks)
    else:
        write_stream(output, model.loci.take(index), samples, blocks, progress)
    return None


def _blocks(model: Model, samples: tuple[str, ...], low: int, high: int, seed: int) -> Iterator[Genotypes]:
    start = 0
    for alleles in sampler.simulate(model, 2 * len(samples), seed):
        index = np.arange(max(start, low), min(start + len(alleles), high))
        if len(index):
            calls = alleles[index - start].reshape(len(index), -1, 2)
            if not model.loci.has_positions:
                calls[:, :, 1] = ABSENT
            yield Genotypes(model.loci.take(index), samples, calls, np.broadcast_to(True, calls.shape[:2]))
        start += len(alleles)
        if start >= high:
            return
