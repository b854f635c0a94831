"""The caller's end of one method call."""

import os
from typing import Any, NamedTuple

import anyio.lowlevel
import msgspec
from typing_extensions import Buffer

from .._errors import InvalidStateError, LlamaError
from .interface import Channel
from .wakeup import wait_for


class Reply(NamedTuple):
    body: bytes
    blob: Buffer | None
    last: bool

    def decode(self, kind: Any) -> Any:
        try:
            return msgspec.json.decode(self.body, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise LlamaError(f"the engine's reply is malformed: {error}") from error


def require_process(pid: int) -> None:
    if os.getpid() != pid:
        raise InvalidStateError("a runner cannot be used after a fork; make one in this process")


class Call:
    """Stops its work when it is cancelled, when a task is cancelled inside it, or when dropped."""

    def __init__(self, channel: Channel, owner: object = None) -> None:
        self._channel = channel
        self._owner = owner  # the backend must outlive its calls
        self._pid = os.getpid()
        self._is_awaited = False
        self.is_live = True

    async def next(self) -> Reply | None:
        """The next reply, or None after the last one or after `cancel`."""
        require_process(self._pid)
        if self._is_awaited:
            raise InvalidStateError("another task is already reading this stream")
        self._is_awaited = True
        try:
            # Yield first: after a reply is taken, a cancellation would lose it.
            await anyio.lowlevel.checkpoint()
            while self.is_live:
                if raw := self._channel.poll():
                    reply = Reply(*raw)
                    if reply.last:
                        self._end()
                    return reply
                await wait_for(self._channel)
        except BaseException:
            self.cancel()
            raise
        finally:
            self._is_awaited = False
        return None

    async def result(self) -> Reply:
        reply = await self.next()
        if reply is None:
            raise InvalidStateError("the call was cancelled")
        return reply

    def cancel(self) -> None:
        if self.is_live and os.getpid() == self._pid:
            self.is_live = False
            self._channel.cancel()
        self._end()

    def _end(self) -> None:
        self.is_live = False
        self._owner = None

    def __del__(self) -> None:
        self.cancel()
