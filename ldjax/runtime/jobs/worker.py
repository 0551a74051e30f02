"""What a Dask worker does for ldjax. As a program, it is one worker of a local cluster."""

import asyncio
import logging
import os
import pickle
import sys
import threading
from importlib.metadata import version
from typing import Any

from ldjax.runtime.devices import selection
from ldjax.runtime.devices.placement import computing_at
from ldjax.runtime.errors import InputError
from ldjax.runtime.jobs.fingerprints import source_fingerprint
from ldjax.runtime.jobs.worker_pool import WorkerPool

_POOL = WorkerPool()


def check_worker(source: str, device: str) -> str:
    """Check that this worker can run_job a run, and give the platform that it would use."""
    if source != source_fingerprint():
        raise InputError(
            f"a worker has other ldjax code (version {version('ldjax')}); install the same on all"
        )
    try:
        with computing_at(selection.choose(device)):
            return selection.platform()
    except InputError as error:
        raise InputError(f"on a worker, {error}") from None


def run_job(source: str, device: str, memory: int, job: bytes) -> bytes:
    """Run one job. It travels as bytes, so that the scheduler never imports what it needs."""
    from distributed import get_worker

    check_worker(source, device)  # LocalWorkers can join at any time.
    slots = _POOL.slots_for(get_worker().state.nthreads, memory)
    return pickle.dumps(_POOL.run(pickle.loads(job), selection.choose(device), slots, memory), 5)


class NoWebPages:
    """Closes the port for web pages that Dask's servers open, without TLS, even with no dashboard."""

    def start_http_server(self, *arguments: Any, **keywords: Any) -> None:
        super().start_http_server(*arguments, **keywords)  # type: ignore[misc]
        self.http_server.stop()  # type: ignore[attr-defined]


def main() -> None:
    """Serve the scheduler whose address and keys come on standard input, until that closes with the run."""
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
