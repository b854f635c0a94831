"""The path of every request: guards, admission, the handler, and cancellation on disconnect."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..._preparation import run_on_thread
from ..._runner import LlamaRunner
from ...types import LlamaInfo
from .bodies import encode, error_response, json_response, read_json
from .errors import HttpError, as_http_error, in_form_of
from .fields import Fields
from .service import Service
from .settings import Settings

T = TypeVar("T")

# A client that reads nothing for this long loses its place. It would otherwise keep it for ever.
MAX_WRITE_SECONDS = 45
MAX_HEALTH_SECONDS = 5
# Clients and proxies give up on a silent stream, and a long prompt can take minutes.
PING_SECONDS = 10

_EVENT_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # or nginx holds the events back
]


def _data_frame(event: Any) -> bytes:
    return b"data: %s\n\n" % encode(event)


def named_frame(event: dict[str, Any]) -> bytes:
    return b"event: %s\n%s" % (event["type"].encode(), _data_frame(event))


class Events:
    """Server-sent events. The status goes out with the first, so earlier errors get their own."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lock = anyio.Lock(fast_acquire=True)
        self._last_write = anyio.current_time()
        self.have_begun = False
        self.ping = b": ping\n\n"
        self.frame: Callable[[Any], bytes] = _data_frame
        """Writes one event, or the body of a late error."""

    async def send(self, *events: object) -> None:
        await self.write(b"".join(map(self.frame, events)))

    async def keep_alive(self) -> None:
        """Pings after each silence, until it is cancelled."""
        while True:
            await anyio.sleep_until(self._last_write + PING_SECONDS)
            if anyio.current_time() >= self._last_write + PING_SECONDS:
                with anyio.CancelScope(shield=True):  # or the status might be half sent
                    await self.write(self.ping)

    async def write(self, data: bytes, *, is_last: bool = False) -> None:
        self._last_write = anyio.current_time()
        async with self._lock:
            try:
                with anyio.fail_after(MAX_WRITE_SECONDS):
                    if not self.have_begun:
                        self.have_begun = True
                        start = {"status": 200, "headers": list(_EVENT_HEADERS)}
                        await self._send({"type": "http.response.start", **start})
                    await self._send(
                        {"type": "http.response.body", "body": data, "more_body": not is_last}
                    )
            except OSError:  # a TimeoutError is one too
                raise ClientDisconnect from None


class Exchange:
    """One admitted request, and what its handler may use."""

    def __init__(
        self,
        service: Service,
        runner: LlamaRunner,
        info: LlamaInfo,
        request: Request,
        events: Events,
    ) -> None:
        self.service = service
        self.settings = service.settings
        self.runner = runner
        self.info = info
        self.request = request
        self.events = events
        self.json: Any = {}
        self.is_large = False

    async def read(self, reader: Callable[["Exchange"], T]) -> T:
        """Runs code that walks the body: on a thread, if the body is large."""
        return await run_on_thread(partial(reader, self)) if self.is_large else reader(self)

    @cached_property
    def body(self) -> Fields:
        body = Fields(self.json)
        body.get("model")  # there is one, whatever the client calls it
        return body

    @property
    def model_name(self) -> str:
        name = self.settings.alias or self.settings.model_path
        return name or self.info.metadata.get("general.name", self.info.architecture)

    @property
    def build(self) -> str:
        return f"llamarunner-{self.info.system.engineCommit[:9]}"

    def log_unread_fields(self) -> None:
        if "body" in vars(self):
            self.service.log_ignored(self.body.unread)


Handler = Callable[[Exchange], Awaitable[Any]]
"""Returns JSON or a `Response`, unless it has sent events."""


def _digest(key: bytes) -> bytes:
    # Equal lengths, so that the comparison's time does not tell a key's.
    return hashlib.sha256(key).digest()


def check_key(headers: Headers, settings: Settings) -> None:
    scheme, _, rest = (given := headers.get("authorization", "")).partition(" ")
    key = (rest if scheme.lower() == "bearer" else given) or headers.get("x-api-key", "")
    digest = _digest(key.strip().encode("latin-1"))
    matches = [hmac.compare_digest(digest, _digest(known.encode())) for known in settings.api_keys]
    if matches and not any(matches):
        raise HttpError(401, "Invalid API Key")


def check_origin(headers: Headers, settings: Settings) -> None:
    # Without this, any web page could post a form here: CORS would only hide the reply from it.
    origin = headers.get("origin")
    if origin is not None and not {origin, "*"} & set(settings.cors_origins):
        raise HttpError(403, f"pages from {origin[:100]} are not allowed; see --cors-origins")


class Endpoint:
    def __init__(self, service: Service, handler: Handler, *, is_open: bool) -> None:
        self._service = service
        self._handler = handler
        self._is_open = is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, events = Request(scope, receive), Events(send)
        failure: HttpError | None = None
        try:
            try:
                response = await self._answer(request, events)
            except ClientDisconnect:
                raise
            except Exception as error:
                failure = in_form_of(self._handler, as_http_error(error))
                response = error_response(failure)
            if events.have_begun:
                await events.write(events.frame(failure.body) if failure else b"", is_last=True)
            else:
                await response(scope, receive, send)
        except ClientDisconnect:
            if not events.have_begun:
                # Nobody reads this, but middleware around a mounted app expects a reply.
                await Response(status_code=499)(scope, receive, send)

    async def _answer(self, request: Request, events: Events) -> Response:
        service = self._service
        check_origin(request.headers, service.settings)
        if not self._is_open:
            check_key(request.headers, service.settings)
            return await self._handle(request, events)
        # That is /health, which has to answer even if a sandbox's worker does not.
        with anyio.move_on_after(MAX_HEALTH_SECONDS):
            return await self._handle(request, events)
        raise HttpError(503, f"the engine has not answered for {MAX_HEALTH_SECONDS} seconds")

    async def _handle(self, request: Request, events: Events) -> Response:
        service = self._service
        exchange = Exchange(service, *await service.ready(), request, events)
        with ExitStack() as stack:
            if request.method == "POST":
                # Before the body is read, so that the queue's limit bounds memory too.
                stack.enter_context(service.admitting(1))
                limit = service.settings.max_body_bytes
                exchange.json, exchange.is_large = await read_json(request, limit)
            reply = await unless_disconnected(request, self._handler(exchange))
        exchange.log_unread_fields()
        return reply if isinstance(reply, Response) else json_response(reply)


async def unless_disconnected(request: Request, work: Awaitable[Any]) -> Any:
    outcome: Any = ClientDisconnect()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        try:
            outcome = await work
        except Exception as error:  # raised below, outside an exception group
            outcome = error
        tasks.cancel_scope.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
