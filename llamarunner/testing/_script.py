"""What a fake model is to say, and what it was asked."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .._errors import refusal
from ..types import LlamaFinishReason


class Asked(NamedTuple):
    """One call that reached the model."""

    method: str
    """Such as `createChatStream`, which `ask` and `chat` use, or `embed`."""
    options: dict[str, Any]
    """As the engine would get them: checked, and in camelCase."""

    @property
    def prompt(self) -> str:
        """The text of the last message, or of a plain prompt. Empty for other calls."""
        last = self.options.get("messages", [{}])[-1].get("content") or self.options.get("prompt")
        if isinstance(last, list):
            return "".join(part.get("text", "") for part in last if isinstance(part, dict))
        return last or ""


class FakeCall:
    """The model calls a tool: `FakeCall(find_order, number=7)`, or by the tool's name."""

    def __init__(self, tool: str | Callable[..., Any], /, **arguments: Any) -> None:
        self.name = tool if isinstance(tool, str) else tool.__name__
        self.arguments = json.dumps(arguments)

    def __repr__(self) -> str:
        return f"FakeCall({self.name!r}, **{self.arguments})"


@dataclass(frozen=True)
class FakeReply:
    """A reply that is more than a text or a call."""

    text: str = ""
    reasoning: str = ""
    calls: Sequence[FakeCall] = field(default=())
    finish_reason: LlamaFinishReason = "eos"
    """`"length"` makes it a reply that was cut short."""
    error: Exception | None = None
    """Raised after the text has been streamed."""


Line: TypeAlias = str | FakeCall | FakeReply | Exception
Replies: TypeAlias = Iterable[Line] | Callable[[Asked], Line]
Vectors: TypeAlias = Mapping[str, Sequence[float]] | Callable[[str], Sequence[float]]


def _as_reply(line: object) -> FakeReply:
    if isinstance(line, FakeReply):
        return line
    if isinstance(line, str):
        return FakeReply(line)
    if isinstance(line, FakeCall):
        return FakeReply(calls=[line])
    if isinstance(line, Exception):
        return FakeReply(error=line)
    kinds = "a string, a FakeCall, a FakeReply or an exception"
    raise refusal("replies", f"expected {kinds}, got {type(line).__name__}")


class Script:
    def __init__(self, replies: Replies) -> None:
        if isinstance(replies, str):
            raise refusal("replies", "expected a list of replies or a function, got one string")
        self._source = replies if callable(replies) else iter(replies)
        self._count = 0

    def next_reply(self, asked: Asked) -> FakeReply:
        self._count += 1
        line = self._source(asked) if callable(self._source) else next(self._source, None)
        if line is None:
            # Not a LlamaError, which the app under test might handle.
            raise AssertionError(f"the fake has no reply number {self._count}, to {asked.prompt!r}")
        return _as_reply(line)
