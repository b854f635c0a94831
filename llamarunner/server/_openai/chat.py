"""/v1/chat/completions."""

from collections.abc import Sequence
from typing import Any, cast

from ..._backends.stream import ChatStream
from ..._errors import refusal
from ..._options.rules import OneOf
from ...types import LlamaChatResponse, LlamaToolCallDelta
from .._http.exchange import Exchange
from .._http.fields import FLAG
from .._requests.choice import Choice
from .._requests.conversation import (
    count_prompt_tokens,
    is_continued,
    read_conversation,
    reasoning_budget,
)
from .._requests.generation import generate
from .._requests.request import Json, read_request
from .dialect import RIVALS, OpenAiDialect, finish_reason

_REASONING_FORMATS = OneOf("auto", "deepseek", "deepseek-legacy", "none")


def _call_delta(delta: LlamaToolCallDelta) -> Json:
    if delta.name is None and delta.id is None:
        return {"index": delta.index, "function": {"arguments": delta.arguments}}
    function = {"name": delta.name, "arguments": delta.arguments}
    return {"index": delta.index, "id": delta.id, "type": "function", "function": function}


class _ChatDialect(OpenAiDialect):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange, "chat.completion", "chat.completion.chunk")
        body = exchange.body
        layout = body.get(
            "reasoning_format", _REASONING_FORMATS, exchange.settings.reasoning_format
        )
        self._reasons_apart = layout != "none"
        self._reasons_inline = layout in ("none", "deepseek-legacy")
        self._thinking: set[int] = set()  # the choices whose content has an open <think>
        self._has_functions = "functions" in body

    def _finish_reason(self, choice: Choice) -> str:
        reason = finish_reason(choice)
        return "function_call" if self._has_functions and reason == "tool_calls" else reason

    def _calls(self, calls: Sequence[Any]) -> Json:
        if self._has_functions:
            return {"function_call": calls[0]["function"]}
        return {"tool_calls": calls}

    def _content(self, choice: Choice, reasoning: str, text: str, *, goes_on: bool) -> str:
        """`goes_on` says that more reasoning may follow."""
        if not self._reasons_inline:
            return text
        if reasoning and choice.index not in self._thinking:
            self._thinking.add(choice.index)
            reasoning = f"<think>{reasoning}"
        if choice.index in self._thinking and not goes_on:
            self._thinking.remove(choice.index)
            reasoning += "</think>"
        return reasoning + text

    def _event(self, choice: Choice, delta: Json, reason: str | None = None) -> Json:
        return self.reply({"finish_reason": reason, "index": choice.index, "delta": delta})

    def opening(self, choice: Choice) -> list[Json]:
        return [self._event(choice, {"role": "assistant", "content": None})]

    def progress_event(self, choice: Choice) -> Json:
        return self.opening(choice)[0]

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        is_apart = chunk.reasoning and self._reasons_apart
        deltas: list[Json] = [{"reasoning_content": chunk.reasoning}] if is_apart else []
        goes_on = not (chunk.piece or chunk.toolCalls or chunk.isPhaseCompleted)
        content = self._content(choice, chunk.reasoning, chunk.piece, goes_on=goes_on)
        if content or (chunk.logprobs and not deltas and not chunk.toolCalls):
            deltas.append({"content": content})
        deltas += [self._calls([_call_delta(delta)]) for delta in chunk.toolCalls]
        events = [self._event(choice, delta) for delta in deltas]
        if chunk.logprobs:
            events[-1]["choices"][0]["logprobs"] = {"content": choice.probabilities(chunk.logprobs)}
        return events

    def closing(self, choice: Choice) -> list[Json]:
        event = self._event(choice, {}, self._finish_reason(choice)) | self.omissions(choice)
        return [event if self.sends_usage else event | choice.timings()]

    async def _entry(self, choice: Choice) -> Json:
        said = await cast(ChatStream, choice.stream).message()
        content = self._content(choice, said.get("reasoning", ""), choice.text, goes_on=False)
        message: Json = {"role": "assistant", "content": content}
        if "reasoning" in said and self._reasons_apart:
            message["reasoning_content"] = said["reasoning"]
        if "toolCalls" in said:
            message |= self._calls(said["toolCalls"])
        entry = {
            "finish_reason": self._finish_reason(choice),
            "index": choice.index,
            "message": message,
        }
        if choice.logprobs:
            return entry | {"logprobs": {"content": choice.probabilities(choice.logprobs)}}
        return entry

    async def whole(self, choices: Sequence[Choice]) -> object:
        return self.reply(*[await self._entry(one) for one in choices]) | self.totals(choices)


async def count_chat_tokens(exchange: Exchange) -> object:
    count = await count_prompt_tokens(exchange, await exchange.read(read_conversation))
    return {"object": "response.input_tokens", "input_tokens": count}


async def complete_chat(exchange: Exchange) -> object:
    body = exchange.body
    conversation = await exchange.read(read_conversation)
    conversation["reasoningBudget"] = reasoning_budget(exchange.body)
    if not body.get("add_generation_prompt", FLAG, True) and not is_continued(conversation):
        raise refusal("add_generation_prompt", "can be false only to continue an assistant message")
    body.refuse_if_set("echo", "the reply holds only new text")
    body.refuse_if_set("modalities", "the model writes only text", ["text"])
    body.refuse_if_set("audio", "the model writes only text")
    body.refuse_if_set("add_special_tokens", "the chat template decides that")
    if "web_search_options" in body:  # even {} asks for a search
        raise refusal("web_search_options", "is not supported; offer a function that searches")
    if body.get("logprobs", FLAG):
        conversation["topLogprobs"] = body.get("top_logprobs", RIVALS, 20)
    elif body.get("top_logprobs", RIVALS):
        raise refusal("top_logprobs", "needs logprobs to be true")
    return await generate(_ChatDialect(exchange), await read_request(exchange, [conversation]))
