"""What host and worker say to each other: the protocol's method calls, as JSON lines.

Three things are added to it. Descriptors stand in for a request's blob. A reply's blob follows its
line raw, without base64. And a stream gets at most `WINDOW` replies ahead of its reader, so that
the host can bound what it holds.
"""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import msgspec

from ..wire import Answer

WINDOW = 16
MAX_LINE_BYTES = 256 * 2**20
RECEIVE_BYTES = 2**16

EXIT_UNCONFINED = 77
EXIT_OUT_OF_MEMORY = 78


class Settings(msgspec.Struct, frozen=True):
    confined: bool
    memory_limit_mib: int | None


class Attachment(msgspec.Struct):
    name: str
    descriptors: list[int]
    offset: int


class Command(msgspec.Struct, omit_defaults=True):
    """A call if it has a `method`. Otherwise it cancels call `id`, or lets it send `more`."""

    id: int
    method: str | None = None
    params: msgspec.Raw = msgspec.Raw()
    source: Attachment | None = None
    scope: str = ""
    more: int = 0
    blob_bytes: int = 0
    is_barrier: bool = False
    """Later commands wait until this call has ended."""


class Report(Answer, omit_defaults=True):
    """An answer, or lines of the engine's log with their levels."""

    log: list[tuple[int, str]] = []  # noqa: RUF012 (msgspec copies it)
    blob_bytes: int = 0


class ProtocolError(Exception):
    pass


Message = TypeVar("Message", Command, Report)


def encode(message: Command | Report) -> bytes:
    return msgspec.json.encode(message) + b"\n"


class MessageReader(Generic[Message]):
    """Cuts bytes into messages and their blobs. `admit` may refuse a blob before it is read."""

    def __init__(self, kind: type[Message], admit: Callable[[Message], None] | None = None) -> None:
        self._decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(kind)
        self._admit: Callable[[Message], None] | None = admit
        self._message: Message | None = None
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[Message, bytearray]]:
        at = 0
        while at < len(data):
            if self._message is None:
                end = data.find(b"\n", at) + 1 or len(data)
                self._buffer += data[at:end]
                self._read_line()
            else:
                end = at + self._message.blob_bytes - len(self._buffer)
                self._buffer += data[at:end]
            at = end
            if self._message is not None and len(self._buffer) == self._message.blob_bytes:
                complete = self._message, self._buffer
                self._message, self._buffer = None, bytearray()
                yield complete

    def _read_line(self) -> None:
        if len(self._buffer) > MAX_LINE_BYTES:
            raise ProtocolError(f"a line of more than {MAX_LINE_BYTES:,} bytes")
        if not self._buffer.endswith(b"\n"):
            return
        line, self._buffer = self._buffer, bytearray()
        try:
            message = self._decoder.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ProtocolError(f"a malformed line ({error})") from error
        if message.blob_bytes < 0:
            raise ProtocolError("a blob of negative size")
        if self._admit:
            self._admit(message)
        self._message = message
