"""Comparing how the samplers of each graph class mix."""

import zlib
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version

import numpy as np

from ldjax.diagnostics.convergence import Sites, Study
from ldjax.genome.cohort_phase import phased
from ldjax.io.inputs import Names, Source, read_data
from ldjax.io.output import PathLike
from ldjax.markov.sampler_settings import SamplerSettings
from ldjax.markov.settings import Penalty
from ldjax.panel import Genotypes, Panel
from ldjax.panel.store import Store
from ldjax.runtime.devices import local
from ldjax.runtime.progress import Progress, silent
from ldjax.scores.likelihood import graph_score
from ldjax.tasks.running import running
from ldjax.tasks.study.folder import StudyFolder
from ldjax.tasks.study.plan import PROPOSALS, Plan, choose_samplers


def mixing(
    data: Source,
    output: PathLike | None = None,
    *,
    region: str | None = None,
    samples: Names | None = None,
    maf: float = 0.0,
    samplers: str | Iterable[str] = "all",
    chains: int = 4,
    proposals: int | None = None,
    seconds: float | None = None,
    draws: int = 1000,
    edge_draws: int = 100,
    temperature: float = 1.0,
    anneal: bool = False,
    penalty: Penalty = SamplerSettings.penalty,
    max_clique: int = SamplerSettings.max_clique,
    mean_length: float = SamplerSettings.mean_length,
    overlap: float = SamplerSettings.overlap,
    positions: str = SamplerSettings.positions,
    effort: str = "default",
    seed: int = 0,
    part: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Study:
    """Run chains of each sampler from the empty graph on one contig, and judge how well they mix.

    Args:
        data: A file, genotypes, or an array of haplotypes x loci. Unphased or missing calls are filled first.
        output: A folder for the traces, the summaries and a report.
        region: Such as `"20:1000000-1020000"`.
        samples: The people to use: names, or a file of them.
        maf: The least minor allele frequency of a locus.
        samplers: Names such as `"interval-paper"`, either half of a name, or `"all"`.
        chains: Of each sampler.
        proposals: The length of a chain; 100,000 unless `seconds` is given.
        seconds: The time for each sampler, in place of `proposals`. The seed then does not repeat a run.
        draws: About how many states of a chain are recorded.
        edge_draws: How many of them give edge probabilities.
        temperature: Graphs are weighed by `exp(score / temperature)`.
        anneal: Whether to cool from `temperature` to 0, and so search in place of sampling.
        penalty: The price of a degree of freedom: `"bic"`, `"aic"` or a number.
        max_clique: The most loci in a clique.
        mean_length: Of an interval, or of a constrained one's arm, under the prior, in spacings of the loci.
        overlap: The least overlap that joins two constrained intervals, in the same unit.
        positions: `"even"` or `"physical"`: where the loci of constrained intervals lie on the line.
        effort: Of the searches whose scores the chains are compared with, or `"none"`.
        seed: Of the chains and the searches.
        part: Gives other chains. Runs that differ only in this can be joined by `pool_mixing`.
        device: `"auto"`, `"cpu"` or `"gpu"`.
        progress: Called with the name of a stage and the share of it that is done.

    Returns:
        Each sampler's figures, verdict and edge probabilities.

    Examples:
        >>> options = dict(samplers="constrained-paper", proposals=1000, draws=20, effort="none")
        >>> study = ldjax.mixing("segment.vcf.gz", **options)
        >>> study.summary["samplers"]["constrained-paper"]["verdict"]
        'not converged'
    """
    if proposals is None and seconds is None:
        proposals = PROPOSALS
    plan = Plan(
        samplers=choose_samplers(samplers),
        chains=chains,
        proposals=proposals,
        seconds=seconds,
        draws=draws,
        edge_draws=edge_draws,
        temperature=temperature,
        anneal=anneal,
        effort=effort,
        seed=seed,
        part=part,
    )
    target = SamplerSettings(
        penalty=penalty,
        max_clique=max_clique,
        mean_length=mean_length,
        overlap=overlap,
        positions=positions,  # type: ignore[arg-type]
    )
    with running(device=device), StudyFolder.create(output, data, samples) as folder:
        progress("reading", 0.0)
        panel = _as_panel(read_data(data, region=region, samples=samples, maf=maf), seed, progress)
        # Only now, so that bad input need not wait for JAX.
        from ldjax.markov.samplers import build_sampler
        from ldjax.tasks.study.run import find_references, run_chains

        # All are built first, so that none refuses the data after others have run.
        built = {name: build_sampler(name, panel, target) for name in plan.samplers}
        references = find_references(panel, plan, target, progress)
        loci, alpha = panel.loci, target.alpha(panel.num_haplotypes)
        folder.traces.describe(
            Sites(loci.labels, loci.position),
            {
                "data": {
                    "contig": loci.contig_names[loci.contig[0]],
                    "loci": len(loci),
                    "haplotypes": panel.num_haplotypes,
                    "checksum": zlib.crc32(panel.alleles.tobytes()),
                    "empty_score": round(graph_score(panel, np.full((len(loci), 0), -1), alpha), 4),
                },
                "settings": asdict(plan) | asdict(target),
                "caps": {name: sampler.caps for name, sampler in built.items()},
                "references": [reference._asdict() for reference in references],
                "devices": [each.device_kind for each in local()],
                "versions": {name: version(name) for name in ("ldjax", "jax", "numpy", "arviz-stats")},
            },
        )
        for name, sampler in built.items():
            progress(name, 0.0)
            edges = run_chains(sampler, plan, partial(folder.traces.append, name), partial(progress, name))
            folder.traces.finish(name, edges)
        progress("summarising", 0.0)
        return folder.conclude()


def _as_panel(data: Panel | Genotypes, seed: int, progress: Progress) -> Panel:
    """Haplotypes in memory, by phasing if need be."""
    if isinstance(data, Panel):
        return data
    with running(progress=progress) as runner, phased(Store.of(data), seed, runner) as filled:
        return filled.take(slice(None)).to_panel()
