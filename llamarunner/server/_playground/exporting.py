"""Exports the request that gives a reply of the page's, and says where it would not."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._errors import ContextOverflowError
from ..._fields.server.names import read_fields
from ..._loop.preparation import run_on_thread
from ..._options import tables
from ..._options.rules import Text
from ..._options.stacks import checked_stack
from .._http.errors import HttpError
from .._http.exchange import Exchange
from .._requests.conversation import prompt_of
from .._requests.request import Json
from . import programs
from .chat import is_constrained, read_chat
from .resuming import (
    MEDIA,
    Position,
    can_prefill,
    prefilled,
    prefilled_prompt,
    read_position,
    with_room_after,
)

_CHAT_FIELDS = ("tools", "tool_choice", "chat_template_kwargs")
_STREAM_KEYS = tables.LlamaChatOptions.keys
# Defaults of the server's that would change a request, and the values that turn them off.
_NEUTRAL: Json = {"logit_bias": [], "ignore_eos": False, "seed": -1}
# They serve the page, and change no reply.
_PAGE_OPTIONS = (
    *("minOutputBufferSize", "topLogprobs", "postSamplingLogprobs"),
    *("contextOverflow", "dropOldTurns"),
)
# Of a context's options, these can change a reply. `load` has these values anyway.
_USUAL_CONTEXT: Json = {
    "nCtx": 0,
    "kCacheDtype": "f16",
    "vCacheDtype": "f16",
    "flashAttn": True,
    "ownKernels": True,
}


@dataclass
class _Request:
    options: Json
    """Of a stream."""
    fields: Json
    """Its input, for a public route."""
    start: str = ""
    """The part of the reply that the input holds."""
    difference: str | None = None
    """Why it may not give the page's reply: another `model` or `prompt`, or other `tokens`."""


def _filled(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if value not in (None, [], {})}


def _without_oldest(messages: list[Json], count: int) -> list[Json]:
    turns = [at for at, each in enumerate(messages) if each["role"] not in ("system", "developer")]
    dropped = set(turns[:count])
    return [each for at, each in enumerate(messages) if at not in dropped]


async def _as_it_fits(exchange: Exchange, options: Json) -> tuple[_Request, list[int]]:
    """The chat without the turns that the server leaves out, and the ids of its prompt."""
    prompt: list[int] = []
    dropped = 0
    with suppress(ContextOverflowError):  # the stack is still worth having
        _, prompt, dropped = await prompt_of(exchange, options)
    kept = options | {"messages": _without_oldest(options["messages"], dropped)}
    kept["dropOldTurns"] = False
    fields: Json = {"messages": _without_oldest(exchange.body.require("messages"), dropped)}
    is_greedy = kept.pop("greedyStructure", False)
    # It changes only calls and constrained replies, so other requests do without it.
    if is_greedy and (options["tools"] or is_constrained(options)):
        kept["greedyStructure"] = fields["greedy_structure"] = True
    if exchange.spec.drop_old_turns:
        fields["drop_old_turns"] = False
    return _Request(kept, fields | exchange.body.pick(*_CHAT_FIELDS)), prompt


async def _going_on(exchange: Exchange, chat: _Request, position: Position) -> _Request:
    """The request that goes on after the user's chosen token: by text if that is exact."""
    options = with_room_after(chat.options, position)
    by_text = prefilled(options, position.steps)
    wanted = position.prompt + position.tokens
    is_exact = can_prefill(options) and await prefilled_prompt(exchange, by_text) == wanted
    # Ids cannot stand for a picture, and have no tools or grammar to keep to.
    if is_exact or chat.difference or MEDIA in wanted or not can_prefill(options):
        said = by_text["messages"][-1]
        last = {"role": "assistant", "content": said["content"]}
        last |= _filled({"reasoning_content": said["reasoning"] or None})
        fields = chat.fields | {"messages": [*chat.fields["messages"], last]}
        difference = chat.difference or (None if is_exact else "tokens")
        return _Request(by_text, fields, said["content"], difference)
    budget = options["maxGeneratedTokens"]
    by_ids = {key.name: options[key.name] for key in _STREAM_KEYS if key.name in options}
    by_ids |= {"prompt": wanted, "maxGeneratedTokens": max(-1, budget - len(position.tokens))}
    start = await exchange.runner.detokenize(position.tokens)
    return _Request(by_ids, {"prompt": wanted}, start, "tokens" if options["tools"] else None)


def _loading(exchange: Exchange) -> programs.Loading:
    spec, shown = exchange.spec, exchange.shown_path
    given: Any = spec.options.get("context", {})
    if exchange.model.is_borrowed:
        given = {key: exchange.info.context[key] for key in ("nCtx", "flashAttn")}
    return programs.Loading(
        # A mounted app is not told where its owner's model came from.
        shown(spec.model) or "model.gguf",
        shown(spec.projector) if isinstance(spec.projector, str) else None,
        [shown(each.path) for each in exchange.model.adapters],
        {
            key: given[key]
            for key, usual in _USUAL_CONTEXT.items()
            if given.get(key, usual) != usual
        },
        spec.options.get("imageMaxTokens"),
    )


def _curl(exchange: Exchange, request: _Request, base: str) -> str:
    defaults = read_fields(exchange.spec.defaults)[0]
    neutral = {name: value for name, value in _NEUTRAL.items() if defaults.get(name) is not None}
    body = {"model": exchange.model_name, **request.fields}
    body["max_tokens"] = request.options["maxGeneratedTokens"]
    body["samplers"] = request.options["samplers"]
    route = "v1/completions" if "prompt" in body else "v1/chat/completions"
    return programs.curl(base + route, body | neutral, needs_key=bool(exchange.settings.api_keys))


def _written(exchange: Exchange, request: _Request, base: str) -> Json:
    options = _filled({k: v for k, v in request.options.items() if k not in _PAGE_OPTIONS})
    if "messages" in options:
        options["messages"] = [_filled(message) for message in options["messages"]]
    # `--seed` gives every stage the same one.
    seeds = {stage["seed"] for stage in options["samplers"] if "seed" in stage}
    seed = seeds.pop() if len(seeds) == 1 else None
    stack = options["samplers"] if seeds else checked_stack(exchange.body.require("samplers"))
    loading = _loading(exchange)
    return {
        "file": programs.laid_out(stack) + "\n",
        "command": programs.command(loading, options, request.start, seed),
        "python": programs.python(loading, options, request.start),
        "curl": _curl(exchange, request, base),
        "difference": request.difference,
    }


async def export(exchange: Exchange) -> object:
    """`url` is the page's, which only the browser knows behind a proxy.

    `position` is in the reply that is shown: after the last token that the user chose, if any.
    """
    base = exchange.body.require("url", Text(1, 4096))
    position, difference = None, None
    if "position" in exchange.body:
        try:
            position = await read_position(exchange)
        except HttpError:
            difference = "model"
    request, prompt = await _as_it_fits(exchange, (await read_chat(exchange)).options)
    if position and (position.prompt, position.lora) != (prompt, request.options["lora"]):
        difference = "prompt"
    request.difference = difference
    if position and position.tokens:
        request = await _going_on(exchange, request, position)
    return await run_on_thread(partial(_written, exchange, request, base))
