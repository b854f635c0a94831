"""An HTTP client's transport that calls the app in this process, with no socket.

The app runs on the blocking API's event loop, so one transport serves threads and any other loop.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

import anyio
import httpx2
from starlette.types import ASGIApp, Message

from .. import sync
from .._loop.blocking import await_on_loop, block_on, event_loop
from .._runner.runner import LlamaRunner
from ._app import create_app

_MOST_UNREAD_MESSAGES = 64
# An event loop keeps only weak references to its tasks.
_running: set["asyncio.Task[None]"] = set()


def _scope(request: httpx2.Request) -> dict[str, Any]:
    # No browser is involved, so whatever host the client names is this one.
    headers = [(name.lower(), value) for name, value in request.headers.raw]
    return {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": "http",
        "path": request.url.path,
        "query_string": request.url.query,
        "headers": [(b"host", b"localhost"), *(each for each in headers if each[0] != b"host")],
    }


class _Connection:
    """One request to the app. Its async methods run on the app's loop, and `close` anywhere."""

    def __init__(self, app: ASGIApp, request: httpx2.Request) -> None:
        self._app, self._request = app, request
        self._unsent = [{"type": "http.request", "body": request.content}]
        self._timeout = request.extensions.get("timeout", {}).get("read")
        self._closed = asyncio.Event()
        self._messages: asyncio.Queue[Message | Exception] = asyncio.Queue(_MOST_UNREAD_MESSAGES)
        self._has_more = True

    async def _receive(self) -> Message:
        if self._unsent:
            return self._unsent.pop()
        await self._closed.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message | Exception) -> None:
        if self._closed.is_set():
            raise ConnectionResetError
        await self._messages.put(message)

    async def _serve(self) -> None:
        # Read only if the reply was not finished, as when its reader stalled for too long.
        ending = httpx2.ReadError("the server ended the reply early")
        try:
            await self._app(_scope(self._request), self._receive, self._send)
        except Exception as error:
            ending.__cause__ = error
        with suppress(ConnectionResetError):
            await self._send(ending)

    async def _next(self) -> Message:
        with anyio.move_on_after(self._timeout) as waiting:
            message = await self._messages.get()
        if waiting.cancelled_caught:
            raise httpx2.ReadTimeout(f"no reply within {self._timeout} seconds")
        if isinstance(message, Exception):
            raise message
        return message

    async def start(self) -> Message:
        _running.add(task := asyncio.create_task(self._serve()))
        task.add_done_callback(_running.discard)
        return await self._next()

    async def read(self) -> bytes | None:
        """The next part of the body, or None at its end."""
        if not self._has_more:
            return None
        message = await self._next()
        self._has_more = message.get("more_body", False)
        return bytes(message.get("body", b""))

    def _disconnect(self) -> None:
        self._closed.set()
        while not self._messages.empty():  # the app may be waiting for room
            self._messages.get_nowait()

    def close(self) -> None:
        event_loop().call_soon_threadsafe(self._disconnect)


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The model stops however this is left."""

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[bytes]:
        while (data := block_on(self._connection.read)) is not None:
            yield data

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if (data := await await_on_loop(self._connection.read)) is None:
            raise StopAsyncIteration
        return data

    def close(self) -> None:
        self._connection.close()

    async def aclose(self) -> None:
        self.close()

    __del__ = close

    def response(self, start: Message) -> httpx2.Response:
        return httpx2.Response(start["status"], headers=start["headers"], stream=self)


class _Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        body = _Body(connection := _Connection(self._app, request))
        try:
            return body.response(block_on(connection.start))
        except BaseException:
            body.close()
            raise

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        body = _Body(connection := _Connection(self._app, request))
        try:
            return body.response(await await_on_loop(connection.start))
        except BaseException:
            body.close()
            raise


def transport(runner: LlamaRunner | sync.LlamaRunner, **settings: Any) -> _Transport:
    """A transport for httpx2's clients, blocking or async, that answers as `llamarunner serve`.

    Replies stream, and closing one stops the model. The runner stays yours to close. `settings` are
    those of `create_app`.

    Example:
        >>> http = openai.DefaultAsyncHttpxClient(transport=transport(runner))
        >>> client = openai.AsyncOpenAI(api_key="none", http_client=http)
    """
    served = runner._runner if isinstance(runner, sync.LlamaRunner) else runner  # noqa: SLF001
    settings.setdefault("webui", False)
    return _Transport(create_app(served, **settings))
