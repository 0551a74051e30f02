"""How faithful simulated people are to a panel, and what its model reveals of the panel's members.

    python scripts/benchmark_population.py PANEL [--test OTHERS] [--effort default] [--model MODEL.h5]

PANEL and OTHERS hold phased, complete calls of different people of one population, at the same sites.
"""

import argparse

import numpy as np
from scipy.stats import mannwhitneyu

import ldjax

SIMULATED_PEOPLE = 2500
FOCAL_VARIANTS = 2000
NEAR_BP = 200_000
BINS = {"1-5%": (0.01, 0.05), "over 5%": (0.05, 0.5), "over 1%": (0.01, 0.5)}


def standardised(alleles):
    centred = alleles - alleles.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)


def report_ld(panel, simulated, position):
    """Chance alone adds one over the number of haplotypes to an r2, so that is taken off each mean."""
    maf = np.minimum(panel.mean(axis=1), 1 - panel.mean(axis=1))
    for name, (low, high) in BINS.items():
        loci = np.flatnonzero((maf > low) & (maf <= high))
        if not len(loci):
            continue
        focal = loci[:: -(-len(loci) // FOCAL_VARIANTS)]
        near = (abs(position[focal, None] - position[loci]) <= NEAR_BP) & (focal[:, None] != loci)
        real, drawn = ((z[focal] @ z[loci].T)[near] ** 2 for z in map(standardised, (panel, simulated)))
        strong = drawn[real > 0.8].mean() / real[real > 0.8].mean()
        mean = (drawn.mean() - 1 / simulated.shape[1]) / (real.mean() - 1 / panel.shape[1])
        print(f"MAF {name}: pairs over 0.8 keep {strong:.1%} of their r2, and all nearby pairs {mean:.1%}")


def report_rare(panel, simulated):
    carriers = panel.sum(axis=1)
    if (single := carriers == 1).any():
        ratio = simulated[single].mean() / panel[single].mean()
        print(f"{single.sum():,} singletons come {ratio:.3f} times as often")
    fixed = carriers % panel.shape[1] == 0
    print(f"{(simulated[fixed] != panel[fixed, :1]).any(axis=1).sum()} of {fixed.sum():,} fixed sites vary")


def report_nearest(name, panel, others):
    own, theirs = panel.astype(np.float32), others.astype(np.float32)
    nearest = (own.sum(axis=0)[:, None] + theirs.sum(axis=0) - 2 * own.T @ theirs).min(axis=0)
    figures = f"mean {nearest.mean():.0f}, median {np.median(nearest):.0f}, least {nearest.min():.0f}"
    print(f"{name}: sites that differ from the nearest panel haplotype: {figures}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panel")
    parser.add_argument("--test", metavar="OTHERS")
    parser.add_argument("--effort", default="default")
    parser.add_argument("--model", help="of PANEL, in place of a new fit")
    options = parser.parse_args()
    data = ldjax.read_genotypes(options.panel)
    model = ldjax.load_model(options.model) if options.model else ldjax.fit(data, effort=options.effort)
    panel, simulated = data.to_panel().alleles > 0, ldjax.simulate(model, SIMULATED_PEOPLE).T > 0
    report_ld(panel, simulated, data.loci.position)
    report_rare(panel, simulated)
    if options.test:
        others = ldjax.read_genotypes(options.test)
        held_out = others.to_panel().alleles > 0
        report_nearest("Held out", panel, held_out)
        report_nearest("Simulated", panel, simulated[:, : held_out.shape[1]])
        members, strangers = (ldjax.score(model, people).log_likelihood for people in (data, others))
        auc = mannwhitneyu(members, strangers).statistic / (len(members) * len(strangers))
        print(f"score tells members of the panel from the others with an AUC of {auc:.3f}")


if __name__ == "__main__":
    main()
