"""Install ldjax as a user would, outside the clone, and run the demo and the examples in the docs.

    python scripts/check_install.py

The wheel of the working tree (with the extra `dask`) and the git URL of the last commit (with no extra) go
into a clean environment each, with the newest libraries. Both run the demo, and the wheel runs the examples.
The GPU check runs from source, on the older Python and JAX that GPU images have.
"""

import os
import sys
import tarfile
import tempfile
import time
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bootstrap import find_python
from doc_examples import PAGES, ROOT, Failure, Reader, call, conclude, say, user_environment

ALWAYS_IN_SDIST = ".gitignore", "README.md", "pyproject.toml"
DEMO_FILES = "model.h5", "graph.png"
GPU_IMAGE_PYTHON, GPU_IMAGE_LIBRARIES = "3.12", ("jax==0.11.2", "optax", "h5py", "lazy-loader")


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


def install(python: str, folder: Path, *requirements: str) -> Path:
    """Make a clean environment, and give the folder of its programs."""
    uv(folder.parent, "venv", "--python", python, folder)
    uv(folder.parent, "pip", "install", "--python", folder, *requirements)
    return folder / "bin"


def check_demo(name: str, source: str, home: Path) -> None:
    """The environments share a home folder, and so the compiled code in it."""
    start, folder = time.perf_counter(), home / f"{name}-demo"
    programs = install(sys.executable, home / name, source)
    folder.mkdir()
    printed = call([programs / "ldjax", "demo"], folder, user_environment(programs, home))
    if "Warning:" in printed:
        raise Failure(f"the demo shows a library's warning:\n{printed}")
    if lacking := [file for file in DEMO_FILES if not (folder / "ldjax-demo" / file).exists()]:
        raise Failure(f"the demo did not write {lacking}")
    say(f"Installed the {name} and ran the demo in {time.perf_counter() - start:.0f} s")


def check_gpu_script(home: Path) -> None:
    programs = install(find_python(GPU_IMAGE_PYTHON), home / "gpu-image", *GPU_IMAGE_LIBRARIES)
    brief = "--no-gpu", "--chains=2", "--seconds=0.01", "--loci=200", "--haplotypes=64"
    command = programs / "python", ROOT / "scripts" / "gpu_check.py", *brief
    printed = call(command, home, user_environment(programs, home))
    say(f"Python {GPU_IMAGE_PYTHON} ran the GPU check with a {printed.splitlines()[0]}")


def main() -> None:
    try:
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
            home = Path(scratch)
            gpu_script = pool.submit(check_gpu_script, home)
            check_demo("wheel", f"ldjax[dask] @ {build(home).as_uri()}", home)
            check_demo("repository", f"git+{ROOT.as_uri()}@{git('rev-parse', 'HEAD')[0]}", home)
            passed = list(pool.map(Reader(home / "wheel" / "bin", home).check, PAGES))
            gpu_script.result()
            conclude(PAGES, passed)
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
