"""Runs on real worker processes, all on the loopback interface."""

import asyncio
import os
import runpy
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path
from threading import Event, Thread

import jobs
import numpy as np
import pytest
from test_scratch import assert_ended, is_running

import ldjax
from ldjax.io.vcf.writer import write_genotypes
from ldjax.runtime.errors import InputError
from ldjax.tasks import running as running_module
from ldjax.tasks.running import running

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

from ldjax.runtime.devices import selection  # noqa: E402
from ldjax.runtime.jobs import cluster, local_cluster  # noqa: E402

TESTS = Path(__file__).parents[1]
SLURM = TESTS.parent / "examples" / "slurm.py"


def workers_of(parent):
    return [
        child
        for child in parent.children()
        if is_running(child) and "ldjax.runtime.jobs.worker" in child.cmdline()
    ]


def test_a_local_cluster_is_private_and_outlives_a_killed_worker(tmp_path, caplog):
    me = psutil.Process()
    before = me.net_connections()
    with running(device="cpu", workers=2) as runner:
        tasks = [(seed, tmp_path / "died" if seed == 3 else None) for seed in range(8)]
        drawn, processes = zip(*runner.map(jobs.die_once, tasks, stage="", count=8), strict=True)
        with pytest.raises(InputError, match=r"^bad window$"):
            next(runner.map(jobs.refuse, [()], stage="", count=1))
        workers = workers_of(me)
        sockets = [
            each for process in (me, *workers) for each in process.net_connections() if each not in before
        ]
        ports = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
        assert 2 <= len(ports) <= 3 and {port.ip for port in ports} == {"127.0.0.1"}
        keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
        keyless.maximum_version = ssl.TLSVersion.TLSv1_2  # Under 1.3 the refusal comes after the handshake.
        for port in ports:
            with pytest.raises((ssl.SSLError, ConnectionError)), socket.create_connection(port, 30) as plain:
                keyless.wrap_socket(plain).close()
    assert (tmp_path / "died").exists() and os.getpid() not in processes
    assert caplog.messages.count("drawing") == caplog.messages.count("device: CPU, on 2 Dask workers") == 1
    assert np.array_equal(drawn, [jobs.draw(seed) for seed in range(8)])
    assert workers and not workers_of(me)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_script_leaves_no_worker_and_no_file(tmp_path, stop):
    script, scratch = tmp_path / "script.py", tmp_path / "scratch"
    scratch.mkdir()
    script.write_text(
        "import jobs, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with jobs.running(workers=1) as runner:\n"
        "    print(*runner.map(abs, [(-1,)], stage='', count=1), flush=True)\n"
        "    next(runner.map(jobs.linger, [()], stage='', count=1))\n"
    )
    environment = os.environ | {"PYTHONPATH": str(TESTS), "TMPDIR": str(scratch)}
    with psutil.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout.readline() == b"1\n"
        children = process.children()
        assert len(workers_of(process)) == 1 and list(scratch.iterdir())
        process.send_signal(stop)
        assert process.wait(60) == -stop
    assert_ended(children)
    assert list(scratch.iterdir()) == []


def test_a_call_that_is_under_way_when_the_cluster_closes_returns(monkeypatch):
    asked, closed, answers = Event(), Event(), []

    async def slow():
        asked.set()
        while not closed.is_set():
            await asyncio.sleep(0.01)
        return {"worker": 1}

    monkeypatch.setattr(distributed.Client, "nthreads", lambda client: client.sync(slow))
    with cluster.open_cluster(1, None, "cpu") as opened:
        thread = Thread(target=lambda: answers.append(opened.capacity()), daemon=True)
        thread.start()
        assert asked.wait(60)
    closed.set()
    thread.join(60)
    assert answers == [1]


def test_each_worker_gets_one_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4, 7")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_MEM_FRACTION", raising=False)
    three = local_cluster.environments(3, 2)
    assert [each["CUDA_VISIBLE_DEVICES"] for each in three] == ["4", "7", "4"]
    assert three[0]["XLA_PYTHON_CLIENT_MEM_FRACTION"] == "0.375"
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in local_cluster.environments(2, 2)[0]


