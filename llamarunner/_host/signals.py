"""Requests to stop: Ctrl-C, and SIGTERM or, on Windows, Ctrl-Break."""

import asyncio
import math
import os
import signal
import sys
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future, TimeoutError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

import anyio

_T = TypeVar("_T")

# On Windows, Ctrl-C does not end a wait for a lock.
_LONGEST_WAIT_S = 0.05 if sys.platform == "win32" else None
_STATUS_CONTROL_C_EXIT = 0xC000013A - 2**32


@contextmanager
def stop_requests() -> Iterator[AsyncIterator[object]]:
    """For asyncio's main thread. Meanwhile they raise no `KeyboardInterrupt`."""
    if sys.platform == "win32":
        loop = asyncio.get_running_loop()
        sender, requests = anyio.create_memory_object_stream[int](math.inf)
        handlers = {
            number: signal.signal(
                number, lambda given, _: loop.call_soon_threadsafe(sender.send_nowait, given)
            )
            for number in (signal.SIGINT, signal.SIGBREAK)
        }
        with sender, requests:
            try:
                yield requests
            finally:
                for number, handler in handlers.items():
                    signal.signal(number, handler)
    else:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            yield signals


def next_item(queue: "SimpleQueue[_T]") -> _T:
    """Waits for it, and heeds Ctrl-C meanwhile."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=_LONGEST_WAIT_S)


def result_of(future: "Future[_T]") -> _T:
    """Waits for it, and heeds Ctrl-C meanwhile."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_LONGEST_WAIT_S)
    return future.result()


def end_as_interrupted() -> None:
    """Ends the process as an unhandled Ctrl-C does, which tells a script to stop too."""
    if sys.platform == "win32":
        os._exit(_STATUS_CONTROL_C_EXIT)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGINT)
