"""Where clients come from: standard input and output, or a Unix socket."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import anyio

from .._host.unix_socket import unix_listener
from .._runner.runner import LlamaRunner
from .client import Client
from .conversation import Conversation

_ACCEPT_RETRY_S = 0.1


@contextlib.contextmanager
def _private_stdout() -> Iterator[int]:
    """Meanwhile, whatever else is printed goes to stderr, even from native code."""
    sys.stdout.flush()
    private = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno() if sys.stderr is None else 2, 1)
    try:
        yield private
    finally:
        sys.stdout.flush()
        os.dup2(private, 1)
        os.close(private)


async def serve_stdio(runner: LlamaRunner, *, defaults: Mapping[str, Any] | None = None) -> None:
    """Serve until input ends and its work is done, or until stdout is closed.

    `defaults` are request fields, as `translate_fields` takes them. Raises `OSError`.
    """
    # Python has None for a stream that was closed at the start, whose descriptor may be reused.
    if sys.stdin is not None and sys.stdout is not None:
        with _private_stdout() as output:
            await Conversation(runner, defaults or {}, Client(0, output)).run()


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

    with (
        anyio.open_signal_receiver(signal.SIGTERM) as signals,
        unix_listener(os.path.expanduser(path)) as listener,
    ):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(accept, listener)
            await anext(signals)
            tasks.cancel_scope.cancel()
