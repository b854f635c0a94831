"""The path of every request: guards, admission, the handler, and cancellation on disconnect."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..._options.cache_scope import narrowed
from .bodies import json_response, read_json
from .errors import HttpError, as_http_error
from .events import Events, WireFormat
from .exchange import Exchange
from .fields import FLAG
from .origins import check_origin
from .service import Service
from .settings import Settings

MAX_HEALTH_SECONDS = 5

Handler = Callable[[Exchange], Awaitable[Any]]
"""Returns JSON or a `Response`, unless it has sent events."""


@dataclass(frozen=True)
class Route:
    method: str
    paths: str
    """With spaces between."""
    handler: Handler
    wire: WireFormat = field(default_factory=WireFormat)
    can_stream: bool = False
    opens_model: bool = True
    """False if the handler needs no loaded model, or opens it itself."""
    needs_key: bool = True


def _digest(key: bytes) -> bytes:
    # Equal lengths, so that the comparison's time does not tell a key's.
    return hashlib.sha256(key).digest()


def check_key(headers: Headers, settings: Settings) -> str:
    """Returns a name for the caller, which is empty unless there are several keys to tell apart."""
    scheme, _, rest = (given := headers.get("authorization", "")).partition(" ")
    # Either will do, as a proxy may put its own credentials in the first.
    keys = (rest if scheme.lower() == "bearer" else given, headers.get("x-api-key", ""))
    matches = [
        known
        for key in keys
        for known in settings.api_keys
        if hmac.compare_digest(_digest(key.strip().encode("latin-1")), _digest(known.encode()))
    ]
    if settings.api_keys and not matches:
        raise HttpError(401, "Invalid API Key")
    # Both count, as either may be a proxy's, which is the same for all of its users.
    return narrowed("", "\n".join(sorted(set(matches)))) if len(set(settings.api_keys)) > 1 else ""


def guard(route: Route, request: Request, settings: Settings) -> str:
    """Returns the caller's name. A gateway that has checked the key puts it in the ASGI scope."""
    check_origin(request, settings)
    caller = check_key(request.headers, settings) if route.needs_key else ""
    return caller or request.scope.get("llamarunner_caller", "")


class Endpoint:
    def __init__(self, service: Service, route: Route) -> None:
        self._service = service
        self._route = route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        wire = self._route.wire
        request, events = Request(scope, receive), Events(send, wire)
        last_event = b""
        try:
            try:
                response = await self._answer(request, events)
            except ClientDisconnect:
                raise
            except Exception as error:
                failure = as_http_error(error)
                self._service.errors[failure.status] += 1
                response, last_event = wire.refusal(failure), events.frame(wire.error_body(failure))
            if events.have_begun:
                await events.end(last_event)
            else:
                await response(scope, receive, send)
        except ClientDisconnect:
            if not events.have_begun:
                # Nobody reads this, but middleware around a mounted app expects a reply.
                await Response(status_code=499)(scope, receive, send)

    async def _answer(self, request: Request, events: Events) -> Response:
        caller = guard(self._route, request, self._service.settings)
        if self._route.needs_key:
            return await self._handle(request, events, caller)
        # That is /health, which has to answer even if a sandbox's worker does not.
        with anyio.move_on_after(MAX_HEALTH_SECONDS):
            return await self._handle(request, events, caller)
        raise HttpError(503, f"the engine has not answered for {MAX_HEALTH_SECONDS} seconds")

    async def _handle(self, request: Request, events: Events, caller: str) -> Response:
        service, route = self._service, self._route
        await service.pool.ready()
        with ExitStack() as stack:
            exchange = Exchange(service, request, events, caller)
            if request.method == "POST":
                # Before the body is read, so that the queue's limit bounds memory too.
                stack.enter_context(service.admitting(1))
                limit = service.settings.max_body_bytes
                exchange.json, exchange.is_large = await read_json(request, limit)
            if route.can_stream:
                exchange.streams = exchange.body.get("stream", FLAG, route.wire.streams_by_default)
            work: list[Callable[[], Awaitable[Any]]] = [partial(self._run, exchange)]
            if exchange.streams:
                work = [partial(events.flushing_after, work[0]), events.deliver]
            reply = await unless_disconnected(request, *work)
        exchange.log_unread_fields()
        return reply if isinstance(reply, Response) else json_response(reply)

    async def _run(self, exchange: Exchange) -> Any:
        async with exchange.held:
            if self._route.opens_model:
                await exchange.open_model()
            return await self._route.handler(exchange)


async def unless_disconnected(request: Request, *work: Callable[[], Awaitable[Any]]) -> Any:
    """The outcome of whichever work ends first."""
    outcomes: list[Any] = []

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        raise ClientDisconnect

    async def race(runner: Callable[[], Awaitable[Any]]) -> None:
        try:
            outcomes.append(await runner())
        except Exception as error:  # raised below, outside an exception group
            outcomes.append(error)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        for each in (watch, *work[1:]):
            tasks.start_soon(race, each)
        await race(work[0])
    if isinstance(outcomes[0], Exception):
        raise outcomes[0]
    return outcomes[0]
