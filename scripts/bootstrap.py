"""Set up .venv with the locked libraries, if that is not done yet, and run the demo or the tests.

    python3 scripts/bootstrap.py demo [OPTIONS OF ldjax demo]
    python3 scripts/bootstrap.py test [OPTIONS OF pytest]
    python3 scripts/bootstrap.py setup

It needs nothing but Python 3.11 or later.
"""

import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
LOCK = ROOT / "requirements-dev.lock"


def call(*command: object, cwd: object = None) -> None:
    if status := subprocess.call(list(map(str, command)), cwd=cwd):
        sys.exit(status)


def set_up(with_tools: bool) -> None:
    inputs = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(inputs).hexdigest()
    stamp = VENV / "ldjax-installed"
    installed = stamp.read_text() if stamp.exists() and PYTHON.exists() else ""
    if installed in (f"{digest} True", f"{digest} {with_tools}"):
        return
    print(f"Installing into {VENV}; this takes a minute or two, once.", file=sys.stderr)
    if not (PYTHON.exists() and (VENV / "bin" / "pip").exists()):
        call(sys.executable, "-m", "venv", VENV)
    libraries = "--requirement" if with_tools else "--constraint"
    pip = PYTHON, "-m", "pip", "--disable-pip-version-check"
    call(*pip, "install", "--quiet", libraries, LOCK.name, "--editable", ".", cwd=ROOT)
    stamp.write_text(f"{digest} {with_tools}")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can check)
        sys.exit(f"ldjax needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    action, *options = sys.argv[1:] or [""]
    if action not in ("demo", "test", "setup"):
        sys.exit(__doc__)
    set_up(with_tools=action != "demo")
    if action == "demo":
        call(VENV / "bin" / "ldjax", "demo", *options)
    elif action == "test":
        call(
            PYTHON,
            "-m",
            "pytest",
            "--numprocesses=auto",
            "--maxprocesses=4",
            "--dist=loadfile",
            *options,
            cwd=ROOT,
        )


if __name__ == "__main__":
    main()
