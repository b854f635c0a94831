"""A request's path through the gateway: the server's guards, and then a replica."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from ...server._http.bodies import read_json
from ...server._http.endpoint import Handler, Route, guard, unless_disconnected
from ...server._http.errors import HttpError, as_http_error
from ...server._http.origins import has_foreign_host
from ...server._http.settings import Settings
from ...server._llama_server import adapters, metrics, slots
from ._affinity import conversation_of
from ._calls import HttpCall

Ask = Callable[[HttpCall, str], Any]
"""Sends a conversation's call to a replica, and returns Ray's stream of its replies."""

# These would act on one replica, chosen by chance.
_REFUSED: dict[Handler, str] = {
    adapters.scale_adapters: "scales cannot be set for all replicas; send lora in each request",
    slots.act_on_slot: "slots belong to one replica, so their actions are off under Ray",
    metrics.metrics: "every replica's metrics are among Ray's own, as ray_llamacpp_*",
}


def _as_http_error(error: Exception) -> HttpError:
    match error:
        case BackPressureError():
            return HttpError(503, "the queue is full, and so is every replica")
        case DeploymentUnavailableError():
            return HttpError(503, "no replica could load the model; Serve's status has the cause")
        case RayActorError():
            return HttpError(503, "the replica stopped before it had answered; try again")
    return as_http_error(error)


class Relay:
    def __init__(self, ask: Ask, settings: Settings, route: Route) -> None:
        self._ask = ask
        self._settings = settings
        self._route = route
        self._refusal = _REFUSED.get(route.handler)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last_sent: Message = {}

        async def relay(message: Message) -> None:
            nonlocal last_sent
            await send(last_sent := message)

        async def listen() -> Message:
            try:
                return await receive()
            except RayError:  # the proxy has cancelled the request, or has died
                return {"type": "http.disconnect"}

        try:
            request = Request(scope, listen)
            call, conversation = await self._admit(request)
            await unless_disconnected(request, partial(self._forward, call, conversation, relay))
        except Exception as error:
            has_left = isinstance(error, ClientDisconnect)
            failure = HttpError(499, "the client left") if has_left else _as_http_error(error)
            wire = self._route.wire
            if not last_sent:
                await wire.refusal(failure)(scope, receive, send)
            elif "status" in last_sent or last_sent.get("more_body"):
                # Only events are ever under way, as a whole reply comes in one piece.
                event = wire.frame(wire.error_body(failure))
                await send({"type": "http.response.body", "body": event})

    async def _admit(self, request: Request) -> tuple[HttpCall, str]:
        """A request that fails here never joins a queue, or makes Ray add a replica."""
        caller = guard(self._route, request, self._settings)
        if self._refusal:
            raise HttpError(501, self._refusal)
        parts: list[bytes] = []

        async def record() -> Message:
            message = await request.receive()
            parts.append(message.get("body", b""))
            return message

        scope, body = request.scope, None
        if request.method == "POST":
            body, _ = await read_json(Request(scope, record), self._settings.max_body_bytes)
        target = scope["path"], scope.get("root_path", ""), scope["query_string"]
        conversation = request.headers.get("x-session-id") or conversation_of(body)
        headers = [(b"host", b"foreign")] if has_foreign_host(request, self._settings) else []
        return HttpCall(request.method, *target, b"".join(parts), headers, caller), conversation

    async def _forward(self, call: HttpCall, conversation: str, send: Send) -> None:
        replies = self._ask(call, conversation)
        try:
            async for messages in replies:
                for message in messages:
                    await send(message)
        except asyncio.CancelledError:
            replies.cancel()
            raise
