"""Streamed replies, and how each dialect writes them and its errors."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
import anyio.lowlevel
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Send

from .bodies import encode, json_response
from .errors import HttpError

# A client that reads nothing for this long loses its place. It would otherwise keep it for ever.
MAX_WRITE_SECONDS = 45
# Clients and proxies give up on a silent stream, and a long prompt can take minutes.
PING_SECONDS = 10


def data_frame(event: Any) -> bytes:
    return b"data: %s\n\n" % encode(event)


def named_frame(event: dict[str, Any]) -> bytes:
    return b"event: %s\n%s" % (event["type"].encode(), data_frame(event))


@dataclass(frozen=True)
class WireFormat:
    """The defaults are server-sent events, with llama-server's errors."""

    error_body: Callable[[HttpError], dict[str, Any]] = lambda error: error.body
    frame: Callable[[Any], bytes] = data_frame
    """Writes one event, or the body of a late error."""
    ping: bytes = b": ping\n\n"
    content_type: bytes = b"text/event-stream"
    streams_by_default: bool = False
    statuses: Mapping[int, int] = field(default_factory=dict)
    """The HTTP statuses that this dialect uses in place of ours."""

    def refusal(self, error: HttpError) -> Response:
        status = self.statuses.get(error.status, error.status)
        return json_response(self.error_body(error), status, error.headers)


class Events:
    """Queues events for `deliver`, so that a slow reader does not hold up the handler.

    The status goes out with the first event, so earlier errors get their own.
    """

    def __init__(self, send: Send, wire: WireFormat) -> None:
        self._send = send
        self._wire = wire
        self._queue: deque[bytes | anyio.Event] = deque()
        self._has_more = anyio.Event()
        self._wants_pings = True
        self.have_begun = False
        self.frame = wire.frame
        self.ping: Callable[[], bytes] = lambda: wire.ping

    def send(self, *events: object) -> None:
        self.write(b"".join(map(self.frame, events)))

    def write(self, data: bytes) -> None:
        self._queue.append(data)
        self._has_more.set()

    async def flush(self) -> None:
        """Waits until the client has been sent what is in the queue now."""
        self._queue.append(reached := anyio.Event())
        self._has_more.set()
        await reached.wait()

    async def flushing_after(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """Once this has returned or raised, `deliver` is idle and may be cancelled."""
        try:
            outcome = await work()
        except Exception as error:
            outcome = error
        self._wants_pings = False
        await self.flush()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def deliver(self) -> None:
        """Sends what is queued, and a ping after each silence, until it is cancelled."""
        while True:
            with anyio.move_on_after(PING_SECONDS):
                await self._has_more.wait()
            if not self._queue and self._wants_pings:
                self.write(self.ping())
            while self._queue:
                if isinstance(item := self._queue.popleft(), bytes):
                    await self._transmit(item, is_last=False)
                else:
                    item.set()
                await anyio.lowlevel.checkpoint()
            self._has_more = anyio.Event()

    async def end(self, data: bytes) -> None:
        await self._transmit(data, is_last=True)

    async def _begin(self) -> None:
        self.have_begun = True
        headers = [
            (b"content-type", self._wire.content_type),
            (b"cache-control", b"no-cache"),
            (b"x-accel-buffering", b"no"),  # or nginx holds the events back
        ]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    async def _transmit(self, data: bytes, *, is_last: bool) -> None:
        try:
            with anyio.fail_after(MAX_WRITE_SECONDS):
                if not self.have_begun:
                    await self._begin()
                await self._send(
                    {"type": "http.response.body", "body": data, "more_body": not is_last}
                )
        except OSError:  # a TimeoutError is one too
            raise ClientDisconnect from None
