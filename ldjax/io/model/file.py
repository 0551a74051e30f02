"""Saving, opening and loading model files."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice

import h5py

from ldjax.io.model.reader import reading_model
from ldjax.io.model.writer import write_model
from ldjax.io.output import PathLike, check_output, replacing
from ldjax.io.source import input_file
from ldjax.model.model import Model
from ldjax.model.segments import joined
from ldjax.model.stored import LazyModel, StoredModel
from ldjax.runtime.errors import InputError
from ldjax.runtime.scratch import discard, temporary_disk


def save_model(model: Model, path: PathLike) -> None:
    """Write a model to an HDF5 file, which `load_model` and the commands read.

    Args:
        model: A fitted or loaded model.
        path: Where to write. A file already there stays as it is until the new one is complete.

    Raises:
        InputError: If the file cannot be written.

    Examples:
        >>> model = ldjax.load_model("model.h5")
        >>> ldjax.save_model(model, "copy.h5")
    """
    write_pieces([model], path)


def write_pieces(pieces: Iterable[Model], output: PathLike | None) -> Model:
    """Join models of consecutive loci, whose parents are indices into the whole, and write the result.

    It is built in a nameless temporary file. So a killed run leaves nothing behind, `output` may be a
    pipe, and the model that is returned can load its arrays later, whatever becomes of `output`.
    """
    if output is None:
        return joined(list(pieces))
    check_output(output)
    remaining = iter(pieces)
    head = list(islice(remaining, 2))
    with ExitStack() as stack:
        with temporary_disk():
            scratch = tempfile.TemporaryFile(prefix="ldjax-")  # noqa: SIM115
        stack.callback(discard, scratch)
        summary = write_model(chain(head, remaining), scratch)
        with replacing(output) as aside, aside.open("ab") as stream:
            shutil.copyfileobj(scratch, stream, 2**20)
        if len(head) == 1:
            return head[0]
        model = LazyModel.of(partial(reading_model, scratch, str(output)), summary, head[0].settings)
        weakref.finalize(model, stack.pop_all().close)
        return model


@contextmanager
def open_model_file(path: PathLike) -> Iterator[StoredModel]:
    """Open a model file, from which any segment can then be read."""
    with input_file(path) as source:
        if not h5py.is_hdf5(source.path):
            raise InputError(f"{source.name} is not an ldjax model; `ldjax fit` makes one")
        with reading_model(source.path, source.name) as stored:
            yield stored


def load_model(path: PathLike) -> Model:
    """Read a whole model file into memory, and check that it is consistent.

    Functions that take a model also take its path, and then read only the loci that they need.

    Args:
        path: A file written by `save_model` or `ldjax fit`.

    Returns:
        The model, with its loci, graphs, counts and the settings that it was fitted with.

    Raises:
        InputError: If the file is absent, damaged, not a model, or in a newer format.

    Examples:
        >>> model = ldjax.load_model("model.h5")
        >>> len(model.loci) == len(model.best.parents)
        True
    """
    with open_model_file(path) as stored:
        return stored.take(slice(None))
