import os
import select
import stat
import sys
from typing import TextIO

import anyio
import anyio.lowlevel

assert sys.platform != "win32"


def _events(descriptor: int, wanted: int, *, waits: bool = False) -> int:
    waiting = select.poll()
    waiting.register(descriptor, wanted)
    return sum(events for _, events in waiting.poll(None if waits else 0))


class Pipe:
    """A pipe, a socket, a terminal or a file, for async code. Its methods raise `OSError`.

    It stays blocking, because that mode is shared with every process that has it. One that is ready
    gives what it has, and takes PIPE_BUF bytes, without blocking.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        mode = os.fstat(descriptor).st_mode
        # Files are always ready, and epoll refuses them.
        self._waits = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)

    async def read(self, size: int) -> bytes:
        """Some input, or none at its end."""
        while True:
            if self._waits:
                await anyio.wait_readable(self._descriptor)
            else:
                await anyio.lowlevel.checkpoint()
            try:
                return os.read(self._descriptor, size)
            except BlockingIOError:
                continue

    async def write_some(self, data: memoryview) -> int:
        """Raises `ConnectionError` if the reader has left."""
        if self._waits and not _events(self._descriptor, select.POLLOUT):
            await anyio.wait_writable(self._descriptor)
        try:
            return os.write(self._descriptor, data[: select.PIPE_BUF])
        except BlockingIOError:
            return 0

    async def has_no_reader(self) -> bool:
        return bool(_events(self._descriptor, select.POLLOUT) & (select.POLLHUP | select.POLLERR))


def has_unread_input(descriptor: int) -> bool:
    """Check without waiting. A pipe that is still open counts, as its writer may be slow."""
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode):
        return os.lseek(descriptor, 0, os.SEEK_CUR) < status.st_size
    return stat.S_ISFIFO(status.st_mode) and _events(descriptor, select.POLLIN) != select.POLLHUP


def write_at_once(stream: TextIO, data: bytes) -> None:
    """Writes past the stream's buffer. Raises `ConnectionError` if the reader has left."""
    while data:
        try:
            data = data[os.write(stream.fileno(), data) :]
        except BlockingIOError:  # another program left it non-blocking
            _events(stream.fileno(), select.POLLOUT, waits=True)


def prepare_standard_streams() -> None:
    """For a command's start, so that it can print any text."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")
