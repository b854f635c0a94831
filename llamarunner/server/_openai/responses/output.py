"""A response's output items, and the events that tell how they grow."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ....types import LlamaTokenLogprobs
from ..._requests.choice import probabilities

Json = dict[str, Any]

_PREFIXES = {"reasoning": "rs", "message": "msg", "function_call": "fc", "custom_tool_call": "ctc"}


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def _event(kind: str, **members: Any) -> Json:
    return {"type": f"response.{kind}", **members}


class _Item:
    def __init__(self, index: int, kind: str, **call: str) -> None:
        self.kind = kind
        self.status = "in_progress"
        self.pieces: list[str] = []
        self.logprobs: list[Json] = []
        self._id = new_id(_PREFIXES[kind])
        self._index = index
        self._call = call

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def _input(self) -> str:
        """A custom tool's text, which the model writes as the one argument of a function."""
        with suppress(msgspec.DecodeError):  # it is unfinished, as the status says
            return str(msgspec.json.decode(self.text)["input"])
        return ""

    def _part(self) -> Json:
        if self.kind == "reasoning":
            return {"type": "reasoning_text", "text": self.text}
        scores = list(self.logprobs)
        return {"type": "output_text", "text": self.text, "annotations": [], "logprobs": scores}

    def as_json(self) -> Json:
        item = {"id": self._id, "type": self.kind, "status": self.status}
        if self.kind == "custom_tool_call":
            return item | self._call | {"input": self._input}
        if self._call:
            return item | self._call | {"arguments": self.text}
        content = [] if self.status == "in_progress" else [self._part()]
        more: Json = {"summary": []} if self.kind == "reasoning" else {"role": "assistant"}
        return item | more | {"content": content}

    def _inner_event(self, kind: str, **members: Any) -> Json:
        place = {} if self._call else {"content_index": 0}
        return _event(kind, item_id=self._id, output_index=self._index, **place, **members)

    def _text_event(self, stage: str, name: str, text: str, scores: list[Json]) -> Json:
        if self.kind == "message":
            return self._inner_event(f"output_text.{stage}", **{name: text}, logprobs=scores)
        kind = "function_call_arguments" if self._call else "reasoning_text"
        return self._inner_event(f"{kind}.{stage}", **{name: text})

    def open(self) -> list[Json]:
        events = [_event("output_item.added", output_index=self._index, item=self.as_json())]
        if not self._call:
            events.append(self._inner_event("content_part.added", part=self._part()))
        return events

    def grow(self, text: str, scores: list[Json]) -> list[Json]:
        self.pieces.append(text)
        self.logprobs += scores
        if self.kind == "custom_tool_call":
            return []
        return [self._text_event("delta", "delta", text, scores)] if text or scores else []

    def close(self, status: str) -> list[Json]:
        self.status = status
        if self.kind == "custom_tool_call":
            events = [
                self._inner_event("custom_tool_call_input.delta", delta=self._input),
                self._inner_event("custom_tool_call_input.done", input=self._input),
            ]
        else:
            name = "arguments" if self._call else "text"
            events = [self._text_event("done", name, self.text, self.logprobs)]
        if not self._call:
            events.append(self._inner_event("content_part.done", part=self._part()))
        return [*events, _event("output_item.done", output_index=self._index, item=self.as_json())]


class Output:
    """Each method that changes it returns the events that say so."""

    def __init__(self) -> None:
        self._items: list[_Item] = []
        self._calls: dict[int, _Item] = {}

    def as_json(self) -> list[Json]:
        return [item.as_json() for item in self._items]

    @property
    def reasoning(self) -> str:
        return "".join(item.text for item in self._items if item.kind == "reasoning")

    def _open(self, kind: str, **call: str) -> list[Json]:
        events = self._items[-1].close("completed") if self._items else []
        self._items.append(_Item(len(self._items), kind, **call))
        return events + self._items[-1].open()

    def add_text(
        self, kind: str, text: str, scores: Sequence[LlamaTokenLogprobs] = ()
    ) -> list[Json]:
        is_open = bool(self._items) and self._items[-1].kind == kind
        if not text and not is_open:
            return []
        events = [] if is_open else self._open(kind)
        return events + self._items[-1].grow(text, probabilities(scores))

    def add_to_call(self, index: int, call_id: str, named: Json, arguments: str) -> list[Json]:
        events = []
        if index not in self._calls:
            events = self._open(named["type"], call_id=call_id, **named)
            self._calls[index] = self._items[-1]
        return events + self._calls[index].grow(arguments, [])

    def close(self, status: str) -> list[Json]:
        events = [] if self._items else self._open("message")
        return events + self._items[-1].close(status)
