"""Finished windows, kept until their run succeeds.

An entry is named for the run's output and the window's key, and holds a checksum and a pickle. Loading a
pickle can run code, so only the user's own private files are read.
"""

import hashlib
import os
import pickle
import re
import secrets
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from threading import Lock
from typing import Any

from ldjax.io.file_locks import RunLock
from ldjax.io.output import PathLike, is_stream, name_tag, writing
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice

_ENTRY = re.compile(r"ldjax-(?P<run>[0-9a-f]{12})-(?P<key>[0-9a-f]{64})\.window")
_SUM = hashlib.sha256().digest_size
_MADE = "ldjax-made-this-folder"


def open_checkpoints(output: PathLike | None, folder: PathLike | None) -> Checkpoints | None:
    """A run's checkpoints: in `folder`, or else beside the output. None if that is no file."""
    target = None if output is None or is_stream(Path(output)) else Path(output).resolve()
    if folder is not None:
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise InputError(f"checkpoint must name a folder, not {folder!r}")
        if target in (Path(folder).resolve(), *Path(folder).resolve().parents):
            raise InputError(f"cannot keep checkpoints in {folder}: it is the output")
        # Runs that share a folder each clear away only what was meant for their own output.
        return Checkpoints(Path(folder), name_tag(target) if target else secrets.token_hex(6), named=True)
    if target is None:
        return None
    name = target.name if len(os.fsencode(target.name)) <= 240 else name_tag(target.name)
    return Checkpoints(target.with_name(f"{name}.checkpoint"), name_tag(target.name), named=False)


class Checkpoints:
    """A folder of finished windows. It is made when the first is saved, or at once if the user named it."""

    def __init__(self, folder: Path, run: str, named: bool):
        self.folder, self._run, self._named = folder.absolute(), run, named
        self._lock, self._open = Lock(), True
        self._file_lock: RunLock | None = None
        self._found: dict[str, Path] = {}
        self._resumed: set[str] = set()
        self._damaged: set[str] = set()
        self._saved: set[str] = set()
        self._was_there = os.path.lexists(folder)
        if named or self._was_there:
            self._enter()
            self._found = {entry["key"]: self.folder / entry[0] for entry in self._entries()}
        if self._found:
            notice(f"found {_windows(len(self._found))} in {self.folder}; any that match will be used")

    def load(self, key: str) -> Any | None:
        """The result saved under `key`, or None if there is none or it is damaged."""
        if key not in self._found:
            return None
        with suppress(OSError), open(self._found[key], "rb", opener=_not_through_links) as file:
            if _why_untrusted(os.fstat(file.fileno())) is None and file.read(_SUM) == _checksum(key, file):
                file.seek(_SUM)
                value = pickle.load(file)
                self._resumed.add(key)
                return value
        self._damaged.add(key)
        return None

    def save(self, key: str, value: Any) -> None:
        """Save a window's result. It is not synced: if a crash tears it, its checksum has it done again."""
        entry = self.folder / f"ldjax-{self._run}-{key}.window"
        with self._lock, writing(entry):
            if self._open and self._file_lock is None:
                self._enter()
            if not self._open:
                return
            descriptor, aside = tempfile.mkstemp(".part", f"ldjax-{self._run}-", self.folder)
            try:
                with os.fdopen(descriptor, "r+b") as file:
                    file.seek(_SUM)
                    pickle.dump(value, file, 5)
                    checksum = _checksum(key, file)
                    file.seek(0)
                    file.write(checksum)
                Path(aside).replace(entry)
                self._saved.add(key)
            finally:
                Path(aside).unlink(missing_ok=True)

    def keep(self) -> str | None:
        """End a run that failed. Gives a message about the windows that it leaves, if any."""
        self._leave(lambda: None)
        if count := len(self._saved | self._resumed):
            return f"kept {_windows(count)} in {self.folder}, from which the same command will go on"
        return None

    def remove(self) -> None:
        """End a run that succeeded, and delete its windows."""
        if self._resumed:
            notice(f"resumed {_windows(len(self._resumed))} from {self.folder}")
        if self._damaged:
            notice(f"{_windows(len(self._damaged))} could not be read back, and had to be done again")
        if others := len(self._found.keys() - self._resumed - self._damaged):
            notice(f"did not use {_windows(others)} from other data, settings, devices or versions")
        self._leave(self._clear)

    def _enter(self) -> None:
        """Make the folder, check that it is private, and take this run's lock."""
        try:
            for last in False, False, True:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                if fault := _why_untrusted(self.folder.lstat()) or _why_untrusted(self.folder.stat()):
                    self._refuse(fault)
                    return
                try:
                    self._file_lock = RunLock(self.folder / f"ldjax-{self._run}.lock", self._clear_unfinished)
                    if self._named and not self._was_there:
                        (self.folder / _MADE).touch(0o600)
                    return
                except FileNotFoundError:  # Another run ended just now, and removed the empty folder.
                    if last:
                        raise
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"cannot keep checkpoints in {self.folder}: {reason}") from error

    def _refuse(self, fault: str) -> None:
        if not self._was_there:
            with suppress(OSError):
                self.folder.rmdir()
        if self._named or self._was_there:
            raise InputError(f"cannot keep checkpoints in {self.folder}: {fault}; name another folder")
        # A file system that has no owners or modes should not stop a run that asked for no checkpoints.
        notice(
            f"not keeping checkpoints in {self.folder}, because {fault}; --checkpoint names another folder"
        )
        self._open = False

    def _leave(self, if_alone: Callable[[], None]) -> None:
        with self._lock, suppress(OSError):
            self._open = False
            if self._file_lock:
                self._file_lock.release(if_alone)
                # A folder that the user made stays.
                if not self._named or [path.name for path in self.folder.iterdir()] == [_MADE]:
                    (self.folder / _MADE).unlink(missing_ok=True)
                    self.folder.rmdir()

    def _entries(self) -> list[re.Match[str]]:
        return [entry for path in self.folder.iterdir() if (entry := _ENTRY.fullmatch(path.name))]

    def _clear(self) -> None:
        for entry in self._entries():
            if entry["run"] == self._run or entry["key"] in self._resumed or entry["key"] in self._damaged:
                (self.folder / entry[0]).unlink(missing_ok=True)
        self._clear_unfinished()

    def _clear_unfinished(self) -> None:
        for path in self.folder.glob(f"ldjax-{self._run}-*.part"):
            path.unlink(missing_ok=True)


def _why_untrusted(status: os.stat_result) -> str | None:
    """Why a file or folder cannot be trusted, if it cannot."""
    if status.st_uid != os.geteuid():
        return "another user owns it"
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not stat.S_ISLNK(status.st_mode):
        return "other users can write to it"
    return None


def _checksum(key: str, file: BufferedIOBase) -> bytes:
    file.seek(_SUM)
    return hashlib.file_digest(file, lambda: hashlib.sha256(key.encode())).digest()


def _not_through_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _windows(count: int) -> str:
    return f"{count:,} finished window{'' if count == 1 else 's'}"
