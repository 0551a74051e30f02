"""What a Dask worker does for ldjax. As a program, it is one worker of a local cluster."""

import asyncio
import logging
import os
import pickle
import sys
import threading
from importlib.metadata import version
from typing import Any

from ldjax.runtime.devices import selection as choice
from ldjax.runtime.devices.placement import at
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.fingerprints import source_fingerprint
from ldjax.runtime.jobs.worker_pool import Crew

_CREW = Crew()


def greet(source: str, device: str) -> str:
    """Check that this worker can serve a run, and give the platform that it would use."""
    if source != source_fingerprint():
        raise InputError(
            f"a worker has other ldjax code (version {version('ldjax')}); install the same on all"
        )
    try:
        with at(choice.choose(device)):
            return choice.platform()
    except InputError as error:
        raise InputError(f"on a worker, {error}") from None


def serve(source: str, device: str, memory: int, task: bytes) -> bytes:
    """Run one job. It travels as bytes, so that the scheduler never imports what it needs."""
    from distributed import get_worker

    greet(source, device)  # Workers can join at any time.
    work, job = pickle.loads(task)
    slots = _CREW.fitting(get_worker().state.nthreads, memory)
    return pickle.dumps(_CREW.run(work, job, choice.choose(device), slots, memory), 5)


class NoWebPages:
    """Dask's servers open a port for web pages, without TLS, even when they have no dashboard."""

    def start_http_server(self, *arguments: Any, **keywords: Any) -> None:
        super().start_http_server(*arguments, **keywords)  # type: ignore[misc]
        self.http_server.stop()  # type: ignore[attr-defined]


def main() -> None:
    """Orders, with the keys, come on standard input. It closes when the run ends, even by SIGKILL."""
    address, keys, cores = pickle.load(sys.stdin.buffer)

    def end_with_the_run() -> None:
        os.read(0, 1)
        os._exit(0)

    if cores:
        os.sched_setaffinity(0, cores)
    threading.Thread(target=end_with_the_run, daemon=True).start()
    from distributed import Security, Worker

    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)

    class Private(NoWebPages, Worker):
        pass

    async def work() -> None:
        options: dict[str, Any] = dict(host="127.0.0.1", protocol="tls", dashboard_address="127.0.0.1:0")
        # Results stay in a plain dict, so that nothing is spilled to disk.
        options |= dict(nthreads=1, memory_limit=0, data={}, local_directory=os.environ["TMPDIR"])
        async with Private(address, security=Security(**keys), **options) as worker:
            await worker.finished()

    asyncio.run(work())
    os._exit(1)


if __name__ == "__main__":
    main()
