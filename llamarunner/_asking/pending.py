"""Async generators that stop their work at once, however they are left."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Generator
from contextlib import suppress
from typing import Any, Generic, TypeVar

from .._backends.stream import StopsOnBreak
from .._errors import InvalidStateError
from .reply import Reply, Value
from .request import Steps

_Item = TypeVar("_Item")


class Closing(Generic[_Item]):
    """An async iterator whose work stops on `break`, on `close` and when it is dropped.

    The generator's clean-up must not await.
    """

    def __init__(self, generator: AsyncGenerator[_Item, None]) -> None:
        self._generator = generator

    def __aiter__(self) -> AsyncIterator[_Item]:
        return StopsOnBreak(self, self.close)

    async def __anext__(self) -> _Item:
        return await anext(self._generator)

    def close(self) -> None:
        # The event loop would close it only later, and trio with a warning.
        if not self._generator.ag_running:  # type: ignore[attr-defined]
            with suppress(StopIteration):
                self._generator.aclose().send(None)

    __del__ = close


class PendingReply(Coroutine[Any, Any, Reply[Value]]):
    """What `ask` returns. Await it for the `Reply`, or iterate it for the text as it comes.

    After the loop, awaiting it gives the whole reply. As with any coroutine, nothing happens until
    then. Leaving the loop, or cancelling the task, stops the work.
    """

    def __init__(self, start: Callable[[bool], Steps]) -> None:
        self._start = start
        self._steps: Closing[str | Reply[Value]] | None = None
        self._reply: Reply[Value] | None = None
        self._coroutine: Coroutine[Any, Any, Reply[Value]] | None = None

    async def _next_text(self, *, streams: bool) -> str | None:
        self._steps = self._steps or Closing(self._start(streams))
        while isinstance(step := await anext(self._steps, None), Reply):
            self._reply = step
        return step

    async def _result(self) -> Reply[Value]:
        while await self._next_text(streams=False):
            pass
        if self._reply is None:
            raise InvalidStateError("this reply failed or was stopped; ask again")
        return self._reply

    def __await__(self) -> Generator[Any, None, Reply[Value]]:
        return self._result().__await__()

    def __aiter__(self) -> AsyncIterator[str]:
        return StopsOnBreak(self, self.close)

    async def __anext__(self) -> str:
        if (text := await self._next_text(streams=True)) is None:
            raise StopAsyncIteration
        return text

    def __repr__(self) -> str:
        return f"<PendingReply {self._reply or 'that has to be awaited or iterated'!r}>"

    def close(self) -> None:
        """Stop the work."""
        if self._coroutine:
            self._coroutine.close()
        if self._steps:
            self._steps.close()

    # With these two, `asyncio.create_task` and task groups take it.

    def send(self, value: Any, /) -> Any:
        self._coroutine = self._coroutine or self._result()
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        self._coroutine = self._coroutine or self._result()
        return self._coroutine.throw(*exception)
