"""The pictures of Villanueva and Maciel, for any short network."""

from contextlib import ExitStack
from pathlib import Path

from ldjax.genome.cohort_phase import phased
from ldjax.io.inputs import ModelSource, Names, Source, open_genotypes, open_model
from ldjax.io.output import PathLike, check_outputs, making_folder, replacing
from ldjax.ld.pairs import d_prime_of_calls
from ldjax.runtime.errors import InputError
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.networks.pdag import pdag
from ldjax.tasks.running import running

MAX_LOCI = 256
PRUNINGS = {"All": 0.0, "Q1": 0.25, "Q2": 0.5}


def network_figures(
    model: ModelSource,
    data: Source,
    output: PathLike,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Path]:
    """Draw a short network beside the D' of its data, as Villanueva and Maciel do.

    Args:
        model: A network from `fit_network`, or the path of one.
        data: The genotypes that it was learned from. After the filters they must have the model's loci.
        output: The folder for the pictures.
        region: `CONTIG` or `CONTIG:START-END`, to use only that part.
        samples: The people to use: names, one comma-separated string of them, or a file of them.
        maf: Leave out sites with a lower minor allele frequency.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        The paths of `pdag.png`, `ld.png`, `associations.png` and, for K2GA, `fitness.png`.

    Examples:
        >>> network = ldjax.fit_network("segment.vcf.gz", search="k2")
        >>> ldjax.network_figures(network, "segment.vcf.gz", "figures")[0].name
        'pdag.png'
    """
    with open_model(model) as stored:
        if len(stored) > MAX_LOCI:
            raise InputError(f"the figures show at most {MAX_LOCI} loci, not {len(stored):,}")
        structure = pdag(stored.take(slice(None)))
    names = ["pdag", "ld", "associations", *["fitness"] * bool(structure.networks.fitness.size)]
    paths = [Path(output, f"{name}.png") for name in names]
    with making_folder(Path(output)):
        check_outputs(paths, model, data, samples)
    with (
        running(device=device, progress=progress) as runner,
        open_genotypes(data, region=region, samples=samples, maf=maf) as store,
    ):
        both = structure.loci, store.take_loci(slice(MAX_LOCI + 1))
        ours, theirs = ([loci.describe(v) for v in range(len(loci))] for loci in both)
        if ours != theirs:
            raise InputError(
                f"the data's {len(store):,} loci are not the model's {len(ours):,};"
                " give the input, --region and --maf that it was learned from"
            )
        with phased(store, 0, runner) as filled:
            ld = d_prime_of_calls(filled.take(slice(None)).calls.reshape(len(store), -1))
    from ldjax.plots import network as plots

    views = {name: structure.pruned(quantile) for name, quantile in PRUNINGS.items()}
    figures = {
        "pdag": plots.draw_pdags({name: (view.chosen, view.blocks()) for name, view in views.items()}),
        "ld": plots.draw_triangle(ld, structure.loci, {name: view.blocks() for name, view in views.items()}),
        "associations": plots.draw_deciles(ld, {name: view.associations() for name, view in views.items()}),
    }
    if "fitness" in names:
        figures["fitness"] = plots.draw_fitness(structure.networks.fitness)

    # None takes the place of an older figure until all are complete.
    with making_folder(Path(output)), ExitStack() as stack:
        for path in paths:
            figures[path.stem].savefig(stack.enter_context(replacing(path)), dpi=130)
    return paths
