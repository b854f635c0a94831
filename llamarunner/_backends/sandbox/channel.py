"""The host's end of one call to a worker. It takes no lock, so a finalizer may use it."""

from collections import deque
from collections.abc import Callable

from ..._errors import LlamaError, reworded
from ..._loop.wakeup import Watcher
from ..._native import Doorbell
from ..interface import RawReply
from .messages import MAX_LINE_BYTES, WINDOW, ProtocolError


def _windowed_bytes(reply: RawReply) -> int:
    """The bytes that count for flow control. A last reply's blob has a limit of its own."""
    body, blob, is_last = reply
    return len(body) + (0 if is_last or not blob else memoryview(blob).nbytes)


class RemoteChannel:
    def __init__(self, grant: Callable[[int], None] = lambda count: None) -> None:
        """`grant` lets the worker send that many more replies. With 0 it cancels the call."""
        self._grant = grant
        self._replies: deque[RawReply | LlamaError] = deque()
        self._watcher = Watcher()
        self._taken = self._taken_bytes = self._pushed_bytes = 0
        self._is_cancelled = False

    def push(self, reply: RawReply | LlamaError) -> None:
        if self._is_cancelled:
            return
        if isinstance(reply, tuple):
            self._pushed_bytes += _windowed_bytes(reply)
            unread_bytes = self._pushed_bytes - self._taken_bytes
            if len(self._replies) >= WINDOW or unread_bytes > MAX_LINE_BYTES:
                raise ProtocolError("more replies than it was asked for")
        self._replies.append(reply)
        self._watcher.ring()

    def poll(self) -> RawReply | None:
        try:
            reply = self._replies.popleft()
        except IndexError:
            return None
        if isinstance(reply, LlamaError):
            raise reworded(reply, str(reply))  # a copy, as one crash fails many calls
        self._taken += 1
        self._taken_bytes += _windowed_bytes(reply)
        if self._taken % (WINDOW // 2) == 0:
            self._grant(WINDOW // 2)
        return reply

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        self._watcher.set(doorbell, ticket)
        if self._replies or self._is_cancelled:
            self._watcher.ring()

    def cancel(self) -> None:
        self._is_cancelled = True
        self._replies.clear()
        self._grant(0)
        self._watcher.ring()
