"""Streamed replies, and how each dialect writes them and its errors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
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
    """What it has in place of some of ours."""

    def refusal(self, error: HttpError) -> Response:
        status = self.statuses.get(error.status, error.status)
        return json_response(self.error_body(error), status, error.headers)


class Events:
    """The status goes out with the first event, so earlier errors get their own."""

    def __init__(self, send: Send, wire: WireFormat) -> None:
        self._send = send
        self._wire = wire
        self._lock = anyio.Lock(fast_acquire=True)
        self._last_write = anyio.current_time()
        self.have_begun = False
        self.frame = wire.frame
        self.ping: Callable[[], bytes] = lambda: wire.ping

    async def send(self, *events: object) -> None:
        await self.write(b"".join(map(self.frame, events)))

    async def keep_alive(self) -> None:
        """Pings after each silence, until it is cancelled."""
        while True:
            await anyio.sleep_until(self._last_write + PING_SECONDS)
            if anyio.current_time() >= self._last_write + PING_SECONDS:
                with anyio.CancelScope(shield=True):  # or the status might be half sent
                    await self.write(self.ping())

    async def _begin(self) -> None:
        self.have_begun = True
        headers = [
            (b"content-type", self._wire.content_type),
            (b"cache-control", b"no-cache"),
            (b"x-accel-buffering", b"no"),  # or nginx holds the events back
        ]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    async def write(self, data: bytes, *, is_last: bool = False) -> None:
        self._last_write = anyio.current_time()
        async with self._lock:
            try:
                with anyio.fail_after(MAX_WRITE_SECONDS):
                    if not self.have_begun:
                        await self._begin()
                    await self._send(
                        {"type": "http.response.body", "body": data, "more_body": not is_last}
                    )
            except OSError:  # a TimeoutError is one too
                raise ClientDisconnect from None
