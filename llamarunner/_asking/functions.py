"""Makes a tool of a Python function, from its signature and its docstring."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from .._errors import ToolError, refusal
from .._options.python_types import codec_for
from .tools import Tool, call_off_loop


def _plain(value: object) -> object:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    if hasattr(result, "tolist"):  # NumPy prints a large array with gaps
        result = result.tolist()
    return msgspec.json.format(msgspec.json.encode(result, enc_hook=_plain), indent=0).decode()


def _field(parameter: inspect.Parameter) -> tuple[Any, ...]:
    kind = Any if parameter.annotation is parameter.empty else parameter.annotation
    if (default := parameter.default) is parameter.empty:
        return parameter.name, kind
    if default.__hash__ is None:  # a dataclass refuses it as a default
        return parameter.name, kind, dataclasses.field(default_factory=lambda: default)
    return parameter.name, kind, default


def _described(schema: dict[str, Any], meanings: dict[str, str]) -> dict[str, Any]:
    """Without the titles, which only repeat the names at a cost in tokens."""
    properties = {
        name: ({"description": meanings[name]} if name in meanings else {})
        | {key: value for key, value in each.items() if key != "title"}
        for name, each in schema.get("properties", {}).items()
    }
    rest = {key: schema[key] for key in ("required", "$defs") if schema.get(key)}
    return {"type": "object", "properties": properties} | rest


def function_tool(function: Callable[..., Any], path: str) -> Tool:
    """Slow, so call it on a thread."""
    import docstring_parser

    named, bound = function, {}
    if isinstance(function, functools.partial):
        # What the caller has fixed, such as a user's id, is not the model's to choose.
        named, bound = function.func, function.keywords
    name = getattr(function, "__name__", None) or getattr(named, "__name__", type(named).__name__)
    if name == "<lambda>":
        raise refusal(path, "a lambda has no name for the model to call; use def")
    try:
        parameters = [
            each
            for each in inspect.signature(function, eval_str=True).parameters.values()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in bound
        ]
        arguments = dataclasses.make_dataclass("Arguments", map(_field, parameters), kw_only=True)
        codec = codec_for(arguments)
    except (NameError, TypeError, ValueError) as error:
        raise refusal(path, f"the parameters of {name} have no JSON Schema: {error}") from error

    async def run(text: str) -> str:
        try:
            given = vars(codec.read(text))
        except (ValueError, msgspec.DecodeError) as error:
            raise ToolError(f"invalid arguments: {error}") from error
        ordered = [given.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        return _as_text(await call_off_loop(function, *ordered, **given))

    doc = docstring_parser.parse(inspect.getdoc(named) or "")
    meanings = {each.arg_name: each.description for each in doc.params if each.description}
    return Tool(name, (doc.description or "").strip(), _described(codec.schema, meanings), run)
