"""Writes the page's stack as a sampler file, and its next request as Python and as curl."""

import json
import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

from ..._fields.server.names import read_fields
from ..._loop.preparation import run_on_thread, spend
from ..._options import validate
from ..._options.rules import Text
from ..._options.stacks import checked_stack
from .._http.exchange import Exchange
from .._requests.conversation import read_conversation
from .._requests.request import Json
from .chat import SEED, as_run

_WIDTH = 72
_CHAT_FIELDS = ("messages", "tools", "tool_choice", "chat_template_kwargs", "max_tokens")
# Defaults of the server's that would change a request's stack, and the values that turn them off.
_NEUTRAL: Json = {"logit_bias": [], "ignore_eos": False, "seed": -1}
# Those that are options of a stream too.
_STREAM_DEFAULTS = ("maxGeneratedTokens", "stop", "grammar", "jsonSchema", "regex", "choice")


def _in_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _in_python(value: object) -> str:
    # JSON's escapes are all Python's too, and its quotes are the usual ones.
    return _in_json(value) if isinstance(value, str) else repr(value)


def _laid_out(
    value: Any, scalar: Callable[[object], str], margin: str = "", step: str = "  "
) -> str:
    """A list or a dictionary stays on one line if it is short."""
    spend(4)
    if not isinstance(value, dict | list):
        return scalar(value)
    write = partial(_laid_out, scalar=scalar, margin=margin + step, step=step)
    if isinstance(value, dict):
        (start, end), items = "{}", [f"{scalar(key)}: {write(each)}" for key, each in value.items()]
    else:
        (start, end), items = "[]", [write(each) for each in value]
    line = ", ".join(items)
    if not items or (len(margin + line) <= _WIDTH and "\n" not in line):
        return start + line + end
    lines = ",\n".join(margin + step + item for item in items)
    return f"{start}\n{lines}\n{margin}{end}"


def _filled(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if value not in (None, False, [], {})}


def _python(exchange: Exchange, stack: list[Json]) -> str:
    spec, adapters = exchange.spec, exchange.model.adapters
    chat = _filled(read_conversation(exchange))
    validate("createChatStream", chat)
    chat["messages"] = [_filled(message) for message in chat["messages"]]
    defaults = read_fields(spec.defaults)[0] | read_fields(exchange.body.pick("max_tokens"))[0]
    lora = [{"id": at, "scale": each.scale} for at, each in enumerate(adapters) if each.scale]
    options = chat | _filled({"samplers": stack, "lora": lora}) | {"maxGeneratedTokens": -1}
    options |= {key: defaults[key] for key in _STREAM_DEFAULTS if defaults.get(key) is not None}

    # A mounted app is not told where its owner's model came from.
    arguments = [_in_python(exchange.shown_path(spec.model) or "model.gguf")]
    if isinstance(spec.projector, str):
        arguments.append(f"projector={_in_python(exchange.shown_path(spec.projector))}")
    if adapters:
        paths = [exchange.shown_path(each.path) for each in adapters]
        arguments.append(f"adapters={_laid_out(paths, _in_python)}")
    return (
        "from llamarunner import sync\n\n"
        f"options = {_laid_out(options, _in_python, step='    ')}\n"
        f"with sync.load({', '.join(arguments)}) as runner:\n"
        "    print(runner.createChatStream(options).message())\n"
    )


def _curl(exchange: Exchange, stack: list[Json], url: str) -> str:
    defaults = read_fields(exchange.spec.defaults)[0]
    neutral = {name: value for name, value in _NEUTRAL.items() if defaults.get(name) is not None}
    body = {"model": exchange.model_name, **exchange.body.pick(*_CHAT_FIELDS), "samplers": stack}
    words = [f"curl {shlex.quote(url)}", "-H 'Content-Type: application/json'"]
    if exchange.settings.api_keys:
        words.append('-H "Authorization: Bearer $LLAMA_API_KEY"')
    # The shell expands nothing in a quoted here-document, and no line of JSON can end it early.
    words.append(f"--data-binary @- <<'END'\n{_laid_out(body | neutral, _in_json)}\nEND\n")
    return " \\\n  ".join(words)


def _exported(exchange: Exchange) -> Json:
    body = exchange.body
    samplers = body.require("samplers")
    stack = as_run(samplers, body.get("seed", SEED))
    return {
        "file": _laid_out(checked_stack(samplers), _in_json) + "\n",
        "python": _python(exchange, stack),
        "curl": _curl(exchange, stack, body.require("url", Text(1, 4096))),
    }


async def export(exchange: Exchange) -> object:
    """`url` is that of the chat route, which only the browser knows behind a proxy."""
    if exchange.model.modalities and not exchange.info.modalities:
        await exchange.open_model()  # only then is it known whether it reads the chat's pictures
    return await run_on_thread(partial(_exported, exchange))
