"""Files that released versions saved. Never write them again: they stand for those that users hold."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import ldjax

DATA = Path(__file__).parents[1] / "data"


def test_traces_of_format_1_open_whole(tmp_path):
    """Two chains of two samplers, on the first six SNPs of the bundled example."""
    shutil.copy(DATA / "traces1.h5", tmp_path / "traces.h5")
    study = ldjax.pool_mixing([tmp_path], tmp_path / "again")
    found = study.summary["samplers"]
    assert found["decomposable-paper"]["best_score"] == pytest.approx(-733.8049005)
    assert found["decomposable-paper"]["disputed_edges"] == 6
    assert found["constrained-ldjax"]["exact_gap"] == pytest.approx(5.64919033)
    with h5py.File(DATA / "traces1.h5") as old, h5py.File(tmp_path / "again" / "traces.h5") as new:
        for sampler in found:
            for name, trace in old[f"{sampler}/trace"].items():
                np.testing.assert_array_equal(new[f"{sampler}/trace/{name}"], trace)