def test_a_missing_dask_is_named(monkeypatch):
    monkeypatch.setattr(running_module, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"install ldjax\[dask\]"), running(workers=2):
        pass


def test_a_scheduler_that_cannot_serve_is_refused(monkeypatch):
    def refused(address, message, **options):
        with pytest.raises(InputError, match=message), running(scheduler=address, **options) as runner:
            list(runner.map(abs, [(1,)], stage="", count=1))

    monkeypatch.setattr(cluster, "CONNECT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused(f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "cannot reach the scheduler at tcp://127")
    refused("pigeon://127.0.0.1:1", "cannot reach")
    monkeypatch.undo()
    monkeypatch.setattr(cluster, "FIRST_WORKER", 0)
    places = dict(host="127.0.0.1", dashboard_address=None, worker_dashboard_address=None)
    options = dict(
        processes=False,
        protocol="tcp",
        threads_per_worker=3,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with distributed.LocalCluster(n_workers=0, **places, **options) as theirs:
        refused(theirs.scheduler_address, "has no workers")
        theirs.scale(2)
        theirs.wait_for_workers(2)
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "source_fingerprint", lambda: "older")
            refused(theirs.scheduler_address, "other ldjax code")
        if not selection.may_have_gpu():
            refused(theirs.scheduler_address, "on a worker, a GPU was asked for", device="gpu")
        taken = []
        with (
            pytest.raises(InputError, match="lost the connection"),
            running(scheduler=theirs.scheduler_address) as runner,
        ):
            results = runner.map(abs, ((taken.append(n) or -n,) for n in range(99)), stage="", count=99)
            assert next(results) == 0 and len(taken) == 9
            theirs.close()
            list(results)


def test_the_slurm_job_asks_for_one_gpu_and_holds_no_key(tmp_path):
    example = runpy.run_path(SLURM)
    options = example["parse"](
        ["in.vcf", "-o", "out.h5", "--queue", "big", "--cores", "6", "--host", "127.0.0.1"]
    )
    with example["make_cluster"](options, str(tmp_path)) as slurm:
        script = slurm.job_script()
    assert {"#SBATCH --gres=gpu:1", "#SBATCH -p big", "#SBATCH --cpus-per-task=6"} <= set(script.splitlines())
    assert " tls://127.0.0.1:" in script and "--nthreads 1 " in script and "PRIVATE KEY" not in script


def test_a_fit_is_the_same_on_threads_on_workers_and_under_slurm(examples, tmp_path, compile_cache):
    tools = tmp_path / "bin"
    tools.mkdir()
    (tools / "sbatch").write_text(
        '#!/bin/bash\nsetsid bash -c "$(cat "$1")" >/dev/null 2>&1 &\necho $! | tee -a jobs\n'
    )
    (tools / "scancel").write_text('#!/bin/bash\ngrep -qx "$1" jobs && kill -- "-$1"\n')
    for tool in tools.iterdir():
        tool.chmod(0o755)
    environment = os.environ | compile_cache | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    calls = ldjax.read_genotypes(examples / "eur1k_train.vcf.gz").take(slice(150)).take_people(slice(50))
    write_genotypes(tmp_path / "in.vcf", calls)
    commands = {
        "threads": ["-m", "ldjax", "fit"],
        "workers": ["-m", "ldjax", "fit", "--workers", "2"],
        "slurm": [SLURM, "--workers", "1", "--host", "127.0.0.1"],
    }
    models = []
    for name, command in commands.items():
        shared = f"in.vcf -o {name}.h5 --effort fast --chains 1 --window 56 --device cpu".split()
        done = subprocess.run(
            [sys.executable, *command, *shared], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0 and done.stderr.count("device: CPU") == 1, done.stderr
        assert ("Dask worker" in done.stderr) == (name != "threads") and "distributed" not in done.stderr
        models.append(ldjax.load_model(tmp_path / f"{name}.h5"))
    assert len(models[0].best.edges) > 50
    for model in models[1:]:
        assert model.score == models[0].score and np.array_equal(model.best.parents, models[0].best.parents)
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"bin", "jobs", "in.vcf", "threads.h5", "workers.h5", "slurm.h5"}
