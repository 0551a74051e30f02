"""The cores, memory and JAX devices that running code may use. Importing this does not import JAX.

`host` measures the machine, `selection` turns the `device` option into devices, `placement` gives each job
its share of them, and `threaded` maps a function over that share.
"""

from ldjax.runtime.devices.host import cores as cores
from ldjax.runtime.devices.placement import check_stop as check_stop
from ldjax.runtime.devices.placement import lanes as lanes
from ldjax.runtime.devices.placement import local as local
from ldjax.runtime.devices.placement import memory as memory
from ldjax.runtime.devices.placement import on_cpu as on_cpu
from ldjax.runtime.devices.placement import threads as threads
from ldjax.runtime.devices.threaded import spread as spread
from ldjax.runtime.devices.threaded import stream as stream

ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner", "xla_cpu_prefer_vector_width": 512}
"""Compiler options for calls that run side by side: splitting their small kernels too only adds waiting.

Each uses the widest vectors that its core has.
"""
