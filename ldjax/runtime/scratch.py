"""Private room for what is too large to keep in memory."""

from __future__ import annotations

import pickle
import subprocess
import tempfile
import threading
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int

MEMORY_BYTES = 2**24
"""What a scratch file holds before it moves to disk."""

_SWEEP = 'trap "" HUP INT TERM; read _; command -p rm -rf -- "$0"'
"""Waits for a line, or the end of its input. Schedulers and terminals signal every process of a job."""

type Index = slice | Int[np.ndarray, " rows"]


def scratch_file() -> IO[bytes]:
    """A temporary file with no name, which nobody else can open and which goes even after a kill."""
    return tempfile.SpooledTemporaryFile(MEMORY_BYTES, prefix="ldjax-")


class ScratchFolder(NamedTuple):
    """A private temporary folder."""

    path: Path
    hold: int
    """A descriptor to pass to each child that writes there, so that the folder outlasts it."""


@contextmanager
def scratch_folder() -> Iterator[ScratchFolder]:
    """A private folder, for libraries that need a name. If this process is killed, another removes it."""
    with ExitStack() as stack:
        with temporary_disk():
            path = stack.enter_context(TemporaryDirectory(prefix="ldjax-", ignore_cleanup_errors=True))
        sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEP, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        # Ctrl-C cannot stop it halfway. It needs the line if a fork of the user's script holds its input.
        stack.callback(sweeper.communicate, b"\n")
        yield ScratchFolder(Path(path), sweeper.stdin.fileno())  # type: ignore[union-attr]


def discard(file: IO[bytes]) -> None:
    """Close a temporary file, which on a full disk tries once more to write."""
    with suppress(OSError):
        file.close()


@contextmanager
def temporary_disk() -> Iterator[None]:
    """Turn a failure to write a temporary file into a message that names TMPDIR."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write a temporary file in {tempfile.tempdir or 'any folder'}: {error.strerror}; "
            "set TMPDIR to a folder with more room"
        ) from error


class ScratchBlocks[Block]:
    """Blocks of rows in a scratch file. Rows are numbered as they arrive."""

    def __init__(self) -> None:
        self._file, self._lock = scratch_file(), threading.Lock()
        self._first_row, self._offset = array("q", [0]), array("q", [0])

    def __len__(self) -> int:
        return self._first_row[-1]

    def add(self, block: Block, rows: int) -> None:
        """Append a block that holds `rows` rows."""
        data = pickle.dumps(block, protocol=5)
        with self._lock, temporary_disk():
            self._file.seek(self._offset[-1])
            self._file.write(data)
            self._file.flush()
        self._first_row.append(len(self) + rows)
        self._offset.append(self._offset[-1] + len(data))

    def fetch(self, rows: Int[np.ndarray, " rows"]) -> Iterator[tuple[Block, Index, Index]]:
        """Each block that holds some of `rows`, where those are in it, and where they are in `rows`."""
        order = np.argsort(rows, kind="stable")
        rows = rows[order].astype(np.int64)
        blocks = np.searchsorted(self._first_row, rows, "right") - 1
        for low, high in pairwise([*np.flatnonzero(np.diff(blocks, prepend=-1)).tolist(), len(rows)]):
            number = blocks[low]
            with self._lock:
                self._file.seek(self._offset[number])
                data = self._file.read(self._offset[number + 1] - self._offset[number])
            inside = rows[low:high] - self._first_row[number]
            yield pickle.loads(data), _as_slice(inside), _as_slice(order[low:high])

    def close(self) -> None:
        discard(self._file)


def _as_slice(index: Int[np.ndarray, " rows"]) -> Index:
    return slice(index[0], index[-1] + 1) if (np.diff(index) == 1).all() else index
