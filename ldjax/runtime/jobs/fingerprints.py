"""Digests of content, which are the same in every process and for a value that was pickled and read back."""

import dataclasses
import hashlib
import pickle
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np


def fingerprint(value: Any) -> str:
    """A digest of a value's content, however it lies in memory and whatever has been cached on it."""
    digest = hashlib.sha256()
    pickler = _Content(SimpleNamespace(write=digest.update), 5)
    pickler.fast = True  # No memo, which would tell one object used twice from two equal ones.
    pickler.dump(value)
    return digest.hexdigest()


@cache
def source_fingerprint() -> str:
    """A digest of ldjax's own code, since an install from git can change under one version number."""
    package = Path(__file__).parents[2]
    return fingerprint([path.read_text("utf-8") for path in sorted(package.rglob("*.py"))])


class _Content(pickle.Pickler):
    """A pickler that writes sets, dataclasses and arrays by their content alone."""

    def persistent_id(self, value: Any) -> Any:
        """What stands for a value whose pickle says more than its content."""
        if isinstance(value, str | int | tuple | type):
            return None
        if isinstance(value, set | frozenset):
            return "set", sorted(map(fingerprint, value))
        if dataclasses.is_dataclass(value):
            kind = type(value)
            names = {field.name for field in dataclasses.fields(value)} | {
                name
                for name in list(getattr(value, "__dict__", ()))
                if not isinstance(getattr(kind, name, None), cached_property)
            }
            return kind, [(name, getattr(value, name)) for name in sorted(names)]
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            if array.dtype.kind in "OT":
                return "objects", array.shape, array.tolist()
            content = hashlib.sha256(array.ravel().view(np.uint8).data).digest()
            return "array", str(array.dtype), array.shape, content
        return None
