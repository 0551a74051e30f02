"""Input files, checked to be regular and not empty. A pipe is first copied to a temporary file."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from isal import igzip, isal_zlib

from ldjax.io.bgzf import END_MARKER, is_bgzf
from ldjax.io.filesets import beside, split_name
from ldjax.io.output import PathLike
from ldjax.runtime.errors import InputError
from ldjax.runtime.scratch import scratch_folder, temporary_disk


@dataclass(frozen=True)
class InputFile:
    """A regular file that is not empty, and what to call it in messages."""

    path: Path
    """An absolute path, so that htslib cannot take it for a URL."""
    name: str

    def ends(self, size: int) -> tuple[bytes, bytes]:
        """The first and the last `size` bytes."""
        with self.path.open("rb") as stream:
            head = stream.read(size)
            stream.seek(-len(head), os.SEEK_END)
            return head, stream.read()

    def is_gzip(self) -> bool:
        """Whether the file is gzip. BGZF cut between blocks, which gzip takes for whole, is an error."""
        head, tail = self.ends(len(END_MARKER))
        if is_bgzf(head) and tail != END_MARKER:
            raise InputError(f"{self.name} is truncated: it lacks the BGZF end marker")
        return head.startswith(END_MARKER[:2])

    def start(self, size: int) -> bytes:
        """The first `size` bytes, uncompressed."""
        with self.reading(), (igzip.open if self.is_gzip() else open)(self.path, "rb") as stream:
            return stream.read(size)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a failure to read or decompress into an error that names the file."""
        try:
            yield
        except (OSError, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
            raise InputError(f"{self.name} is truncated or damaged: {error}") from error

    def companion(self, *suffixes: str) -> InputFile:
        """The file of the same stem with the earliest of `suffixes`."""
        if (found := beside(self.path, *suffixes)) is None:
            wanted = " or ".join(split_name(self.path)[0] + suffix for suffix in suffixes)
            raise InputError(f"{self.name} needs {wanted} beside it")
        with input_file(Path(self.name).with_name(found.name)) as file:
            return file


@contextmanager
def input_file(path: PathLike) -> Iterator[InputFile]:
    """Check `path`. A pipe, or `-` for standard input, is copied to a private temporary file first."""
    name, source = os.fspath(path), Path(path).absolute()
    try:
        opened = nullcontext(sys.stdin.buffer) if name == "-" else source.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    with opened as stream:
        if name != "-" and source.is_file():
            yield _not_empty(InputFile(source, name))
            return
        with scratch_folder() as folder:
            copy = folder.path / "piped"
            with temporary_disk(), copy.open("wb") as sink:
                # `read` would not heed a signal until it had filled its buffer.
                while part := stream.read1(2**20):  # type: ignore[union-attr]
                    sink.write(part)
                    sink.flush()
            yield _not_empty(InputFile(copy, "standard input" if name == "-" else name))


def _not_empty(file: InputFile) -> InputFile:
    if not file.path.stat().st_size:
        raise InputError(f"{file.name} is empty")
    return file
