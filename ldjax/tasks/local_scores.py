"""The penalised likelihood and the BDe score as JAX functions of a few loci, for a user's own kernel."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax import Array
from jax.tree_util import Partial

from ldjax.io.inputs import Source, read_genotypes
from ldjax.markov.settings import Penalty, Settings
from ldjax.network.settings import Settings as NetworkSettings
from ldjax.panel import Panel
from ldjax.scores.bde import family_bde
from ldjax.scores.counting import pack, relabel
from ldjax.scores.families import clique_likelihood


def clique_score(panel: Source, *, penalty: Penalty = "bic") -> Callable[..., Array]:
    """The penalised likelihood `h = sum c ln(c / m) - alpha (cells - 1)` of a clique, as a JAX function.

    `c` runs over the counts in the set's table of `m` haplotypes. A decomposable graph scores the sum of `h`
    over its cliques, less the sum over its separators (Thomas 2009).

    Args:
        panel: Phased, complete haplotypes: genotypes, a file, or an array of haplotypes x loci.
        penalty: `alpha`, the price of a degree of freedom: `"bic"`, `"aic"` or a number.

    Returns:
        `h(loci)`, for a vector of different locus indices in which -1 stands for none. It works under `jit`
        and `vmap`. A set whose table has over 2**14 cells scores minus infinity.

    Examples:
        >>> h = ldjax.clique_score(np.repeat([[0, 0], [1, 1]], 50, axis=0), penalty=0)
        >>> gain = h(np.array([0, 1])) - h(np.array([0, -1])) - h(np.array([1, -1]))
        >>> round(float(gain), 2)  # of an edge between perfect proxies: 100 ln 2
        69.31
    """
    settings, haplotypes = Settings(penalty=penalty), as_panel(panel)
    alpha = np.float32(settings.alpha(haplotypes.num_haplotypes))
    return Partial(clique_likelihood, pack(relabel(haplotypes.alleles)), alpha)


def bde_score(panel: Source, *, sample_size: float = 1.0) -> Callable[..., Array]:
    """The BDe score of a locus given its parents, as a JAX function. A network scores the sum over its loci.

    Args:
        panel: Phased, complete haplotypes: genotypes, a file, or an array of haplotypes x loci.
        sample_size: The equivalent sample size of the prior.

    Returns:
        `g(locus, parents)`, for a vector of different parents in which -1 stands for none. It works under
        `jit` and `vmap`. In float32 it errs by about 1e-6 a haplotype; `jax_enable_x64` makes it float64.

    Examples:
        >>> g = ldjax.bde_score(np.repeat([[0, 0], [1, 1]], 50, axis=0))
        >>> bool(g(1, np.array([0])) > g(1, np.array([-1])))  # locus 0 pays as a parent of locus 1
        True
    """
    NetworkSettings(sample_size=sample_size)
    codes = relabel(as_panel(panel).alleles)
    return Partial(
        jax.jit(partial(family_bde, max(int(codes.max()) + 1, 2))), jax.device_put(codes), float(sample_size)
    )


def as_panel(data: Source) -> Panel:
    """The haplotypes of phased, complete data. Any other data is refused."""
    return data if isinstance(data, Panel) else read_genotypes(data).to_panel()
