"""A CSV or TSV table with a column for each categorical variable and a row for each observation."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.readers.not_tables import CONVERT, why_not_a_table
from ldjax.io.readers.symbols import Symbols, check_allele_counts, number_alleles
from ldjax.io.source import InputFile
from ldjax.io.text import NOT_UTF8, Line, open_text
from ldjax.panel import ABSENT, Genotypes, Loci
from ldjax.panel.filters import find_samples, report_losses
from ldjax.panel.store import Spool
from ldjax.panel.variants.loci import VARIABLES_CONTIG, made_unique, natural_key
from ldjax.panel.variants.locus_map import LociInMemory
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

if TYPE_CHECKING:
    from jaxtyping import UInt

MAX_CELLS = 100_000_000
"""The limit on a table, which is read whole."""
_MISSING = {"", ".", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A"}
_ID_HEADING = re.compile(r"#?(i?id|(sample|subject|person|individual|haplotype)([ _.-]?(id|name))?)", re.I)
_NUMBER = re.compile(r"-?[\d.,]+")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
_RESPELT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})\.0+|-?\d(\.\d+)?[eE][+-]\d\d")
_FEWEST_ROWS_OF_IDS = 5
"""Four rows may differ just by showing the four bases."""


def read_table(file: InputFile, region: str | None, samples: list[str] | None, into: Spool) -> None:
    """Read a table. Each row counts as one haploid person, and the columns lie at positions 1, 2, ..."""
    top, header, codes, symbols = _read_cells(file)
    names = list(symbols)
    blank = np.array([name in _MISSING for name in names])
    distinct = np.array([np.count_nonzero(~blank[np.unique(column)]) for column in codes])
    if reason := why_not_a_table(header, codes, names):
        raise top.error(reason)
    if unnamed := [i for i, name in enumerate(header) if i and not name and distinct[i]]:
        raise top.error(f"column {unnamed[0] + 1} has no name; the first line must name every variable")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise top.error(f"the first line must name each variable once, but it repeats {', '.join(repeated)}")

    # IDs must not become categories, which a model would then hold.
    by_name = np.array([bool(_ID_HEADING.fullmatch(name)) or not name for name in header]) & (distinct > 0)
    by_values = (distinct == codes.shape[1]) & (distinct >= _FEWEST_ROWS_OF_IDS)
    ids = [*np.flatnonzero(by_name), *np.flatnonzero(by_values & ~by_name)]
    kept = np.flatnonzero((distinct > 0) & ~by_name & ~by_values)
    reasons = {
        "without values": sum(bool(header[i]) for i in np.flatnonzero(distinct == 0)),
        f"as IDs ({', '.join(header[i] or 'the first column' for i in ids[:5])})": len(ids),
    }
    report_losses(len(kept), Counter(reasons), f"there are no variables in {file.name}", "variables")
    labels = tuple(header[i] for i in kept)
    check_allele_counts(distinct[kept], lambda v: f"the variable {labels[v]} of {file.name}")

    _refuse_units(top, codes[kept], names)
    values, alleles = number_alleles(
        codes[kept], symbols, _MISSING, labels.__getitem__, commonest_first=False
    )
    _report_near_twins(labels, alleles)
    contig, position = np.zeros(len(kept), np.int32), np.arange(1, len(kept) + 1)
    loci = Loci((VARIABLES_CONTIG,), contig, position, labels, alleles, has_ref=False)
    given = [names[code] for code in codes[ids[0]].tolist()] if ids else [""] * codes.shape[1]
    rows = tuple(made_unique(name or str(number) for number, name in enumerate(given, 1)))
    calls = np.stack([values, np.full_like(values, ABSENT)], axis=2)
    table = Genotypes(loci, rows, calls, np.ones(values.shape, bool))
    if samples is not None:
        table = table.take_people(find_samples(samples, rows))
    into.fill([table.take(LociInMemory(loci).around(region))])


def _read_cells(file: InputFile) -> tuple[Line, list[str], UInt[np.ndarray, "columns rows"], Symbols]:
    """The line of headings, the headings, a code for each cell, and the categories that the codes mean."""
    raw, rows = Symbols(), list[np.ndarray]()
    records = _records(file)
    top, header = next(records, (Line(file, 1, ""), []))
    header = [_unguarded(name) for name in header]
    last = top, header
    for last in records:
        line, cells = last
        if len(header) == 1 and not rows and re.search(r"\S *[\t;] *\S", cells[0]):
            raise top.error("this looks like a title; the first line must name the variables")
        if len(cells) == len(header) + 1 and cells[-1].strip() and not rows and len(header) > 1:
            header.insert(0, "")  # R's write.table gives its row names no heading.
        if len(cells) < max(i + 1 for i, name in enumerate(header) if name) or any(cells[len(header) :]):
            raise line.error(
                f"found {len(cells):,} cells, but line {top.number:,} names {len(header):,} columns; "
                "the first line must name the variables, and each later one give them all"
            )
        rows.append(raw.encode((cells + [""] * (len(header) - len(cells)))[: len(header)]))
        if len(rows) * len(header) > MAX_CELLS:
            raise InputError(f"{file.name} has over {MAX_CELLS:,} cells, the limit for a table")
    if not rows:
        raise InputError(f"{file.name} has no rows of data below its line of names")
    if re.fullmatch(r"(grand )?(totals?|sum):?", next(filter(None, map(_tidy, last[1])), ""), re.I):
        raise last[0].error("this looks like a row of totals; remove it")
    symbols = Symbols()
    spellings = [_category(cell) for cell in raw]
    if errors := list(filter(_SPREADSHEET_ERROR.fullmatch, spellings)):
        raise InputError(f"{file.name} holds the spreadsheet error {errors[0]}; mend or empty those cells")
    return top, header, np.ascontiguousarray(symbols.encode(spellings)[np.stack(rows)].T), symbols


def _records(file: InputFile) -> Iterator[tuple[Line, list[str]]]:
    """The cells of each row that is not blank. The first line shows the separator."""
    with open_text(file) as stream:
        above, first = next(((i, text) for i, text in enumerate(stream) if text.strip()), (0, ""))
        if "\0" in first:
            raise InputError(f"{file.name} {NOT_UTF8}")
        if declared := re.fullmatch(r"sep=(.)\n", first):
            separator, first = declared[1], "\n"
        else:
            bare = re.sub(r'"[^"]*"', "name", first)
            separator = "\t" if "\t" in bare.rstrip() else max(",;", key=bare.count)
            if separator not in bare and re.match(r"#.* |##|\[Header]", first):
                raise Line(file, above + 1, "").error(f"a table starts with names, not a comment; {CONVERT}")
            if separator not in bare and len(bare.split()) > 2:
                raise Line(file, above + 1, "").error("expected names parted by commas, semicolons or tabs")
        reader = csv.reader(chain([first], stream), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Line(file, above + reader.line_num, ""), cells
        except csv.Error as error:
            raise Line(file, above + reader.line_num, "").error(f"a quote is misplaced ({error})") from error


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def _category(cell: str) -> str:
    """One spelling for what a spreadsheet or a data frame may write in several ways."""
    text = _unguarded(cell)
    return f"{float(text):.15g}" if _RESPELT_NUMBER.fullmatch(text) else text


def _unguarded(cell: str) -> str:
    """A cell without the apostrophe that `table_lines` puts before a would-be formula."""
    return re.sub(r"^'(?=[=+@-].)", "", _tidy(cell))


def _refuse_units(top: Line, codes: UInt[np.ndarray, "variables rows"], names: list[str]) -> None:
    """Refuse a row of units: a first row that shares no value with the rest, and has a word above numbers."""
    columns = []
    for column in codes:
        if (first := names[column[0]]) not in _MISSING:
            if (column[1:] == column[0]).any():
                return
            columns.append((first, {names[code] for code in np.unique(column[1:])} - _MISSING))
    for first, rest in columns:
        if rest and all(map(_NUMBER.fullmatch, rest)) and not _NUMBER.fullmatch(first):
            raise top.error(f"the row below looks like units or a second heading ({first!r}); remove it")


def _report_near_twins(labels: tuple[str, ...], alleles: tuple[tuple[str, ...], ...]) -> None:
    """Tell of categories that differ only in case: Aa and aa are two, but Red and red may be a slip."""
    for label, names in zip(labels, alleles, strict=True):
        folded = [name.casefold().rstrip(".") for name in names]
        if twins := [name for name, key in zip(names, folded, strict=True) if folded.count(key) > 1]:
            notice(f"{' and '.join(sorted(twins, key=natural_key))} count as different categories of {label}")
            return
