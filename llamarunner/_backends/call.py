"""The caller's end of one method call."""

import os
from functools import partial
from typing import Any, NamedTuple

import anyio.lowlevel
import msgspec
from typing_extensions import Buffer

from .._errors import InvalidStateError, LlamaError
from .._loop.preparation import run_on_thread, spend
from .._loop.wakeup import wait_for
from .._tracing import CallSpan
from .interface import Backend, Channel
from .source import OpenedSource

_QUICK_TO_DECODE = 2**17


class Reply(NamedTuple):
    body: bytes
    blob: Buffer | None
    last: bool

    def decode(self, kind: Any) -> Any:
        return _decode(self.body, kind)

    async def decode_any_size(self, kind: Any) -> Any:
        if kind == list[int] and len(self.body) > _QUICK_TO_DECODE:
            return await run_on_thread(partial(_decode_integers, self.body))
        return self.decode(kind)


def _decode(body: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LlamaError(f"the engine's reply is malformed: {error}") from error


def _decode_integers(body: bytes) -> list[int]:
    """In blocks, because the decoder keeps the GIL, and a long text has millions of tokens."""
    integers: list[int] = []
    start = 1
    while start < len(body):
        comma = body.find(b",", start + _QUICK_TO_DECODE // 4)
        end = len(body) - 1 if comma < 0 else comma
        integers += _decode(b"[%s]" % body[start:end], list[int])
        spend((end - start) // 64)
        start = end + 1
    return integers


def require_process(pid: int) -> None:
    if os.getpid() != pid:
        raise InvalidStateError("a runner cannot be used after a fork; make one in this process")


class Call:
    """Stops its work when it is cancelled, when a task is cancelled inside it, or when dropped."""

    def __init__(self, channel: Channel, owner: Backend | None = None) -> None:
        self._channel = channel
        self._owner = owner  # the backend must outlive its calls
        self._pid = os.getpid()
        self._is_awaited = False
        self.is_live = True
        self.span: CallSpan | None = None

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
                    if self.span:
                        self.span.see(reply.body, is_last=reply.last)
                    if reply.last:
                        self._end()
                    return reply
                await wait_for(self._channel)
        except BaseException as error:
            if self.span:
                self.span.end(error)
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

    def return_logits(self, ticket: bytes, logits: bytes) -> None:
        """Send back a processor's logits without waiting. If that fails, so does the stream."""
        if self._owner:
            source = OpenedSource("the logits")
            source.data = logits
            self._owner.submit("returnLogits", ticket, source)

    def cancel(self) -> None:
        if self.is_live and os.getpid() == self._pid:
            self.is_live = False
            self._channel.cancel()
        self._end()

    def _end(self) -> None:
        self.is_live = False
        self._owner = None
        if self.span:
            self.span.end()

    def __del__(self) -> None:
        self.cancel()
