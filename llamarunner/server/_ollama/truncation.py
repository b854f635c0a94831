"""Cuts an input that is too long even without its old turns, as Ollama does unless told not to."""

from collections.abc import Iterator
from typing import Any

from ..._errors import ContextOverflowError, reworded
from ..._options.messages import as_parts
from ...types import LlamaTokenizationOptions
from .._http.exchange import Exchange
from .._http.fields import FLAG

Json = dict[str, Any]

_REPLY_SHARE = 8  # as when old turns are dropped
_PLAIN: LlamaTokenizationOptions = {"addBosAndEos": False, "parseSpecilControlTokens": False}


def lacks_context(exchange: Exchange) -> bool:
    """Whether Ollama would have loaded the model with a longer context than this one has."""
    wanted, info = exchange.body.nested("options").get("num_ctx"), exchange.info
    return isinstance(wanted, int | float) and info.context.nCtx < min(wanted, info.nCtxTrain)


def truncates(exchange: Exchange) -> bool:
    return exchange.body.get("truncate", FLAG, True) and not lacks_context(exchange)


def explained(exchange: Exchange, error: ContextOverflowError) -> ContextOverflowError:
    if not lacks_context(exchange):
        return error
    reason = f"options.num_ctx: a request cannot raise the server's -c, and {error}"
    return reworded(error, reason, "options.num_ctx")


def _without_middle(tokens: list[int], length: int, options: Json) -> tuple[list[int], list[int]]:
    """Cut out the middle, since instructions come at a prompt's start or end."""
    asked = options.get("nKeep") or length // 4
    head = length // 2 if asked < 0 else min(asked, length // 2)
    return tokens[:head], tokens[len(tokens) - (length - head) :]


def _kept_texts(messages: list[Json]) -> Iterator[Json]:
    """The text parts of the system messages and the last turn."""
    has_asked = is_old = False
    for message in reversed(messages):
        is_old |= has_asked and message["role"] == "assistant"
        has_asked |= message["role"] == "user"
        if not is_old or message["role"] == "system":
            message["content"] = as_parts(message["content"])
            yield from (part for part in message["content"] if part["type"] == "text")


async def shorten(exchange: Exchange, given: Json, options: Json, length: int) -> bool:
    """Cuts the input `given`, of `length` tokens, in place. False if it may not or cannot be."""
    if not truncates(exchange) or exchange.body.get("shift") is False or given.get("promptMedia"):
        return False
    runner, limit = exchange.runner, exchange.info.context.nCtx
    room, most_generated = limit // _REPLY_SHARE, options["maxGeneratedTokens"]
    space = limit - max(1, room if most_generated < 0 else min(room, most_generated))
    if (prompt := given.get("prompt")) is not None:
        tokens = await runner.tokenize(prompt) if isinstance(prompt, str) else prompt
        head, tail = _without_middle(tokens, space, options)
        given["prompt"] = head + tail
        return True
    texts = await exchange.read(lambda _: list(_kept_texts(given["messages"])))
    part = max(texts, key=lambda each: len(each["text"]))
    tokens = await runner.tokenize(part["text"], _PLAIN)
    gap = "\n[...]\n"
    space -= len(await runner.tokenize(gap, _PLAIN))
    # If the rest is too long by itself, another text has to give way too.
    fitting = space - max(0, length - len(tokens))
    if (kept := fitting if fitting > room else min(len(tokens), space) // 2) < 2:
        return False
    ends = _without_middle(tokens, kept, options)
    kept_texts = [await runner.detokenize(each, {"renderSpecialTokens": False}) for each in ends]
    part["text"] = gap.join(kept_texts)
    return True
