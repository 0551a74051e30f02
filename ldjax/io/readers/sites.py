"""A file's list of sites, and the lines that hold their calls."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched, islice

import numpy as np

from ldjax.io.source import InputFile
from ldjax.panel import Loci
from ldjax.panel.filters import report_losses
from ldjax.panel.ploidy import has_human_codes
from ldjax.panel.variants.contigs import contig_kind, is_numbered
from ldjax.panel.variants.loci import UNNAMED_CONTIG
from ldjax.panel.variants.region import Region
from ldjax.panel.variants.spooled_loci import BLOCK_LOCI, SpooledLoci
from ldjax.runtime.notices import notice

_RESPELT_NUMBER = re.compile(r"\d\d?\.0+|\d(\.\d0*)?[eE]\+01|\d(\.0+)?[eE]\+00")
_IN_FILE_NAME = re.compile(r"(?<![A-Za-z])chr(?:\d+[A-Z]?|[XYZW])(?![A-Za-z0-9])")


Site = tuple[str, int, tuple[str, ...], str]
"""Contig, position, alleles (none if only the calls show them) and ID. A plain tuple is quickest to make."""


def as_loci(
    contigs: Sequence[str], positions: Sequence[int], alleles: Sequence[tuple[str, ...]], ids: Sequence[str]
) -> Loci:
    """Make `Loci`, still in the file's order, from the columns of some sites."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(contigs))}
    contig = np.fromiter(map(numbers.__getitem__, contigs), np.int32, len(contigs))
    return Loci(tuple(numbers), contig, np.array(positions, np.int64), tuple(ids), tuple(alleles))


class ChosenSites(SpooledLoci):
    """The sites to be read, in the file's order. `arrival` has the number of each in the file."""

    listed_alleles: list[np.ndarray]
    """How many alleles each site of the file has, chosen or not, in blocks."""
    total: int
    """How many sites the file lists."""
    human_codes: bool
    """Whether contigs 23 to 26 may be X, Y, XY and MT, to judge by all the contigs of the file."""

    def fill_sites(self, sites: Iterable[Site]) -> None:
        def blocks() -> Iterator[Loci]:
            for block in batched(sites, BLOCK_LOCI, strict=False):
                yield (loci := as_loci(*zip(*block, strict=True)))
                self.listed_alleles.append(loci.num_alleles)

        self.listed_alleles = []
        self.fill_loci(blocks())
        self._merge_spellings()
        self.has_ref, self.total, self.human_codes = False, len(self), has_human_codes(self.contig_names)

    def _merge_spellings(self) -> None:
        """Take 1, 01 and chr1 for one contig, as PLINK does, under the name that comes first."""
        numbers: dict[str, tuple[int, str]] = {}
        # A data frame may have turned the codes into 23.0 and the like.
        names = [
            f"{float(name):.0f}" if _RESPELT_NUMBER.fullmatch(name) else name for name in self.contig_names
        ]
        merged = [numbers.setdefault(_plain_name(name), (len(numbers), name))[0] for name in names]
        self.contig_names = tuple(name for _, name in numbers.values())
        if len(numbers) < len(merged):
            self.contig = np.array(merged, np.int32)[self.contig]

    def with_lines[T](self, lines: Iterable[T], size: int) -> Iterator[tuple[Loci, list[T]]]:
        """The sites, `size` at a time, with their lines. All of `lines`, one for each site, get read."""
        numbered = enumerate(lines)
        for span in self.spans(size):
            wanted = set(self.arrival[span].tolist())
            own = (line for number, line in numbered if number in wanted)
            yield self.take_loci(span), list(islice(own, len(wanted)))
        deque(numbered, 0)


@contextmanager
def choose_sites(sites: Iterable[Site], region: str | None, file: InputFile) -> Iterator[ChosenSites]:
    """Keep the sites that have a position and lie in the region. The caller sets `has_ref` if it is true."""
    with closing(ChosenSites()) as chosen:
        chosen.fill_sites(sites)
        where = file.name
        if region is not None and chosen.total:
            if chosen.contig_names == (UNNAMED_CONTIG,) and (name := Region.contig_in(region)):
                chosen.contig_names = (name,)
                notice(f"{file.name} names no contig; taking it to be {name}")
            inside = Region.parse(region, chosen.contig_names)
            chosen.keep(inside.select(chosen.contig_names, chosen.contig, chosen.position))
            where = f"that region of {where}"
        # PLINK marks an unplaced site with 0, and one to be skipped with a minus sign.
        placed = np.flatnonzero(chosen.position > 0)
        lost = Counter({"without a position above 0": len(chosen) - len(placed)})
        report_losses(len(placed), lost, f"there are no sites to use in {where}")
        chosen.keep(placed)
        yield chosen


def _plain_name(contig: str) -> str:
    """One spelling for all of the names that PLINK takes for one contig."""
    stem, kind = contig.upper().removeprefix("CHR"), contig_kind(contig)
    return stem.lstrip("0") if is_numbered(contig) or kind == "PAR" else kind or contig


def contig_of(file: InputFile) -> str:
    """The contig in a file's name, such as chr20, for formats that have no column for it."""
    found = set(_IN_FILE_NAME.findall(file.path.name))
    if len(found) != 1:
        return UNNAMED_CONTIG
    notice(f"taking the contig {min(found)} from the name of {file.name}")
    return min(found)
