"""Small jobs for the tests of checkpoints and clusters, which other processes can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from ldjax.io.output import write_text
from ldjax.runtime.errors import InputError
from ldjax.runtime.notices import notice
from ldjax.tasks.running import running

DONE = []


def draw(seed):
    DONE.append(seed)
    notice("drawing")
    return np.random.default_rng(seed).integers(10**6, size=200)


def task(output, seeds=range(6), after=lambda number: None, **options):
    """Write a line for each window, and call `after` between them."""

    def lines(runner):
        for number, drawn in enumerate(runner.map(draw, zip(seeds), stage="", count=len(seeds))):
            yield " ".join(map(str, drawn))
            after(number)

    DONE.clear()
    with running(output, **options) as runner:
        write_text(output, lines(runner))


def die_once(seed, mark):
    """The first worker that gets here with a `mark` is killed in the midst of its job."""
    if mark and not Path(mark).exists():
        Path(mark).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return draw(seed), os.getpid()


def refuse():
    raise InputError("bad window")


def linger():
    time.sleep(600)
