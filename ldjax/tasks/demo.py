"""A first run, on data that ships with the package."""

from pathlib import Path

from ldjax.io.inputs import read_genotypes
from ldjax.io.model.file import save_model
from ldjax.io.output import PathLike, check_outputs, making_folder, replacing
from ldjax.plots.graph import draw_graph
from ldjax.runtime.progress import Progress, silent
from ldjax.tasks.fit import baseline, fit
from ldjax.tasks.info import info
from ldjax.tasks.running import running
from ldjax.tasks.score import score

EXAMPLES = Path(__file__).parents[1] / "data"


def demo(
    folder: PathLike = "ldjax-demo", *, seed: int = 0, device: str = "auto", progress: Progress = silent
) -> str:
    """Fit the 1000 Genomes example that ships with ldjax, and draw its graph.

    Args:
        folder: Where to write `model.h5` and `graph.png`.
        seed: The same seed repeats a run exactly.
        device: `auto`, `cpu` or `gpu`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        A report of what the model found, as text.

    Examples:
        >>> print(ldjax.demo("ldjax-demo"))
        Fitted 1,000 SNPs on chr20...
    """
    with running(device=device), making_folder(Path(folder)):
        return _demo(folder, seed, progress)


def _demo(folder: PathLike, seed: int, progress: Progress) -> str:
    model_path, picture = Path(folder, "model.h5"), Path(folder, "graph.png")
    check_outputs([model_path, picture])

    panel = read_genotypes(EXAMPLES / "eur1k_train.vcf.gz")
    model = fit(panel, seed=seed, progress=progress)
    # The two halves have the same loci, so the other half needs no matching.
    others = read_genotypes(EXAMPLES / "eur1k_test.vcf.gz").to_panel().alleles.T
    fitted, independent = (
        score(each, others, progress=progress).mean_log_likelihood
        for each in (model, baseline(panel, order=0))
    )
    found, position = info(model), model.loci.position
    progress("drawing", 0.0)
    title = f"Linkage disequilibrium in {found['haplotypes']} European haplotypes: {found['edges']:,} edges"
    figure = draw_graph(model.loci, model.best.edges, title)
    save_model(model, model_path)
    with replacing(picture) as aside:
        figure.savefig(aside, dpi=130)

    return f"""\
Fitted {found["loci"]:,} SNPs on chr20:{position[0]:,}-{position[-1]:,} in {found["haplotypes"]} \
haplotypes of the 1000 Genomes Project.

The best graph has {found["edges"]:,} edges and scores {found["score"]:,.0f} (penalised log-likelihood).
Given its neighbours in the graph, a SNP is independent of all the others.
Half of the edges span under {found["median_edge_bp"] / 1000:.1f} kb, the longest spans \
{found["longest_edge_bp"] / 1000:.0f} kb, and the largest clique holds {found["most_parents"] + 1} SNPs.

On {len(others)} haplotypes that it never saw, the model's mean log-likelihood is {fitted:.1f}.
Taking the SNPs as independent gives {independent:.1f}.

Model:   {model_path}
Picture: {picture}"""
