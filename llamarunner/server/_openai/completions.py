"""/v1/completions and /v1/chat/completions, in OpenAI's dialects."""

import itertools
import secrets
import time
from collections.abc import Sequence
from typing import cast

from ..._errors import refusal
from ..._options.rules import Integer
from ..._stream import ChatStream
from ...types import LlamaChatResponse, LlamaTokenLogprobs, LlamaToolCallDelta
from .._http.endpoint import Exchange
from .._http.fields import FLAG
from .._requests.choice import Choice, probabilities
from .._requests.conversation import is_continued, read_conversation, reasoning_budget
from .._requests.generation import Dialect, generate
from .._requests.prompts import read_prompts
from .._requests.request import Json, read_request

RIVALS = Integer(0, 256)


def _usage(choices: Sequence[Choice]) -> Json:
    prompts = [choice.usage for choice in choices if not choice.is_copy]
    prompt = sum(usage.promptTokens for usage in prompts)
    completion = sum(choice.generated_count for choice in choices)
    return {
        "completion_tokens": completion,
        "prompt_tokens": prompt,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": sum(usage.cachedTokens for usage in prompts)},
    }


def _finish_reason(choice: Choice) -> str:
    if choice.met_limit:
        return "length"
    return "tool_calls" if choice.reason == "tool-calls" else "stop"


class _OpenAiDialect(Dialect):
    def __init__(self, exchange: Exchange, whole_kind: str, event_kind: str) -> None:
        super().__init__(exchange)
        for name in ("return_tokens", "response_fields"):
            exchange.body.refuse_if_set(name, "only /completion and /infill have it")
        self.sends_usage = exchange.body.nested("stream_options").get("include_usage", FLAG, False)
        self._heading = {
            "created": int(time.time()),
            "id": f"chatcmpl-{secrets.token_hex(16)}",
            "model": exchange.model_name,
            "system_fingerprint": exchange.build,
            "object": event_kind if self.streams else whole_kind,
        }

    def reply(self, *choices: Json) -> Json:
        return {"choices": choices, **self._heading}

    def totals(self, choices: Sequence[Choice]) -> Json:
        return {"usage": _usage(choices), **choices[0].timings(), **choices[0].dropped()}

    async def end_stream(self, choices: Sequence[Choice]) -> None:
        if self.sends_usage:
            await self.exchange.events.send(self.reply() | self.totals(choices))
        await self.exchange.events.write(b"data: [DONE]\n\n")


class _TextDialect(_OpenAiDialect):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange, "text_completion", "text_completion")
        self._offsets: dict[int, int] = {}

    def _logprobs(self, choice: Choice, entries: Sequence[LlamaTokenLogprobs]) -> Json:
        """In llama-server's form, `content`, and in OpenAI's."""
        start = self._offsets.get(choice.index, len(choice.prompt))
        lengths = (len(entry.piece) for entry in entries)
        *offsets, self._offsets[choice.index] = itertools.accumulate(lengths, initial=start)
        return {
            "content": probabilities(entries),
            "tokens": [entry.piece for entry in entries],
            "token_logprobs": [entry.logprob for entry in entries],
            "top_logprobs": [
                {rival.piece: rival.logprob for rival in reversed(entry.top)} for entry in entries
            ],
            "text_offset": offsets,
        }

    def _entry(
        self, choice: Choice, text: str, entries: Sequence[LlamaTokenLogprobs], reason: str | None
    ) -> Json:
        logprobs = self._logprobs(choice, entries) if entries else None
        return {"text": text, "index": choice.index, "logprobs": logprobs, "finish_reason": reason}

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        if not chunk.piece and not chunk.logprobs:
            return []
        return [self.reply(self._entry(choice, chunk.piece, chunk.logprobs or (), None))]

    def closing(self, choice: Choice) -> list[Json]:
        event = self.reply(self._entry(choice, "", (), _finish_reason(choice)))
        return [event if self.sends_usage else event | self.totals([choice])]

    async def whole(self, choices: Sequence[Choice]) -> object:
        entries = [self._entry(one, one.text, one.logprobs, _finish_reason(one)) for one in choices]
        return self.reply(*entries) | self.totals(choices)


