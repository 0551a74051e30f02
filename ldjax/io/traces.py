"""The HDF5 file of a study's traces, which docs/mixing.md describes."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ldjax.diagnostics.convergence import COUNTS, Sites
from ldjax.diagnostics.edge_counts import EdgeCounts
from ldjax.io.hdf5 import check_contents, open_for_reading
from ldjax.io.output import writing
from ldjax.runtime.errors import InputError

FORMAT = "ldjax traces"
FORMAT_VERSION = 1
BUFFER = 2**14
"""Values of one kind that are held before they are written."""


class TraceFile:
    """An open traces file: for each sampler, the values recorded at each draw and its edge counts."""

    def __init__(self, file: h5py.File):
        self._file = file
        self._waiting: dict[str, list[Mapping[str, Any]]] = {}

    def describe(self, sites: Sites, study: Mapping[str, Any]) -> None:
        """Store the format, the loci and the study's settings."""
        self._file.attrs.update(format=np.bytes_(FORMAT), format_version=FORMAT_VERSION)
        for name, value in ("study", study), ("labels", sites.labels):
            self._file.attrs[name] = json.dumps(value, default=lambda number: number.item())
        self._file.create_dataset("position", data=sites.position, compression="gzip")

    @property
    def study(self) -> dict[str, Any]:
        return json.loads(self._file.attrs["study"])

    @property
    def sites(self) -> Sites:
        return Sites(tuple(json.loads(self._file.attrs["labels"])), self._file["position"][()])

    def append(self, sampler: str, draw: Mapping[str, Any]) -> None:
        waiting = self._waiting.setdefault(sampler, [])
        waiting.append(draw)
        if len(waiting) * len(draw["score"]) >= BUFFER:
            self._flush(sampler)

    def finish(self, sampler: str, edges: EdgeCounts) -> None:
        self._flush(sampler)
        group = self._file.create_group(f"{sampler}/edges")
        group.attrs["graphs"] = edges.graphs
        for name, array in ("loci", edges.edges), ("counts", edges.counts):
            group.create_dataset(name, data=array, compression="gzip")

    def extend(self, sampler: str, name: str, rows: np.ndarray) -> None:
        """Add draws to one array of a trace."""
        group, shape = self._file.require_group(f"{sampler}/trace"), rows.shape[1:]
        if name not in group:
            chunks = min(max(BUFFER // rows[0].size, 1), 1024), *shape
            group.create_dataset(
                name,
                (0, *shape),
                rows.dtype,
                maxshape=(None, *shape),
                chunks=chunks,
                shuffle=True,
                compression=1,
            )
        array = group[name]
        array.resize(len(array) + len(rows), axis=0)
        array[-len(rows) :] = rows

    def trace(self, sampler: str) -> Mapping[str, Any]:
        """Arrays with a row for each draw, which stay in the file until they are read."""
        return self._file[sampler]["trace"]

    def edges(self, sampler: str) -> EdgeCounts:
        group = self._file[sampler]["edges"]
        return EdgeCounts(group["loci"][()], group["counts"][()], int(group.attrs["graphs"]))

    def expected_bytes(self) -> int:
        """What the study's draws and edges take at 8 bytes a number. `ValueError` if its arrays disagree."""
        numbers = 0
        for sampler in self.study["settings"]["samplers"]:
            trace, edges = self.trace(sampler), self._file[sampler]["edges"]
            draws, chains = trace["score"].shape
            shapes = {trace[name].shape for name in COUNTS} | {(len(trace["seconds"]), chains)}
            if shapes != {(draws, chains)} or edges["counts"].shape[1:] != edges["loci"].shape[:1]:
                raise ValueError(f"the arrays of {sampler} differ in length")
            numbers += chains * (draws * len(trace) + len(edges["loci"]))
        return 8 * numbers

    def _flush(self, sampler: str) -> None:
        if draws := self._waiting.pop(sampler, None):
            for name in draws[0]:
                self.extend(sampler, name, np.stack([draw[name] for draw in draws]))


@contextmanager
def create_traces(path: Path) -> Iterator[TraceFile]:
    # Many cluster file systems cannot lock, and nobody else knows this file yet.
    # With a cache of chunks, HDF5 would meet a full disk inside a destructor, lose the error and crash.
    with writing(path):
        file = h5py.File(path, "w", locking=False, rdcc_nbytes=0)
        try:
            yield TraceFile(file)
            file.close()
        finally:
            with suppress(OSError, RuntimeError):
                file.close()


@contextmanager
def open_traces(path: Path) -> Iterator[TraceFile]:
    """Open a traces file for reading, once it is known to be able to hold the arrays that it declares."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(open_for_reading(path, str(path)))
            found = file.attrs.get("format"), file.attrs.get("format_version")
            if found != (FORMAT.encode(), FORMAT_VERSION):
                raise InputError(f"{path} does not hold ldjax traces of format {FORMAT_VERSION}")
            traces = TraceFile(file)
            check_contents(file, traces.expected_bytes)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{path} is missing or damaged; `ldjax mixing` writes it") from error
        except (LookupError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{path} is a damaged traces file: {error}") from error
        yield traces
