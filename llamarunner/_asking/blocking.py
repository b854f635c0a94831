"""The same methods without `await`, for `llamarunner.sync`."""

import operator
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, Iterable, Iterator, Sequence
from typing import Any, Generic, Literal, cast, overload

from typing_extensions import Self, TypeForm, Unpack

from .._errors import refusal
from .._loop.blocking import Caller, block_on, on_calling_thread
from . import chat, methods, pending
from .chat import MAX_ROUNDS, Images, ToolSource, tool_sources
from .each import check_rows
from .keywords import AskOptions, ChooseOptions
from .mcp_tools import McpSession
from .prompts import Message, Messages, Prompt
from .reply import Reply, Value
from .splitting import Span
from .tools import Hook

_END = object()


def _for_the_loop(options: AskOptions) -> AskOptions:
    return {**options, "logits_processor": on_calling_thread(options.get("logits_processor"))}


class _Rows:
    """Takes the rows on the caller's thread, to which a database's cursor may be tied."""

    def __init__(self, rows: Iterable[Prompt]) -> None:
        self._count = operator.length_hint(rows)
        iterator = iter(rows)
        self._next = on_calling_thread(lambda: next(iterator, _END))

    def __length_hint__(self) -> int:
        return self._count

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Prompt:
        if (row := await self._next()) is _END:
            raise StopAsyncIteration
        return cast(Prompt, row)


class PendingReply(Generic[Value]):
    """What `ask(..., stream=True)` returns: an iterator of the text. Leaving it stops the work."""

    def __init__(self, reply: pending.PendingReply[Value]) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[str]:
        try:
            while (text := next(self, None)) is not None:
                yield text
        finally:
            self.close()

    def __next__(self) -> str:
        if (text := block_on(lambda: anext(self._reply, None))) is None:
            raise StopIteration
        return text

    def reply(self) -> Reply[Value]:
        """Wait for the rest, and return the whole reply."""
        return block_on(lambda: self._reply)

    def close(self) -> None:
        """Stop the work."""
        self._reply.close()


class Asker(ABC):
    @abstractmethod
    def _asker(self) -> chat.Asker: ...

    @overload
    def ask(
        self,
        prompt: Prompt,
        *,
        output: TypeForm[Value] = ...,
        images: Images = (),
        stream: Literal[False] = False,
        **options: Unpack[AskOptions],
    ) -> Reply[Value]: ...
    @overload
    def ask(
        self,
        prompt: Prompt,
        *,
        output: object,
        images: Images = (),
        stream: Literal[False] = False,
        **options: Unpack[AskOptions],
    ) -> Reply[Any]: ...
    @overload
    def ask(
        self,
        prompt: Prompt,
        *,
        output: TypeForm[Value] = ...,
        images: Images = (),
        stream: Literal[True],
        **options: Unpack[AskOptions],
    ) -> PendingReply[Value]: ...
    @overload
    def ask(
        self,
        prompt: Prompt,
        *,
        output: object,
        images: Images = (),
        stream: Literal[True],
        **options: Unpack[AskOptions],
    ) -> PendingReply[Any]: ...
    def ask(
        self,
        prompt: Prompt,
        *,
        output: object = None,
        images: Images = (),
        stream: bool = False,
        **options: Unpack[AskOptions],
    ) -> Reply[Any] | PendingReply[Any]:
        """As `llamarunner.LlamaRunner.ask`, but it waits for the `Reply`.

        With `stream=True` it returns at once, with an iterator of the text as it comes.

        Example:
            >>> print(runner.ask("Name a pelican.", temperature=0.2).text)
            >>> for text in runner.ask("Tell a story.", stream=True):
            ...     print(text, end="")
        """
        reply = PendingReply(
            self._asker().ask(prompt, output=output, images=images, **_for_the_loop(options))
        )
        return reply if stream else reply.reply()


class Chat(Asker):
    """`llamarunner.Chat` without `await`."""

    def __init__(self, conversation: chat.Chat) -> None:
        self._chat = conversation

    def __repr__(self) -> str:
        return repr(self._chat)

    def _asker(self) -> chat.Asker:
        return self._chat

    @property
    def messages(self) -> Messages:
        """The whole history, as plain data. Between turns you may change it."""
        return self._chat.messages

    @messages.setter
    def messages(self, messages: Messages) -> None:
        self._chat.messages = messages


def _each(replies: pending.Closing[Reply[Any]]) -> Iterator[Reply[Any]]:
    caller = Caller()  # one for all rows, as the work goes on between them
    try:
        while reply := block_on(lambda: anext(replies, None), caller):
            yield reply
    finally:
        replies.close()


class Asking(Asker):
    @abstractmethod
    def _asker(self) -> methods.Asking: ...

    def chat(
        self,
        *,
        messages: Sequence[Message] = (),
        tools: ToolSource | Iterable[ToolSource] = (),
        on_tool_call: Hook | None = None,
        max_rounds: int = MAX_ROUNDS,
        **options: Unpack[AskOptions],
    ) -> Chat:
        """As `llamarunner.LlamaRunner.chat`. The hook runs on the thread that called `ask`."""
        sources = tool_sources(tools)
        if any(isinstance(each, McpSession) for each in sources):
            raise refusal("tools", "an MCP session belongs to its event loop; use the async API")
        return Chat(
            self._asker().chat(
                messages=messages,
                tools=sources,
                on_tool_call=on_calling_thread(on_tool_call),
                max_rounds=max_rounds,
                **_for_the_loop(options),
            )
        )

    def choose(
        self, prompt: Prompt, labels: Sequence[str], **options: Unpack[ChooseOptions]
    ) -> dict[str, float]:
        """As `llamarunner.LlamaRunner.choose`: the probability of each label, likeliest first."""
        return block_on(lambda: self._asker().choose(prompt, labels, **options))

    def split(self, text: str, *, max_tokens: int | None = None, overlap: int = 0) -> list[Span]:
        """As `llamarunner.LlamaRunner.split`: spans of the text that fit the model."""
        return block_on(lambda: self._asker().split(text, max_tokens=max_tokens, overlap=overlap))

    @overload
    def ask_each(
        self,
        rows: Iterable[Prompt] | AsyncIterable[Prompt],
        *,
        output: TypeForm[Value] = ...,
        progress: bool | None = None,
        **options: Unpack[AskOptions],
    ) -> Iterator[Reply[Value]]: ...
    @overload
    def ask_each(
        self,
        rows: Iterable[Prompt] | AsyncIterable[Prompt],
        *,
        output: object,
        progress: bool | None = None,
        **options: Unpack[AskOptions],
    ) -> Iterator[Reply[Any]]: ...
    def ask_each(
        self,
        rows: Iterable[Prompt] | AsyncIterable[Prompt],
        *,
        output: object = None,
        progress: bool | None = None,
        **options: Unpack[AskOptions],
    ) -> Iterator[Reply[Any]]:
        """As `llamarunner.LlamaRunner.ask_each`: the replies to many rows, in their order."""
        check_rows(rows)
        replies = self._asker().ask_each(
            rows if isinstance(rows, AsyncIterable) else _Rows(rows),
            output=output,
            progress=progress,
            **_for_the_loop(options),
        )
        return _each(cast(pending.Closing[Reply[Any]], replies))
