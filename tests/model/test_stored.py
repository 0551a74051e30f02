"""Models that are written piece by piece and read by the stretch."""

import gc
import io
import json
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ldjax
from ldjax import InputError, Model, load_model, save_model
from ldjax.io.hdf5 import Unfailing
from ldjax.io.inputs import open_model
from ldjax.io.model.file import write_pieces
from ldjax.io.model.reader import reading_model
from ldjax.model.model import Dag
from ldjax.model.stored import StoredModel
from ldjax.model.tables import count_tables
from ldjax.panel import Loci, Panel

with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)
SEEDS = st.integers(0, 10**6)


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr("ldjax.io.model.writer.INDEX_STEP", 3)
    monkeypatch.setattr("ldjax.io.hdf5.CHUNK_BYTES", 64)
    monkeypatch.setattr("ldjax.panel.variants.locus_map.SCAN_LOCI", 4)


def random_model(seed, count=21, graph="network"):
    """With the panel that it was counted from. Parents lie on both sides, and later loci have more."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, count)
    loci = replace(
        Loci.numbered(sizes.tolist(), np.cumsum(rng.integers(0, 30, count))),
        ids=tuple(rng.choice([".", 'é",', "]", *(f"rs{v}" for v in range(count))], count).tolist()),
    )
    panel = Panel(loci, rng.integers(0, sizes[:, None], (count, 12)).astype(np.int8))

    def dag(weight):
        parents, rank = np.full((count, 3), -1, np.int32), rng.permutation(count)
        for v in range(count):
            near = [u for u in rng.permutation(count) if rank[u] < rank[v] and abs(u - v) < 9][
                : min(v // 3, 3)
            ]
            parents[v, : len(near)] = near
        return count_tables(panel, parents[:, : (parents >= 0).sum(axis=1).max()], weight)

    best = dag(1.0)
    extras = {"intervals": rng.random((count, 2)), "network/dags": best.parents[None], "other": np.arange(3)}
    return Model(loci, 12, best, -8.0 * count, {"graph": graph}, (dag(2.5),), extras), panel


def pieces_of(model, size):
    """Each with no more slots than it needs, and its share of the score."""

    def narrow(dag):
        slots = (dag.parents >= 0).sum(axis=1).max()
        return replace(dag, parents=dag.parents[:, :slots], cell_alleles=dag.cell_alleles[:, : slots + 1])

    stored = StoredModel.of(model)
    for span in stored.spans(size):
        piece = stored.take(span, keep_outside=True)
        best, predictors = narrow(piece.best), tuple(map(narrow, piece.predictors))
        extras = piece.extras | {"network/dags": best.parents[None]}
        yield replace(piece, best=best, predictors=predictors, extras=extras, score=-8.0 * len(piece.loci))


def same(found, expected):
    np.testing.assert_equal(asdict(found), asdict(expected))


@with_fixtures
@given(SEEDS, st.sampled_from([2, 5, 21]))
def test_pieces_join_to_the_whole(tiny, tmp_path, seed, size):
    model, _ = random_model(seed)
    same(write_pieces(pieces_of(model, size), None), model)
    assert write_pieces(pieces_of(model, size), tmp_path / "m.h5").summary == model.summary
    same(load_model(tmp_path / "m.h5"), model)
    with h5py.File(tmp_path / "m.h5") as file:
        assert json.loads(file["loci/ids"][()].tobytes()) == list(model.loci.ids)


@with_fixtures
@given(SEEDS, st.integers(0, 20), st.integers(1, 21), st.booleans())
def test_a_stretch_is_what_counting_its_loci_alone_gives(tiny, tmp_path, seed, start, length, indexed):
    model, panel = random_model(seed)
    write_pieces(pieces_of(model, 5), tmp_path / "m.h5")
    if not indexed:
        with h5py.File(tmp_path / "m.h5", "r+") as file:
            del file["loci/index"]
    span = slice(start, start + length)
    with open_model(tmp_path / "m.h5") as stored:
        found = stored.take(span)
        same(stored.take(span, keep_outside=True), StoredModel.of(model).take(span, keep_outside=True))
        assert stored.take(span, predictors=0).predictors == ()
        np.testing.assert_equal(
            stored.parents(span), [model.best.parents[span], model.ensemble[0].parents[span]]
        )
    same(found.loci, model.loci.take(span))
    assert np.array_equal(found.extras["intervals"], model.extras["intervals"][span])
    for dag, whole in (found.best, model.best), (found.ensemble[0], model.ensemble[0]):
        parents = np.full_like(whole.parents[span], -1)
        for v, row in enumerate(whole.parents[span]):
            inside = [u - start for u in row if start <= u < start + length]
            parents[v, : len(inside)] = inside
        same(dag, count_tables(panel.take(span), parents, whole.prior_weight))


@with_fixtures
@given(SEEDS, st.sampled_from(["network", "decomposable"]))
def test_info_and_edges_do_not_depend_on_the_scan(tiny, tmp_path, seed, graph):
    model, _ = random_model(seed, graph=graph)
    model = replace(model, loci=replace(model.loci, ids=tuple(name.strip('",') for name in model.loci.ids)))
    edges = model.best.edges if graph == "network" else np.sort(model.best.edges, axis=1)
    at, labels = model.loci.position, model.loci.labels
    ldjax.export(model, tmp_path / "edges")
    assert (tmp_path / "edges").read_text().splitlines()[1:] == [
        "\t".join(map(str, [u, v, 1, at[u], at[v], labels[u], labels[v]])) for u, v in sorted(edges.tolist())
    ]
    lengths = [abs(at[u] - at[v]) for u, v in edges]
    expected = {
        "edges": len(edges),
        "isolated_loci": 21 - len(set(edges.ravel())),
        "most_parents": model.best.parents.shape[1],
        "median_edge_bp": int(np.median(lengths)),
        "longest_edge_bp": max(lengths),
    }
    assert expected.items() <= ldjax.info(model).items()


def test_a_model_that_loads_late_outlives_its_file(tmp_path):
    model, path = random_model(0)[0], tmp_path / "m.h5"
    gc.collect()
    descriptors = len(list(Path("/dev/fd").iterdir()))
    lazy = write_pieces(pieces_of(model, 5), path)
    path.write_bytes(b"written over in place")
    path.unlink()
    assert (lazy.summary, ldjax.info(lazy)) == (model.summary, ldjax.info(model))
    assert not {"loci", "best", "_whole"} & set(vars(lazy))
    same(pickle.loads(pickle.dumps(lazy)), model)
    with open_model(changed := replace(lazy, predictors=(), score=1.0)) as stored:
        assert (stored.num_predictors, changed.summary.score) == (0, 1.0)
    del lazy
    assert len(list(Path("/dev/fd").iterdir())) == descriptors


def chain_model(count):
    """Each locus has the one before as its parent."""
    rng = np.random.default_rng(0)
    loci = Loci.numbered([2] * count, np.cumsum(rng.integers(1, 200, count)))
    loci = replace(loci, ids=tuple(f"rs{n}" for n in rng.permutation(count)))
    cells = np.tile(np.int8([[0, 0], [1, 0]]), (count, 1))
    counts = rng.integers(1, 999, 2 * count).astype(np.int32)
    dag = Dag(np.arange(-1, count - 1, dtype=np.int32)[:, None], 2 * np.arange(count + 1), cells, counts)
    return Model(loci, 999, dag, -1.0, {"graph": "decomposable"}, (dag,))


class Counting(io.BytesIO):
    count = 0

    def readinto(self, buffer):
        self.count += len(buffer)
        return super().readinto(buffer)


def test_a_region_costs_about_as_much_of_a_long_model_as_of_a_short_one(monkeypatch, tmp_path):
    monkeypatch.setattr("ldjax.io.hdf5.CHUNK_BYTES", 2**13)
    read = []
    for count in 8_000, 128_000:
        model = chain_model(count)
        save_model(model, tmp_path / "m.h5")
        low, high = model.loci.position[[5000, 5049]]
        with reading_model(file := Counting((tmp_path / "m.h5").read_bytes()), "m.h5") as stored:
            found = stored.take(stored.around(f"1:{low}-{high}", 10))
            read.append(file.count)
            assert found.loci.ids == model.loci.ids[4990:5060]
            assert stored.find([model.loci.ids[-7], f"1:{low}"]).tolist() == [count - 7, 5000]
    assert read[1] < min(2 * read[0], len(file.getvalue()) / 10)


@pytest.mark.parametrize(
    ("name", "where", "value"),
    [
        ("best/parents", (10, 0), 11),
        ("best/parents", (10, 0), 30),
        ("best/cell_start", 11, 3),
        ("best/cell_start", 12, 99),
        ("best/cell_alleles", (20, 1), 2),
        ("predictors/0/cell_counts", 21, 0),
        ("loci/position", 11, 0),
        ("loci/contig", 11, 1),
        ("loci/index", (3, 0), 10),
        ("loci/index", (3, 1), 60),
    ],
)
def test_damage_within_a_stretch_is_refused(tiny, tmp_path, name, where, value):
    save_model(chain_model(30), tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5", "r+") as file:
        file[name][where] = value
    with open_model(tmp_path / "m.h5") as stored:
        assert len(stored.take(slice(20, 25)).loci) == 5
        with pytest.raises(InputError, match="damaged"):
            stored.take(slice(10, 12), keep_outside=True)


def test_a_model_goes_through_a_pipe(tmp_path):
    model, pipe = random_model(0)[0], tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=write_pieces, args=[pieces_of(model, 5), pipe], daemon=True).start()
    same(load_model(pipe), model)


def test_a_failure_among_the_pieces_leaves_the_old_file(tmp_path):
    def pieces():
        yield from pieces_of(random_model(0)[0], 5)
        raise KeyboardInterrupt

    (path := tmp_path / "m.h5").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_pieces(pieces(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_disk_that_fills_at_any_point_gives_one_error_and_loses_nothing(tmp_path):
    code = """if True:
        import os, pickle, resource, sys, ldjax.io.hdf5
        ldjax.io.hdf5.CHUNK_BYTES, ldjax.io.hdf5.CACHE_BYTES = 64, 0
        from ldjax.io.model.file import write_pieces
        pieces = pickle.load(sys.stdin.buffer)
        write_pieces(pieces, sys.argv[2])
        size = os.path.getsize(sys.argv[2])
        os.remove(sys.argv[2])
        for room in [*range(10, size, size // 6), size - 1]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
            try:
                write_pieces(pieces, sys.argv[1])
            except ldjax.InputError as error:
                print(error)
    """
    pieces, path = list(pieces_of(random_model(0)[0], 7)), tmp_path / "m.h5"
    path.write_bytes(old := b"old")
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, path, tmp_path / "trial"],
        input=pickle.dumps(pieces),
        capture_output=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"set TMPDIR") == done.stdout.count(b"\n") >= 7
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_output_is_named():
    with pytest.raises(InputError, match="/dev/full"):
        save_model(random_model(0)[0], "/dev/full")


def test_what_could_not_be_written_can_still_be_read_back(tmp_path):
    (tmp_path / "file").write_bytes(b"abcdef")
    with (tmp_path / "file").open("rb") as read_only:
        disk = Unfailing(read_only.fileno())
        for at, data in (4, b"XYZ"), (5, b"-"):
            disk.seek(at)
            assert disk.write(data) == len(data)
        disk.seek(2)
        assert disk.read(6) == b"cdX-Z\0"
        with pytest.raises(OSError):
            disk.check()
