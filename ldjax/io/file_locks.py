"""Locks that tell the files that a killed run left behind from those of a run that is still going."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


class RunLock:
    """A shared lock on an empty file, which the kernel lifts however the process ends.

    `if_alone` is called when no other run holds it. Where files cannot be locked, as on some cluster file
    systems, each run takes itself for the only one.
    """

    def __init__(self, path: Path, if_alone: Callable[[], None]):
        self._path = path
        while True:
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            if self._is_alone():
                if_alone()
            with suppress(OSError):
                fcntl.flock(self._file, fcntl.LOCK_SH)
            # The last run to leave removes the file, perhaps just after it was opened here.
            if self._is_in_place():
                return
            os.close(self._file)

    def release(self, if_alone: Callable[[], None] = lambda: None) -> None:
        """Unlock, and if no other run holds the lock, call `if_alone` and remove the file."""
        try:
            with suppress(OSError):
                fcntl.flock(self._file, fcntl.LOCK_UN)
            if self._is_alone():
                if_alone()
                self._path.unlink(missing_ok=True)
        finally:
            os.close(self._file)

    def _is_alone(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            pass
        return self._is_in_place()

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._file), self._path.stat())
        except FileNotFoundError:
            return False
