"""HDF5 files: opening those of other people safely, and writing arrays that grow on a disk that may fill."""

import io
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from ldjax.runtime.errors import InputError

CHUNK_BYTES = 2**16
"""The least that a query reads of an array."""
CACHE_BYTES = 2**20
"""HDF5's cache of chunks, for each array."""
_FILTERS = {"shuffle": True, "compression": "gzip", "compression_opts": 1, "fletcher32": True}
_BEST_COMPRESSION, _USUAL_COMPRESSION = 1032, 64
"""The highest ratio that gzip can reach, and a ratio that varied data stays below."""
_ALWAYS_ALLOWED, _CHUNK_OVERHEAD = 2**24, 2**12
"""Bytes that any file may expand to, and that HDF5 spends on a chunk however small it is."""


def open_for_reading(source: Path | IO[bytes], name: str, locking: bool | None = False) -> h5py.File:
    """Open a file that nobody is writing, by default without a lock: many cluster file systems have none."""
    in_use = InputError(
        f"{name} is in use: a program has it open for writing. Close it there or, if that program has"
        " crashed, run `h5clear -s` on the file"
    )
    try:
        file = h5py.File(source, "r", locking=locking, rdcc_nbytes=CACHE_BYTES)
    except OSError as error:
        # HDF5 shares a file that this process has open already, but only under the same settings.
        if locking is False and "file locking flag" in str(error):
            return open_for_reading(source, name, None)
        if "already open for write" in str(error):
            raise in_use from error
        raise
    if file.mode != "r":
        file.close()
        raise in_use
    return file


def check_contents(file: h5py.File, expected_bytes: Callable[[], int]) -> None:
    """Raise `ValueError` unless the file holds only arrays of numbers, and is large enough to hold them.

    HDF5 can point at any file on the machine, and can declare an array of any size without storing it.
    No array is read here. Up to `expected_bytes` may be compressed as far as gzip can, as constant data is.
    That function is called once the file is known to have no links.
    """
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    sizes = {}
    for name, link in links.items():
        if not isinstance(link, h5py.HardLink) or h5py.h5o.get_info((item := file[name]).id).rc > 1:
            raise ValueError(f"{name} is a link")
        if not isinstance(item, h5py.Group):
            sizes[name] = _bytes_to_read(name, item)
    stored = file.id.get_filesize()
    limit = _ALWAYS_ALLOWED + min(_BEST_COMPRESSION * stored, _USUAL_COMPRESSION * stored + expected_bytes())
    if (declared := sum(sizes.values())) > limit:
        largest = max(sizes, key=sizes.__getitem__)
        raise ValueError(f"its {stored:,} bytes declare arrays of {declared:,} bytes, above all {largest}")


def _bytes_to_read(name: str, item: h5py.HLObject) -> int:
    """The memory that reading a whole array takes. HDF5 expands whole chunks."""
    if not isinstance(item, h5py.Dataset) or item.dtype.kind not in "biuf":
        raise ValueError(f"{name} is not an array of numbers")
    if item.external or item.is_virtual:
        raise ValueError(f"{name} is stored in another file")
    if sum(code not in (h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32) for code in item.filter_ids) > 1:
        raise ValueError(f"{name} is compressed more than once")
    if (chunk := item.chunks) is None:
        return math.prod(item.shape) * item.dtype.itemsize
    count = math.prod(-(-size // step) for size, step in zip(item.shape, chunk, strict=True))
    return count * (math.prod(chunk) * item.dtype.itemsize + _CHUNK_OVERHEAD)


def put(group: h5py.Group, name: str, values: Any) -> None:
    """Store an array or a number, with a checksum."""
    array = np.asarray(values)
    if array.ndim and array.size:
        group.create_dataset(name, data=array, chunks=(min(len(array), 2**16), *array.shape[1:]), **_FILTERS)
    else:
        # Inside the object's header, whose checksum then covers it.
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_layout(h5py.h5d.COMPACT)
        group.create_dataset(name, data=array, dcpl=layout)


class GrowingArrays:
    """Compressed arrays in a file, which are written a part at a time."""

    def __init__(self, file: h5py.File):
        self._file = file
        self._open: dict[str, h5py.Dataset] = {}

    def length(self, name: str) -> int:
        return len(self._open[name]) if name in self._open else 0

    def append(self, name: str, array: np.ndarray, axis: int = 0, fill: int = 0) -> None:
        """Extend an array along `axis`. Its other axes grow to fit the longest part, padded with `fill`."""
        if name not in self._open:
            chunks = [1 if i == axis else max(size, 1) for i, size in enumerate(array.shape)]
            chunks[axis] = max(1, CHUNK_BYTES // (math.prod(chunks) * array.itemsize))
            self._open[name] = self._file.create_dataset(
                name,
                (0,) * array.ndim,
                array.dtype,
                maxshape=(None,) * array.ndim,
                chunks=tuple(chunks),
                fillvalue=fill,
                **_FILTERS,
            )
        dataset = self._open[name]
        starts = [size if i == axis else 0 for i, size in enumerate(dataset.shape)]
        stops = np.add(starts, array.shape).tolist()
        dataset.resize(np.maximum(dataset.shape, stops).tolist())
        if array.size:
            dataset[tuple(map(slice, starts, stops, strict=True))] = array.astype(
                dataset.dtype, casting="same_kind", copy=False
            )


class Unfailing(io.RawIOBase):
    """A file on which no write seems to fail, since after one that does HDF5 cannot close, or crashes.

    From the first failure on, it keeps what is written in memory. Call `check` after each step.
    """

    def __init__(self, descriptor: int):
        self._descriptor, self._at, self._size = descriptor, 0, 0
        self._error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        count = len(rest)
        while rest and self._error is None:
            try:
                rest = rest[os.pwrite(self._descriptor, rest, self._at + count - len(rest)) :]
            except OSError as error:
                # Its traceback would keep a view of memory that belongs to HDF5.
                self._error = error.with_traceback(None)
        if rest:
            self._unwritten.append((self._at + count - len(rest), bytes(rest)))
        self._at += count
        self._size = max(self._size, self._at)
        return count

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        view[:] = os.pread(self._descriptor, len(view), self._at).ljust(len(view), b"\0")
        for start, data in self._unwritten:
            low, high = max(start, self._at), min(start + len(data), self._at + len(view))
            if low < high:
                view[low - self._at : high - self._at] = data[low - start : high - start]
        self._at += len(view)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        self._size = self._at if size is None else size
        try:
            os.ftruncate(self._descriptor, self._size)
        except OSError as error:
            self._error = self._error or error
        return self._size
