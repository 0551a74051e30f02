"""Fit a model on a SLURM cluster, with one GPU for each worker.

    python examples/slurm.py genome.vcf.gz -o genome.h5 --workers 8 --queue gpu

It needs ldjax[dask,cuda], and a working folder that the nodes share. This process reads the input, so run it
where long jobs are allowed. If it is stopped, the same command goes on from the finished windows.
"""

import argparse
import signal
import sys
import tempfile
import time

import dask
from dask_jobqueue import SLURMCluster
from distributed import Security

import ldjax


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("input")
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("--workers", type=int, default=4, help="SLURM jobs, each with one worker")
    parser.add_argument("--queue", help="the partition")
    parser.add_argument("--account")
    parser.add_argument("--cores", type=int, default=4, help="for each worker")
    parser.add_argument("--memory", default="16GB", help="for each worker")
    parser.add_argument("--walltime", default="02:00:00")
    parser.add_argument("--host", help="this machine's address on the nodes' network, if Dask picks another")
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--effort", default="default")
    parser.add_argument("--chains", type=int)
    parser.add_argument("--window", type=int)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args(arguments)


def make_cluster(options: argparse.Namespace, keys: str) -> SLURMCluster:
    """`keys` is a private folder, from which the workers read the TLS keys of this run."""
    return SLURMCluster(
        queue=options.queue,
        account=options.account,
        walltime=options.walltime,
        # One process takes one window at a time, and gives it the job's GPU and all its cores.
        cores=1,
        processes=1,
        nanny=False,
        job_cpu=options.cores,
        memory=options.memory,
        job_extra_directives=["--gres=gpu:1"] if options.device == "gpu" else [],
        # Without a limit of its own, Dask spills no genotypes to the node's disk. SLURM's limit still holds.
        worker_extra_args=["--memory-limit", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        # A scheduler runs any code that it is sent, so it must not be open to the cluster's other users.
        security=Security.temporary(),
        shared_temp_directory=keys,
        scheduler_options={"host": options.host, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def main() -> None:
    options = parse()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the jobs are cancelled
    with (
        tempfile.TemporaryDirectory(prefix=".ldjax-", dir=".") as keys,
        make_cluster(options, keys) as cluster,
    ):
        cluster.scale(options.workers)
        print("waiting for SLURM to start the first worker", file=sys.stderr)
        # With a nanny and `wait_for_workers`, Dask's TLS connections often break on Python 3.14.
        while not cluster.scheduler.workers:
            time.sleep(0.1)
        own = cluster.security.get_tls_config_for_role("client")
        tls = {"ca-file": own["ca_file"], "client.cert": own["cert"], "client.key": own["key"]}
        with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}):
            ldjax.fit(
                options.input,
                options.output,
                effort=options.effort,
                chains=options.chains,
                window=options.window,
                seed=options.seed,
                device=options.device,
                scheduler=cluster.scheduler_address,
            )


if __name__ == "__main__":
    try:
        main()
    except ldjax.InputError as error:
        sys.exit(f"error: {error}")
