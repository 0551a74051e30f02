"""What the benchmarks share: the time and peak memory of a whole process, and a table of results."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    """By the wall clock."""
    cpu_seconds: float
    peak_mb: float
    stdout: str


def run(command: Sequence[object]) -> Run:
    """Run a command, which must succeed."""
    # A child starts with its parent's peak memory, so a small process in between starts the command.
    launcher = subprocess.run([sys.executable, "-S", __file__, *map(str, command)], stdout=subprocess.PIPE)
    if launcher.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Run(*json.loads(launcher.stdout))


def ldjax_command(*arguments: object) -> list[object]:
    """The program that belongs to this Python."""
    return [sys.executable, "-m", "ldjax", *arguments]


def run_warm(command: Sequence[object], repeats: int = 1) -> tuple[Run, Run]:
    """A first run, which may have to compile, and the median of `repeats` more."""
    first = run(command)
    return first, sorted(run(command) for _ in range(repeats))[repeats // 2] if repeats else first


class Report:
    """A Markdown table whose rows appear as they are measured."""

    def __init__(self, *columns: str):
        self.row(*columns)
        print("|---" * len(columns) + "|")

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _launch(command: list[str]) -> None:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(Run(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, done.stdout)))


if __name__ == "__main__":
    _launch(sys.argv[1:])
