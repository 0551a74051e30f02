"""Running the jobs of a long task on threads, devices or a Dask cluster.

A job is one call of a top-level function with picklable arguments, usually for one window of loci. Callers
need only `runner.Runner.map`. `worker_pool` shares out one process; `cluster`, `local_cluster` and `worker`
use Dask; `fingerprints` gives the keys of checkpoints.
"""
