"""Text files of fields, as programs, Windows and spreadsheets save them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO

from isal import igzip

from ldjax.errors import InputError
from ldjax.io.source import InputFile

_QUOTED = re.compile(r'(?<![^\s,;])"([^"]*)"(?![^\s,;])')
NOT_UTF8 = 'is not UTF-8 text; from a spreadsheet, save it as "CSV UTF-8"'


class Line(NamedTuple):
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
    opener = igzip.open if file.is_gzip() else open
    try:
        with file.reading(), opener(file.path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InputError(f"{file.name} {NOT_UTF8}") from error


def read_lines(file: InputFile, comment: str = "#") -> Iterator[Line]:
    """The lines that hold fields, parted by white space and without the quotes of a spreadsheet."""
    separator = None
    with open_text(file) as stream:
        for number, text in enumerate(stream, 1):
            if "\0" in text:
                raise InputError(f"{file.name} has a NUL character on line {number:,}, so it {NOT_UTF8}")
            if '"' in text:
                text = _QUOTED.sub(r"\1", text)
            text = text.strip().rstrip(",; \t")
            if not text or text.startswith(comment):
                continue
            if separator is None:
                first = re.search(r"[\s,;]", text)
                separator = first[0] if first and first[0] in ",;" and "\t" not in text else ""
            yield Line(file, number, text.replace(separator, "\t") if separator else text)
    if separator is None:
        raise InputError(f"{file.name} holds no data")


def read_rows(file: InputFile, widths: tuple[int, ...], layout: str) -> Iterator[tuple[Line, list[str]]]:
    """Lines of equally many fields, which `layout` names."""
    for line in read_lines(file):
        fields = line.text.split()
        if len(fields) not in widths:
            raise line.error(f"expected {layout}, but found {len(fields)} columns")
        widths = (len(fields),)
        yield line, fields


def parse_position(text: str, line: Line) -> int:
    if text.isdecimal() and len(text) < 19:
        return int(text)
    # R writes 1e+05 only where that is exact. A spreadsheet's 2.35E+08 has lost digits.
    if re.fullmatch(r"-?\d{1,15}(\.\d+)?(e\+?(0?\d|1[0-2]))?", text) and float(text).is_integer():
        return int(min(float(text), 2**62))
    raise line.error(f"the position {text[:30]!r} is not a whole number of bases, written out in full")
