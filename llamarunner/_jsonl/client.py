"""A client's descriptors: pipes, a socket, a terminal or files.

They stay blocking, because that mode is shared with every process that has them. A descriptor that
is ready gives what it has, and takes PIPE_BUF bytes, without blocking.
"""

import contextlib
import os
import stat

import anyio
import anyio.lowlevel

from .._host.descriptors import can_write, has_no_reader, write_some

_READ_BYTES = 2**16
_HANG_UP_CHECK_S = 0.05


def _can_wait(descriptor: int) -> bool:
    """Files are always ready, and epoll refuses them."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


class Client:
    def __init__(self, source: int, destination: int) -> None:
        self._source = source
        self._destination = destination
        self._waits_to_read = _can_wait(source)
        self._waits_to_write = _can_wait(destination)
        self.failure: OSError | None = None

    def _note(self, error: OSError) -> None:
        """A full disk is worth reporting, and a client that left is not."""
        if not isinstance(error, ConnectionError):
            self.failure = error

    async def read(self) -> bytes:
        """Some input, or none at its end."""
        while True:
            if self._waits_to_read:
                await anyio.wait_readable(self._source)
            else:
                await anyio.lowlevel.checkpoint()
            try:
                with contextlib.suppress(BlockingIOError):
                    return os.read(self._source, _READ_BYTES)
            except OSError as error:
                self._note(error)
                return b""

    async def write(self, data: bytes) -> bool:
        """False if nothing more can be written."""
        rest = memoryview(data)
        while rest:
            if self._waits_to_write and not can_write(self._destination):
                await anyio.wait_writable(self._destination)
            try:
                with contextlib.suppress(BlockingIOError):
                    rest = rest[write_some(self._destination, rest) :]
            except OSError as error:
                self._note(error)
                return False
            if rest:
                await anyio.lowlevel.checkpoint()
        return True

    async def gone(self) -> None:
        """Returns when nobody is left to read. A long prompt has no write that would tell."""
        while not has_no_reader(self._destination):
            await anyio.sleep(_HANG_UP_CHECK_S)
