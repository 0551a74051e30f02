"""The HDF5 model file, which docs/model-file.md describes."""

import dataclasses
import io
import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import h5py
import numpy as np

from ldjax.errors import InputError
from ldjax.io.model_checks import check_model
from ldjax.io.output import PathLike, replacing
from ldjax.io.source import input_file
from ldjax.model.model import Dag, Model
from ldjax.model.stretch_arrays import joined
from ldjax.panel import Loci

FORMAT = "ldjax model"
FORMAT_VERSION = 1


def save_model(model: Model, path: PathLike) -> None:
    """Write the model. A file already at `path` stays as it is until the new one is complete."""
    # Built in memory, because HDF5 recovers badly from a full disk and cannot write to a pipe.
    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        made_with = {name: version(name) for name in ("ldjax", "jax", "numpy")}
        file.attrs.update(format=np.bytes_(FORMAT), format_version=FORMAT_VERSION)
        file.attrs.update(num_haplotypes=model.num_haplotypes, score=model.score)
        _put_json(file, "settings", dict(model.settings))
        _put_json(file, "versions", made_with | {"python": platform.python_version()})
        loci = file.create_group("loci")
        for name in "contig", "position", "has_ref":
            _put(loci, name, getattr(model.loci, name))
        for name in "contig_names", "ids", "alleles":
            _put_json(loci, name, getattr(model.loci, name))
        _put_dag(file.create_group("best"), model.best)
        predictors = file.create_group("predictors")
        for index, dag in enumerate(model.predictors):
            _put_dag(predictors.create_group(str(index)), dag)
        extras = file.create_group("extras")
        for name, array in model.extras.items():
            _put(extras, name, array)
    with replacing(path) as aside, aside.open("ab") as stream:
        stream.write(image.getbuffer())


def write_pieces(pieces: Iterable[Model], output: PathLike | None) -> Model:
    """Join models of consecutive loci, whose parents are indices into the whole, and write the result."""
    model = joined(list(pieces))
    if output is not None:
        save_model(model, output)
    return model


def load_model(path: PathLike) -> Model:
    """Read a model, and check that it is whole and consistent."""
    with input_file(path) as source:
        if not h5py.is_hdf5(source.path):
            raise InputError(f"{source.name} is not an ldjax model; `ldjax fit` makes one")
        try:
            # The file is never changed in place, and many cluster file systems cannot lock.
            with h5py.File(source.path, "r", locking=False) as file:
                _check_format(file, source.name)
                model = _get_model(file)
            check_model(model)
        except InputError:
            raise
        except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{source.name} is a truncated or damaged model file: {error}") from error
    return model


def _check_format(file: h5py.File, name: str) -> None:
    if file.attrs.get("format") != FORMAT.encode():
        raise InputError(f"{name} is an HDF5 file, but not an ldjax model")
    found = int(file.attrs["format_version"])
    if found != FORMAT_VERSION:
        remedy = "upgrade ldjax" if found > FORMAT_VERSION else "fit the model again"
        raise InputError(f"{name} has model format {found}, and this ldjax reads {FORMAT_VERSION}: {remedy}")


def _get_model(file: h5py.File) -> Model:
    # A model comes from other people, and HDF5 can point at any file on this machine.
    if link := file.visititems_links(lambda name, link: None if isinstance(link, h5py.HardLink) else name):
        raise ValueError(f"{link} is a link")
    group = file["loci"]
    loci = Loci(
        tuple(_get_json(group, "contig_names")),
        _get(group, "contig"),
        _get(group, "position"),
        tuple(_get_json(group, "ids")),
        tuple(map(tuple, _get_json(group, "alleles"))),
        bool(_get(group, "has_ref")) if "has_ref" in group else True,
    )
    names: list[str] = []
    extras = file["extras"]
    extras.visit(names.append)
    return Model(
        loci=loci,
        num_haplotypes=int(file.attrs["num_haplotypes"]),
        best=_get_dag(file["best"]),
        score=float(file.attrs["score"]),
        settings=dict(_get_json(file, "settings")),
        predictors=tuple(_get_dag(file[f"predictors/{i}"]) for i in range(len(file["predictors"]))),
        extras={name: _get(extras, name) for name in names if isinstance(extras[name], h5py.Dataset)},
    )


def _put_dag(group: h5py.Group, dag: Dag) -> None:
    for field in dataclasses.fields(dag):
        _put(group, field.name, getattr(dag, field.name))


def _get_dag(group: h5py.Group) -> Dag:
    arrays = {field.name: _get(group, field.name) for field in dataclasses.fields(Dag)}
    return Dag(**{name: array if array.ndim else array.item() for name, array in arrays.items()})


def _put(group: h5py.Group, name: str, values: Any) -> None:
    array = np.asarray(values)
    if array.ndim and array.size:
        filters = {"shuffle": True, "compression": "gzip", "compression_opts": 1, "fletcher32": True}
        group.create_dataset(name, data=array, chunks=(min(len(array), 2**16), *array.shape[1:]), **filters)
    else:
        # Inside the object's header, whose checksum then covers it.
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_layout(h5py.h5d.COMPACT)
        group.create_dataset(name, data=array, dcpl=layout)


def _get(group: h5py.Group, name: str) -> Any:
    if name not in group:
        raise ValueError(f"it lacks {name}")
    dataset = group[name]
    if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biuf":
        raise ValueError(f"{name} is not an array of numbers")
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"{name} is stored in another file")
    return np.asarray(dataset[()])


def _put_json(group: h5py.Group, name: str, value: object) -> None:
    text = json.dumps(value, separators=(",", ":"), default=lambda number: number.item())
    _put(group, name, np.frombuffer(text.encode(), np.uint8))


def _get_json(group: h5py.Group, name: str) -> Any:
    return json.loads(_get(group, name).tobytes())
