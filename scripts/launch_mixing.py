"""Run `ldjax mixing` on every GPU at once, and pool the chains in one study.

    python scripts/launch_mixing.py INPUT -o FOLDER --config configs/mixing-gpu.toml [--gpus 0,1]
    python scripts/launch_mixing.py INPUT -o FOLDER --config configs/mixing-cpu.toml --cpu-workers 2

Other options go to `ldjax mixing`. Its --chains are those of one device. Put INPUT first.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ldjax.io.output import check_output, making_folder
from ldjax.runtime.errors import InputError
from ldjax.tasks.study.folder import TRACES, WRITERS

ldjax = [sys.executable, "-m", "ldjax"]


def find_gpus(wanted: str | None) -> list[str]:
    """All that this job may use, or those of them that are wanted, counted from 0 as CUDA does."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        try:
            query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
            listed = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        except OSError, subprocess.CalledProcessError:
            listed = ""
    visible = [gpu for gpu in listed.replace(",", " ").split() if gpu != "-1"]
    if not visible:
        raise InputError("there is no GPU here; --cpu-workers N runs on the CPU")
    numbered = {str(number): gpu for number, gpu in enumerate(visible)}
    chosen = list(numbered) if wanted is None else wanted.replace(",", " ").split()
    if not chosen or len(set(chosen) & set(numbered)) < len(chosen):
        raise InputError(f"--gpus takes different numbers from 0 to {len(visible) - 1}, not {wanted!r}")
    return [numbered[number] for number in chosen]


def environments(gpus: str | None, cpu_workers: int | None) -> list[dict[str, str]]:
    """Naming the platform makes JAX fail, and not fall back on the CPU, if it cannot use a GPU."""
    if cpu_workers is None:
        return [{"JAX_PLATFORMS": "cuda", "CUDA_VISIBLE_DEVICES": gpu} for gpu in find_gpus(gpus)]
    if cpu_workers < 1:
        raise InputError("--cpu-workers must be at least 1")
    return [{"JAX_PLATFORMS": "cpu"}] * cpu_workers


def run_all(commands: list[list[str]], settings: list[dict[str, str]]) -> int:
    """Run the commands side by side. The first that fails stops the others, and gives the status.

    Only the first command shows its progress; what the others say is shown if they fail.
    """
    workers: list[subprocess.Popen] = []
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        try:
            for command, extra in zip(commands, settings, strict=True):
                streams = {"stdout": subprocess.DEVNULL, "stderr": log if workers else None}
                workers.append(subprocess.Popen(command, env=os.environ | extra, **streams))
            while None in (statuses := [worker.poll() for worker in workers]) and not any(statuses):
                time.sleep(0.1)
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.wait()
        if any(statuses) and not statuses[0]:
            log.seek(0)
            sys.stderr.write(log.read())
    return next(filter(None, statuses), 0)


def launch(data: Path, output: Path, options: list[str], settings: list[dict[str, str]]) -> int:
    command = [*ldjax, "mixing", str(data), *options]
    if len(settings) == 1:
        return subprocess.run([*command, "-o", output], env=os.environ | settings[0]).returncode
    if not data.is_file():
        raise InputError(f"each device reads {data}, so it must be a file")
    with making_folder(output), tempfile.TemporaryDirectory(prefix=".ldjax-", dir=output) as scratch:
        for name in (*WRITERS, TRACES):
            check_output(output / name, data)
        parts = [str(Path(scratch, f"part{part}")) for part in range(len(settings))]
        # One search for the best known scores is enough.
        commands = [
            [*command, "-o", folder, "--part", str(part), *(["--effort", "none"] if part else [])]
            for part, folder in enumerate(parts)
        ]
        pool = [*ldjax, "mixing-pool", *parts, "-o", output]
        return run_all(commands, settings) or subprocess.run(pool).returncode


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--gpus", metavar="0,1", help="which of the visible GPUs to use; by default, all")
    where.add_argument("--cpu-workers", type=int, metavar="N", help="processes to run in place of GPUs")
    own, options = parser.parse_known_args()
    if any(option.partition("=")[0] == "--part" for option in options):
        parser.error("the launcher numbers the parts itself; give each launch its own --seed")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return launch(own.input, own.output, options, environments(own.gpus, own.cpu_workers))
    except InputError as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
