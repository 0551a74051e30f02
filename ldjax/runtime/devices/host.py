"""The cores and memory that this process may use."""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# For each version of cgroups: its line in /proc/self/cgroup, its folder, the file with the limit, and the
# entry of memory.stat that leaves out the page cache, which the kernel gives back.
_CGROUPS = (
    (r"^0::/(.*)", "sys/fs/cgroup", "memory.max", "anon"),
    (r"^\d+:memory:/(.*)", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
)


def cores() -> int:
    """The CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host_memory(root: Path = Path("/")) -> int:
    """The bytes left by the tightest of the machine, a container or batch job, and `ulimit -v`."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    left = [1024 * _entry(root / "proc/meminfo", "MemAvailable") or installed // 2, *_left_in_cgroups(root)]
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        left.append(limit - 1024 * _entry(root / "proc/self/status", "VmSize"))
    return max(min(left), 0)


def _left_in_cgroups(root: Path) -> Iterator[int]:
    """SLURM puts its limit on a group above the process's own."""
    for line, top, limit, used in _CGROUPS:
        if own := re.search(line, _text(root / "proc/self/cgroup"), re.MULTILINE):
            for group in Path(own[1]), *Path(own[1]).parents:
                if (most := _text(root / top / group / limit).strip()).isdigit():
                    yield int(most) - _entry(root / top / group / "memory.stat", used)


def _entry(path: Path, name: str) -> int:
    found = re.search(rf"^{name}:?\s+(\d+)", _text(path), re.MULTILINE)
    return int(found[1]) if found else 0


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
