"""The cores, memory and JAX devices that running code may use. Importing this does not import JAX.

`host` measures the machine, `selection` turns the `device` option into devices, `placement` gives each job
its share of them, and `threaded` maps a function over that share.
"""

from ldjax.runtime.devices.host import cores
from ldjax.runtime.devices.placement import check_stop, lanes, local, memory, on_cpu, threads
from ldjax.runtime.devices.threaded import spread, stream

__all__ = [
    "ONE_CORE",
    "check_stop",
    "cores",
    "lanes",
    "local",
    "memory",
    "on_cpu",
    "spread",
    "stream",
    "threads",
]

ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner", "xla_cpu_prefer_vector_width": 512}
"""Compiler options for calls that run side by side: splitting their small kernels too only adds waiting.

Each uses the widest vectors that its core has.
"""
