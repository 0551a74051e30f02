"""Runs that fail, are killed or meet a full disk lose nothing and leave nothing."""

import os
import resource
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import jobs
import pytest

from ldjax.io.output import replacing, write_text
from ldjax.runtime.devices import selection as choice
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs import runner
from ldjax.tasks.running import running


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.txt"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out.txt.checkpoint"


@pytest.fixture(scope="module")
def expected():
    return "".join(" ".join(map(str, jobs.draw(seed))) + "\n" for seed in range(6))


def interrupted(output, **options):
    """A run that is stopped after its last window."""

    def stop(number):
        if number == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jobs.task(output, after=stop, **options)


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_killed_run_resumes_and_its_litter_goes(output, folder, expected, caplog):
    code = "import jobs, os, sys; jobs.task(sys.argv[1], after=lambda n: n == 3 and os.kill(os.getpid(), 9))"
    killed = subprocess.run([sys.executable, "-c", code, output], cwd=Path(__file__).parents[1], umask=0)
    assert killed.returncode == -9 and not output.exists() and list(output.parent.glob(".ldjax-*.txt"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())} == {0o700, 0o600}
    jobs.task(output)
    assert set(jobs.DONE) <= {4, 5}
    assert (
        f"resumed {6 - len(jobs.DONE)} finished windows" in caplog.text and "did not use" not in caplog.text
    )
    assert output.read_text() == expected and list(output.parent.iterdir()) == [output]


def test_a_resumed_run_gives_the_notices_of_its_windows(output, caplog):
    interrupted(output)
    assert "kept 6 finished windows" in caplog.text
    caplog.clear()
    jobs.task(output)
    assert jobs.DONE == [] and caplog.messages.count("drawing") == 1


@pytest.mark.parametrize("change", ["data", "code", "device"])
def test_other_entries_are_not_used_and_that_is_said(output, folder, monkeypatch, caplog, change):
    interrupted(output)
    if change == "code":
        monkeypatch.setattr(runner, "source_fingerprint", lambda: "newer")
    if change == "device":
        monkeypatch.setattr(choice, "platform", lambda: "other")
    jobs.task(output, range(6, 12) if change == "data" else range(6))
    assert len(jobs.DONE) == 6 and "did not use 6 finished windows" in caplog.text and not folder.exists()


def test_damaged_or_exposed_entries_are_done_again(output, folder, expected, caplog):
    interrupted(output)
    cut, flipped, swapped, exposed, good, _ = folder.glob("*.window")
    cut.write_bytes(cut.read_bytes()[:20])
    content = bytearray(flipped.read_bytes())
    content[900] ^= 1
    flipped.write_bytes(content)
    swapped.write_bytes(good.read_bytes())
    exposed.chmod(0o666)
    jobs.task(output)
    assert len(jobs.DONE) == 4 and "4 finished windows could not be read" in caplog.text
    assert output.read_text() == expected and not folder.exists()


def test_a_folder_that_others_control_is_refused(output, folder, monkeypatch):
    folder.mkdir()
    folder.chmod(0o775)
    with pytest.raises(InputError, match="other users can write to it"):
        jobs.task(output)
    folder.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(InputError, match="another user owns it"):
        jobs.task(output)
    assert jobs.DONE == [] and list(folder.iterdir()) == []


def test_a_file_system_without_owners_stops_no_default_run(output, expected, monkeypatch, caplog):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    jobs.task(output)
    assert output.read_text() == expected and caplog.text.count("not keeping checkpoints") == 1
    assert list(output.parent.iterdir()) == [output]


def test_a_file_or_the_output_is_no_folder(output, folder):
    folder.write_text("mine")
    for named, message in (None, "it is not a folder"), (output, "it is the output"):
        with pytest.raises(InputError, match=message):
            jobs.task(output, checkpoint=named)
    assert list(output.parent.iterdir()) == [folder]


@pytest.mark.parametrize("own", [None, [], ["notes.txt"]])
def test_only_what_ldjax_made_is_removed(tmp_path, own):
    folder = tmp_path / "kept"
    if own is not None:
        folder.mkdir(0o755)
        for name in own:
            (folder / name).touch()
    interrupted(None, checkpoint=folder)
    jobs.task(None, checkpoint=folder)
    assert jobs.DONE == []
    assert ([path.name for path in folder.iterdir()] if folder.exists() else None) == own


def test_streams_single_windows_and_cheap_jobs_keep_nothing(output, monkeypatch):
    monkeypatch.chdir(output.parent)
    interrupted(None)
    interrupted("/dev/null")
    with running(output) as run:
        list(run.map(jobs.draw, [(0,)], stage="", count=1))
        list(run.map(jobs.draw, [(0,), (1,)], stage="", count=2, keep=False))
        assert list(output.parent.iterdir()) == []
    assert not Path("/dev/null.checkpoint").exists()


def test_runs_that_share_a_folder_keep_each_others_windows(output, tmp_path):
    shared = tmp_path / "shared"
    interrupted(output, checkpoint=shared)
    jobs.task(tmp_path / "other.txt", range(6, 12), checkpoint=shared)
    jobs.task(output, checkpoint=shared)
    assert jobs.DONE == [] and not shared.exists()


def test_two_runs_at_once_on_one_output(output, folder, expected):
    def meanwhile(number):
        if number == 5:
            jobs.task(output, range(6, 9))
            assert len(list(folder.glob("*.window"))) == 9

    jobs.task(output, after=meanwhile)
    assert output.read_text() == expected and list(output.parent.iterdir()) == [output]


def test_a_full_disk_names_the_file_and_loses_nothing(output, expected):
    output.write_text("old")
    with pytest.raises(InputError, match=r"cannot write .*\.window: File too large$"), room_for(1000):
        jobs.task(output)
    assert list(output.parent.iterdir()) == [output]
    with (
        pytest.raises(InputError, match=r"out\.txt: File too large; kept 6 finished windows"),
        room_for(4000),
    ):
        jobs.task(output)
    assert output.read_text() == "old"
    jobs.task(output)
    assert jobs.DONE == [] and output.read_text() == expected


def test_a_file_that_is_written_aside_is_named_as_the_user_knows_it(output):
    with (
        pytest.raises(InputError, match=r"out\.txt: File too large"),
        room_for(10),
        replacing(output) as aside,
    ):
        write_text(aside, ["more than ten bytes"])
    assert list(output.parent.iterdir()) == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize(
    ("arguments", "name"),
    [("info", "standard output"), ("export", "standard output"), ("export -o /dev/full", "/dev/full")],
)
def test_a_full_stream_is_one_error(arguments, name):
    command = [
        sys.executable,
        "-m",
        "ldjax",
        *arguments.split(),
        Path(__file__).parents[1] / "data/format1.h5",
    ]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        f"ldjax: error: cannot write {name}: No space left on device\n",
    )
