"""Writing results so that a failed run loses nothing."""

import csv
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ldjax.errors import InputError
from ldjax.io.filesets import members

PathLike = str | os.PathLike[str]


def check_output(path: PathLike | None, *inputs: object) -> None:
    """Refuse a path that cannot be written or that is one of the inputs. Call it before the work."""
    if path is None:
        return
    target = Path(path)
    try:
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise InputError(f"cannot write {path}: it names a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        for source in inputs:
            if isinstance(source, str | os.PathLike) and _same_file(source, target):
                raise InputError(f"cannot write {path}: it is an input of this run")
        if not _is_stream(target):
            _create_beside(target.resolve()).unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` if the block ends without an error.

    The file is empty or is a stream, so open it to append: standard output may go to a file with `>>`.
    """
    if _is_stream(Path(path)):
        yield Path(path)
        return
    check_output(path)
    target = Path(path).resolve()
    aside = _create_beside(target)
    try:
        if target.exists():
            shutil.copymode(target, aside)
        yield aside
        with aside.open("rb+") as written:
            os.fsync(written.fileno())
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)


def write_text(path: PathLike | None, lines: Iterable[str]) -> None:
    """Write lines, given without their line ends, to `path` or else to standard output."""
    with _open_text(path) as stream:
        stream.writelines(f"{line}\n" for line in lines)


def write_table(path: PathLike | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a tab-separated table to `path` or else to standard output."""
    write_text(path, table_lines(header, rows))


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = "\t"
) -> Iterator[str]:
    """A table's lines. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(_Echo(), delimiter=delimiter)
    yield writer.writerow(map(_as_text, header))
    for row in rows:
        yield writer.writerow(map(_as_text, row))


class _Echo:
    """A file whose `write` hands the line back, which makes a csv writer return it."""

    def write(self, line: str) -> str:
        return line.removesuffix("\r\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or len(cell) < 2 or cell[0] not in "=+-@\t\r":
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell


@contextmanager
def _open_text(path: PathLike | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
    else:
        with replacing(path) as aside, aside.open("a", encoding="utf-8", newline="") as stream:
            yield stream


def _is_stream(path: Path) -> bool:
    """Pipes and devices, such as /dev/stdout, are written in place: a rename would destroy them."""
    return path.is_fifo() or path.is_char_device() or path.match("/dev/std*") or path.match("/dev/fd/*")


def _same_file(source: PathLike, target: Path) -> bool:
    try:
        read = [Path("/dev/stdin")] if source == "-" else members(Path(source))
        return target.is_file() and any(file.exists() and target.samefile(file) for file in read)
    except (OSError, ValueError):
        return False


def _create_beside(target: Path) -> Path:
    # The suffix stays, because libraries choose a format by it.
    aside = target.with_name(f".ldjax-{secrets.token_hex(6)}{target.suffix}")
    aside.touch(exist_ok=False)
    return aside
