"""Streams of chunks."""

from collections.abc import AsyncIterator, Callable
from typing import TypeVar, cast

import anyio.lowlevel
from typing_extensions import Self

from .._options.messages import EitherSpelling
from ..types import (
    LlamaChatMessage,
    LlamaChatResponse,
    LlamaFinishReason,
    LlamaToolCall,
    LlamaUsage,
)
from .call import Call
from .logits import LogitsProcessor, processed

_Item = TypeVar("_Item")


class StopsOnBreak(AsyncIterator[_Item]):
    """What `__aiter__` returns. Only the loop refers to it, so `break` frees it at once."""

    def __init__(self, source: AsyncIterator[_Item], stop: Callable[[], None]) -> None:
        self._source = source
        self._stop = stop

    async def __anext__(self) -> _Item:
        return await anext(self._source)

    def __del__(self) -> None:
        self._stop()


class GenerationStream:
    """An async iterator of `LlamaChatResponse` chunks: the prompt's, then the generated ones.

    The work starts when the stream is made, and is buffered for a slow reader. It stops, and
    frees its slot, however the stream is left: by `break`, an exception, cancellation of the
    reading task, or garbage collection.

    Reading raises what only the model can tell: `ContextOverflowError`, `OptionError` (a token id
    or a grammar), `ModelError`, `WorkerCrashedError`, or `InvalidStateError` if the runner closes.
    It also raises the `OptionError` of options that were too large to check at the call.
    """

    def __init__(self, call: Call, processor: LogitsProcessor | None = None) -> None:
        self._call = call
        self._processor = processor
        self._last: LlamaChatResponse | None = None

    @property
    def finishReason(self) -> LlamaFinishReason | None:
        """Why generation ended, once the last chunk has been read."""
        return self._last.finishReason if self._last else None

    finish_reason = finishReason

    @property
    def usage(self) -> LlamaUsage | None:
        """The token counts, once the last chunk has been read."""
        return self._last.usage if self._last else None

    def __repr__(self) -> str:
        state = "live" if self._call.is_live else "stopped"
        return (
            f"<{type(self).__name__} {f'finished: {self.finishReason}' if self._last else state}>"
        )

    def __aiter__(self) -> AsyncIterator[LlamaChatResponse]:
        return StopsOnBreak(self, self.cancel)

    async def __anext__(self) -> LlamaChatResponse:
        while (reply := await self._call.next()) and reply.blob and self._processor:
            try:
                self._call.return_logits(reply.body, await processed(self._processor, reply.blob))
            except BaseException:
                self.cancel()
                raise
        if reply is None:
            raise StopAsyncIteration
        chunk: LlamaChatResponse = reply.decode(LlamaChatResponse)
        if reply.last:
            self._last = chunk
        return chunk

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        """Stop the work and drop unread chunks. Iteration then ends, without a last chunk."""
        self._call.cancel()

    async def aclose(self) -> None:
        """The same as `cancel`."""
        self.cancel()
        await anyio.lowlevel.checkpoint()

    async def text(self) -> str:
        """Read the rest of the stream, and return its generated text.

        `finishReason` then tells whether a limit cut it short.
        """
        return "".join([chunk.piece async for chunk in self if chunk.phase == "generation"])


class ChatStream(GenerationStream):
    """A stream whose chunks keep content (`piece`), `reasoning` and `toolCalls` apart."""

    def __init__(self, call: Call, processor: LogitsProcessor | None = None) -> None:
        super().__init__(call, processor)
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._tool_calls: dict[int, LlamaToolCall] = {}

    async def __anext__(self) -> LlamaChatResponse:
        chunk = await super().__anext__()
        if chunk.phase == "generation":
            self._content.append(chunk.piece)
            self._reasoning.append(chunk.reasoning)
        for delta in chunk.toolCalls:
            opened: LlamaToolCall = {
                "id": delta.id or "",
                "type": "function",
                "function": {"name": delta.name or "", "arguments": ""},
            }
            function = self._tool_calls.setdefault(delta.index, opened)["function"]
            function["arguments"] = f"{function['arguments']}{delta.arguments}"
        return chunk

    async def message(self) -> LlamaChatMessage:
        """Read the rest of the stream, and return the whole reply, ready to add to `messages`."""
        async for _ in self:
            pass
        message: LlamaChatMessage = {"role": "assistant", "content": "".join(self._content)}
        if reasoning := "".join(self._reasoning):
            message["reasoning"] = reasoning
        if self._tool_calls:
            message["toolCalls"] = list(self._tool_calls.values())
        return cast(LlamaChatMessage, EitherSpelling(message))