def _call_delta(delta: LlamaToolCallDelta) -> Json:
    if delta.name is None and delta.id is None:
        return {"index": delta.index, "function": {"arguments": delta.arguments}}
    function = {"name": delta.name, "arguments": delta.arguments}
    return {"index": delta.index, "id": delta.id, "type": "function", "function": function}


class _ChatDialect(_OpenAiDialect):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange, "chat.completion", "chat.completion.chunk")

    def _event(self, choice: Choice, delta: Json, reason: str | None = None) -> Json:
        return self.reply({"finish_reason": reason, "index": choice.index, "delta": delta})

    def opening(self, choice: Choice) -> list[Json]:
        return [self._event(choice, {"role": "assistant", "content": None})]

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        deltas: list[Json] = [{"reasoning_content": chunk.reasoning}] if chunk.reasoning else []
        if chunk.piece or (chunk.logprobs and not deltas and not chunk.toolCalls):
            deltas.append({"content": chunk.piece})
        deltas += [{"tool_calls": [_call_delta(delta)]} for delta in chunk.toolCalls]
        events = [self._event(choice, delta) for delta in deltas]
        if chunk.logprobs:
            events[-1]["choices"][0]["logprobs"] = {"content": probabilities(chunk.logprobs)}
        return events

    def closing(self, choice: Choice) -> list[Json]:
        event = self._event(choice, {}, _finish_reason(choice)) | choice.dropped()
        return [event if self.sends_usage else event | choice.timings()]

    async def _entry(self, choice: Choice) -> Json:
        said = await cast(ChatStream, choice.stream).message()
        message: Json = {"role": "assistant", "content": choice.text}
        if "reasoning" in said:
            message["reasoning_content"] = said["reasoning"]
        if "toolCalls" in said:
            message["tool_calls"] = said["toolCalls"]
        entry = {"finish_reason": _finish_reason(choice), "index": choice.index, "message": message}
        if choice.logprobs:
            return entry | {"logprobs": {"content": probabilities(choice.logprobs)}}
        return entry

    async def whole(self, choices: Sequence[Choice]) -> object:
        return self.reply(*[await self._entry(one) for one in choices]) | self.totals(choices)


async def complete_text(exchange: Exchange) -> object:
    body = exchange.body
    body.refuse_if_set("echo", "the reply holds only new text")
    body.refuse_if_set("suffix", "use /infill")
    body.refuse_if_set("best_of", "use n", 1)
    scores = {"topLogprobs": body.get("logprobs", RIVALS)} if "logprobs" in body else {}
    prompts = await read_prompts(exchange, "prompt", exchange.service.capacity)
    inputs = [{"prompt": prompt} | scores for prompt in prompts]
    return await generate(_TextDialect(exchange), await read_request(exchange, inputs))


async def complete_chat(exchange: Exchange) -> object:
    body = exchange.body
    conversation = await exchange.read(read_conversation)
    conversation["reasoningBudget"] = reasoning_budget(exchange.body)
    if not body.get("add_generation_prompt", FLAG, True) and not is_continued(conversation):
        raise refusal("add_generation_prompt", "can be false only to continue an assistant message")
    body.refuse_if_set("echo", "the reply holds only new text")
    body.refuse_if_set("reasoning_format", "it is always kept apart", "auto", "deepseek")
    if body.get("logprobs", FLAG):
        conversation["topLogprobs"] = body.get("top_logprobs", RIVALS, 20)
    elif "top_logprobs" in body:
        raise refusal("top_logprobs", "needs logprobs to be true")
    return await generate(_ChatDialect(exchange), await read_request(exchange, [conversation]))
