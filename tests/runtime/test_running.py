"""Windows, the runner, fingerprints and the choice of device."""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ldjax
from ldjax.runtime import devices
from ldjax.runtime.devices import host, placement, selection
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs import runner as runner_module
from ldjax.runtime.jobs import worker_pool
from ldjax.runtime.jobs.fingerprints import fingerprint, source_fingerprint
from ldjax.runtime.jobs.runner import Runner
from ldjax.runtime.notices import notice
from ldjax.runtime.windows import overlapping
from ldjax.tasks.running import running


@given(st.integers(0, 200), st.integers(1, 50), st.integers(0, 20))
def test_cores_tile_the_loci(count, size, margin):
    windows, loci = overlapping(count, size, margin), list(range(count))
    assert [locus for window in windows for locus in loci[window.span][window.core]] == loci
    assert len(windows) == -(-count // size)
    for low, start, stop, high in windows:
        assert count // len(windows) <= stop - start <= size
        assert (low, high) == (max(start - margin, 0), min(stop + margin, count))


class Gauge:
    """Work that notes how much of it runs at once."""

    def __init__(self):
        self.running, self.most = set(), 0

    def __call__(self, number):
        self.running.add(threading.get_ident())
        time.sleep(0.002 * (3 - number % 3))
        self.most = max(self.most, len(self.running))
        self.running.remove(threading.get_ident())
        return number + 1


@pytest.mark.parametrize(("cores", "memory", "most"), [(1, 0, 1), (4, 0, 4), (4, 300, 2), (4, 10**6, 1)])
def test_chained_maps_share_the_cores_and_the_memory(monkeypatch, cores, memory, most):
    monkeypatch.setattr(runner_module, "cores", lambda: cores)
    monkeypatch.setattr(worker_pool, "host_memory", lambda: 1000)
    work, taken, shares = Gauge(), [], []
    with closing(Runner(lambda stage, done: shares.append(done))) as runner:
        results = (taken.append(number) or number for number in range(40))
        for stage in "abc":
            results = runner.map(work, zip(results), stage=stage, count=40, memory=memory)
        assert next(results) == 3
        assert len(taken) <= 3 * 2 * most
        assert list(results) == list(range(4, 43))
    assert min(most, 2) <= work.most <= most
    assert shares.count(1) == 3


def test_one_job_runs_in_place_and_reports_progress():
    def work(progress):
        progress("inside", 0.5)
        return threading.get_ident()

    seen = []
    runner = Runner(lambda *told: seen.append(told))
    assert list(runner.map(work, [()], stage="", count=1)) == [threading.get_ident()]
    assert seen == [("inside", 0.5)]


def test_a_failure_stops_the_other_jobs(monkeypatch):
    monkeypatch.setattr(runner_module, "cores", lambda: 2)
    began, ended = threading.Event(), threading.Event()

    def work(fails):
        if fails:
            began.wait(30)
            raise InputError("bad window")
        began.set()
        try:
            devices.spread(time.sleep, [0.01] * 10**5)
        finally:
            ended.set()

    with pytest.raises(InputError, match="bad window"), running() as runner:
        list(runner.map(work, [(True,), (False,)], stage="", count=2))
    assert ended.wait(30)


def test_notices_and_the_device_are_said_once(caplog):
    with running(), running() as runner:
        list(runner.map(devices.spread, [(notice, "ab"), (notice, "b")], stage="", count=2))
    assert sorted(caplog.messages) == ["a", "b", "device: CPU"]


def test_threads_keep_the_width_of_numbers():
    with jax.enable_x64():
        assert devices.spread(jax.dtypes.canonicalize_dtype, [np.int64]) == [np.int64]
    assert devices.spread(jax.dtypes.canonicalize_dtype, [np.int64]) == [np.int32]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "device must be one of auto, cpu, gpu"),
        ({"workers": 0}, "workers must be a whole number"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"scheduler": ""}, "must be an address"),
        ({"checkpoint": True}, "must name a folder"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message), running(**options):
        pass


