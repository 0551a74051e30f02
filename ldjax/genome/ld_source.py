"""The input of the commands for pairwise LD, blocks, tags and plots: genotypes, or a model's draws."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ldjax.io.inputs import Names, Source, open_genotypes, open_model
from ldjax.ld.drawn import drawn_markers
from ldjax.ld.markers import Markers, from_genotypes, has_half_calls, wholly_phased
from ldjax.model.model import Model
from ldjax.model.stored import StoredModel
from ldjax.panel import Genotypes, Loci
from ldjax.panel.store import Store
from ldjax.panel.variants.locus_map import SCAN_LOCI
from ldjax.runtime.errors import InputError
from ldjax.runtime.windows import Sizing, Window, overlapping

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

_SIZING = Sizing(2**22, 1024, 2**15)
_MODEL_WINDOW = 2**13
_MODEL_FLANK = 1024
"""Loci that are drawn on each side of a segment, and then dropped: those near a cut lack some parents."""


@dataclass(frozen=True, eq=False)
class LdSource:
    """Genotypes, or a region of a model, read a segment at a time. Loci count from the region's first."""

    stored: Store | StoredModel
    region: slice
    ignore_phase: bool = False

    @staticmethod
    def of(stored: Store | StoredModel, region: str | None = None) -> LdSource:
        return LdSource(stored, stored.around(region))

    def __len__(self) -> int:
        return self.region.stop - self.region.start

    @property
    def is_model(self) -> bool:
        return isinstance(self.stored, StoredModel)

    def placed(self, span: slice) -> slice:
        """Turn a span of the region into a span of all the stored loci."""
        start, stop, _ = span.indices(len(self))
        return slice(self.region.start + start, self.region.start + stop)

    def loci(self, span: slice = slice(None)) -> Loci:
        return self.stored.take_loci(self.placed(span))

    def labels(self, span: slice) -> tuple[str, ...]:
        """Give names that are unique in the region. Only a long region reads the IDs outside it."""
        return self._own_labels[span] if len(self) <= SCAN_LOCI else self.stored.labels(self.placed(span))

    def places(self) -> Int[np.ndarray, "2 loci"]:
        """Give each locus's contig and position."""
        some = map(self.stored.take_loci, self.stored.spans(within=self.region))
        return np.hstack([[loci.contig, loci.position] for loci in some])

    def genotypes(self, span: slice = slice(None)) -> Genotypes:
        assert isinstance(self.stored, Store)
        some = self.stored.take(span)
        if self.ignore_phase:
            return replace(some, phased=np.broadcast_to(False, some.phased.shape), phase_sets=None)
        return some

    def called(self, span: slice) -> tuple[Genotypes, Bool[np.ndarray, " people"] | None]:
        """Give the arguments of `from_genotypes`, such that a pair's counts do not depend on `span`."""
        some = self.genotypes(span)
        return some, self._wholly_phased if len(some.loci) < len(self) and has_half_calls(some) else None

    def model(self, span: slice = slice(None), whole: bool = False) -> tuple[Model, slice]:
        """Fetch the model of a segment and its flanks, and say where the segment lies in it.

        It has only the observed frequencies that describe the population, unless it is to be `whole`.
        """
        assert isinstance(self.stored, StoredModel)
        own = self.placed(span)
        wide = self.stored.around(own, _MODEL_FLANK)
        model = replace((self.stored if whole else self.stored.observed()).take(wide), extras={})
        return model, slice(own.start - wide.start, own.stop - wide.start)

    def graph(self) -> Model:
        """Fetch the model's best graph among the region's loci."""
        assert isinstance(self.stored, StoredModel)
        return self.stored.take(self.region, predictors=0)

    def markers(self, span: slice, seed: int) -> Markers:
        """Pack a segment's genotypes, or haplotypes drawn from the model, for counting pairs."""
        if not self.is_model:
            return from_genotypes(*self.called(span))
        model, own = self.model(span)
        return drawn_markers(model, np.arange(own.start, own.stop), seed)

    def window_size(self, asked: int | None = None) -> int:
        if isinstance(self.stored, StoredModel):
            return asked or _MODEL_WINDOW
        return asked or _SIZING.loci(self.stored.num_people)

    def windows(
        self, size: int | None, behind: float | None = None, ahead: float | None = None
    ) -> list[Window]:
        """Cut windows of `size` loci, with flanks of so many base pairs `behind` and `ahead`."""

        def past(locus: int, bases: float, beyond: int) -> int:
            contig, position = self.stored.place(self.region.start + locus)
            found = self.stored.first_from(contig, position + int(np.clip(bases, -(2**53), 2**53)) + beyond)
            return min(max(found - self.region.start, 0), len(self))

        def cut(length: int) -> list[Window]:
            windows = []
            for _, start, stop, _ in overlapping(len(self), length, 0):
                low = start if behind is None else past(start, -behind, 0)
                high = stop if ahead is None else past(stop - 1, ahead, 1)
                windows.append(Window(low, start, stop, high))
            return windows

        windows = cut(self.window_size(size))
        # On a dense map the default grows, so that most of the work is not on flanks.
        flanks = sum(w.start - w.low + w.high - w.stop for w in windows) // len(windows)
        return cut(flanks) if size is None and not self.is_model and flanks > self.window_size() else windows

    @cached_property
    def _own_labels(self) -> tuple[str, ...]:
        return self.loci().labels

    @cached_property
    def _wholly_phased(self) -> Bool[np.ndarray, " people"]:
        spans = self.stored.spans(self.window_size())
        return np.all([wholly_phased(self.genotypes(span)) for span in spans], axis=0)


@contextmanager
def open_input(
    data: Source | Model, region: str | None, samples: Names | None, maf: float, ignore_phase: bool
) -> Iterator[LdSource]:
    """Open genotypes or a model, whichever `data` is."""
    if isinstance(data, Model) or _is_model_file(data):
        if samples is not None or maf or ignore_phase:
            raise InputError("samples, maf and ignore_phase apply to genotypes, not to a model")
        with open_model(data) as stored:  # type: ignore[arg-type]
            yield LdSource.of(stored, region)
    else:
        with open_genotypes(data, region=region, samples=samples, maf=maf) as store:
            yield LdSource(store, store.around(None), ignore_phase)


def max_bp(max_kb: float) -> float:
    """Check the `max_kb` option, and convert it to base pairs."""
    if not isinstance(max_kb, Real) or not max_kb > 0:
        raise InputError(f"max_kb must be a positive number, not {max_kb!r}")
    return round(1000 * float(max_kb), 6)


def _is_model_file(data: object) -> bool:
    import h5py

    return isinstance(data, str | os.PathLike) and os.path.isfile(data) and h5py.is_hdf5(Path(data))  # noqa: PTH113
