"""Run the examples in README.md, docs/ and the public docstrings with the ldjax of this Python.

    python scripts/doc_examples.py [--pictures] [PAGE ...]

docs/development.md says which files an example can count on, and how to mark one that cannot run.
"""

import argparse
import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = ROOT / "docs" / "reference.md"
DATA = ROOT / "ldjax" / "data"
BORROWED = "configs", "docs", "examples", "ldjax/data", "scripts"
"""What examples get of a clone. The package's source is left out, so the installed one is what runs."""
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail"], "python": ["python"]}
NOT_CODE = "", "json", "text", "toml"
MARK = re.compile(r"<!-- not run: (.+) -->\s*")
SEGMENT_SNPS = 48
MOST_SECONDS = 300


class Failure(Exception):
    """A check failed, and the message says which."""


class Example(NamedTuple):
    page: Path
    line: int
    """Of the opening fence, counted from 1."""
    language: str
    code: str
    why_not: str | None

    @property
    def place(self) -> str:
        return f"{os.path.relpath(self.page, ROOT)}:{self.line}"


def find_examples(page: Path) -> Iterator[Example]:
    text = page.read_text(encoding="utf-8")
    if page.resolve() == REFERENCE:
        yield Example(page, 1, "sh", "python scripts/docstring_examples.py docs/reference.md", None)
    for token in MarkdownIt().parse(text):
        if token.type != "fence" or token.info in NOT_CODE:
            continue
        above = ["", *text.split("\n")][token.map[0]]
        mark = MARK.fullmatch(above.lstrip())
        example = Example(page, token.map[0] + 1, token.info, token.content, mark and mark[1])
        if example.language not in INTERPRETERS:
            raise Failure(f"{example.place}: the language must be one of {[*INTERPRETERS, *NOT_CODE]}")
        yield example


def call(command: Sequence[object], folder: Path, environment: Mapping[str, str], what: str = "") -> str:
    """Give what the command printed, or fail with the end of that."""
    words = list(map(str, command))
    # Not a pipe, which a process that the command leaves behind would hold open.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            done = subprocess.run(words, cwd=folder, env=environment, timeout=MOST_SECONDS, **streams)
            trouble = done.returncode and f"exit status {done.returncode}"
        except subprocess.TimeoutExpired:
            trouble = f"not done in {MOST_SECONDS} s"
        log.seek(0)
        printed = log.read()
    if trouble:
        raise Failure(f"{what or shlex.join(words)}: {trouble}\n{printed[-4000:]}")
    return printed


def user_environment(programs: Path, home: Path) -> dict[str, str]:
    """That of a new user who has activated the environment whose programs are in this folder."""
    ours = "DASK_", "JAX_", "PYTHON", "VIRTUAL_ENV", "XDG_", "XLA_"
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"HOME": str(home), "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


class Reader:
    """Tries the examples with one installation, each page in a folder of its own under `home`."""

    def __init__(self, programs: Path, home: Path):
        self.home = home
        # Python examples share the compiled code that the command line keeps.
        self.environment = user_environment(programs, home) | {
            "JAX_COMPILATION_CACHE_DIR": str(home / ".cache" / "ldjax" / "jax"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        self.template = _lay_out(home / "template", self.environment)

    def check(self, page: Path, keep_pictures: bool = False) -> bool:
        """Say how the page did, and give whether it passed."""
        if not (examples := list(find_examples(page))):
            return True
        start, folder = time.perf_counter(), Path(tempfile.mkdtemp(dir=self.home))
        shutil.copytree(self.template, folder, dirs_exist_ok=True)
        try:
            _check_page(examples, folder, self.environment)
            _check_pictures(page, folder, keep_pictures)
        except Failure as failure:
            say(f"FAILED {failure}")
            return False
        ran, seconds = sum(not each.why_not for each in examples), time.perf_counter() - start
        if ran:
            say(f"{os.path.relpath(page, ROOT)}: ran {ran} of {len(examples)} in {seconds:.0f} s")
        return True


def say(line: str) -> None:
    """In one write, so that the lines of threads stay apart."""
    print(f"{line}\n", end="", flush=True)


def _lay_out(folder: Path, environment: Mapping[str, str]) -> Path:
    """The files that examples take for the reader's own."""
    for name in BORROWED:
        if (ROOT / name).exists():
            shutil.copytree(ROOT / name, folder / name)
    shutil.copy(DATA / "eur1k_train.vcf.gz", folder / "panel.vcf.gz")
    shutil.copy(DATA / "eur1k_test.vcf.gz", folder / "target.vcf.gz")
    lines = gzip.decompress((folder / "panel.vcf.gz").read_bytes()).splitlines(keepends=True)
    header = sum(line.startswith(b"#") for line in lines)
    (folder / "segment.vcf.gz").write_bytes(gzip.compress(b"".join(lines[: header + SEGMENT_SNPS])))
    call(["ldjax", "fit", "panel.vcf.gz", "-o", "model.h5"], folder, environment)
    return folder


def _check_page(examples: list[Example], folder: Path, environment: Mapping[str, str]) -> None:
    for example in examples:
        if example.why_not and example.language == "sh":
            # A command refuses an unknown option before it gives its help.
            for line in re.findall(r"^\s*(ldjax .*)", example.code.replace("\\\n", " "), re.MULTILINE):
                words = shlex.split(line, comments=True)
                words.insert(2, "--help")
                call(words, folder, environment, f"{example.place}: {line}")
    runnable = (example for example in examples if not example.why_not)
    for language, group in groupby(runnable, lambda example: example.language):
        # Blank lines make the line numbers in errors those of the page.
        text, neighbours = "", list(group)
        for example in neighbours:
            text += "\n" * (example.line - text.count("\n")) + example.code
        script = folder / f"example.{language}"
        script.write_text(text, encoding="utf-8")
        places = ", ".join(example.place for example in neighbours)
        call([*INTERPRETERS[language], script.name], folder, environment, places)


def _check_pictures(page: Path, folder: Path, keep: bool) -> None:
    """A page's examples must draw the pictures that it shows from the folder `pictures` beside it."""
    for name in re.findall(r"\]\(pictures/(.+?)\)", page.read_text(encoding="utf-8")):
        if not (folder / name).exists():
            raise Failure(f"{page.name}: no example draws {name}")
        if keep:
            shutil.copy(folder / name, page.parent / "pictures")


def conclude(pages: Sequence[Path], passed: list[bool]) -> None:
    for page in pages:
        for example in find_examples(page):
            if example.why_not:
                say(f"Not run, {example.place}: {example.why_not}")
    if not all(passed):
        raise Failure("some examples failed; see above")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="all of them by default")
    parser.add_argument("--pictures", action="store_true", help="update docs/pictures/")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as home:
            reader = Reader(Path(sys.executable).parent, Path(home))
            conclude(options.pages, [reader.check(page, options.pictures) for page in options.pages])
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
