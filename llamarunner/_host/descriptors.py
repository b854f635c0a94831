"""Open files and pipes, by their descriptors."""

import fcntl
import os
import select
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from typing_extensions import Buffer

# Not F_SEAL_WRITE, under which kernels before 6.7 refuse even a read-only shared map.
_SEAL_FUTURE_WRITE = 0x10


def lock(descriptor: int) -> None:
    """Lock a file until it is closed. Raises `BlockingIOError` if another holds the lock."""
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def new_memory_file() -> int | None:
    """A file with no name, if this system has such."""
    with suppress(AttributeError, OSError):
        return os.memfd_create("llamarunner", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    return None


def fill_and_seal(descriptor: int, blocks: Iterable[Buffer]) -> None:
    with open(descriptor, "wb", closefd=False) as memory:
        memory.writelines(blocks)
    with suppress(OSError):
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | _SEAL_FUTURE_WRITE
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)


def blocks_at(descriptor: int, offset: int, size: int) -> Iterator[bytes]:
    """Read blocks from `offset` on, without moving the file's position."""
    while block := os.pread(descriptor, size, offset):
        offset += len(block)
        yield block


def reopen_to_read(descriptor: int) -> int:
    """A new read-only descriptor, with its own position. Raises `OSError`."""
    return os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)


def _events(descriptor: int, wanted: int, *, waits: bool = False) -> int:
    waiting = select.poll()
    waiting.register(descriptor, wanted)
    return sum(events for _, events in waiting.poll(None if waits else 0))


def can_write(descriptor: int, *, waits: bool = False) -> bool:
    return bool(_events(descriptor, select.POLLOUT, waits=waits))


def write_some(descriptor: int, data: memoryview) -> int:
    """No more than a pipe takes without blocking, once `can_write` says so."""
    return os.write(descriptor, data[: select.PIPE_BUF])


def has_no_reader(descriptor: int) -> bool:
    return bool(_events(descriptor, select.POLLOUT) & (select.POLLHUP | select.POLLERR))


def has_unread_input(descriptor: int) -> bool:
    """Check without waiting. A pipe that is still open counts, as its writer may be slow."""
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode):
        return os.lseek(descriptor, 0, os.SEEK_CUR) < status.st_size
    return stat.S_ISFIFO(status.st_mode) and _events(descriptor, select.POLLIN) != select.POLLHUP