@pytest.mark.skipif(selection.may_have_gpu(), reason="JAX may find a GPU here")
def test_neither_naming_the_device_nor_refusing_a_gpu_imports_jax():
    code = """if True:
        import sys
        from ldjax.cli.app import run
        from ldjax.tasks.running import running
        with running(device="cpu") as runner:
            print(*runner.map(abs, [(-1,), (-2,)], stage="", count=2))
        print(run(["fit", "unread.vcf", "-o", "/dev/null", "--device", "gpu"]), "jax" in sys.modules)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["1 2", "1 False"]
    named, refused = done.stderr.splitlines()
    assert named == "device: CPU" and "a GPU was asked for" in refused


def test_a_gpu_is_named_only_if_it_was_used_and_its_memory_is_shared(monkeypatch):
    figures = {"num_allocs": 5, "bytes_limit": 1000, "bytes_in_use": 100}
    gpu = SimpleNamespace(platform="gpu", device_kind="Stand-in", memory_stats=lambda: figures)
    monkeypatch.setattr(selection, "may_have_gpu", lambda: True)
    monkeypatch.setattr(selection, "chosen", lambda: (gpu, gpu))
    monkeypatch.setattr(placement, "current_place", lambda: placement.Place((gpu, gpu), slot=4, slots=5))
    assert (selection.described(5), selection.described(4)) == ("CPU", "GPU (2 x Stand-in)")
    assert (devices.memory(), devices.lanes(), selection.platform()) == (300, 1, "gpu")


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/job/step",
            {"job/step/memory.max": "max", "job/memory.max": "900", "job/memory.stat": "anon 200"},
        ),
        ("4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "700"}),
    ],
)
def test_free_memory_is_the_tightest_limit(tmp_path, monkeypatch, groups, files):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    write("proc/meminfo", "MemTotal: 9 kB\nMemAvailable:   4 kB")
    assert host.host_memory(tmp_path) == 4096
    write("proc/self/cgroup", groups)
    for name, text in files.items():
        write(f"sys/fs/cgroup/{name}", text)
    assert host.host_memory(tmp_path) == 700
    write("proc/self/status", "VmSize:\t 2 kB")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (2100, 2100))
    assert host.host_memory(tmp_path) == 52


def test_a_fingerprint_sees_content_alone():
    panel = plain.panel_of(plain.linked_alleles(0, 6, 9))
    value = panel, panel.alleles.T, panel.alleles.T, partial(pow, 2), np.broadcast_to(True, (2, 3)), slice(2)
    first = fingerprint(value)
    assert panel.loci.labels  # It is cached now.
    assert fingerprint(value) == fingerprint(pickle.loads(pickle.dumps(value, 5))) == first
    assert fingerprint((*value[:2], value[2].copy(), value[3], np.ones((2, 3), bool), slice(2))) == first
    assert fingerprint(jax.numpy.arange(3)) == fingerprint(np.arange(3, dtype=np.int32))
    panel.alleles[5, 8] ^= 1
    assert fingerprint(value) != first


def test_the_source_fingerprint_covers_every_module(monkeypatch):
    """Or a checkpoint made by other search code would be resumed, and a worker with it accepted."""
    read = []
    monkeypatch.setattr(Path, "read_text", lambda path, encoding: read.append(path) or "")
    source_fingerprint.__wrapped__()
    assert set(read) == set(Path(ldjax.__file__).parent.rglob("*.py"))


def test_unlike_values_have_unlike_fingerprints():
    zeros = [np.zeros(shape, kind) for shape in (0, (), 4, (2, 2)) for kind in (np.int8, np.uint8, float)]
    values = [
        *zeros,
        0,
        0.0,
        False,
        None,
        "0",
        (0,),
        [0],
        {0},
        ("a", "b"),
        ("ab",),
        min,
        max,
        np.array(["a"]),
    ]
    assert len(set(map(fingerprint, values))) == len(values)


def test_a_fingerprint_is_the_same_in_another_process():
    code = "from ldjax.runtime.jobs.fingerprints import *;"
    code += "print(fingerprint((set('abcdef'), {'x': np.arange(3)})))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert printed.decode().strip() == fingerprint((set("abcdef"), {"x": np.arange(3)}))


@pytest.mark.parametrize("through", ["runner", "threads"])
def test_a_signal_that_reaches_a_jobs_thread_is_heeded_before_the_job_ends(through):
    heeded = threading.Event()

    def job(_):
        time.sleep(0.1)  # The caller should be waiting by then.
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        return heeded.wait(30)

    before = signal.signal(signal.SIGUSR1, lambda *_: heeded.set())
    try:
        with running() as runner:
            mapped = runner.map(job, [(0,)], stage="", count=2)
            assert list(mapped if through == "runner" else devices.stream(job, [0])) == [True]
    finally:
        signal.signal(signal.SIGUSR1, before)
