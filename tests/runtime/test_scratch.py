"""Temporary folders are private, and go however their process ends."""

import os
import signal
import stat
import subprocess
import sys
import tempfile
import time

import pytest

from ldjax.runtime.scratch import scratch_folder

psutil = pytest.importorskip("psutil")

USERS = {
    "pipe": "from ldjax.io.source import input_file as use; argument = '-'",
    "traces": "from ldjax.tasks.study.folder import StudyFolder; use, argument = StudyFolder.create, None",
}


def assert_ended(processes):
    deadline = time.monotonic() + 60
    while left := list(filter(is_running, processes)):
        assert time.monotonic() < deadline, f"still running: {left}"
        time.sleep(0.01)


def is_running(process):
    """Orphans are reaped by the system's first process, which in a container may never do so."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def started(code, scratch):
    return psutil.Popen(
        [sys.executable, "-uc", code],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch), "PATH": ""},
        start_new_session=True,
    )


def test_a_folder_is_private_and_goes_with_its_process(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt), scratch_folder() as folder:
        assert folder.path.parent == tmp_path and stat.S_IMODE(folder.path.stat().st_mode) == 0o700
        (folder.path / "file").touch()
        copy = os.dup(folder.hold)  # As a fork would have.
        raise KeyboardInterrupt
    os.close(copy)
    assert list(tmp_path.iterdir()) == [] and set(psutil.Process().children()) <= before


def test_a_folder_goes_though_its_removal_is_interrupted(tmp_path, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("shutil.rmtree", interrupted)
    with pytest.raises(KeyboardInterrupt), scratch_folder() as folder:
        (folder.path / "file").touch()
    assert list(tmp_path.iterdir()) == []


def test_a_pipe_is_copied_as_it_comes_so_that_signals_are_heeded_in_between(tmp_path):
    with started(f"{USERS['pipe']}\nwith use(argument): pass", tmp_path) as run:
        run.stdin.write(bytes(30_000))
        run.stdin.flush()
        deadline = time.monotonic() + 60
        while not any(path.stat().st_size for path in tmp_path.glob("*/piped")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert (run.returncode, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.parametrize("user", USERS)
def test_a_killed_run_leaves_no_folder_and_takes_nothing_else(tmp_path, user):
    scratch, neighbour = tmp_path / "a $(b) 'c' *", tmp_path / "a"
    scratch.mkdir()
    neighbour.touch()
    with started(f"import time; {USERS[user]}\nwith use(argument): print(); time.sleep(600)", scratch) as run:
        run.stdin.write(b"genotypes")
        run.stdin.close()
        assert run.stdout.readline() == b"\n"
        children, kept = run.children(), list(scratch.glob("*/*"))
        os.killpg(run.pid, signal.SIGKILL)
    assert_ended(children)
    assert kept and set(tmp_path.rglob("*")) == {scratch, neighbour}


def test_a_folder_outlasts_a_child_that_holds_it(tmp_path):
    code = """if True:
        import os, subprocess
        from ldjax.runtime.scratch import scratch_folder
        with scratch_folder() as folder:
            child = ["/bin/sh", "-c", 'read _; echo >"$0/late" && echo wrote', folder.path]
            subprocess.Popen(child, pass_fds=[folder.hold])
            print()
            os.wait()
    """
    with started(code, tmp_path) as run:
        assert run.stdout.readline() == b"\n"
        children = run.children()
        run.kill()
        run.wait()
        time.sleep(0.2)
        run.stdin.close()
        assert run.stdout.read() == b"wrote\n"
    assert_ended(children)
    assert list(tmp_path.iterdir()) == []
