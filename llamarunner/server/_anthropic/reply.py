"""A message, whole or as events."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import msgspec

from ..._backends.stream import ChatStream
from ..._options.messages import text_part
from ...types import LlamaChatResponse
from .._http.exchange import Exchange
from .._requests.choice import Choice
from .._requests.generation import Dialect
from .._requests.request import Json

_STOP_REASONS = {
    "length": "max_tokens",
    "time": "max_tokens",
    "indent": "max_tokens",
    "context": "model_context_window_exceeded",
    "tool-calls": "tool_use",
}


def _ending(choice: Choice) -> Json:
    met = choice.end.stopString if choice.end and choice.reason == "stop" else None
    reason = "stop_sequence" if met else _STOP_REASONS.get(choice.reason or "", "end_turn")
    return {"stop_reason": reason, "stop_sequence": met}


def _usage(choice: Choice) -> Json:
    """Here `input_tokens` are only those that were not cached."""
    cached = choice.cached_count
    return {
        "input_tokens": choice.prompt_length - cached,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": choice.generated_count,
    }


def _thinking(text: str) -> Json:
    return {"type": "thinking", "thinking": text, "signature": ""}


def _call(call_id: str | None, name: str | None, arguments: str = "{}") -> Json:
    given = {}
    with suppress(msgspec.DecodeError):  # it was cut short, as `stop_reason` says
        given = msgspec.json.decode(arguments)
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


class MessagesDialect(Dialect):
    def __init__(self, exchange: Exchange, *, shows_thinking: bool) -> None:
        super().__init__(exchange)
        self._shows_thinking = shows_thinking
        self._heading = {"id": f"msg_{secrets.token_hex(16)}", "type": "message"}
        self._heading |= {"role": "assistant", "model": exchange.model_name}
        self._has_begun = False
        self._blocks: list[str | int] = []  # each one's type, or the index of its call

    def _message(self, choice: Choice, content: list[Json]) -> Json:
        ending = dict.fromkeys(("stop_reason", "stop_sequence"))
        return self._heading | ending | {"content": content, "usage": _usage(choice)}

    def _event(self, kind: str, **members: object) -> Json:
        return {"type": f"content_block_{kind}", "index": len(self._blocks) - 1, **members}

    def _close_block(self) -> list[Json]:
        if not self._blocks:
            return []
        signature = self._event("delta", delta={"type": "signature_delta", "signature": ""})
        return [signature] * (self._blocks[-1] == "thinking") + [self._event("stop")]

    def _add(self, key: str | int, empty_block: Json, **delta: str) -> list[Json]:
        events = []
        if self._blocks[-1:] != [key]:
            events = self._close_block()
            self._blocks.append(key)
            events.append(self._event("start", content_block=empty_block))
        return [*events, self._event("delta", delta=delta)]

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        events: list[Json] = []
        if not self._has_begun:  # only now is the prompt's length known
            self._has_begun = True
            events.append({"type": "message_start", "message": self._message(choice, [])})
        if chunk.reasoning and self._shows_thinking:
            thought = chunk.reasoning
            events += self._add("thinking", _thinking(""), type="thinking_delta", thinking=thought)
        if chunk.piece:
            events += self._add("text", text_part(""), type="text_delta", text=chunk.piece)
        for each in chunk.toolCalls:
            block, more = _call(each.id, each.name), each.arguments
            events += self._add(each.index, block, type="input_json_delta", partial_json=more)
        return events

    def closing(self, choice: Choice) -> list[Json]:
        totals = {"type": "message_delta", "delta": _ending(choice), "usage": _usage(choice)}
        return [*self._close_block(), totals | self.omissions(choice), {"type": "message_stop"}]

    async def whole(self, choices: Sequence[Choice]) -> object:
        [choice] = choices
        said = await cast(ChatStream, choice.stream).message()
        content = [text_part(choice.text)] if choice.text else []
        if self._shows_thinking and "reasoning" in said:
            content.insert(0, _thinking(said["reasoning"]))
        for call in said.get("toolCalls", ()):
            function = call["function"]
            content.append(_call(call["id"], function["name"], str(function["arguments"])))
        return self._message(choice, content) | _ending(choice) | self.omissions(choice)
