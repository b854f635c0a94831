"""Starts a chat stream in the middle of an earlier reply, on exactly that reply's token ids.

A chat stream takes messages and not ids, and only a chat stream reads pictures, separates
reasoning and constrains tool calls. There are two ways to get it past the reply's start:

- *Prefill* gives it the text so far as the assistant's last message. That is quick, because the
  cache has it, but the text may tokenize otherwise than the model wrote it.
- *Forcing* makes it write the tokens again, through a logits processor. That is always exact, but
  as slow as generating.

So we prefill as far as the resulting ids are seen to be the same, and force the rest. Forced
tokens draw no random numbers, so the reply goes on in the same way wherever that is.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import ContextOverflowError, LlamaError, OptionError
from ..._loop.preparation import prepare
from ..._options.rules import Dictionary, Integer, Key, List
from .._http.errors import HttpError
from .._http.exchange import Exchange
from .._http.fields import COUNT, FLAG, LIST, TEXT
from .._requests.conversation import prompt_of
from .._requests.request import Json
from .chat import is_constrained

MEDIA = -1
"""What stands in a prompt's ids for each token of a picture."""

_MOST_PREFILLS = 4
_LONGEST = 2**20
_CONTEXT = Dictionary(
    Key("prompt", List(Integer(MEDIA, 2**31 - 1), 1, _LONGEST), required=True),
    Key("fingerprint", TEXT, required=True),
    Key("lora", LIST, required=True),
    Key("isConstrained", FLAG),
)
_STEP = Dictionary(
    Key("count", COUNT, required=True),
    Key("content", TEXT, required=True),
    Key("reasoning", TEXT, required=True),
)


@dataclass
class Position:
    """A place in an earlier reply."""

    prompt: list[int]
    lora: list[Json]
    tokens: list[int]
    """The reply up to here."""
    steps: list[Json]
    """Its first chunks: the `count` of tokens in each, and the text that they gave."""


def context_of(exchange: Exchange, options: Json, prompt: list[int]) -> Json:
    """What the page keeps with a reply, and sends back to name a place in it."""
    return {
        "prompt": prompt,
        "fingerprint": exchange.info.fingerprint,
        "lora": options["lora"],
        "isConstrained": is_constrained(options),
    }


async def read_position(exchange: Exchange) -> Position:
    rule = Dictionary(
        Key("context", _CONTEXT, required=True),
        Key("tokens", List(Integer(0, exchange.info.nVocab - 1), 0, _LONGEST), required=True),
        Key("steps", List(_STEP, 0, _LONGEST), required=True),
    )
    given = exchange.body.require("position")
    # Before the ids are checked, as another model's are probably out of range.
    fingerprint = exchange.body.nested("position").nested("context").require("fingerprint", TEXT)
    if fingerprint != exchange.info.fingerprint:
        raise HttpError(409, "another model wrote this reply; regenerate it to look into it")
    checked = await prepare(partial(rule.check, given, "position"))
    exchange.body.unread -= {path for path in exchange.body.unread if path.startswith("position.")}
    context = checked["context"]
    return Position(context["prompt"], context["lora"], checked["tokens"], checked["steps"])


class Forcing:
    """A logits processor that leaves no choice until the stream holds the `wanted` ids."""

    def __init__(self, wanted: list[int]) -> None:
        self._wanted = np.array(wanted)
        self.is_under_way = False

    def has_arrived(self, tokens: NDArray[np.int32]) -> bool:
        return len(tokens) >= len(self._wanted)

    def __call__(self, tokens: NDArray[np.int32], logits: NDArray[np.float32]) -> Any:
        count = len(tokens)
        if count <= len(self._wanted) and (np.maximum(tokens, MEDIA) != self._wanted[:count]).any():
            raise LlamaError("the reply could not be repeated token for token")
        self.is_under_way = not self.has_arrived(tokens)
        if self.is_under_way:
            logits[:] = -np.inf
            logits[self._wanted[count]] = 0
        return logits


@dataclass
class Resumed:
    options: Json
    prefilled_steps: int
    forcing: Forcing


async def prefilled_prompt(exchange: Exchange, options: Json) -> list[int]:
    try:
        return (await prompt_of(exchange, options)).ids
    except (OptionError, ContextOverflowError):  # not every template can leave a turn open
        return []


def can_prefill(options: Json) -> bool:
    """A grammar that covers the reply from its first token has to see all of it being written."""
    return not is_constrained(options) and options.get("tool_choice") in (None, "auto", "none")


def with_room_after(options: Json, position: Position) -> Json:
    """With a token limit that leaves at least one more."""
    if (budget := options["maxGeneratedTokens"]) < 0:
        return options
    return options | {"maxGeneratedTokens": max(budget, len(position.tokens) + 1)}


def prefilled(options: Json, steps: list[Json]) -> Json:
    said = {key: "".join(step[key] for step in steps) for key in ("content", "reasoning")}
    budget = options["maxGeneratedTokens"]
    return options | {
        "messages": [*options["messages"], {"role": "assistant", **said}],
        "maxGeneratedTokens": budget if budget < 0 else budget - sum(s["count"] for s in steps),
    }


def _common_length(one: list[int], other: list[int]) -> int:
    length = min(len(one), len(other))
    differences = np.flatnonzero(np.array(one[:length]) != np.array(other[:length]))
    return int(differences[0]) if len(differences) else length


async def resumed(exchange: Exchange, options: Json, position: Position) -> Resumed:
    """Set up a stream that reaches `position`, and can then choose at least one more token."""
    wanted = position.prompt + position.tokens
    options = with_room_after(options, position) | {"lora": position.lora}
    ends = list(accumulate((s["count"] for s in position.steps), initial=len(position.prompt)))
    count = bisect_right(ends, len(wanted)) - 1 if can_prefill(options) else 0
    for _ in range(_MOST_PREFILLS):
        if count <= 0:
            break
        attempt = prefilled(options, position.steps[:count])
        prompt = await prefilled_prompt(exchange, attempt)
        if prompt == wanted[: ends[count]]:
            return Resumed(attempt, count, Forcing(wanted))
        count = min(count, bisect_right(ends, _common_length(prompt, wanted))) - 1

    if (await prompt_of(exchange, options)).ids != position.prompt:
        raise HttpError(
            409,
            "this chat no longer gives the prompt that it gave for this reply, as when the "
            "template holds the date or a message was deleted; regenerate the reply",
        )
    return Resumed(options, 0, Forcing(wanted))
