"""A client's descriptors: pipes, a socket, a terminal or files."""

import anyio
import anyio.lowlevel

from .._host.pipes import Pipe

_READ_BYTES = 2**16
_HANG_UP_CHECK_S = 0.05


class Client:
    def __init__(self, source: int, destination: int) -> None:
        self._source = Pipe(source)
        self._destination = Pipe(destination)
        self.failure: OSError | None = None

    def _note(self, error: OSError) -> None:
        """A full disk is worth reporting, and a client that left is not."""
        if not isinstance(error, ConnectionError):
            self.failure = error

    async def read(self) -> bytes:
        """Some input, or none at its end."""
        try:
            return await self._source.read(_READ_BYTES)
        except OSError as error:
            self._note(error)
            return b""

    async def write(self, data: bytes) -> bool:
        """False if nothing more can be written."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[await self._destination.write_some(rest) :]
            except OSError as error:
                self._note(error)
                return False
            if rest:
                await anyio.lowlevel.checkpoint()
        return True

    async def gone(self) -> None:
        """Returns when nobody is left to read. A long prompt has no write that would tell."""
        while not await self._destination.has_no_reader():
            await anyio.sleep(_HANG_UP_CHECK_S)
