"""Writing results so that a failed run loses nothing."""

import csv
import errno
import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from ldjax.io.file_locks import RunLock
from ldjax.io.filesets import members
from ldjax.runtime.errors import InputError

PathLike = str | os.PathLike[str]

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_MEANT: dict[PathLike, PathLike] = {}
"""For each file that is being written aside, the path that the user gave."""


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
        if not is_stream(target):
            with _beside(target.resolve()):
                pass
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def with_endings(prefix: PathLike, *endings: str) -> list[str]:
    """The paths of an output that has several files, from their common prefix."""
    if os.fspath(prefix) == "-" or is_stream(Path(prefix)):
        raise InputError(f"cannot write {len(endings)} files to {prefix}; give a prefix for their names")
    if not os.path.basename(prefix).strip("."):  # noqa: PTH119
        raise InputError(
            f"{os.fspath(prefix)!r} names a folder; give a prefix, such as {Path(prefix, 'out')}"
        )
    return [f"{prefix}{ending}" for ending in endings]


def check_outputs(paths: Iterable[PathLike | None], *inputs: object) -> None:
    for path in paths:
        check_output(path, *inputs)


@contextmanager
def making_folder(folder: Path) -> Iterator[None]:
    """Make the folder, and take away again what was made if it stays empty."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        with suppress(OSError):
            for path in new:
                path.rmdir()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` if the block ends without an error.

    The file is empty or is a stream, so open it to append: standard output may go to a file with `>>`.
    """
    if is_stream(Path(path)) or path in _MEANT:
        with writing(path):
            yield Path(path)
        return
    check_output(path)
    target = Path(path).resolve()
    with writing(path), _beside(target) as aside:
        if target.exists():
            shutil.copymode(target, aside)
        _MEANT[aside] = path
        try:
            yield aside
        finally:
            del _MEANT[aside]
        with aside.open("rb+") as written:
            os.fsync(written.fileno())
        aside.replace(target)


@contextmanager
def writing(name: PathLike) -> Iterator[None]:
    """Turn a full disk or quota into one error that says what was being written."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if number := _no_room(error):
            raise InputError(f"cannot write {_MEANT.get(name, name)}: {os.strerror(number)}") from error
        raise


def is_out_of_room(error: BaseException | None) -> bool:
    """Whether an error, or one that caused it, is a full disk or quota."""
    return error is not None and (bool(_no_room(error)) or is_out_of_room(error.__cause__))


def _no_room(error: BaseException) -> int | None:
    # HDF5 gives the system's reason only in the midst of its own message.
    told = re.search(r"errno = (\d+)", str(error))
    number = int(told[1]) if told else getattr(error, "errno", None)
    return number if number in _NO_ROOM else None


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
        with writing("standard output"):
            yield sys.stdout
    else:
        with replacing(path) as aside, aside.open("a", encoding="utf-8", newline="") as stream:
            yield stream


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe or device, such as /dev/stdout. A rename would destroy it."""
    return path.is_fifo() or path.is_char_device() or path.match("/dev/std*") or path.match("/dev/fd/*")


def _same_file(source: PathLike, target: Path) -> bool:
    try:
        read = [Path("/dev/stdin")] if source == "-" else members(Path(source))
        return target.is_file() and any(file.exists() and target.samefile(file) for file in read)
    except OSError, ValueError:
        return False


def name_tag(name: PathLike) -> str:
    """A short hash of a name, with which to name the temporary files that belong to it."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    """A new, empty file in the target's folder. What a killed run left of the same target is cleared."""
    stem = f".ldjax-{name_tag(f'{os.geteuid()}/{target.name}')}"

    def clear() -> None:
        with suppress(OSError):
            for leftover in target.parent.glob(f"{stem}-*"):
                leftover.unlink()

    with ExitStack() as stack:
        stack.callback(RunLock(target.with_name(f"{stem}.lock"), clear).release, clear)
        # The suffix stays, because libraries choose a format by it.
        aside = target.with_name(f"{stem}-{secrets.token_hex(6)}{target.suffix}")
        stack.callback(aside.unlink, missing_ok=True)
        aside.touch(exist_ok=False)
        yield aside
