"""Graphical models of linkage disequilibrium.

Names load on first use, so that importing the package does not import JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ldjax import kernels as kernels
    from ldjax.chains.annealing import anneal as anneal
    from ldjax.chains.driver import Chains as Chains
    from ldjax.chains.kernel import Kernel as Kernel
    from ldjax.errors import InputError as InputError
    from ldjax.io.model_file import load_model as load_model
    from ldjax.io.model_file import save_model as save_model
    from ldjax.markov.mixing_summary import Study as Study
    from ldjax.model.imputed import Imputed as Imputed
    from ldjax.model.log_prob import log_prob as log_prob
    from ldjax.model.model import Model as Model
    from ldjax.panel import Genotypes as Genotypes
    from ldjax.panel import Loci as Loci
    from ldjax.panel.arrays import from_genotypes as from_genotypes
    from ldjax.panel.arrays import from_haplotypes as from_haplotypes
    from ldjax.tasks.blocks import Blocks as Blocks
    from ldjax.tasks.blocks import blocks as blocks
    from ldjax.tasks.demo import demo as demo
    from ldjax.tasks.export import export as export
    from ldjax.tasks.fit import baseline as baseline
    from ldjax.tasks.fit import fit as fit
    from ldjax.tasks.freq import Frequencies as Frequencies
    from ldjax.tasks.freq import freq as freq
    from ldjax.tasks.impute import impute as impute
    from ldjax.tasks.info import info as info
    from ldjax.tasks.inputs import read_genotypes as read_genotypes
    from ldjax.tasks.ld import Pairs as Pairs
    from ldjax.tasks.ld import pair_ld as pair_ld
    from ldjax.tasks.local_scores import bde_score as bde_score
    from ldjax.tasks.local_scores import clique_score as clique_score
    from ldjax.tasks.locus import plot as plot
    from ldjax.tasks.mixing import mixing as mixing
    from ldjax.tasks.mixing_pool import pool_mixing as pool_mixing
    from ldjax.tasks.network import fit_network as fit_network
    from ldjax.tasks.network_figures import network_figures as network_figures
    from ldjax.tasks.network_structure import Structure as Structure
    from ldjax.tasks.network_structure import pdag as pdag
    from ldjax.tasks.phase import phase as phase
    from ldjax.tasks.sample import Trace as Trace
    from ldjax.tasks.sample import diagnose as diagnose
    from ldjax.tasks.sample import sample as sample
    from ldjax.tasks.score import Scores as Scores
    from ldjax.tasks.score import score as score
    from ldjax.tasks.simulate import simulate as simulate
    from ldjax.tasks.tags import Tags as Tags
    from ldjax.tasks.tags import tags as tags
    from ldjax.tasks.use_windows import Written as Written

__version__ = "0.1.0"

_EXPORTS = {
    "Blocks": "tasks.blocks",
    "Chains": "chains.driver",
    "Frequencies": "tasks.freq",
    "Genotypes": "panel",
    "Imputed": "model.imputed",
    "InputError": "errors",
    "Kernel": "chains.kernel",
    "Loci": "panel",
    "Model": "model.model",
    "Pairs": "tasks.ld",
    "Scores": "tasks.score",
    "Structure": "tasks.network_structure",
    "Study": "markov.mixing_summary",
    "Tags": "tasks.tags",
    "Trace": "tasks.sample",
    "Written": "tasks.use_windows",
    "anneal": "chains.annealing",
    "baseline": "tasks.fit",
    "bde_score": "tasks.local_scores",
    "blocks": "tasks.blocks",
    "clique_score": "tasks.local_scores",
    "demo": "tasks.demo",
    "diagnose": "tasks.sample",
    "export": "tasks.export",
    "fit": "tasks.fit",
    "fit_network": "tasks.network",
    "freq": "tasks.freq",
    "from_genotypes": "panel.arrays",
    "from_haplotypes": "panel.arrays",
    "impute": "tasks.impute",
    "info": "tasks.info",
    "load_model": "io.model_file",
    "log_prob": "model.log_prob",
    "mixing": "tasks.mixing",
    "network_figures": "tasks.network_figures",
    "pair_ld": "tasks.ld",
    "pdag": "tasks.network_structure",
    "phase": "tasks.phase",
    "plot": "tasks.locus",
    "pool_mixing": "tasks.mixing_pool",
    "read_genotypes": "tasks.inputs",
    "sample": "tasks.sample",
    "save_model": "io.model_file",
    "score": "tasks.score",
    "simulate": "tasks.simulate",
    "tags": "tasks.tags",
}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name
    __all__ = [*_EXPORTS, "kernels"]

    def __getattr__(name: str) -> object:
        if name == "kernels":
            return import_module("ldjax.kernels")
        if name not in _EXPORTS:
            raise AttributeError(f"module 'ldjax' has no attribute {name!r}")
        return getattr(import_module(f"ldjax.{_EXPORTS[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
