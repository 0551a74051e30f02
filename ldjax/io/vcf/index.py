"""Where to start reading for a region, by a tabix or CSI index (the tabix and CSIv1 specifications).

An indexed file is sorted, so a region is one run of records. Only its start is taken from the index, as a
virtual offset: that of a BGZF block in the file times 2**16, plus an offset among the block's contents.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from isal import igzip, isal_zlib

if TYPE_CHECKING:
    from jaxtyping import Int

_TABIX_SHIFT, _TABIX_DEPTH = 14, 5


class Index:
    """The contigs that have records, and the offsets of places on them."""

    def __init__(self, data: bytes, numbered: Mapping[int, str]):
        """`numbered` holds the contigs of a BCF, whose index does not name them."""
        self._csi = data.startswith(b"CSI\1")
        if self._csi:
            self._shift, self._depth, length = struct.unpack_from("<3I", data, 4)
            names, at = data[44 : 16 + length], 20 + length
            (count,) = struct.unpack_from("<I", data, at - 4)
        else:
            self._shift, self._depth = _TABIX_SHIFT, _TABIX_DEPTH
            count, length = struct.unpack_from("<I24xI", data, 4)
            names, at = data[36 : 36 + length], 36 + length
        if not (self._csi or data.startswith(b"TBI\1")) or self._shift + 3 * self._depth > 60:
            raise ValueError("not an index")
        numbered = dict(enumerate(names.decode(errors="replace").split("\0"))) if names else numbered
        self._words = np.frombuffer(data, "<u4", (len(data) - at) // 4, at).astype(np.int64)
        self.contigs: dict[str, tuple[Int[np.ndarray, " bins"], range]] = {}
        """For each, where among the words its bins are, and the entries of tabix's linear index."""
        words, at, count_at = self._words.data, 0, 3 if self._csi else 1
        for number in range(count):
            bins, at = [], at + 1
            for _ in range(words[at - 1]):
                bins.append(at)
                at += count_at + 1 + 4 * words[at + count_at]
            linear = range(0) if self._csi else range(at + 1, at := at + 1 + 2 * words[at], 2)
            if bins:
                self.contigs[numbered[number]] = np.array(bins), linear
        if at > len(words):
            raise ValueError("the index is truncated")

    def offset(self, contig: str, position: int) -> int:
        """The virtual offset of a record of `contig` that no record reaching `position` comes before."""
        bins, linear = self.contigs[contig]
        first_of_level = (8 ** np.arange(self._depth + 2) - 1) // 7
        # One bin past the last level holds statistics.
        bins = bins[self._words[bins] < first_of_level[-1]]
        first_record = self._offsets(bins + (4 if self._csi else 2)).min()
        if self._csi:
            numbers = self._words[bins]
            level = np.searchsorted(first_of_level, numbers, "right") - 1
            starts = (numbers - first_of_level[level]) << self._shift + 3 * (self._depth - level)
            offsets = self._offsets(bins + 1)
        else:
            starts = np.arange(len(linear)) << self._shift
            offsets = self._offsets(np.arange(linear.start, linear.stop, 2))
        # The first bin's entry may pass over a record at position 0.
        return int(offsets.max(where=(starts > 0) & (starts < position), initial=first_record))

    def _offsets(self, at: Int[np.ndarray, " entries"]) -> Int[np.ndarray, " entries"]:
        return self._words[at] | self._words[at + 1] << 32


def read_index(path: Path, numbered: Mapping[int, str]) -> Index | None:
    """The index beside a file, unless it is damaged or older than the file: reading all is safe."""
    found = [index for suffix in (".csi", ".tbi") if (index := Path(f"{path}{suffix}")).is_file()]
    if not found or any(index.stat().st_mtime < int(path.stat().st_mtime) for index in found):
        return None
    try:
        with igzip.open(found[0], "rb") as stream:
            return Index(stream.read(), numbered)
    except OSError, EOFError, isal_zlib.error, struct.error, LookupError, ValueError:  # type: ignore[misc]
        return None
