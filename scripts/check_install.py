"""Install ldjax as a user would, outside the clone, and run the demo and the examples in the docs.

    python scripts/check_install.py [--pythons 3.11 3.12]

On each Python, the wheel of the working tree (with the extra `dask`) and the git URL of the last commit
(with no extra) go into a clean environment each, with the newest libraries that they allow. Both run the
demo, and the wheel runs the examples. uv finds the Pythons, or downloads them.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from doc_examples import PAGES, ROOT, Failure, Reader, call, conclude, say, user_environment

ALWAYS_IN_SDIST = ".gitignore", "README.md", "pyproject.toml"
DEMO_FILES = "model.h5", "graph.png"
SLOW_PAGES = [ROOT / "docs" / "mixing.md"]
"""These take as long as all the others together, so only the last Python runs them."""


def uv(folder: Path, *arguments: object) -> str:
    return call([sys.executable, "-m", "uv", "--quiet", *arguments], folder, os.environ)


def git(*arguments: str) -> list[str]:
    return call(["git", *arguments], ROOT, os.environ).splitlines()


def build(folder: Path) -> Path:
    """Build the sdist, and from it the wheel. Each must hold the files that git has for it, and no more."""
    uv(folder, "build", ROOT, "--out-dir", folder, "--python", sys.executable)
    (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")
    targets = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]
    with tarfile.open(sdist) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()} - {"PKG-INFO"}
    compare(sdist, held, git("ls-files", *ALWAYS_IN_SDIST, *targets["sdist"]["only-include"]))
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    compare(wheel, held, git("ls-files", "ldjax"))
    return wheel


def compare(archive: Path, held: set[str], tracked: list[str]) -> None:
    if extra := held.difference(tracked):
        raise Failure(f"{archive.name} holds files that git does not track: {sorted(extra)}")
    if lacking := set(tracked) - held:
        raise Failure(f"{archive.name} lacks {sorted(lacking)}")
    say(f"{archive.name}: {len(held)} files, {archive.stat().st_size / 1000:.0f} kB")


def interpreter(version: str) -> str:
    """What to ask uv for. It cannot see those of pyenv's Pythons that are not selected."""
    if shutil.which("pyenv"):
        found = subprocess.run(
            ["pyenv", "whence", "--path", f"python{version}"], capture_output=True, text=True
        )
        return [version, *found.stdout.splitlines()][-1]
    return version


def install(version: str, sources: dict[str, str], home: Path) -> Reader:
    """The environments of one Python share a home folder, and so the compiled code in it."""
    home.mkdir()
    for name, source in sources.items():
        start, programs = time.perf_counter(), home / name / "bin"
        uv(home, "venv", "--python", interpreter(version), home / name)
        uv(home, "pip", "install", "--python", programs / "python", source)
        environment = user_environment(programs, home)
        run_demo(programs, home / f"{name}-demo", environment)
        query = "import importlib.metadata as m; print(m.version('jax'), end='')"
        jax = call([programs / "python", "-c", query], home, environment)
        seconds = time.perf_counter() - start
        say(f"Python {version}: installed the {name} with jax {jax} and ran the demo in {seconds:.0f} s")
    return Reader(home / "wheel" / "bin", home, f"Python {version}: ")


def run_demo(programs: Path, folder: Path, environment: dict[str, str]) -> None:
    folder.mkdir()
    printed = call([programs / "ldjax", "demo"], folder, environment)
    if "Warning:" in printed:
        raise Failure(f"the demo shows a library's warning:\n{printed}")
    if lacking := [name for name in DEMO_FILES if not (folder / "ldjax-demo" / name).exists()]:
        raise Failure(f"the demo did not write {lacking}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pythons", nargs="+", default=["3.11", "3.12"], metavar="VERSION")
    versions = parser.parse_args().pythons
    try:
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(versions)) as pool:
            sources = {
                "wheel": f"ldjax[dask] @ {build(Path(scratch)).as_uri()}",
                "repository": f"git+{ROOT.as_uri()}@{git('rev-parse', 'HEAD')[0]}",
            }
            readers = list(pool.map(lambda each: install(each, sources, Path(scratch, each)), versions))
            checks = [(readers[-1], page) for page in SLOW_PAGES]
            checks += [(reader, page) for reader in readers for page in PAGES if page not in SLOW_PAGES]
            conclude(PAGES, list(pool.map(lambda check: Reader.check(*check), checks)))
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
