"""Writes one request as a command, a Python program and a call of curl."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..._loop.preparation import spend
from .._requests.request import Json

SAMPLER_FILE = "samplers.json"

_WIDTH = 72
# The options that `run` has flags for, or can do without. Any other needs a JSON line.
_FLAGGED = {"messages", "samplers", "lora", "maxGeneratedTokens", "deTokenizationOptions"}
_CONTEXT_FLAGS = {"nCtx": "-c", "kCacheDtype": "-ctk", "vCacheDtype": "-ctv"}
_SWITCHES = {"flashAttn": "-fa off", "ownKernels": "--no-own-kernels"}


@dataclass
class Loading:
    """How to load a model so that it computes what the server's does."""

    model: str
    projector: str | None = None
    adapters: list[str] = field(default_factory=list)
    context: Json = field(default_factory=dict)
    image_max_tokens: int | None = None


def in_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _in_python(value: object) -> str:
    # JSON's escapes are all Python's too, and its quotes are the usual ones.
    return in_json(value) if isinstance(value, str) else repr(value)


def laid_out(
    value: Any, scalar: Callable[[object], str] = in_json, margin: str = "", step: str = "  "
) -> str:
    """A list or a dictionary stays on one line if it is short, and so do token ids."""
    spend(4)
    if not isinstance(value, dict | list):
        return scalar(value)
    write = partial(laid_out, scalar=scalar, margin=margin + step, step=step)
    if isinstance(value, dict):
        (start, end), items = "{}", [f"{scalar(key)}: {write(each)}" for key, each in value.items()]
    else:
        (start, end), items = "[]", [write(each) for each in value]
    line = ", ".join(items)
    if all(map(str.isdecimal, items)) or (len(margin + line) <= _WIDTH and "\n" not in line):
        return start + line + end
    lines = ",\n".join(margin + step + item for item in items)
    return f"{start}\n{lines}\n{margin}{end}"


def _fed(words: list[str], json_text: str) -> str:
    # The shell expands nothing in a quoted here-document, and no line of JSON can end it early.
    return " \\\n  ".join(words) + f" <<'END'\n{json_text}\nEND\n"


def python(loading: Loading, options: Json, start: str) -> str:
    """`start` is the part of the reply that `options` hold already."""
    given = {"context": loading.context, "imageMaxTokens": loading.image_max_tokens}
    arguments = [_in_python(loading.model)]
    if given := {key: value for key, value in given.items() if value}:
        arguments.append(laid_out(given, _in_python, step="    "))
    if loading.projector:
        arguments.append(f"projector={_in_python(loading.projector)}")
    if loading.adapters:
        arguments.append(f"adapters={laid_out(loading.adapters, _in_python)}")
    if "prompt" in options:
        result = "start + runner.createGenerationStream(options).text()"
    elif start:
        result = "start + runner.createChatStream(options).text()"
    else:
        result = "runner.createChatStream(options).message()"
    return (
        "from llamarunner import sync\n\n"
        + (f"start = {_in_python(start)}\n" if result.startswith("start") else "")
        + f"options = {laid_out(options, _in_python, step='    ')}\n"
        f"with sync.load({', '.join(arguments)}) as runner:\n"
        f"    print({result})\n"
    )


def _model_flags(loading: Loading, lora: list[Json]) -> list[str]:
    flags = [
        _SWITCHES.get(key) or f"{_CONTEXT_FLAGS[key]} {value}"
        for key, value in loading.context.items()
    ]
    if loading.projector:
        flags.append(f"--mmproj {shlex.quote(loading.projector)}")
    if loading.image_max_tokens:
        flags.append(f"--image-max-tokens {loading.image_max_tokens}")
    scaled = (f"{loading.adapters[each['id']]}:{each['scale']}" for each in lora)
    return [*flags, *(f"--lora-scaled {shlex.quote(each)}" for each in scaled)]


def command(loading: Loading, options: Json, start: str, seed: int | None) -> str:
    """It reads the stack from `SAMPLER_FILE`."""
    flags = _model_flags(loading, options.get("lora", []))
    model = " ".join([f"llamarunner run -m {shlex.quote(loading.model)}", *flags])
    sampling = f"--samplers {SAMPLER_FILE}" + ("" if seed is None else f" --seed {seed}")
    if options.keys() <= _FLAGGED:
        rest = f"{sampling} -n {options['maxGeneratedTokens']} --messages -"
        opening = f"printf %s {shlex.quote(start)}\n" if start else ""
        return opening + _fed([model, rest], laid_out(options["messages"]))
    line = {key: options[key] for key in options if key not in ("samplers", "lora")}
    return _fed([model, f"{sampling} --jsonl"], in_json(line | {"stream": False}))


def curl(url: str, body: Json, *, needs_key: bool) -> str:
    words = [f"curl {shlex.quote(url)}", "-H 'Content-Type: application/json'"]
    if needs_key:
        words.append('-H "Authorization: Bearer $LLAMA_API_KEY"')
    return _fed([*words, "--data-binary @-"], laid_out(body))
