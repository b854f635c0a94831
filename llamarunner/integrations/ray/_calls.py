"""An HTTP request as plain data that Ray can carry, and its ASGI call at the other end."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass

import anyio
from starlette.types import ASGIApp, Message


@dataclass
class HttpCall:
    """The gateway has acted on the headers, and a client's key goes no further."""

    method: str
    path: str
    root_path: str = ""
    query_string: bytes = b""
    body: bytes = b""
    headers: Sequence[tuple[bytes, bytes]] = ()
    """Only a foreign `Host`, for which a reply leaves out file paths."""
    llamarunner_caller: str = ""
    """The name that the gateway gave the key."""


async def replies_to(
    call: HttpCall, app: ASGIApp, departure: Callable[[], Awaitable[None]] = anyio.sleep_forever
) -> AsyncGenerator[list[Message], None]:
    """The app's messages, in as few lists as can be without waiting.

    Leaving cancels the app. If `departure` returns, the app hears that its client has gone.
    """
    scope = {"type": "http", **vars(call)}
    unread = [scope.pop("body")]
    outgoing: list[Message] = []
    has_news = asyncio.Event()

    async def receive() -> Message:
        if unread:
            return {"type": "http.request", "body": unread.pop()}
        await departure()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        outgoing.append(message)
        has_news.set()

    running = asyncio.ensure_future(app(scope, receive, send))
    running.add_done_callback(lambda _: has_news.set())
    try:
        while outgoing or not running.done():
            await has_news.wait()
            has_news.clear()
            if messages := outgoing.copy():
                outgoing.clear()
                yield messages
        running.result()
    finally:
        running.cancel()
