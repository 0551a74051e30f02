"""Finding the project's Python, and making environments of it."""

import runpy
import sys
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(Path(__file__).parents[2] / "scripts" / "bootstrap.py")


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on the PATH. Its uv finds nothing, and its python3.99 is a shim that does not run."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    program(tmp_path / "bin" / "uv", "exit 2")
    return program(tmp_path / "bin" / "python3.99", "exit 127").parent


def test_python_comes_from_the_path_or_pyenv_or_uv(programs, tmp_path):
    fetched, of_pyenv = (program(tmp_path / name / "python", "echo 3.99") for name in ("uv", "pyenv"))
    program(programs / "uv", f'[ "$2" = install ] && : > $0.done || {{ [ -e $0.done ] && echo {fetched}; }}')
    assert SCRIPT["find_python"]("3.99") == str(fetched)
    program(programs / "pyenv", f"echo {of_pyenv}")
    assert SCRIPT["find_python"]("3.99") == str(of_pyenv)
    assert program(programs / "python3.99", "echo 3.99") == SCRIPT["find_python"]("3.99")


def test_one_line_says_what_to_install(programs):
    with pytest.raises(SystemExit, match=r"^ldjax needs Python 3\.99.*python3\.99 on your PATH\.$"):
        SCRIPT["find_python"]("3.99")


def test_only_the_clones_own_environment_is_replaced(tmp_path):
    old = program(tmp_path / "bin" / "python", "echo 3.11")
    with pytest.raises(SystemExit, match="move it away"):
        SCRIPT["environment"](tmp_path, replace=True)
    (tmp_path / "pyvenv.cfg").touch()
    with pytest.raises(SystemExit, match="move it away"):
        SCRIPT["environment"](tmp_path, replace=False)
    assert SCRIPT["environment"](tmp_path, replace=True) == old
    assert old.resolve() == Path(sys.executable).resolve()
