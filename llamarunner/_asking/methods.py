"""The methods that `LlamaRunner` gets from this package."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Any, cast, overload

from typing_extensions import TypeForm, Unpack

from .chat import MAX_ROUNDS, Asker, Chat, ToolSource
from .choosing import choose
from .each import ask_each, check_rows
from .keywords import AskOptions, ChooseOptions, ask_keywords, given_keywords
from .pending import Closing
from .prompts import Message, Prompt
from .reply import Reply, Value
from .runner import Runner
from .splitting import Span, split
from .tools import Hook


class Asking(Asker):
    def _chat(self) -> Chat:
        return Chat(cast(Runner, self), drop_old_turns=False)

    def chat(
        self,
        *,
        messages: Sequence[Message] = (),
        tools: ToolSource | Iterable[ToolSource] = (),
        on_tool_call: Hook | None = None,
        max_rounds: int = MAX_ROUNDS,
        **options: Unpack[AskOptions],
    ) -> Chat:
        """Start a conversation that keeps its history and runs tools.

        Args:
            messages: The history to go on from, such as an earlier chat's `messages`.
            tools: Functions, plain or async, and sessions of the `mcp` package. A function's
                signature and docstring tell the model how to call it.
            on_tool_call: Gets each `ToolCall` before it runs. To refuse it, return False, or a
                reason for the model to read.
            max_rounds: How many times in one turn the model may call tools.
            **options: `system`, and defaults for each turn: see `AskOptions`.

        Example:
            >>> chat = runner.chat(system="You run a shop.", tools=[find_order])
            >>> order = (await chat.ask("Where is order 7?", output=Order)).value
        """
        return Chat(
            cast(Runner, self),
            messages=messages,
            tools=tools,
            on_tool_call=on_tool_call,
            max_rounds=max_rounds,
            **options,
        )

    async def choose(
        self, prompt: Prompt, labels: Sequence[str], **options: Unpack[ChooseOptions]
    ) -> dict[str, float]:
        """The probability of each label as the model's whole answer, likeliest first.

        Args:
            prompt: Text, or messages that end with the user's. The labels are listed after it.
            labels: Up to 1,000 answers, of any number of words. Their probabilities add up to 1.
            **options: `system` and the rest of `ChooseOptions`.

        Example:
            >>> await runner.choose("My card was charged twice.", ["billing", "shipping"])
        """
        keywords = given_keywords(options, ChooseOptions.__annotations__)
        return await choose(cast(Runner, self), prompt, labels, keywords)

    async def split(
        self, text: str, *, max_tokens: int | None = None, overlap: int = 0
    ) -> list[Span]:
        """Cut a text into spans that fit the model, between paragraphs or sentences if it can.

        Args:
            text: Any text. Only the blanks between spans are left out.
            max_tokens: The most tokens of a span. Left out: as many as `embed` takes.
            overlap: The most tokens that a span repeats from the one before.

        Example:
            >>> spans = await embedder.split(text, max_tokens=200, overlap=20)
            >>> vectors = await embedder.embed([span.text for span in spans])
        """
        return await split(cast(Runner, self), text, max_tokens, overlap)

    @overload
    def ask_each(
        self,
        rows: Iterable[Prompt] | AsyncIterable[Prompt],
        *,
        output: TypeForm[Value] = ...,
        progress: bool | None = None,
        **options: Unpack[AskOptions],
    ) -> AsyncIterator[Reply[Value]]: ...
    @overload
    def ask_each(
        self,
        rows: Iterable[Prompt] | AsyncIterable[Prompt],
        *,
        output: object,
        progress: bool | None = None,
        **options: Unpack[AskOptions],
    ) -> AsyncIterator[Reply[Any]]: ...
    def ask_each(
        self,
        rows: Iterable[Prompt] | AsyncIterable[Prompt],
        *,
        output: object = None,
        progress: bool | None = None,
        **options: Unpack[AskOptions],
    ) -> AsyncIterator[Reply[Any]]:
        """Ask about many rows, several at a time, and yield their replies in order.

        A row that fails yields a reply whose `error` is set, and the others go on.

        Args:
            rows: Prompts, each as for `ask`. They are taken only as there is room for them.
            output: The type of each reply's `value`, as for `ask`.
            progress: Whether to show a bar on stderr. Left out: on a terminal and in a notebook.
            **options: As for `ask`, for every row.

        Example:
            >>> async for reply in runner.ask_each(emails, output=Order):
            ...     print(reply.error or reply.value)
        """
        check_rows(rows)
        return Closing(ask_each(cast(Runner, self), rows, output, ask_keywords(options), progress))
