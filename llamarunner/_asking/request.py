"""From keywords to chat streams, and from those to a reply."""

import math
import os
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import anyio
import anyio.to_thread
import msgspec

from .._backends.logits import LogitsProcessor
from .._backends.stream import ChatStream
from .._errors import LlamaError, refusal
from .._fields.input_files import read_samplers
from .._fields.server import translate_fields
from .._loop.preparation import prepare, run_on_thread
from .._options.messages import as_parts
from .._options.python_types.dates import Dates
from .._options.rules import Integer, Number, OneOf
from .._options.stacks import or_greedy
from ..types import LlamaChatResponse, LlamaChatStreamOptions, LlamaTokenLogprobs
from .codecs import codec_for
from .keywords import template_args
from .prompts import Messages
from .reply import Reply, cut_short
from .runner import Runner

# These are options of the chat as they are. The rest go through the mapping of request fields.
_CHAT_KEYWORDS = ("chat_template", "reasoning_budget", "drop_old_turns")
# A reply that is awaited whole need not wake Python for each token.
_WHOLE_REPLY_CHUNK = 256


class _Output(NamedTuple):
    constraint: dict[str, Any]
    read: Callable[[str, Dates], Any] | None


def _matching(pattern: re.Pattern[str], text: str, _: Dates) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(f"it does not match {pattern.pattern}")
    return text


async def _output(output: Any) -> _Output:
    if output is None or output is str:
        return _Output({}, None)
    if isinstance(output, re.Pattern):
        if output.flags & ~(re.UNICODE | re.ASCII):
            raise refusal("output", "a pattern's flags cannot be enforced; spell them out in it")
        return _Output({"regex": output.pattern}, partial(_matching, output))
    if isinstance(output, Mapping):
        return _Output({"jsonSchema": output}, lambda text, _: msgspec.json.decode(text))
    try:
        codec = await run_on_thread(partial(codec_for, output))
    except TypeError as error:
        raise refusal("output", f"{output!r:.100} has no JSON Schema: {error}") from error
    # What the grammar cannot enforce, reading the value still checks.
    return _Output({"jsonSchema": codec.schema, "strictSchema": False}, codec.read)


async def _with_stack_read(keywords: dict[str, Any]) -> dict[str, Any]:
    stack = keywords.get("samplers")
    if isinstance(stack, str | os.PathLike):
        stack = await anyio.to_thread.run_sync(read_samplers, os.fspath(stack))
    elif isinstance(stack, Sequence):
        stack = or_greedy(list(stack))
    return keywords if stack is None else keywords | {"samplers": stack}


def _dates_in(messages: Messages, order: str | None) -> Dates:
    """The model's own words are no source of dates."""
    given = (
        as_parts(each.get("content") or "") for each in messages if each["role"] != "assistant"
    )
    return Dates(("\n".join(part.get("text") or "" for part in parts) for parts in given), order)


class Round:
    """One stream of a turn. A turn has another for each time that the model calls tools."""

    def __init__(self, stream: ChatStream, messages: Messages, deadline: float) -> None:
        self.stream = stream
        self.messages = messages
        self.deadline = deadline
        self.logprobs: list[LlamaTokenLogprobs] = []
        self.last: LlamaChatResponse

    async def _next_chunk(self) -> LlamaChatResponse | None:
        if self.deadline == math.inf or self.stream.finishReason:
            return await anext(self.stream, None)
        with anyio.CancelScope(deadline=self.deadline):
            return await anext(self.stream, None)
        raise TimeoutError("timeout: the model did not finish in time")

    async def next_text(self) -> str | None:
        while chunk := await self._next_chunk():
            self.last = chunk
            self.logprobs += chunk.logprobs or ()
            if chunk.phase == "generation" and chunk.piece:
                return chunk.piece
        return None

    async def message(self) -> dict[str, Any]:
        while await self.next_text():
            pass
        message = await self.stream.message()
        if self.last.finishReason != "tool-calls":
            message.pop("toolCalls", None)  # a call that was cut short is not made
        return cast(dict[str, Any], message)


def _added_up(parts: Sequence[Any]) -> Any:
    """Of structs of numbers. A field that any leaves out stays out."""
    columns = {key: [getattr(each, key) for each in parts] for key in parts[0].__struct_fields__}
    totals = {key: None if None in values else sum(values) for key, values in columns.items()}
    return type(parts[0])(**totals)


@dataclass
class Request:
    """What the streams of one turn, or of all rows, have in common."""

    _runner: Runner
    _options: dict[str, Any]
    _processor: LogitsProcessor | None
    _read: Callable[[str, Dates], Any] | None
    _date_order: str | None
    _timeout: float

    @classmethod
    async def of(
        cls, runner: Runner, output: object, keywords: dict[str, Any], defaults: dict[str, Any]
    ) -> "Request":
        constraint, read = await _output(output)
        if constraint and "grammar" in keywords:
            raise refusal("grammar", "cannot be combined with output")
        options, rest = await translate_fields(
            runner,
            await _with_stack_read(keywords) | constraint,
            await _with_stack_read(defaults),
            (await runner.info()).metadata,
        )
        options |= {name: rest.get(name) for name in _CHAT_KEYWORDS}
        options["templateArgs"] = template_args(rest) or None
        options["deTokenizationOptions"] = {"renderSpecialTokens": False}
        if (order := rest.get("date_order")) is not None:
            order = OneOf("DMY", "MDY").check(order, "date_order")
        if "logprobs" in rest:
            options["topLogprobs"] = Integer(0, 256).check(rest["logprobs"], "logprobs")
        timeout = (
            Number(0, 1e9).check(rest["timeout"], "timeout") if "timeout" in rest else math.inf
        )
        return cls(runner, options, rest.get("logits_processor"), read, order, timeout)

    def deadline(self) -> float:
        """Of a turn that begins now."""
        return anyio.current_time() + self._timeout

    def start(
        self, messages: Messages, deadline: float = math.inf, *, streams: bool = False, **more: Any
    ) -> Round:
        more |= {"messages": messages, "minOutputBufferSize": 1 if streams else _WHOLE_REPLY_CHUNK}
        options = cast(LlamaChatStreamOptions, self._options | more)
        stream = self._runner.createChatStream(options, logits_processor=self._processor)
        return Round(stream, messages, deadline)

    async def reply(self, message: Mapping[str, Any], rounds: Sequence[Round]) -> Reply[Any]:
        last, text = rounds[-1].last, message["content"]
        usage, timings = (
            _added_up([getattr(each.last, name) for each in rounds])
            for name in ("usage", "timings")
        )
        value, error = text, cut_short(last.finishReason) if self._read else None
        if self._read and not error:
            dates = await prepare(partial(_dates_in, rounds[-1].messages, self._date_order))
            try:
                value = self._read(text, dates)
            except ValueError as cause:
                error = LlamaError(f"the reply is not a valid output: {cause}", path="output")
                error.__cause__ = cause
        reasoning, dropped = message.get("reasoning", ""), last.droppedMessages or 0
        logprobs = rounds[-1].logprobs if "topLogprobs" in self._options else None
        return Reply(
            text,
            reasoning,
            last.finishReason,
            usage,
            dropped,
            error,
            value,
            logprobs=logprobs,
            timings=timings,
        )


Steps = AsyncGenerator[str | Reply[Any], None]
"""A turn: the pieces of its text, and then its reply."""
