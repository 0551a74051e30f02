"""Set up ldjax on the Python that it needs, and run the demo or the tests.

    python3 scripts/bootstrap.py demo [OPTIONS OF ldjax demo]
    python3 scripts/bootstrap.py test [OPTIONS OF pytest]
    python3 scripts/bootstrap.py setup
    python3 scripts/bootstrap.py install FOLDER [cuda] [dask]

The first three use .venv, with the locked libraries. `install` makes an environment that does not need the
clone. Any Python 3 can start this script: it finds the one that .python-version names, or has uv fetch it.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
LOCK = ROOT / "requirements-dev.lock"
VERSION = (ROOT / ".python-version").read_text().strip()


def call(*command, cwd=None):
    status = subprocess.call(list(map(str, command)), cwd=cwd)
    if status:
        sys.exit(status)


def printed(*command):
    """What a command prints, or nothing if it is absent or fails."""
    try:
        return subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL).decode().strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def is_python(program, version):
    """Whether `program` runs, and is that version. Some libraries have no free-threaded build."""
    query = "import sys; print(*sys.version_info[:2], sep='.', end=sys.abiflags)"
    return printed(program, "-c", query) == version


def candidates(version):
    """Programs that may be that version of Python, those that need no download first."""
    name = "python" + version
    yield sys.executable
    yield from (Path(folder, name) for folder in os.get_exec_path() if Path(folder, name).exists())
    # pyenv's shims run only the versions that are selected.
    yield from reversed(printed("pyenv", "whence", "--path", name).splitlines())
    print(f"Asking uv for Python {version}.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        uv = shutil.which("uv")
        if not uv:
            printed(sys.executable, "-m", "venv", scratch)
            printed(Path(scratch, "bin", "python"), "-m", "pip", "install", "uv")
            uv = Path(scratch, "bin", "uv")
        find = uv, "python", "find", "--system", "--no-project", version
        if not printed(*find):
            printed(uv, "python", "install", "--no-bin", version)
        found = printed(*find)
    yield found


def find_python(version):
    for program in candidates(version):
        if is_python(program, version):
            return program
    sys.exit(f"ldjax needs Python {version}, and uv could not fetch it: put python{version} on your PATH.")


def environment(folder, replace):
    """The `python` of a virtual environment in `folder`, which is made unless it has the right version."""
    python = folder / "bin" / "python"
    if is_python(python, VERSION):
        if not (folder / "bin" / "pip").exists():
            call(python, "-m", "ensurepip", "--default-pip")
        return python
    in_use = folder.is_file() or (folder.is_dir() and any(folder.iterdir()))
    if in_use and not (replace and (folder / "pyvenv.cfg").exists()):
        sys.exit(f"{folder} is neither empty nor an environment of Python {VERSION}: move it away first.")
    call(find_python(VERSION), "-m", "venv", "--clear", folder.resolve())
    return python


def pip_install(python, *arguments):
    call(python, "-m", "pip", "--disable-pip-version-check", "install", "--quiet", *arguments, cwd=ROOT)


def set_up(with_tools):
    python = environment(VENV, replace=True)
    inputs = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(inputs).hexdigest()
    stamp = VENV / "ldjax-installed"
    if not stamp.exists() or stamp.read_text() not in (f"{digest} True", f"{digest} {with_tools}"):
        print(f"Installing into {VENV}; this takes a minute or two, once.", file=sys.stderr)
        pip_install(python, "--requirement" if with_tools else "--constraint", LOCK.name, "--editable", ".")
        stamp.write_text(f"{digest} {with_tools}")
    return python


def install(folder, *extras):
    if set(extras) - {"cuda", "dask"}:
        sys.exit(__doc__)
    folder = Path(folder).resolve()
    pip_install(environment(folder, replace=False), f".[{','.join(extras)}]" if extras else ".")
    print(f"Installed. Run {folder}/bin/ldjax, or source {folder}/bin/activate.", file=sys.stderr)


def main():
    action, *options = sys.argv[1:] or [""]
    if action == "setup":
        set_up(with_tools=True)
    elif action == "demo":
        call(set_up(with_tools=False).with_name("ldjax"), "demo", *options)
    elif action == "test":
        parallel = "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"
        call(set_up(with_tools=True), "-m", "pytest", *parallel, *options, cwd=ROOT)
    elif action == "install" and options:
        install(*options)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
