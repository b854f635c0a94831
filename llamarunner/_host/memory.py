"""How much RAM this process can really have."""

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import IS_LINUX
from .cgroups import cgroup_folders


class Memory(NamedTuple):
    """Bytes, beyond what the process already holds."""

    free: int
    """What can be had without taking it from other work."""
    limit: int
    """Past this, the process would be killed, or throttled until it barely runs."""


if sys.platform == "win32":
    import win32api

    INSTALLED_BYTES: int = win32api.GlobalMemoryStatusEx()["TotalPhys"]
    ADDRESS_SPACE = 0

    def _of_other_system() -> Memory:
        status = win32api.GlobalMemoryStatusEx()
        # Windows promises no more memory than it has, with its page file.
        return Memory(min(status["AvailPhys"], status["AvailPageFile"]), status["AvailPageFile"])

else:
    import os
    import resource

    INSTALLED_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    _bound, _ = resource.getrlimit(resource.RLIMIT_AS)
    ADDRESS_SPACE = 0 if _bound == resource.RLIM_INFINITY else _bound
    """The bound on the address space, or 0."""

    def _of_other_system() -> Memory:
        import psutil

        return Memory(psutil.virtual_memory().available, INSTALLED_BYTES)


def _figures(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+):?[ \t]+(\d+)", path.read_text())}


def _of_linux(root: Path) -> Memory:
    with contextlib.suppress(OSError, KeyError):
        kib = _figures(root / "proc/meminfo")
        held = kib.get("AnonPages", 0) + kib.get("Shmem", 0)
        return Memory(kib["MemAvailable"] << 10, (kib["MemTotal"] + kib["SwapFree"] - held) << 10)
    return Memory(INSTALLED_BYTES * 3 // 4, INSTALLED_BYTES)


def _left_in_cgroup(folder: Path) -> Iterator[int]:
    """The page cache counts against the limit too, but the kernel gives it up when it must."""
    for limit, held in (
        ("memory.max", ("anon", "shmem")),
        ("memory.high", ("anon", "shmem")),
        ("memory.limit_in_bytes", ("total_rss", "total_shmem")),  # version 1
    ):
        # No limit reads as "max".
        with contextlib.suppress(OSError, ValueError):
            allowed = int((folder / limit).read_text())
            used = _figures(folder / "memory.stat")
            yield allowed - sum(used.get(name, 0) for name in held)


def measure_memory(root: Path = Path("/")) -> Memory:
    if not IS_LINUX:
        return _of_other_system()
    left = [each for folder in cgroup_folders(root, "memory") for each in _left_in_cgroup(folder)]
    return Memory(*(min([size, *left]) for size in _of_linux(root)))


def untouched_bytes(pid: int | None, root: Path = Path("/")) -> int | None:
    """What a process has allocated and not yet used, which the system still counts as free."""
    if sys.platform == "win32":
        return 0  # it counts a page as taken once it has promised it
    with contextlib.suppress(OSError, KeyError, UnicodeError):
        kib = _figures(root / f"proc/{pid}/status")
        return max(0, kib["VmData"] - kib["RssAnon"] - kib["VmSwap"]) << 10
    return None


# For a process that has forbidden itself to open files since.
MEMORY_AT_IMPORT = measure_memory()
