"""Runs the app in uvicorn: listens while the model loads, and drains on a signal."""

import asyncio
import math
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import anyio
import uvicorn

from .._host.signals import stop_requests
from .._host.unix_socket import unix_listener
from ._app import build_app
from ._http.errors import logger
from ._http.events import MAX_WRITE_SECONDS
from ._http.service import Service

# After the drain, how long a client has to read the error that ended its stream.
_FAREWELL_SECONDS = 2
# A little sooner than the app would give up, as only we can also close the connection.
MAX_STALL_SECONDS = MAX_WRITE_SECONDS - 5
_MOST_UNSENT_BYTES = 2**16
_SECONDS_BETWEEN_WARNINGS = 60


def is_socket_path(host: str) -> bool:
    return host.endswith(".sock") or "/" in host


@contextmanager
def listening(hosts: str, port: int) -> Iterator[list[socket.socket]]:
    """For a path, or addresses with commas between. Raises an `OSError` that names the address."""
    is_path, listeners = is_socket_path(hosts), []
    with ExitStack() as stack:
        for host in [hosts] if is_path else hosts.split(","):
            try:
                opened = unix_listener(host) if is_path else _bind_port(host.strip(), port)
                listeners.append(stack.enter_context(opened))
            except OSError as error:
                reason = (error.strerror or str(error)).partition(" (while attempting")[0]
                address = host if is_path else f"{host}:{port}"
                raise OSError(error.errno, f"cannot listen on {address}: {reason}") from error
            port = port if is_path else listeners[0].getsockname()[1]
        yield listeners


def _bind_port(host: str, port: int) -> socket.socket:
    found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    listener = socket.create_server(address[:2], family=family)
    # Connections inherit this. Without it an event can wait 40 ms for the last one's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Otherwise the kernel takes minutes of events for a client that has stopped reading.
    if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):
        with suppress(OSError):
            listener.setsockopt(socket.IPPROTO_TCP, option, _MOST_UNSENT_BYTES)
    return listener


async def _drop_stalled_clients(server: uvicorn.Server) -> None:
    """uvicorn waits for ever for a request, and for a client to read, even to close on it."""
    last_progress: dict[object, tuple[object, float]] = {}
    while True:
        await anyio.sleep(MAX_STALL_SECONDS / 20)
        now, before, last_progress = anyio.current_time(), last_progress, {}
        for connection in list(server.server_state.connections):
            unsent = connection.transport.get_write_buffer_size()
            request = getattr(connection, "cycle", None)
            if not unsent and request and not request.response_complete:
                continue
            state, (state_before, since) = (request, unsent), before.get(connection, (None, now))
            last_progress[connection] = state, since if state == state_before else now
            if now - last_progress[connection][1] > MAX_STALL_SECONDS:
                connection.transport.abort()


def _log_failures_to_accept_rarely() -> None:
    """Out of descriptors, asyncio logs a traceback for each of thousands of tries a second."""
    last_warning = -math.inf

    def handle(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        nonlocal last_warning
        if context["message"].startswith("socket.accept()"):
            if loop.time() > last_warning + _SECONDS_BETWEEN_WARNINGS:
                last_warning = loop.time()
                logger.warning("new connections have to wait: %s", context["exception"].strerror)
        # Each try is repeated a second later, even if the listener has been closed since.
        elif "._start_serving(" not in context["message"]:
            loop.default_exception_handler(context)

    asyncio.get_running_loop().set_exception_handler(handle)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `host` takes them, to bound the drain and to exit with status 0


async def host(
    service: Service,
    listeners: list[socket.socket],
    start_pool: Callable[[], Awaitable[None]],
    drain_seconds: int,
) -> None:
    """Returns after a request to stop. A second one cuts the drain short."""
    server = _Server(
        uvicorn.Config(
            build_app(service),
            lifespan="off",
            ws="none",
            log_config=None,
            server_header=False,
            proxy_headers=False,
        )
    )
    _log_failures_to_accept_rarely()
    failures: list[Exception] = []
    loading = anyio.CancelScope()

    async def start() -> None:
        with loading:
            try:
                await start_pool()
            except Exception as error:  # raised below, outside an exception group
                failures.append(error)
                server.should_exit = True
        await service.pool.run()

    async def stop_on_signal() -> None:
        await anext(signals)
        loading.cancel()
        server.should_exit = True
        with anyio.move_on_after(drain_seconds):
            await anext(signals)
        await service.pool.aclose()
        await anyio.sleep(_FAREWELL_SECONDS)
        for connection in list(server.server_state.connections):
            connection.transport.abort()

    try:
        with stop_requests() as signals:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(start)
                tasks.start_soon(stop_on_signal)
                tasks.start_soon(_drop_stalled_clients, server)
                await server.serve(listeners)
                tasks.cancel_scope.cancel()
    finally:
        await service.pool.aclose()
    if failures:
        raise failures[0]
