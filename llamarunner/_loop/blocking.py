"""Runs async code for blocking callers.

The event loop has a thread of its own, because a notebook's thread already runs one. It is never
stopped, so that `atexit` handlers can still use it.
"""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar, overload

from .._errors import InvalidStateError
from .._host.signals import next_item
from .._native import Doorbell
from .wakeup import wait_for

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops the loop, besides passing it to its own caller.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _is_running_here(loop: asyncio.AbstractEventLoop) -> bool:
    with suppress(RuntimeError):
        return asyncio.get_running_loop() is loop
    return False


def _forget_callers_library() -> None:
    """A task here inherits its caller's context, in which anyio may have noted that trio runs."""
    if sniffio := sys.modules.get("sniffio"):
        sniffio.current_async_library_cvar.set("asyncio")


def event_loop() -> asyncio.AbstractEventLoop:
    pid = os.getpid()  # a forked child has its parent's loop, but not the thread
    if pid not in _loops:
        loop = asyncio.SelectorEventLoop()
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=_run, args=[loop], name="llamarunner.sync", daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


class Caller:
    """The thread that waits in `block_on`, which runs a program's callbacks meanwhile.

    On the loop they would hold up every other thread, and could not call the blocking API.
    """

    def __init__(self) -> None:
        # Not an Event: that is Python code, and Ctrl-C in the middle of it can leave its lock held.
        self.inbox: SimpleQueue[object] = SimpleQueue()

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # Made on the other thread, a coroutine would be left unawaited if we were cancelled.
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        outcome: Future[Any] = Future()
        self.inbox.put((outcome, partial(function, *arguments)))
        result = await asyncio.wrap_future(outcome)
        return await result if inspect.isawaitable(result) else result

    def wait_for(self, signal: object, *, serves: bool) -> None:
        while (item := next_item(self.inbox)) is not signal:
            if serves and isinstance(item, tuple) and item[0].set_running_or_notify_cancel():
                try:
                    item[0].set_result(item[1]())
                except StopIteration as error:  # asyncio cannot pass this one on
                    item[0].set_exception(RuntimeError(f"a callback raised {error!r}"))
                except Exception as error:
                    item[0].set_exception(error)


_caller: ContextVar[Caller] = ContextVar("llamarunner.caller")


def on_calling_thread(callback: Any) -> Any:
    """An async stand-in for `callback`, for work that `block_on` has started."""

    async def call(*arguments: Any) -> Any:
        return await _caller.get().call(callback, *arguments)

    return call if callable(callback) else callback


@overload
def block_on(function: Callable[[], Awaitable[T]], caller: Caller | None = None) -> T: ...
@overload
def block_on(function: Callable[[], T], caller: Caller | None = None) -> T: ...
def block_on(function: Callable[[], Any], caller: Caller | None = None) -> Any:
    """Calls `function` on the loop, and awaits its result. Ctrl-C cancels it first."""
    loop, waiting, ended = event_loop(), caller or Caller(), object()
    if _is_running_here(loop):
        raise InvalidStateError(
            "an async tool or callback cannot use the blocking API, as it would wait for itself; "
            "make it a plain function"
        )
    tasks: list[asyncio.Task[Any]] = []

    async def call() -> Any:
        _forget_callers_library()
        _caller.set(waiting)
        result = function()
        return await result if inspect.isawaitable(result) else result

    def end(task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            task.exception()  # or asyncio would log one that Ctrl-C left unread
        waiting.inbox.put(ended)

    def begin() -> None:
        tasks.append(loop.create_task(call()))
        tasks[0].add_done_callback(end)

    def stop() -> None:
        if not (tasks and tasks[0].cancel()):
            waiting.inbox.put(ended)

    try:
        loop.call_soon_threadsafe(begin)
        waiting.wait_for(ended, serves=True)
    except BaseException:
        loop.call_soon_threadsafe(stop)
        waiting.wait_for(ended, serves=False)
        raise
    return tasks.pop().result()


class _Ending:
    def __init__(self, future: "Future[Any]") -> None:
        self._future = future

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        self._future.add_done_callback(lambda _: doorbell.ring(ticket))


async def await_on_loop(function: Callable[[], Awaitable[T]]) -> T:
    """`block_on` for a task of any event loop. Cancelling that task cancels `function`."""

    async def call() -> T:
        _forget_callers_library()
        return await function()

    outcome = asyncio.run_coroutine_threadsafe(call(), event_loop())
    try:
        await wait_for(_Ending(outcome))
    finally:
        outcome.cancel()
    return outcome.result()
