"""Works on many rows at once, and gives the results in their order.

A task group cannot stay open across the caller's loop, so the work runs in a task that belongs to
the event loop. It goes on while the caller handles a result, and is cancelled when `with` ends.
"""

import asyncio
import contextvars
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import anyio
from typing_extensions import Self

Row = TypeVar("Row")
Result = TypeVar("Result")

# How far the work may get ahead of a slow row, as a multiple of the rows in progress.
_LEAD = 16
# The last two would otherwise end the background task, and leave the caller waiting.
_FOR_THE_CALLER = (Exception, SystemExit, KeyboardInterrupt)

_tasks: set[asyncio.Task[None]] = set()  # asyncio keeps only weak references


def _start_in_background(work: Callable[[], Coroutine[Any, Any, None]]) -> Callable[[], object]:
    """Returns a function that cancels the work, from any thread."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        import trio

        scope, token = trio.CancelScope(), trio.lowlevel.current_trio_token()

        async def in_scope() -> None:
            with scope:
                await work()

        trio.lowlevel.spawn_system_task(in_scope, context=contextvars.copy_context())
        return lambda: token.run_sync_soon(scope.cancel)
    _tasks.add(task := loop.create_task(work()))
    task.add_done_callback(_tasks.discard)
    return lambda: loop.call_soon_threadsafe(task.cancel)


class _Place(Generic[Result]):
    def __init__(self) -> None:
        self.is_filled = anyio.Event()
        self.result: Result
        self.error: BaseException | None = None


class InOrder(Generic[Row, Result]):
    """An exception, from `rows` or from `work`, is raised after the results before it."""

    def __init__(
        self,
        rows: Iterable[Row] | AsyncIterable[Row],
        work: Callable[[Row], Awaitable[Result]],
        at_once: int,
    ) -> None:
        self._rows = aiter(rows) if isinstance(rows, AsyncIterable) else iter(rows)
        self._work = work
        self._working = anyio.Semaphore(at_once)
        self._unread = anyio.Semaphore(_LEAD * at_once)
        # The last one is always for the row to come.
        self._places = deque([_Place[Result]()])

    def __enter__(self) -> Self:
        self._cancel = _start_in_background(self._feed)
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(RuntimeError):  # the event loop has ended, and the task with it
            self._cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        place = self._places[0]
        await place.is_filled.wait()
        if place.error:
            raise place.error
        self._places.popleft()
        self._unread.release()
        return place.result

    async def _next_row(self) -> Row:
        if isinstance(self._rows, AsyncIterator):
            return await anext(self._rows)
        try:
            return next(self._rows)
        except StopIteration:
            raise StopAsyncIteration from None

    async def _feed(self) -> None:
        async with anyio.create_task_group() as tasks:
            while True:
                await self._unread.acquire()
                await self._working.acquire()
                place = self._places[-1]
                try:
                    tasks.start_soon(self._fill, place, await self._next_row())
                except _FOR_THE_CALLER as error:
                    place.error = error
                    place.is_filled.set()
                    return
                self._places.append(_Place())

    async def _fill(self, place: _Place[Result], row: Row) -> None:
        try:
            place.result = await self._work(row)
        except _FOR_THE_CALLER as error:
            place.error = error
        place.is_filled.set()
        self._working.release()
