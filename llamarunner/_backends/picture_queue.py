"""Hands calls to the engine, but first has a thread decode the pictures of those that have any."""

from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.thread import ThreadPoolExecutor
from typing import TYPE_CHECKING

from typing_extensions import Buffer, Self

from .._errors import InvalidStateError
from .._native import Call, Doorbell, Engine, Source
from .pictures import with_plain_pictures

if TYPE_CHECKING:
    from .interface import Channel

_STREAMS = ("createChatStream", "createGenerationStream")


def has_pictures(method: str, params: bytes) -> bool:
    """The options are canonical. A tool's schema can hold this too, which only costs time."""
    return method in _STREAMS and b'"type":"image"' in params


class QueuedCall:
    """Stands in for the engine's call until there is one."""

    def __init__(self, thread: ThreadPoolExecutor, start: Callable[[Self], "Channel"]) -> None:
        self.is_cancelled = False
        self._waiting: list[tuple[Doorbell, int]] = []
        self._started = thread.submit(start, self)
        self._started.add_done_callback(self._wake)

    def _wake(self, started: Future["Channel"]) -> None:
        if self.is_cancelled and started.done() and not started.exception():
            started.result().cancel()
        for doorbell, ticket in self._waiting[-1:]:
            doorbell.ring(ticket)

    @property
    def _is_waiting(self) -> bool:
        return not self._started.done()

    def poll(self) -> tuple[bytes, Buffer | None, bool] | None:
        return None if self._is_waiting or self.is_cancelled else self._started.result().poll()

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        if not self.is_cancelled and not self._is_waiting and not self._started.exception():
            self._started.result().watch(doorbell, ticket)
            return
        self._waiting[:] = [(doorbell, ticket)]
        if self.is_cancelled or not self._is_waiting:
            doorbell.ring(ticket)

    def cancel(self) -> None:
        self.is_cancelled = True
        self._wake(self._started)


class PictureQueue:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # One, so that streams start in their order. It starts with the first picture.
        self._thread = ThreadPoolExecutor(1, "llamarunner-pictures")
        self._has_queued = False
        self._is_closed: list[bool] = []  # shared, so that the thread need not keep us alive

    def submit(
        self, method: str, params: bytes, source: Source | None, scope: str
    ) -> Call | QueuedCall:
        engine, is_closed = self._engine, self._is_closed
        decodes = has_pictures(method, params)
        # A new projector is only for the streams that come after it.
        if not decodes and not (method == "loadProjector" and self._has_queued):
            return engine.submit(method, params, source, scope)

        def start(call: QueuedCall) -> Call:
            def check_wanted() -> None:
                if call.is_cancelled or is_closed:
                    raise InvalidStateError("the runner was closed")

            plain = with_plain_pictures(params, scope, check_wanted) if decodes else params
            return engine.submit(method, plain, source, scope)

        self._has_queued = True
        return QueuedCall(self._thread, start)

    def close(self) -> Call:
        self._is_closed.append(True)
        return self._engine.close()
