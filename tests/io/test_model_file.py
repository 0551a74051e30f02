import dataclasses
import os
import shutil
import stat
import threading
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import ldjax
from ldjax import InputError, Model, load_model, save_model
from ldjax.diagnostics.convergence import COUNTS, Sites
from ldjax.diagnostics.edge_counts import EdgeCounts
from ldjax.io.inputs import read_data
from ldjax.io.model.file import open_model_file
from ldjax.io.output import check_output, replacing, write_text
from ldjax.io.traces import create_traces, open_traces
from ldjax.model.tables import count_tables
from ldjax.panel import Loci, Panel


@pytest.fixture
def model(write_vcf):
    records = "1 5 =cmd() A C GT 0|1 1|1", '1 7 é"$< A C,<DEL> GT 0|2 1|1', "1 9 . G . GT 0|0 0|0"
    panel = read_data(write_vcf(*records))
    best = count_tables(panel, np.int32([[1], [-1], [-1]]))
    other = count_tables(panel, np.int32([[-1], [0], [-1]]), 2.5)
    extras = {"network/strength": np.array([1.5]), "none": np.zeros((0, 2))}
    return Model(panel.loci, 4, best, -12.25, {"graph": "decomposable"}, (other, best), extras=extras)


@pytest.fixture
def saved(model, tmp_path):
    save_model(model, tmp_path / "model.h5")
    return tmp_path / "model.h5"


def test_a_model_comes_back_as_it_was(model, saved):
    np.testing.assert_equal(dataclasses.asdict(load_model(saved)), dataclasses.asdict(model))


def test_info_and_edges(cli, saved):
    found = ldjax.info(saved)
    assert [found[key] for key in ("score", "loci", "haplotypes", "edges")] == [-12.25, 3, 4, 1]
    assert cli("export", saved, "--format", "edges").out.splitlines() == [
        "from\tto\tcontig\tfrom_position\tto_position\tfrom_id\tto_id",
        '0\t1\t1\t5\t7\t\'=cmd()\t"é""$<"',
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("best/parents", [[7], [-1], [-1]]),
        ("best/parents", [[1], [0], [-1]]),
        ("best/parents", [1, 2, 3]),
        ("best/cell_start", [0, 9, 2, 3]),
        ("best/cell_counts", [1]),
        ("best/prior_weight", 0.0),
        ("best/prior_weight", "one"),
        ("predictors/1/cell_alleles", np.full((7, 2), 3, np.int8)),
        ("loci/position", [9, 7, 5]),
        ("loci/ids", np.frombuffer(b"[1,2,3]", np.uint8)),
        ("loci", h5py.ExternalLink("elsewhere.h5", "loci")),
    ],
)
def test_an_inconsistent_model_is_refused(saved, name, value):
    shutil.copy(saved, saved.with_name("elsewhere.h5"))
    with h5py.File(saved, "r+") as file:
        del file[name]
        file[name] = value
    with pytest.raises(InputError, match="damaged"):
        load_model(saved)


