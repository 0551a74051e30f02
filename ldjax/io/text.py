"""Text files of fields, as programs, Windows and spreadsheets save them."""

import re
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import NamedTuple, TextIO

from isal import igzip

from ldjax.io.source import InputFile
from ldjax.runtime.errors import InputError

_QUOTED = re.compile(r'(?<![^\s,;])"([^"]*)"(?![^\s,;])')
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
NOT_UTF8 = 'is not UTF-8 text; from a spreadsheet, save it as "CSV UTF-8"'


class Line(NamedTuple):
    """A line of a file, and its number for messages."""

    file: InputFile
    number: int
    text: str

    def error(self, what: str) -> InputError:
        return InputError(f"{self.file.name}, line {self.number:,}: {what}")

    def split(self, leading: int, layout: str) -> tuple[list[str], str]:
        """The first fields, which `layout` names, and the rest of the line."""
        fields = self.text.split(None, leading)
        if len(fields) < leading:
            raise self.error(f"expected {layout}, but found {len(fields)} columns; is the file truncated?")
        return fields[:leading], "".join(fields[leading:])


@contextmanager
def open_text(file: InputFile) -> Iterator[TextIO]:
    """Open UTF-8 text that is plain, gzip or Zstandard."""
    opener = igzip.open if file.is_gzip() else zstd.open if file.ends(4)[0] == _ZSTD_MAGIC else open
    try:
        with file.reading(), opener(file.path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InputError(f"{file.name} {NOT_UTF8}") from error
    except zstd.ZstdError as error:
        raise InputError(f"{file.name} is truncated or damaged: {error}") from error


def read_names(file: InputFile) -> list[str]:
    """The lines of a list of samples or SNPs, without blank ones and a spreadsheet's quotes."""
    with open_text(file) as stream:
        return [name for line in stream if (name := _QUOTED.sub(r"\1", line).strip())]


def read_lines(file: InputFile, headings: tuple[str, ...] = ()) -> Iterator[Line]:
    """The lines that hold fields, parted by white space and without the quotes of a spreadsheet.

    A line that starts with # is a comment, unless it starts with one of `headings`.
    """
    separator = None
    with open_text(file) as stream:
        for number, text in enumerate(stream, 1):
            if "\0" in text:
                raise InputError(f"{file.name} has a NUL character on line {number:,}, so it {NOT_UTF8}")
            if '"' in text:
                text = _QUOTED.sub(r"\1", text)
            text = text.strip().rstrip(",; \t")
            if not text or (text[0] == "#" and not text.upper().startswith(headings)):
                continue
            if separator is None:
                separator = _separator(text)
            yield Line(file, number, text.replace(separator, "\t") if separator else text)
    if separator is None:
        raise InputError(f"{file.name} holds no data")


def _separator(text: str) -> str:
    """The comma or semicolon that parts the fields of a line, if white space does not."""
    first = re.search(r"[\s,;]", text)
    if first is None or first[0] not in ",;" or "\t" in text:
        return ""
    # A comma in the first ID leaves white space the commoner.
    return first[0] if text.count(first[0]) >= len(text.split()) - 1 else ""


def as_rows(lines: Iterable[Line], fewest: int, layout: str) -> Iterator[tuple[Line, list[str]]]:
    """Lines of equally many fields, of which `layout` names the first `fewest` or more.

    PLINK ignores surplus fields. In one line alone, they more likely come from a space in a name.
    """
    width = None
    for line in lines:
        fields = line.text.split()
        if len(fields) != width:
            fields = re.split(r"\s#", line.text)[0].split() if "#" in line.text else fields
            if len(fields) < fewest:
                raise line.error(f"expected {layout}, but found {len(fields)} columns")
            if len(fields) != (width := width or len(fields)):
                raise line.error(
                    f"found {len(fields)} columns after lines of {width}; does a field hold a space?"
                )
        yield line, fields


def position_in(fields: list[str], column: int, line: Line) -> int:
    """The position in one of the `fields`. One written with spaces, as in `1 234 567`, is an error."""
    spaced = " ".join(fields[column : column + 2])
    if len(fields[column]) <= 3 and re.fullmatch(r"\d+ \d{3}", spaced) and spaced in line.text:
        raise line.error(f"is the position {' '.join(fields[column : column + 3])}? Write it without spaces")
    return parse_position(fields[column], line)


def parse_position(text: str, line: Line) -> int:
    if text.isdecimal() and len(text) < 19:
        return int(text)
    # R writes 1e+05 only where that is exact. A spreadsheet's 2.35E+08 has lost digits.
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d+)?(e\+?(0?\d|1[0-2]))?", text) and float(text).is_integer():
        return int(min(float(text), 2**62))
    raise line.error(f"the position {text[:30]!r} is not a whole number of bases, written out in full")
