import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from .. import IS_LINUX

assert sys.platform != "win32"

# Not F_SEAL_WRITE, under which kernels before 6.7 refuse even a read-only shared map.
_SEAL_FUTURE_WRITE = 0x10


def open_shared(path: str | os.PathLike[str], flags: int, mode: int = 0o666) -> int:
    """`os.open` for binary data. The file can be renamed or removed while it is open."""
    return os.open(path, flags, mode)


def lock(descriptor: int) -> None:
    """Lock a file until it is closed. Raises `BlockingIOError` if another holds the lock."""
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def new_unnamed_file(*, is_for_the_engine: bool) -> int | None:
    """A file in memory, or None if this system has no such thing.

    Only on Windows, where the engine can read nothing else, does it get a temporary file instead.
    """
    if sys.platform == "linux" and IS_LINUX:
        with suppress(AttributeError, OSError):
            return os.memfd_create("llamarunner", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    return None


def seal(descriptor: int) -> None:
    """Let nobody change an unnamed file, if this system can."""
    if sys.platform == "linux":
        with suppress(OSError):
            seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | _SEAL_FUTURE_WRITE
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)


def blocks_at(descriptor: int, offset: int, size: int) -> Iterator[bytes]:
    """Read blocks from `offset` on, and leave the file's position as it was."""
    while block := os.pread(descriptor, size, offset):
        offset += len(block)
        yield block


def reopen_to_read(descriptor: int) -> int:
    """A descriptor through which a worker cannot write, or move our position. Raises `OSError`."""
    if not IS_LINUX:
        raise OSError("only Linux can open a file again by its descriptor")
    return os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