def arrays_in(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return [name for name in names if isinstance(file[name], h5py.Dataset)]


def inflate(file, name, kind):
    """Replace an array by one that takes far more memory than disk."""
    del file[name]
    if kind == "unwritten":
        file.create_dataset(name, (2**32,), np.uint8, chunks=(2**16,))
    elif kind == "tiny chunks":
        file.create_dataset(name, (2**20,), np.uint8, chunks=(1,))
    elif kind == "huge chunk":
        file.create_dataset(name, (1,), np.uint8, chunks=(2**31,), maxshape=(None,), compression="gzip")
    else:
        array = file.create_dataset(name, (2**27,), np.uint8, chunks=(2**22,), compression="gzip")
        zeros = zlib.compress(bytes(2**22), 1)
        for start in range(0, len(array), 2**22):
            array.id.write_direct_chunk((start,), zeros)


@pytest.mark.parametrize("kind", ["unwritten", "tiny chunks", "huge chunk", "compressed"])
def test_no_array_may_be_larger_than_the_file_can_hold(saved, kind):
    whole = saved.read_bytes()
    for name in arrays_in(saved)[:: 1 if kind == "unwritten" else 5]:
        saved.write_bytes(whole)
        with h5py.File(saved, "r+") as file:
            inflate(file, name, kind)
        with pytest.raises(InputError, match=f"damaged.* declare arrays .* {name}$"):
            load_model(saved)


@pytest.mark.parametrize("name", ["position", "a/trace/score", "a/trace/legal", "a/trace/temperature"])
def test_traces_get_the_same_check(tmp_path, name):
    path = tmp_path / "traces.h5"
    with create_traces(path) as traces:
        traces.describe(Sites(("x",), np.array([1])), {"settings": {"samplers": ["a"]}})
        traces.append("a", dict.fromkeys(["score", *COUNTS], np.zeros(2)) | {"seconds": 1, "temperature": 1})
        traces.finish("a", EdgeCounts.empty(2))
    with open_traces(path) as traces:
        assert traces.trace("a")["score"].shape == (1, 2)
    with h5py.File(path, "r+") as file:
        inflate(file, name, "compressed")
    with pytest.raises(InputError, match="damaged traces file"), open_traces(path):
        pass


def test_a_model_that_compresses_very_well_opens(tmp_path):
    count = 100_000
    panel = Panel(Loci.evenly_spaced([2] * count), np.zeros((count, 2), np.int8))
    dag = count_tables(panel, np.full((count, 7), -1))
    save_model(Model(panel.loci, 2, dag, 0.0, {}, (dag,) * 9), tmp_path / "model.h5")
    with open_model_file(tmp_path / "model.h5") as stored:
        assert len(stored) == count


def test_a_model_may_be_open_elsewhere_for_reading_but_not_for_writing(saved):
    with h5py.File(saved):
        assert len(load_model(saved).loci) == 3
    with h5py.File(saved, "r+"):
        # The copy has the flag of an open file, which is all that another process sees.
        for path in saved, shutil.copy(saved, saved.with_name("copy.h5")):
            with pytest.raises(InputError, match="in use"):
                load_model(path)


def test_damage_is_noticed_or_harmless(model, saved):
    whole = saved.read_bytes()
    saved.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="truncated"):
        load_model(saved)
    for at in np.random.default_rng(0).integers(len(whole), size=40):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            loaded = load_model(saved)
        except InputError:
            continue
        np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(model))


def test_other_files_and_versions_are_named_as_such(saved, write_vcf):
    with pytest.raises(InputError, match="not an ldjax model"):
        load_model(write_vcf("1 5 . A C GT 0|1"))
    with h5py.File(saved, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="upgrade ldjax"):
        load_model(saved)
    h5py.File(saved, "w").close()
    with pytest.raises(InputError, match="HDF5 file, but not an ldjax model"):
        load_model(saved)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as aside:
        aside.write_text("new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_replacing_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_text(link, ["new"])
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new\n", 0o600)
    with pytest.raises(InputError, match="an input"):
        check_output(link, path)


def test_a_pipe_is_written_in_place(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=write_text, args=[pipe, ["line"]], daemon=True).start()
    assert (pipe.read_text(), pipe.is_fifo()) == ("line\n", True)


def test_a_file_of_format_1_still_opens(examples):
    """Never write this file again: it stands for those that users hold. Its data is the bundled example's."""
    model = load_model(Path(__file__).parents[1] / "data" / "format1.h5")
    assert (len(model.loci), len(model.best.edges), len(model.predictors)) == (25, 33, 3)
    assert model.score == pytest.approx(-1299.564847)
    held_out = ldjax.score(model, examples / "eur1k_test.vcf.gz")
    assert held_out.mean_log_likelihood == pytest.approx(-1.935634, abs=1e-5)
