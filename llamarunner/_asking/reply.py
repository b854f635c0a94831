"""A finished reply."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from .._errors import LlamaError
from ..types import LlamaFinishReason, LlamaTimings, LlamaTokenLogprobs, LlamaUsage

Value = TypeVar("Value", default=str)

_LIMITS = {"length": "max_tokens", "context": "context.nCtx"}


def cut_short(reason: LlamaFinishReason | None) -> LlamaError | None:
    if not (limit := _LIMITS.get(reason or "")):
        return None
    return LlamaError(f"the reply was cut short by {limit}; raise that limit", path=limit)


@dataclass(frozen=True)
class Reply(Generic[Value]):
    """What the model answered. `str(reply)` is its text."""

    text: str
    """The answer, without the reasoning."""
    reasoning: str
    """What a thinking model wrote before the answer."""
    finish_reason: LlamaFinishReason | None
    """Why it ended: `length` and `context` mean that it was cut short. None if it failed."""
    usage: LlamaUsage
    """The token counts, added up over all rounds of tool calls."""
    dropped_messages: int = 0
    """How many of the oldest messages the model was not shown, for lack of room."""
    error: LlamaError | OSError | None = None
    """Why there is no `output` value, or why this row of `ask_each` failed."""
    _value: Any = field(default=None, repr=False)
    logprobs: list[LlamaTokenLogprobs] | None = field(default=None, repr=False, kw_only=True)
    """If the keyword asked for them: each token of the last round, with its likeliest rivals."""
    timings: LlamaTimings | None = field(default=None, repr=False, compare=False, kw_only=True)
    """Where the time went, added up over all rounds. None if the row failed."""

    @property
    def value(self) -> Value:
        """The answer as the type given in `output`, or else its text.

        Raises `LlamaError` if the reply was cut short, and `error` if that is set.
        """
        if fault := self.error or cut_short(self.finish_reason):
            raise fault.with_traceback(None)
        return cast(Value, self._value)

    def __str__(self) -> str:
        return self.text

    def __iter__(self) -> Iterator[str]:
        """The text in one piece, so that a loop over a blocking `ask` reads as the async one."""
        yield self.text


def failed(error: LlamaError | OSError) -> Reply[Any]:
    usage = LlamaUsage(promptTokens=0, cachedTokens=0, generatedTokens=0)
    return Reply("", "", None, usage, error=error)
