"""Haplotypes with a line for each site: IMPUTE's hap, legend and sample, and SHAPEIT's haps and sample."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from ldjax.io.filesets import beside
from ldjax.io.readers.people import People, Person
from ldjax.io.readers.sites import Site, choose_sites, contig_of
from ldjax.io.readers.symbols import Symbols
from ldjax.io.source import InputFile
from ldjax.io.text import Line, parse_position, read_lines
from ldjax.panel import ABSENT, MISSING, Genotypes, Loci
from ldjax.panel.store import Spool, block_loci
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

# As bcftools writes them: a star marks unknown phase, and a dash the second slot of a haploid call.
ALLELES = {"0": 0, "1": 1, "0*": 0, "1*": 1, "-": ABSENT} | dict.fromkeys(("?", ".", "NA", "-1"), MISSING)
_PLACED_ID = re.compile(r"(.+?):(\d+)(?:[_:].*)?")
_SAMPLE_HEADINGS = {"id_1", "id", "sample", "sample_id", "iid", "fid"}
_LAYOUT = "contig, ID, position, two alleles and haplotypes"


def read_impute(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a hap file, whose sites are in the legend file beside it."""
    legend = file.companion(".legend")
    _read_haplotypes(file, 0, _impute_sites(file, legend), legend, region, samples, into)


def read_shapeit(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a haps file, whose lines start with their sites."""
    _read_haplotypes(file, 5, _shapeit_sites(file), file, region, samples, into)


def _impute_sites(file: InputFile, legend: InputFile) -> Iterator[Site]:
    """The sites of a legend file. Their contig comes from their IDs, or else from the name of the file."""

    def rows() -> Iterator[tuple[str, int, tuple[str, ...]]]:
        for number, line in enumerate(read_lines(legend)):
            (name, text, *alleles), _ = line.split(4, "ID, position and two alleles")
            if number or text.isdecimal():
                yield name, parse_position(text, line), tuple(alleles)

    named = {_contig_in(name, position) for name, position, _ in rows()} - {None}
    # A legend of 1000 Genomes has rs123:60343:G:A beside 20:60479:C:T.
    fallback = (named.pop() if len(named) == 1 else None) or (None if named else contig_of(file))
    for name, position, pair in rows():
        if (contig := _contig_in(name, position) or fallback) is None:
            raise InputError(f"the IDs in {legend.name} name several contigs, but {name} names none")
        yield contig, position, pair, name


def _shapeit_sites(file: InputFile) -> Iterator[Site]:
    fallback = None
    for line in read_lines(file):
        (contig, name, text, *alleles), _ = line.split(5, _LAYOUT)
        position = parse_position(text, line)
        # Some programs put another ID, or dashes, where the contig goes.
        if contig in (name, "---", "--") or re.fullmatch(r"rs\d+", contig) or _contig_in(contig, position):
            named = _contig_in(contig, position) or _contig_in(name, position)
            contig = named or (fallback := fallback or contig_of(file))
        yield contig, position, tuple(alleles), name


def _contig_in(name: str, position: int) -> str | None:
    """The contig in an ID such as 20:60479_C_T."""
    found = _PLACED_ID.fullmatch(name)
    if not found or found[2] != str(position) or re.match(r"(rs|ss|esv)\d", name):
        return None
    return found[1]


def _read_haplotypes(
    file: InputFile,
    leading: int,
    listed: Iterable[Site],
    site_file: InputFile,
    region: str | None,
    samples: list[str] | None,
    into: Spool,
) -> None:
    """Read a file in which each line has `leading` fields and then an allele for each haplotype."""
    with choose_sites(listed, region, site_file) as sites:
        first = next(read_lines(file))
        width = len(first.split(leading, _LAYOUT)[1].split())
        everyone, people_file = _read_people(file, first, width)
        people = People.choose(everyone, samples, people_file)
        batches = sites.with_lines(_counted_lines(file, sites.total, site_file), block_loci(width))
        pieces = (_decode(loci, lines, leading, width, people) for loci, lines in batches)
        people.fill(into, pieces, sites.human_codes)


def _counted_lines(file: InputFile, expected: int, site_file: InputFile) -> Iterator[Line]:
    """The lines of a file, and then an error unless there was one for each site."""
    count = 0
    for line in read_lines(file):
        count += 1
        yield line
    if count != expected:
        raise InputError(
            f"{file.name} has {count:,} lines for the {expected:,} sites of {site_file.name}; "
            "is one of them truncated?"
        )


def _decode(loci: Loci, lines: list[Line], leading: int, width: int, people: People) -> Genotypes:
    symbols = Symbols()
    spelt = [symbols[name] for name in ALLELES]
    unknown = ABSENT - 1
    allele = np.full(len(symbols) + 1, unknown, np.int8)
    allele[spelt] = list(ALLELES.values())
    rows = [
        symbols.parse_exactly(line.split(leading, _LAYOUT)[1], width, line, "the first line")
        for line in lines
    ]
    codes = people.pick(np.stack(rows).reshape(len(lines), -1, 2))
    calls = allele.take(codes, mode="clip")
    if calls.min() == unknown:
        at = tuple(np.argwhere(calls == unknown)[0])
        raise lines[at[0]].error(f"{list(symbols)[codes[at]]!r} is not an allele, 0 or 1")
    if calls.min() == ABSENT:
        swap = calls[:, :, 0] == ABSENT
        calls[swap] = np.column_stack([np.maximum(calls[swap, 1], MISSING), calls[swap, 0]])
    starred = (codes == symbols["0*"]) | (codes == symbols["1*"])
    return people.genotypes(loci, calls, ~(starred[:, :, 0] | starred[:, :, 1]))


def _read_people(file: InputFile, first: Line, width: int) -> tuple[list[Person], InputFile]:
    """The people who own the `width` haplotypes, and the file that names them."""
    if width % 2 or not width:
        raise first.error(f"found {width:,} haplotypes, and each person needs two")
    if beside(file.path, ".sample", ".samples") is None:
        notice(f"there is no .sample file beside {file.name}; calling the people 1, 2, ...")
        return [Person("", str(number + 1)) for number in range(width // 2)], file
    source = file.companion(".sample", ".samples")
    lines = list(read_lines(source))
    columns = lines[0].text.lower().split()
    if columns[0] in _SAMPLE_HEADINGS:
        del lines[0]
        if lines and re.fullmatch(r"0(\s+[0DCPB])*", lines[0].text):  # the line of column types
            del lines[0]
    else:
        columns = ["id"]
    people = []
    for line in lines:
        fields = line.text.split()
        if len(fields) != len(lines[0].text.split()) or len(fields) < len(columns):
            raise line.error(
                f"its {len(fields)} columns do not fit the other lines; no name may hold a space"
            )
        row = dict(zip(columns, fields, strict=False))
        parents = row.get("father", "0"), row.get("mother", "0")
        name, sex = row.get("id_2", row.get("iid", fields[0])), row.get("sex", row.get("gender", "0"))
        people.append(Person(fields[0], name, *parents, sex))
    if 2 * len(people) != width:
        raise InputError(
            f"{source.name} lists {len(people):,} people, but {file.name} has {width:,} haplotypes"
        )
    return people, source
