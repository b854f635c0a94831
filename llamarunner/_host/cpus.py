"""How many compute threads this process can really run at once."""

import contextlib
import ctypes
import math
import os
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from . import IS_LINUX
from .cgroups import cgroup_folders

_CPU_SET = struct.Struct("<I8xHBB2xB")  # the start of a SYSTEM_CPU_SET_INFORMATION


def _cores_by_cpu(root: Path) -> dict[int, str]:
    """Hyper-threads of one core share its arithmetic units, so they count once."""
    cores = {}
    with contextlib.suppress(OSError):
        for siblings in root.glob("sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list"):
            cores[int(siblings.parts[-3].removeprefix("cpu"))] = siblings.read_text()
    return cores


def _listed_cpus(text: str) -> Iterator[int]:
    """Reads a list such as "0-3,8"."""
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", text):
        yield from range(int(first), int(last or first) + 1)


def _efficiency_cpus(root: Path) -> set[int]:
    """Threads wait for each other after every operation, so a slow core holds up the fast ones."""
    with contextlib.suppress(OSError):
        return set(_listed_cpus((root / "sys/devices/cpu_atom/cpus").read_text()))  # Intel's
    capacities = {}
    with contextlib.suppress(OSError, ValueError):
        for file in root.glob("sys/devices/system/cpu/cpu[0-9]*/cpu_capacity"):
            capacities[int(file.parent.name.removeprefix("cpu"))] = int(file.read_text())
    # Arm's middle cores reach about three quarters of the fastest, and are worth using.
    return {cpu for cpu, size in capacities.items() if size < 0.6 * max(capacities.values())}


def _quota(root: Path) -> float:
    quota = math.inf
    for folder in cgroup_folders(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # No limit reads as "max" in cgroup v2, and as -1 in v1.
            with contextlib.suppress(OSError, ValueError):
                text = " ".join((folder / name).read_text() for name in names)
                allowed, period = map(int, text.split())
                quota = min(quota, allowed / period if allowed > 0 else math.inf)
    return quota


def _apple_performance_cores() -> int:
    """0 on any other system."""
    count = ctypes.c_int()
    if sys.platform == "darwin":
        size = ctypes.c_size_t(ctypes.sizeof(count))
        # An Intel Mac may have only the second.
        for name in (b"hw.perflevel0.physicalcpu", b"hw.physicalcpu"):
            sysctl = ctypes.CDLL(None).sysctlbyname
            if sysctl(name, ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t()) == 0:
                break
    return count.value


def fastest_cores(cpu_sets: bytes, allowed: int) -> int:
    """Counts those in Windows's list of CPU sets. `allowed` has a bit for each CPU, or is 0."""
    cores: dict[int, set[tuple[int, int]]] = {}
    while cpu_sets:
        size, group, cpu, core, efficiency = _CPU_SET.unpack_from(cpu_sets)
        if not allowed or allowed >> cpu & 1:
            cores.setdefault(efficiency, set()).add((group, core))
        cpu_sets = cpu_sets[size:]
    return len(cores[max(cores)]) if cores else 0  # the higher the class, the faster


def _windows_performance_cores() -> int:
    """0 on any other system."""
    if sys.platform != "win32":
        return 0
    import win32api
    import win32process

    cpu_sets, size = ctypes.create_string_buffer(2**17), ctypes.c_ulong()
    ctypes.windll.kernel32.GetSystemCpuSetInformation(
        cpu_sets, len(cpu_sets), ctypes.byref(size), None, 0
    )
    own, every = win32process.GetProcessAffinityMask(win32api.GetCurrentProcess())
    return (
        fastest_cores(cpu_sets.raw[: size.value], 0 if own == every else own)
        or int(own).bit_count()
    )


class CpuLimits:
    def __init__(self, root: Path = Path("/")) -> None:
        self._cores = _cores_by_cpu(root)
        self._slow = _efficiency_cpus(root)
        self._quota = _quota(root)

    def thread_count(self, cpus: set[int]) -> int:
        cores = {self._cores.get(cpu, cpu) for cpu in (cpus - self._slow) or cpus}
        return max(1, int(min(len(cores), self._quota, 512)))


# Read at import, because a sandbox may forbid opening files later.
_LIMITS = CpuLimits()


def default_thread_count() -> int:
    if sys.platform == "linux" and IS_LINUX:
        return _LIMITS.thread_count(os.sched_getaffinity(0))
    return min(
        _windows_performance_cores() or _apple_performance_cores() or os.cpu_count() or 1, 512
    )
