"""New people drawn from a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

import numpy as np

from ldjax.genome.queries.simulation import as_genotypes
from ldjax.genome.query_windows import flanked
from ldjax.inference import simulation
from ldjax.io.export.observations import is_table_output, write_observations
from ldjax.io.inputs import ModelSource, open_model
from ldjax.io.output import PathLike
from ldjax.io.vcf.writer import check_vcf_output, meta_lines, write_stream
from ldjax.runtime.checks import check_seed, check_whole
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.running import running

if TYPE_CHECKING:
    from jaxtyping import Int8

MAX_PEOPLE = 1_000_000


@overload
def simulate(
    model: ModelSource, people: int, output: None = None, **options: Any
) -> Int8[np.ndarray, "haplotypes loci"]: ...
@overload
def simulate(model: ModelSource, people: int, output: PathLike, **options: Any) -> None: ...
def simulate(  # type: ignore[misc]
    model: ModelSource,
    people: int,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Int8[np.ndarray, "haplotypes loci"] | None:
    """Draw new people from a model.

    In a VCF, the people are in turn men and women on X and Y. A model of a table gives one row for each
    person, and writes a table.

    Args:
        model: A `Model`, or the path of one.
        people: How many people to draw.
        output: A phased VCF to stream them to.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        seed: The same seed repeats a run exactly.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        Without `output`, complete haplotypes x loci, in which rows 2i and 2i + 1 are person i.

    Examples:
        >>> ldjax.simulate("model.h5", 10, seed=1).shape
        (20, 1000)
    """
    check_whole("the number of people", people, 1, MAX_PEOPLE)
    check_seed(seed)
    check_vcf_output(output, model)
    with running(), open_model(model) as stored:
        span = stored.around(region)
        samples = tuple(f"sim{person + 1}" for person in range(people))
        drawn = simulation.simulate(stored, 2 * people, seed, span, flanked(stored.observed(), span))
        if output is None:
            alleles = np.concatenate(list(drawn))
            return alleles.T if stored.has_positions else alleles[:, ::2].T
        blocks = as_genotypes(stored, samples, span.start, drawn)
        if not stored.has_positions and is_table_output(output, loci := stored.take_loci(span)):
            write_observations(output, loci, blocks)
        else:
            write_stream(output, meta_lines(stored), samples, blocks, span.stop - span.start, progress)
    return None
