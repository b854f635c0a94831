"""A chat's stream as the events of an `llm` response."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import llm
import msgspec
from llm.parts import StreamEvent

from llamarunner import ContextOverflowError, LlamaError
from llamarunner._errors import reworded
from llamarunner._fields.server import translate_fields
from llamarunner._loop.blocking import block_on
from llamarunner.integrations._tool_calls import limit_reached, whole_calls
from llamarunner.types import LlamaChatResponse

from ._errors import log
from ._options import CHAT_OPTIONS, LOAD_OPTIONS, Options
from ._registry import Entry
from ._request import chat_input
from ._runners import loading_of

Response = llm.Response | llm.AsyncResponse

_MORE_CONTEXT = "raise it with -o n_ctx"


def _events_of(chunk: LlamaChatResponse, call_ids: dict[int, str]) -> Iterator[StreamEvent]:
    if chunk.reasoning:
        yield StreamEvent("reasoning", chunk.reasoning)
    if chunk.piece:
        yield StreamEvent("text", chunk.piece)
    for delta in chunk.toolCalls:
        call_id = call_ids.setdefault(delta.index, delta.id or "")
        if delta.name:
            yield StreamEvent("tool_call_name", delta.name, tool_call_id=call_id)
        if delta.arguments:
            yield StreamEvent("tool_call_args", delta.arguments, tool_call_id=call_id)


def _record(last: LlamaChatResponse, response: Response, *, is_json: bool) -> None:
    assert last.usage is not None
    response.set_usage(
        input=last.usage.promptTokens,
        output=last.usage.generatedTokens,
        details={"cached_tokens": last.usage.cachedTokens} if last.usage.cachedTokens else None,
    )
    response.response_json = {
        "finish_reason": last.finishReason,
        "timings": msgspec.to_builtins(last.timings),
    }
    if is_json and (limit := limit_reached(last)):
        raise LlamaError(f"the reply reached {limit} before its JSON was complete")
    if last.finishReason == "context":
        log.warning("\nWarning: the reply was cut short by a full context; %s", _MORE_CONTEXT)


async def events(
    model_id: str, entry: Entry, prompt: llm.Prompt, response: Response
) -> AsyncGenerator[StreamEvent, None]:
    options = prompt.options
    assert isinstance(options, Options)
    given = {name: value for name, value in options if value is not None}
    loading = loading_of(model_id, entry, {name: given[name] for name in LOAD_OPTIONS & {*given}})
    chat = await asyncio.to_thread(chat_input, prompt, options)
    runner = (await loading.wait()).runner
    fields = {name: given[name] for name in given.keys() - LOAD_OPTIONS - CHAT_OPTIONS}
    request: Any = (await translate_fields(runner, fields)).options
    request |= chat | {"chatTemplate": entry.chat_template}

    call_ids: dict[int, str] = {}
    async with runner.createChatStream(request) as stream:
        try:
            async for chunk in stream:
                for event in _events_of(chunk, call_ids) if chunk.phase == "generation" else ():
                    yield event
        except ContextOverflowError as error:
            raise reworded(error, f"{error}; {_MORE_CONTEXT}") from error
        _record(chunk, response, is_json=chat["jsonSchema"] is not None)
        for call in whole_calls(await stream.message(), chunk):
            response.add_tool_call(llm.ToolCall(call.name, json.loads(call.arguments), call.id))


def blocking_events(
    model_id: str, entry: Entry, prompt: llm.Prompt, response: Response
) -> Iterator[StreamEvent]:
    # No `finally` closes the reply: garbage collection may run one on the very loop that it would
    # wait for. That loop closes a dropped generator by itself.
    reply = events(model_id, entry, prompt, response)
    while event := block_on(lambda: anext(reply, None)):
        yield event
