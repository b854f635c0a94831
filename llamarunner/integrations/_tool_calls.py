"""The calls of a finished reply, for frameworks that run them at once."""

import json
from typing import NamedTuple

from .._errors import LlamaError
from ..types import LlamaChatMessage, LlamaChatResponse

_LIMITS = {
    "length": "max_tokens",
    "context": "the end of the context",
    "time": "its time limit",
    "stop": "a stop string",
}


class WholeCall(NamedTuple):
    id: str
    name: str
    arguments: str


def limit_reached(last: LlamaChatResponse) -> str | None:
    """In a few words, what cut the reply short."""
    return _LIMITS.get(last.finishReason or "")


def whole_calls(message: LlamaChatMessage, last: LlamaChatResponse) -> list[WholeCall]:
    """Raises `LlamaError` for half a call, which could neither run nor stay in a conversation."""
    calls = [
        WholeCall(call["id"], call["function"]["name"], str(call["function"]["arguments"]))
        for call in message.get("toolCalls", ())
    ]
    for call in calls:
        try:
            json.loads(call.arguments)
        except ValueError:
            cause = limit_reached(last) or "its end"
            raise LlamaError(f"the reply reached {cause} inside a call of {call.name}") from None
    return calls
