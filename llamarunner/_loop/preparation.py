"""Keeps Python's work on large inputs off the event loop.

Code that walks a caller's input reports its work with `spend`, in units of about a microsecond. On
the event loop (`run_here`) it has a small allowance. If that runs out, the work is dropped and
done again from its start on a thread (`Offload`), where `spend` is the point at which it can be
cancelled, and at which it lets the event loop have the GIL.

Work is counted and not timed, so a busy machine does not change which calls are deferred.
"""

import contextlib
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from types import FrameType
from typing import Generic, TypeVar

import msgspec

from .._errors import InvalidStateError
from .._host.own_process import after_fork
from .._native import Doorbell
from .wakeup import Watcher, wait_for

T = TypeVar("T")

LOOP_ALLOWANCE = 6000
_SLICE = 800
_MOST_THREADS = 4
_PAUSE_S = 2e-5


class TooLargeForLoop(BaseException):
    """Not an `Exception`, which the work might catch and take for bad input."""


class _Unwanted(BaseException):
    pass


class _Meter:
    def __init__(self, allowance: int, on_empty: Callable[[], int]) -> None:
        self.left = allowance
        self.on_empty = on_empty
        self.warnings: list[str] = []


class _Current(threading.local):
    meter: _Meter | None = None


_current = _Current()


def spend(units: int) -> None:
    if meter := _current.meter:
        meter.left -= units
        if meter.left < 0:
            meter.left = meter.on_empty()


def foresee(units: int) -> None:
    """Gives up on the event loop at once, if at least this much work is to come."""
    meter = _current.meter
    if meter and meter.on_empty is _give_up and units > meter.left:
        _give_up()


def encoded_in_blocks(
    items: Iterable[object], size: int, encode: Callable[[object], bytes] = msgspec.json.encode
) -> msgspec.Raw:
    """A long list as JSON. The encoder keeps the GIL, so it gets `size` items at a time."""
    remaining, blocks = iter(items), []
    while block := list(islice(remaining, size)):
        blocks.append(encode(block)[1:-1])
        spend(len(blocks[-1]) // 64)
    return msgspec.Raw(b"".join([b"[", b",".join(blocks), b"]"]))


def warn_at_caller(message: str) -> None:
    """Metered work may be done twice or on another thread, so its warnings wait for its end."""
    if meter := _current.meter:
        meter.warnings.append(message)
        return
    frame: FrameType | None = sys._getframe()  # noqa: SLF001 (documented)
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("llamarunner."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def _metered(meter: _Meter, work: Callable[[], T]) -> T:
    outer, _current.meter = _current.meter, meter
    try:
        return work()
    finally:
        _current.meter = outer


def _give_up() -> int:
    raise TooLargeForLoop


def run_here(work: Callable[[], T]) -> T:
    """Raises `TooLargeForLoop` as soon as the work has used up the loop's allowance."""
    meter = _Meter(LOOP_ALLOWANCE, _give_up)
    result = _metered(meter, work)
    for message in meter.warnings:
        warn_at_caller(message)
    return result


def _yield_the_gil() -> None:
    # `time.sleep` would make a system call that a host's own filter need not allow.
    threading.Event().wait(_PAUSE_S)


class _Threads:
    """They start on demand and end with the queue. As daemons, they hold up no exit."""

    def __init__(self) -> None:
        # Several threads that all wanted the GIL would take it from the event loop in turn.
        self.turn = threading.Lock()
        self._lock = threading.Lock()
        self._queue: deque[Callable[[], None]] = deque()
        self._count = 0

    def post(self, work: Callable[[], None]) -> None:
        with self._lock:
            if self._count < _MOST_THREADS:
                threading.Thread(
                    target=self._serve, name="llamarunner-prepare", daemon=True
                ).start()
                self._count += 1
            self._queue.append(work)

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._count -= 1
                    return
                work = self._queue.popleft()
            with self.turn:
                work()
                del work
            _yield_the_gil()

    def pass_turn(self) -> None:
        self.turn.release()
        _yield_the_gil()
        self.turn.acquire()


_threads = _Threads()


def _forget_threads() -> None:
    global _threads
    _threads = _Threads()


after_fork(_forget_threads)


class Offload(Generic[T]):
    """Work on a thread, which starts at once. It takes no lock, so a finalizer may cancel it.

    The work also stops, with an `InvalidStateError`, once `is_closed` says so.
    """

    def __init__(self, work: Callable[[], T], is_closed: Callable[[], bool] = bool) -> None:
        self._is_closed = is_closed
        self._is_cancelled = False
        self._meter = _Meter(_SLICE, self._pause)
        self._watcher = Watcher()
        self._outcome: list[T | Exception] = []
        self.is_done = False
        _threads.post(lambda: self._run(work))

    def _check_wanted(self) -> None:
        if self._is_cancelled or self._is_closed():
            raise _Unwanted

    def _pause(self) -> int:
        _threads.pass_turn()
        self._check_wanted()
        return _SLICE

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._check_wanted()
            self._outcome.append(_metered(self._meter, work))
        except _Unwanted:
            self._outcome.append(InvalidStateError("the runner was closed"))
        except Exception as error:
            self._outcome.append(error)
        self._meter.on_empty = _give_up  # `_pause` refers to this object, which holds the result
        self.is_done = True
        self._watcher.ring()

    def take_result(self) -> T:
        """Once `is_done`, and only once. Gives the work's warnings, or raises its exception."""
        if isinstance(self._outcome[0], Exception):
            raise self._outcome.pop()  # type: ignore[misc]
        for message in self._meter.warnings:
            warn_at_caller(message)
        return self._outcome.pop()  # type: ignore[return-value]

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        self._watcher.set(doorbell, ticket)
        if self.is_done or self._is_cancelled:
            self._watcher.ring()

    def cancel(self) -> None:
        self._is_cancelled = True
        self._watcher.ring()


async def run_on_thread(work: Callable[[], T]) -> T:
    """Cancelling the task stops the work."""
    offload = Offload(work)
    try:
        while not offload.is_done:
            await wait_for(offload)
    finally:
        offload.cancel()
    return offload.take_result()


async def prepare(work: Callable[[], T]) -> T:
    """Runs the work here if it is small. It must be harmless to start it twice."""
    with contextlib.suppress(TooLargeForLoop):
        return run_here(work)
    return await run_on_thread(work)
