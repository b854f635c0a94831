"""Where clients come from: standard input and output, or a Unix socket."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import anyio

from .._host.unix_socket import require_unix_sockets, unix_listener
from .._runner.runner import LlamaRunner
from .client import Client
from .conversation import Conversation

_ACCEPT_RETRY_S = 0.1


@contextlib.contextmanager
def _private(descriptor: int, stand_in: int) -> Iterator[int]:
    """A duplicate of a standard descriptor. Meanwhile all other code gets `stand_in` under it."""
    private = os.dup(descriptor)
    os.dup2(stand_in, descriptor)
    try:
        yield private
    finally:
        sys.stdout.flush()
        os.dup2(private, descriptor)
        os.close(private)


async def serve_stdio(runner: LlamaRunner, *, defaults: Mapping[str, Any] | None = None) -> None:
    """Serve until input ends and its work is done, or until stdout is closed.

    `defaults` are request fields, as `translate_fields` takes them. Raises `OSError`.
    """
    # Python has None for a stream that was closed at the start, whose descriptor may be reused.
    if sys.stdin is not None and sys.stdout is not None:
        sys.stdout.flush()
        with (
            open(os.devnull, "r+b", buffering=0) as nowhere,
            # On Windows, a library that looked at stdin as it loads would wait for our read.
            _private(0, nowhere.fileno()) as source,
            # Whatever else is printed goes to stderr, even from native code.
            _private(1, nowhere.fileno() if sys.stderr is None else 2) as output,
        ):
            await Conversation(runner, defaults or {}, Client(source, output)).run()


async def serve_socket(
    runner: LlamaRunner, path: str | os.PathLike[str], *, defaults: Mapping[str, Any] | None = None
) -> None:
    """Serve a Unix socket until cancelled or sent SIGTERM, then remove it.

    Call it on the main thread. Raises `OSError` if it cannot bind.
    """

    async def serve(connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            client = Client(connection.fileno(), connection.fileno())
            await Conversation(runner, defaults or {}, client).run()

    async def accept(listener: socket.socket) -> None:
        while True:
            await anyio.wait_readable(listener)
            try:
                connection, _ = listener.accept()
            except OSError:  # such as too many open files, which passes
                await anyio.sleep(_ACCEPT_RETRY_S)
            else:
                connection.setblocking(False)
                tasks.start_soon(serve, connection)

    require_unix_sockets(os.fspath(path))
    with (
        anyio.open_signal_receiver(signal.SIGTERM) as signals,
        unix_listener(os.path.expanduser(path)) as listener,
    ):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(accept, listener)
            await anext(signals)
            tasks.cancel_scope.cancel()
