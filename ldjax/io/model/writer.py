"""Writing a model file, a segment at a time."""

import json
import platform
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import IO, Any

import h5py
import numpy as np

from ldjax.io.hdf5 import CACHE_BYTES, GrowingArrays, Unfailing, put
from ldjax.io.model.reader import FORMAT, FORMAT_VERSION
from ldjax.model.model import Dag, Model, Summary
from ldjax.model.segments import PER_LOCUS, axis_of_loci
from ldjax.panel import Loci
from ldjax.runtime.scratch import temporary_disk

INDEX_STEP = 1024
"""The most loci from one row of `loci/index` to the next."""


def write_model(pieces: Iterable[Model], scratch: IO[bytes]) -> Summary:
    """Fill an empty temporary file with the models of consecutive loci."""
    disk = Unfailing(scratch.fileno())
    writer = _Writer()
    # On another thread, where Ctrl-C cannot make a write fail either.
    with ThreadPoolExecutor(1) as thread:

        def step(work: Callable[..., None], *arguments: Any) -> None:
            thread.submit(work, *arguments).result()
            with temporary_disk():
                disk.check()

        try:
            step(writer.open, disk)
            for piece in pieces:
                step(writer.add, piece)
            step(writer.finish)
        finally:
            thread.submit(writer.close).result()
    return writer.summary


class _Writer:
    """Appends the models of consecutive segments to the arrays of one file."""

    _file: h5py.File = None

    def open(self, disk: Unfailing) -> None:
        self._file = h5py.File(disk, "w", libver=("v110", "v110"), rdcc_nbytes=CACHE_BYTES)
        self._arrays = GrowingArrays(self._file)
        self._index: list[tuple[int, int, int]] = []
        self.summary = Summary(0, 0, 0, 0.0)

    def add(self, piece: Model) -> None:
        if not self._index:
            self._begin(piece)
        self._add_loci(piece.loci)
        for name, dag in piece.graphs.items():
            self._add_families(name, dag)
        for name in self._per_locus:
            self._arrays.append(f"extras/{name}", np.asarray(piece.extras[name]), *PER_LOCUS[name])
        so_far, own = self.summary, piece.summary
        self.summary = so_far._replace(
            loci=so_far.loci + own.loci, edges=so_far.edges + own.edges, score=so_far.score + own.score
        )

    def finish(self) -> None:
        self._file.attrs.update(num_haplotypes=self.summary.haplotypes, score=self.summary.score)
        for name in "ids", "alleles":
            self._arrays.append(f"loci/{name}", _as_array("]"))
        ends = self.summary.loci, self._arrays.length("loci/ids"), self._arrays.length("loci/alleles")
        put(self._file, "loci/index", np.array([*self._index, ends], np.int64))
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _begin(self, first: Model) -> None:
        file = self._file
        made_with = {name: version(name) for name in ("ldjax", "jax", "numpy")}
        file.attrs.update(format=np.bytes_(FORMAT), format_version=FORMAT_VERSION)
        put(file, "settings", _as_array(_json(dict(first.settings))))
        put(file, "versions", _as_array(_json(made_with | {"python": platform.python_version()})))
        put(file, "loci/contig_names", _as_array(_json(first.loci.contig_names)))
        put(file, "loci/has_ref", first.loci.has_ref)
        file.create_group("predictors")
        for name, dag in first.graphs.items():
            put(file, f"{name}/prior_weight", dag.prior_weight)
            put(file, f"{name}/backoff", dag.backoff)
            self._arrays.append(f"{name}/cell_start", np.zeros(1, np.int64))
        extras, self._per_locus = file.create_group("extras"), []
        for name, array in first.extras.items():
            if axis_of_loci(name, np.shape(array), len(first.loci)) is None:
                put(extras, name, array)
            else:
                self._per_locus.append(name)
        self.summary = self.summary._replace(haplotypes=first.num_haplotypes)

    def _add_loci(self, loci: Loci) -> None:
        self._arrays.append("loci/contig", loci.contig)
        self._arrays.append("loci/position", loci.position.astype(np.int64, casting="same_kind"))
        starts = np.arange(0, len(loci), INDEX_STEP)
        columns = [self.summary.loci + starts]
        for name, values in ("loci/ids", loci.ids), ("loci/alleles", loci.alleles):
            # All is ASCII, so a character is a byte.
            texts = [_json(values[start : start + INDEX_STEP])[1:-1] for start in starts]
            before = self._arrays.length(name)
            columns.append(before + np.cumsum([1, *(len(text) + 1 for text in texts[:-1])]))
            self._arrays.append(name, _as_array(("," if before else "[") + ",".join(texts)))
        self._index += zip(*(column.tolist() for column in columns), strict=True)

    def _add_families(self, name: str, dag: Dag) -> None:
        before = self._arrays.length(f"{name}/cell_counts")
        self._arrays.append(f"{name}/parents", dag.parents, fill=-1)
        self._arrays.append(f"{name}/cell_start", before + dag.cell_start[1:].astype(np.int64))
        self._arrays.append(f"{name}/cell_alleles", dag.cell_alleles)
        self._arrays.append(f"{name}/cell_counts", dag.cell_counts)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item())


def _as_array(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)
