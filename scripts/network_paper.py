"""The pictures and Table 2 of Villanueva and Maciel (2010), for each VCF in a folder of segments.

python scripts/network_paper.py SEGMENTS -o FOLDER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import ldjax_command, run_warm

import ldjax
from ldjax.io.output import write_table
from ldjax.tasks.networks.figures import PRUNINGS

CONFIG = Path(__file__).parents[1] / "configs" / "network-k2ga.toml"
COLUMNS = (
    *("segment", "loci", "score", "convergence_generation", "dags", "pdags", "seconds", "association_sets"),
    *(f"{what}_{name}" for name in PRUNINGS for what in ("pairs", "blocks")),
)


def study(path: Path, folder: Path, maf: float, seed: int) -> list[object]:
    name = path.name.removesuffix(".vcf.gz")
    (folder / name).mkdir(parents=True, exist_ok=True)
    model = folder / name / "model.h5"
    _, warm = run_warm(
        ldjax_command("network", path, "-o", model, "--config", CONFIG, "--maf", maf, "--seed", seed)
    )
    ldjax.network_figures(model, path, folder / name, maf=maf)

    structure = ldjax.pdag(model)
    best, mean = structure.networks.fitness[0].T
    # As in the paper: the first generation in which the whole population is optimal.
    converged = np.flatnonzero(mean > best[-1] - 1e-7)
    distinct = {replace(structure, chosen=each).associations().tobytes() for each in structure.pdags}
    row = [name, len(structure.loci), f"{best[-1]:.2f}", converged[0] if len(converged) else "none"]
    row += [len(structure.networks.dags), len(structure.pdags), f"{warm.seconds:.1f}", len(distinct)]
    for view in map(structure.pruned, PRUNINGS.values()):
        row += [
            view.associations().sum() // 2,
            " ".join(f"{run.start + 1}-{run.stop}" for run in view.blocks()),
        ]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("segments", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--maf", type=float, default=0.03, help="the paper's filter by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    paths = sorted(arguments.segments.glob("*.vcf.gz"))
    if not paths:
        parser.error(f"there is no .vcf.gz file in {arguments.segments}")
    rows = [study(path, arguments.output, arguments.maf, arguments.seed) for path in paths]
    for output in arguments.output / "table2.tsv", None:
        write_table(output, COLUMNS, rows)


if __name__ == "__main__":
    main()
