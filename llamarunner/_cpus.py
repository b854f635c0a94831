"""How many compute threads this process can really run at once."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def _cores_by_cpu(root: Path) -> dict[int, str]:
    """Hyper-threads of one core share its arithmetic units, so they count once."""
    cores = {}
    with contextlib.suppress(OSError):
        for siblings in root.glob("sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list"):
            cores[int(siblings.parts[-3].removeprefix("cpu"))] = siblings.read_text()
    return cores


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """This process's CPU cgroup and its ancestors, any of which may set the quota."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / folder


def _quota(root: Path) -> float:
    quota = math.inf
    with contextlib.suppress(OSError, ValueError):
        for folder in _cgroup_folders(root):
            for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
                # No limit reads as "max" in cgroup v2, and as -1 in v1.
                with contextlib.suppress(OSError, ValueError):
                    text = " ".join((folder / name).read_text() for name in names)
                    allowed, period = map(int, text.split())
                    quota = min(quota, allowed / period if allowed > 0 else math.inf)
    return quota


class CpuLimits:
    def __init__(self, root: Path = Path("/")) -> None:
        self._cores = _cores_by_cpu(root)
        self._quota = _quota(root)

    def thread_count(self, cpus: set[int]) -> int:
        cores = {self._cores.get(cpu, cpu) for cpu in cpus}
        return max(1, int(min(len(cores), self._quota, 512)))


# Read at import, because a sandbox may forbid opening files later.
_LIMITS = CpuLimits()


def default_thread_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return _LIMITS.thread_count(os.sched_getaffinity(0))
    return _LIMITS.thread_count(set(range(os.cpu_count() or 1)))
