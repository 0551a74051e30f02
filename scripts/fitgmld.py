"""Running Thomas's FitGMLD with known phase, and scoring the graph that it finds.

The program is in java/JPSGCS.jar of the CRAN package rJPSGCS.
"""

from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
from measure import Run, run

from ldjax.markov.settings import Settings
from ldjax.panel import Panel
from ldjax.scores.likelihood import graph_score

# Its defaults for the longest link, the window and the iterations; then the weight of its penalty.
ARGUMENTS = 35, 250, 50, 200, 1, "-phaseknown"


def run_fitgmld(jar: Path, panel: Panel, folder: Path) -> tuple[Run, float]:
    """Its run on diploid haplotypes, and the score of its graph under the default penalty."""
    parameters, pedigree, fitted = folder / "in.par", folder / "in.tped", folder / "out.ld.par"
    parameters.write_text(_parameter_file(panel))
    pedigree.write_text(_transposed_pedigree(panel))
    measured = run(["java", "-cp", jar, "FitGMLD", parameters, pedigree, fitted, *ARGUMENTS])
    parents = perfect_parents(_read_graph(fitted, len(panel.loci)))
    return measured, graph_score(panel, parents, Settings().alpha(panel.num_haplotypes))


def _parameter_file(panel: Panel) -> str:
    """LINKAGE format, with a recombination fraction of 1e-8 for each base."""
    loci = panel.loci
    lines = [f"{len(loci)} 0 0 5", "0 0 0 1", " ".join(map(str, range(1, len(loci) + 1)))]
    for position, count, alleles in zip(loci.position, loci.num_alleles, panel.alleles, strict=True):
        frequencies = np.bincount(alleles, minlength=count) / len(alleles)
        lines += f"3 {count} snp{position}", " ".join(f"{value:.6f}" for value in frequencies)
    lines += "0 0", " ".join(f"{gap * 1e-8:.8f}" for gap in np.diff(loci.position)), "1 5 0.2 0.1"
    return "\n".join(lines) + "\n"


def _transposed_pedigree(panel: Panel) -> str:
    people = panel.num_haplotypes // 2
    lines = [str(people), *(f"{i} {i} 0 0 0 0 0 1 1" for i in range(1, people + 1))]
    lines += (" ".join(map(str, row)) for row in (panel.alleles + 1).tolist())
    return "\n".join(lines) + "\n"


def _read_graph(path: Path, num_loci: int) -> nx.Graph:
    """After the parameter file and a line of allele counts, each factor has its loci and then its table."""
    lines = [line for line in path.read_text().splitlines() if line.strip()]
    graph = nx.empty_graph(num_loci)
    for line in lines[2 * num_loci + 7 :: 2]:
        graph.add_edges_from(combinations(map(int, line.split()), 2))
    return graph


def perfect_parents(graph: nx.Graph) -> np.ndarray:
    """Each locus's earlier neighbours in a maximum cardinality search: complete, in a chordal graph."""
    visited_neighbours = np.zeros(len(graph))
    parents = np.full((len(graph), max(degree for _, degree in graph.degree) + 1), -1, np.int32)
    for _ in graph:
        locus = int(visited_neighbours.argmax())
        earlier = [other for other in graph[locus] if visited_neighbours[other] < 0]
        if not all(graph.has_edge(*pair) for pair in combinations(earlier, 2)):
            raise ValueError("FitGMLD's graph is not decomposable")
        parents[locus, : len(earlier)] = earlier
        visited_neighbours[list(graph[locus])] += 1
        visited_neighbours[locus] = -np.inf
    return parents[:, : max(1, (parents >= 0).sum(axis=1).max())]
