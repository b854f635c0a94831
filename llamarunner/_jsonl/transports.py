"""Where clients come from: standard input and output, or a Unix socket."""

import contextlib
import errno
import os
import signal
import socket
import stat
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import anyio

from .._runner import LlamaRunner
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


def _remove_if_abandoned(path: str) -> None:
    with contextlib.suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)


@contextlib.contextmanager
def _listening(path: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            # Linux would take an empty name as a socket without a file, and so without a mode.
            if not path or "\0" in path:
                raise OSError(errno.EINVAL, "a socket needs a path")
            _remove_if_abandoned(path)
            listener.bind(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), path) from None
        path = os.path.abspath(path)
        ours = os.lstat(path)
        try:
            os.chmod(path, 0o600)  # nobody can connect before listen()
            listener.listen()
            listener.setblocking(False)
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if os.path.samestat(ours, os.lstat(path)):
                    os.unlink(path)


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
        _listening(os.path.expanduser(path)) as listener,
    ):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(accept, listener)
            await anext(signals)
            tasks.cancel_scope.cancel()
