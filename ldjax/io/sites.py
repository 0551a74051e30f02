"""From a file's list of sites to loci in map order."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from ldjax.io.source import InputFile
from ldjax.notices import notice
from ldjax.panel import Loci
from ldjax.panel.filters import report_losses
from ldjax.panel.loci import UNNAMED_CONTIG
from ldjax.panel.region import Region

_IN_FILE_NAME = re.compile(r"(?<![A-Za-z])chr(?:\d+[A-Z]?|[XYZW])(?![A-Za-z0-9])")


class Site(NamedTuple):
    contig: str
    position: int
    alleles: tuple[str, ...]
    id: str
    number: int
    """Its place in the file, counted from 0."""


def map_order(sites: Sequence[Site], declared: Sequence[str] = ()) -> tuple[Loci, np.ndarray | slice]:
    """Sort in a way that the order of the records cannot affect: contigs as declared, then by name."""
    used = {site.contig for site in sites}
    undeclared = sorted(used.difference(declared), key=natural_key)
    rank = {name: i for i, name in enumerate([*filter(used.__contains__, declared), *undeclared])}
    keys = [(rank[site.contig], site.position, site.alleles, site.id) for site in sites]
    order = sorted(range(len(sites)), key=keys.__getitem__)
    contig, positions, alleles, ids = zip(*(keys[i] for i in order), strict=True)
    loci = Loci(tuple(rank), np.array(contig, np.int32), np.array(positions, np.int64), ids, alleles)
    return loci, slice(None) if order == list(range(len(sites))) else np.array(order)


def choose_sites(
    sites: Sequence[Site], region: str | None, file: InputFile
) -> tuple[Loci, Int[np.ndarray, " loci"]]:
    """The placed sites of a region, and the number of each in the file."""
    where = file.name
    if region is not None and sites:
        contigs = dict.fromkeys(site.contig for site in sites)
        if list(contigs) == [UNNAMED_CONTIG] and (name := Region.contig_in(region)):
            sites, contigs = [site._replace(contig=name) for site in sites], {name: None}
            notice(f"{file.name} names no contig; taking it to be {name}")
        stretch = Region.parse(region, contigs)
        sites = [site for site in sites if stretch.holds(site.contig, site.position)]
        where = f"that region of {where}"
    # PLINK marks an unplaced site with 0, and one to be skipped with a minus sign.
    placed = [site for site in sites if site.position > 0]
    lost = Counter({"without a position above 0": len(sites) - len(placed)})
    report_losses(len(placed), lost, f"there are no sites to use in {where}")
    loci, order = map_order(placed)
    return loci, np.array([site.number for site in placed])[order]


def contig_of(file: InputFile) -> str:
    """For formats that have one contig in a file, and no column for it."""
    found = set(_IN_FILE_NAME.findall(file.path.name))
    if len(found) != 1:
        return UNNAMED_CONTIG
    notice(f"taking the contig {min(found)} from the name of {file.name}")
    return min(found)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Puts chr2 before chr10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))], name
