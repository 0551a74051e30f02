"""Reading a model file a segment at a time. Whatever is read is checked."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import h5py
import numpy as np

from ldjax.io.hdf5 import open_for_reading
from ldjax.io.model.checks import (
    check_graph,
    check_loci,
    check_names,
    check_places,
    check_sizes,
    check_tables,
    require,
)
from ldjax.model.model import Dag
from ldjax.model.segments import part_of_extra
from ldjax.model.stored import StoredModel
from ldjax.panel import Loci
from ldjax.runtime.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int

FORMAT = "ldjax model"
FORMAT_VERSION = 1
_PLACES_AT_ONCE = 2**10
"""Positions that are read and kept together, since a read from HDF5 is slow however little it gives."""


@contextmanager
def reading_model(source: Path | IO[bytes], name: str) -> Iterator[StoredModel]:
    """Open a model file and check its format. `name` is what messages call it."""
    with _reporting_damage(name):
        file = open_for_reading(source, name)
    with file:
        with _reporting_damage(name):
            _check_format(file, name)
            stored = _ModelFile(file, name)
        yield stored


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Turn whatever a damaged file raises into one `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is a truncated or damaged model file: {error}") from error


def _check_format(file: h5py.File, name: str) -> None:
    if file.attrs.get("format") != FORMAT.encode():
        raise InputError(f"{name} is an HDF5 file, but not an ldjax model")
    found = int(file.attrs["format_version"])
    if found != FORMAT_VERSION:
        remedy = "upgrade ldjax" if found > FORMAT_VERSION else "fit the model again"
        raise InputError(f"{name} has model format {found}, and this ldjax reads {FORMAT_VERSION}: {remedy}")
    check_sizes(file)


class _ModelFile(StoredModel):
    """An open model file, of which only the settings and the index of loci are held in memory."""

    def __init__(self, file: h5py.File, name: str):
        self._file, self._name = file, name
        self._open: dict[str, h5py.Dataset] = {}
        self._place_blocks: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.num_haplotypes, self.score = int(file.attrs["num_haplotypes"]), float(file.attrs["score"])
        require(self.num_haplotypes > 0 and np.isfinite(self.score), "haplotype count and score")
        self.settings = dict(self._json("settings"))
        self.num_predictors, self.has_population = len(file["predictors"]), "population" in file
        self.contig_names = tuple(self._json("loci/contig_names"))
        check_names(self.contig_names)
        self.has_ref = bool(self._read("loci/has_ref")) if "loci/has_ref" in file else True
        self._count = len(self._dataset("loci/position"))
        require(self._count > 0, "loci")
        for column in "loci/contig", "loci/position":
            self._require_integers(column, (self._count,), "loci")

        ends = [[0, 1, 1], [self._count, len(self._dataset("loci/ids")), len(self._dataset("loci/alleles"))]]
        self._index = self._read("loci/index") if "loci/index" in file else np.array(ends)
        require(self._index.dtype.kind == "i" and self._index[[0, -1]].tolist() == ends, "loci")
        require((np.diff(self._index, axis=0) > 0).all(), "loci")
        names: list[str] = []
        file["extras"].visit(names.append)
        self._extra_names = [name for name in names if isinstance(file["extras"][name], h5py.Dataset)]

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _places(self) -> tuple[Int[np.ndarray, " loci"], Int[np.ndarray, " loci"]]:
        return self.places(slice(None))

    contig = property(lambda self: self._places[0])  # type: ignore[assignment]
    position = property(lambda self: self._places[1])  # type: ignore[assignment]

    def place(self, locus: int) -> tuple[int, int]:
        block, row = divmod(locus, _PLACES_AT_ONCE)
        if block not in self._place_blocks:
            start = block * _PLACES_AT_ONCE
            with _reporting_damage(self._name):
                self._place_blocks[block] = self._read_places(start, start + _PLACES_AT_ONCE)
        contig, position = self._place_blocks[block]
        return contig.item(row), position.item(row)

    def places(self, span: slice) -> tuple[Int[np.ndarray, " loci"], Int[np.ndarray, " loci"]]:
        with _reporting_damage(self._name):
            return self._read_places(*self.bounds(span))

    def take_ids(self, span: slice) -> Sequence[str]:
        with _reporting_damage(self._name):
            ids = self._json_slice("ids", *self.bounds(span))
            check_names(ids)
            return ids

    def take_loci(self, span: slice) -> Loci:
        start, stop = self.bounds(span)
        with _reporting_damage(self._name):
            ids, alleles = (
                self._json_slice("ids", start, stop),
                map(tuple, self._json_slice("alleles", start, stop)),
            )
            places = self._read_places(start, stop)
            loci = Loci(self.contig_names, *places, tuple(ids), tuple(alleles), self.has_ref)
            check_loci(loci)
            return loci

    def _parents(self, graph: str, start: int, stop: int) -> Int[np.ndarray, "loci slots"]:
        name = f"{graph}/parents"
        with _reporting_damage(self._name):
            self._require_integers(name, (len(self), self._dataset(name).shape[-1]), "parents")
            parents = self._read(name, slice(start, stop))
            check_graph(parents, start, len(self))
            return parents

    def _families(self, graph: str, start: int, loci: Loci, keep_outside: bool) -> Dag:
        stop = start + len(loci)
        parents = self._parents(graph, start, stop)
        with _reporting_damage(self._name):
            total = len(self._dataset(f"{graph}/cell_counts"))
            self._require_integers(f"{graph}/cell_start", (len(self) + 1,), "tables")
            self._require_integers(f"{graph}/cell_alleles", (total, parents.shape[1] + 1), "tables")
            bounds = self._read(f"{graph}/cell_start", slice(start, stop + 1))
            low, high = bounds[[0, -1]].tolist()
            require(0 <= low <= high <= total and (start or not low), "tables")
            require(stop < len(self) or high == total, "tables")
            weight = self._read(f"{graph}/prior_weight")
            dag = Dag(
                parents,
                bounds - low,
                self._read(f"{graph}/cell_alleles", slice(low, high)),
                self._read(f"{graph}/cell_counts", slice(low, high)),
                weight if weight.ndim else weight.item(),
                self._read(f"{graph}/backoff"),
            )
            first, counts = start, loci.num_alleles
            if keep_outside:
                first = int(parents.min(where=parents >= 0, initial=start))
                before = self._json_slice("alleles", first, start)
                after = self._json_slice("alleles", stop, int(parents.max(initial=-1)) + 1)
                counts = np.concatenate([list(map(len, before)), counts, list(map(len, after))])
            check_tables(dag, start, counts, first)
            return dag

    def _extras(self, start: int, stop: int) -> dict[str, np.ndarray]:
        with _reporting_damage(self._name):
            found = {name: self._dataset(f"extras/{name}") for name in self._extra_names}
            return {
                name: np.asarray(dataset[part_of_extra(name, dataset.shape, len(self), start, stop)])
                for name, dataset in found.items()
            }

    def _read_places(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        contig, position = (self._read(name, slice(start, stop)) for name in ("loci/contig", "loci/position"))
        check_places(contig, position, len(self.contig_names))
        return contig, position

    def _json_slice(self, name: str, start: int, stop: int) -> list[Any]:
        """Some of the IDs or alleles, each one JSON list. `loci/index` says which bytes to parse."""
        if stop <= start:
            return []
        loci, offsets = self._index[:, 0], self._index[:, 1 if name == "ids" else 2]
        low, high = np.searchsorted(loci, start, "right") - 1, np.searchsorted(loci, stop)
        text = self._read(f"loci/{name}", slice(offsets[low], offsets[high] - 1)).tobytes()
        values = json.loads(b"[%b]" % text)
        require(len(values) == loci[high] - loci[low], "loci")
        return values[start - loci[low] : stop - loci[low]]

    def _require_integers(self, name: str, shape: tuple[int, ...], what: str) -> None:
        require(self._dataset(name).shape == shape and self._dataset(name).dtype.kind == "i", what)

    def _json(self, name: str) -> Any:
        return json.loads(self._read(name).tobytes())

    def _read(self, name: str, part: slice | tuple[()] = ()) -> Any:
        return np.asarray(self._dataset(name)[part])

    def _dataset(self, name: str) -> h5py.Dataset:
        """A dataset, kept open so that HDF5 keeps the chunks that were read last."""
        if name not in self._open:
            if not isinstance(dataset := self._file.get(name), h5py.Dataset):
                raise ValueError(f"it lacks {name}")
            self._open[name] = dataset
        return self._open[name]
