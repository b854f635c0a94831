"""Messages: reading OpenAI's as ours, and ours in either spelling."""

from collections.abc import Mapping
from typing import Any

from .._errors import refusal
from .._loop.preparation import spend
from .media import split_data_url
from .rules import Dictionary

_SPELLINGS = {"tool_calls": "toolCalls", "tool_call_id": "toolCallId"}
_SPELLINGS |= dict.fromkeys(("reasoning_content", "reasoningContent"), "reasoning")
# What the openai package adds to a reply, and no prompt has a place for.
_NOT_SHOWN = ("annotations", "parsed", "index", "parsed_arguments")


class EitherSpelling(dict[str, Any]):
    """A message that holds camelCase keys, and finds them by their other spellings too."""

    def __getitem__(self, key: str) -> Any:
        return super().__getitem__(_SPELLINGS.get(key, key))

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(_SPELLINGS.get(key, key), value)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(_SPELLINGS.get(key, key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(_SPELLINGS.get(key, key))

    def get(self, key: str, default: Any = None, /) -> Any:
        return super().get(_SPELLINGS.get(key, key), default)

    def pop(self, key: str, /, *default: Any) -> Any:
        return super().pop(_SPELLINGS.get(key, key), *default)


def text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def as_parts(content: Any) -> list[Any]:
    return [text_part(content)] if isinstance(content, str) else list(content)


def _shown(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        value = value.model_dump(exclude_none=True)
    if isinstance(value, Mapping) and any(key in value for key in _NOT_SHOWN):
        return {key: item for key, item in value.items() if key not in _NOT_SHOWN}
    return value


def _call(given: Any) -> Any:
    call = _shown(given)
    match call:
        case {"type": "custom", "custom": {"name": name, "input": text}}:
            function = {"name": name, "arguments": {"input": text}}
            return {"id": call.get("id"), "function": function}
    has_function = isinstance(call, Mapping) and "function" in call
    return {**call, "function": _shown(call["function"])} if has_function else call


def _part(part: Any, path: str) -> Any:
    match part:
        case {"type": "image_url", "image_url": {"url": url} | url}:
            # A URL or a path would reach whatever this process can.
            if not (isinstance(url, str) and (inline := split_data_url(url))):
                reason = "must be inline, as data:TYPE;base64,DATA; nothing is fetched"
                raise refusal(f"{path}.image_url.url", reason)
            return {"type": "image", "data": inline[1]}
        case {"type": "input_audio", "input_audio": {"data": data}}:
            return {"type": "audio", "data": data}
        case {"type": "refusal", "refusal": text}:
            return text_part(text)
    return part


def _from_openai(given: Any, path: str) -> Mapping[str, Any]:
    message = dict(_shown(given))
    if message.get("audio") is None:
        message.pop("audio", None)
    if (declined := message.pop("refusal", None)) and not message.get("content"):
        message["content"] = declined
    if isinstance(parts := message.get("content"), list | tuple):
        spend(len(parts))
        message["content"] = [_part(each, f"{path}.content[{i}]") for i, each in enumerate(parts)]
    # These two are the API's older form of a call and its result.
    if (function := message.pop("function_call", None)) and not message.get("tool_calls"):
        message["tool_calls"] = [{"function": function}]
    if message.get("role") == "function" and message.get("name"):
        message["role"] = "tool"
    if isinstance(calls := message.get("tool_calls"), list | tuple):
        spend(len(calls))
        message["tool_calls"] = list(map(_call, calls))
    return message


class Message(Dictionary):
    """Also takes the openai package's messages, as objects or as dictionaries."""

    def accepts(self, value: object) -> bool:
        return isinstance(value, Mapping) or (
            hasattr(value, "role") and hasattr(value, "model_dump")
        )

    def convert(self, value: Any, path: str) -> dict[str, Any]:
        return super().convert(_from_openai(value, path), path)
