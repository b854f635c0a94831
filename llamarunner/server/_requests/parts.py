"""The parts of a message, in any dialect, as text and media.

The APIs keep gaining kinds of part, so one that is not known here is shown field by field.
"""

import json
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Any

from ..._loop.preparation import spend
from ..._options.messages import text_part
from ..._options.rules import Either
from .._http.exchange import Exchange
from .._http.fields import OBJECT, TEXT, TEXT_OR_LIST, Fields
from .attachments import inline_file, inline_media, linked, media, note

Json = dict[str, Any]

# These are for the provider, and tell a model nothing.
BOOKKEEPING = (
    *("id", "call_id", "tool_use_id", "approval_request_id", "container_id", "caller", "agent"),
    *("cache_control", "prompt_cache_breakpoint", "signature", "fingerprint", "encrypted_index"),
    *("execution", "detail", "transformations", "logprobs", "media_type", "async", "phase"),
)
_TEXT_OR_OBJECT = Either(TEXT, OBJECT)
_UNLABELLED = ("text", "content", "data", "output", "result")
_SCHEMAS = ("input_schema", "output_schema", "parameters")


def on_own_lines(parts: list[Json]) -> list[Json]:
    for before, part in pairwise(parts):
        if before["type"] == part["type"] == "text":
            part["text"] = "\n" + part["text"]  # as llama-server joins them
    return parts


def _lines(exchange: Exchange, path: str, name: str, value: Any) -> Iterator[Json]:
    spend(2)
    if name in BOOKKEEPING or value is None or value == "":
        return
    if name.startswith("encrypted_"):
        yield note(exchange, path, "Some text", "it is encrypted")
    elif name in _SCHEMAS:
        yield text_part(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _lines(exchange, f"{path}[{at}]", name, item)
    elif isinstance(value, dict):
        if value.get("type") == "base64" and isinstance(data := value.get("data"), str):
            yield from inline_file(exchange, path, f"data:{value.get('media_type')};base64,{data}")
            return
        # A type mostly repeats what the other fields say.
        for key in value if len(value) == 1 else [key for key in value if key != "type"]:
            yield from _lines(exchange, f"{path}.{key[:100]}", key, value[key])
    elif isinstance(value, str) and value.startswith("data:") and name.endswith("url"):
        yield from inline_file(exchange, path, value)
    else:
        shown = value if isinstance(value, str) else json.dumps(value)
        yield text_part(shown if name in _UNLABELLED else f"{name[:40]}: {shown}")


def described(exchange: Exchange, path: str, name: str, value: Any) -> list[Json]:
    """Any JSON, as a line for each value, with the files that it holds."""
    parts: list[Json] = []
    lines = _lines(exchange, path, name, value)
    for is_text, run in groupby(lines, lambda part: part["type"] == "text"):
        found = list(run)
        parts += [text_part("\n".join(part["text"] for part in found))] if is_text else found
    return parts


def field_by_field(exchange: Exchange, holder: Fields) -> list[Json]:
    """Its type, and all of it that is still unread."""
    heading = text_part(f"[{holder.require('type', TEXT)}]")
    return [heading, *described(exchange, holder.place, "content", holder.pick_unread())]


def _text(exchange: Exchange, part: Fields) -> list[Json]:
    parts = [text_part(part.require("text", TEXT))]
    for name, sources in part.pick("citations", "annotations").items():
        for source in sources if isinstance(sources, list) else ():
            spend(4)
            given = OBJECT.check(source, part.path(name))
            words = [text for key, text in given.items() if isinstance(text, str) and _cites(key)]
            parts += [text_part(f"[Source: {', '.join(words)}]")] if words else []
    return parts


def _cites(name: str) -> bool:
    return name != "type" and name not in BOOKKEEPING


def _refusal(exchange: Exchange, part: Fields) -> list[Json]:
    return [text_part(part.require("refusal", TEXT))]


def _tool_reference(exchange: Exchange, part: Fields) -> list[Json]:
    return [text_part(part.get("tool_name", TEXT) or part.require("name", TEXT))]


def _by_url(exchange: Exchange, part: Fields, modality: str) -> list[Json]:
    name = f"{modality}_url"
    if (key := part.get("file_id", TEXT)) and name not in part:
        return [linked(exchange, part.place, "A file", key)]
    if isinstance(url := part.get(name, _TEXT_OR_OBJECT, ""), dict):
        part.nested(name).get("detail")  # the model decides this
        url = part.nested(name).require("url", TEXT)
    return [media(exchange, part.place, modality, url, is_url=True)]


def _image_url(exchange: Exchange, part: Fields) -> list[Json]:
    return _by_url(exchange, part, "image")


def _audio(exchange: Exchange, part: Fields) -> list[Json]:
    part.get("format")  # the data decides this
    if "input_audio" not in part:
        return _by_url(exchange, part, "audio")
    sound = part.nested("input_audio")
    sound.get("format")
    return [media(exchange, part.place, "audio", sound.require("data", TEXT), is_url=False)]


def _file(exchange: Exchange, part: Fields) -> list[Json]:
    file = part
    if part.get("type") == "file":  # a chat's has its fields one level down
        part.require("file")
        file = part.nested("file")
    name, url, key = (file.get(each, TEXT) for each in ("filename", "file_url", "file_id"))
    name = ", ".join(filter(None, (name, url))) or key
    if data := file.get("file_data", TEXT):
        return inline_file(exchange, part.place, data, name)
    return [linked(exchange, part.place, "A file", name)]


def _video(exchange: Exchange, part: Fields) -> list[Json]:
    part.pick_unread()
    return [note(exchange, part.place, "A video", "this model takes no video input")]


def _with_source(exchange: Exchange, block: Fields) -> list[Json]:
    """Anthropic's images and documents."""
    block.get("citations")  # nothing is cited
    is_image = block.get("type") == "image"
    if is_image and "url" in block:  # as OpenAI's code interpreter gives one
        return [media(exchange, block.place, "image", block.get("url", TEXT), is_url=True)]
    headings = (block.get(name, TEXT) for name in ("title", "context"))
    parts = [text_part(text) for text in headings if text]
    source = block.nested("source")
    form, kind = source.get("media_type", TEXT, ""), source.require("type", TEXT)
    if kind == "content":
        return parts + parts_in(exchange, source, "content")
    if kind == "text":
        return [*parts, text_part(source.require("data", TEXT))]
    if kind != "base64":
        address = source.get("url", TEXT) or source.get("file_id", TEXT)
        return [
            *parts,
            linked(exchange, block.place, "An image" if is_image else "A file", address),
        ]
    if is_image:
        return [inline_media(exchange, block.place, "image", source.require("data", TEXT), form)]
    return parts + inline_file(exchange, block.place, source.require("data", TEXT))


_READERS: dict[str, Callable[[Exchange, Fields], list[Json]]] = {
    **dict.fromkeys(("text", "input_text", "output_text"), _text),
    **dict.fromkeys(("image_url", "input_image", "computer_screenshot"), _image_url),
    **dict.fromkeys(("input_audio", "audio_url"), _audio),
    **dict.fromkeys(("file", "input_file"), _file),
    **dict.fromkeys(("video_url", "input_video", "input_video_reference"), _video),
    **dict.fromkeys(("image", "document"), _with_source),
    "refusal": _refusal,
    "tool_reference": _tool_reference,
}


def read_part(exchange: Exchange, part: Fields) -> list[Json]:
    part.pick(*BOOKKEEPING)
    kind = part.get("type", TEXT, "text") if "text" in part else part.require("type", TEXT)
    return _READERS.get(kind, field_by_field)(exchange, part)


def parts_in(exchange: Exchange, holder: Fields, name: str) -> list[Json]:
    """The parts of a field that is a text or a list of parts."""
    if isinstance(given := holder.get(name, TEXT_OR_LIST, []), str):
        return [text_part(given)]
    return [each for part in holder.nested_list(name) for each in read_part(exchange, part)]


def result_in(exchange: Exchange, holder: Fields, name: str) -> list[Json]:
    """The parts of a tool's result, which for a built-in tool has a shape of its own."""
    given = holder.get(name)
    if isinstance(given, dict) and given.get("type") == "computer_screenshot":
        return read_part(exchange, holder.nested(name))
    if isinstance(given, list) and all(isinstance(each, dict) and "type" in each for each in given):
        return parts_in(exchange, holder, name)
    return described(exchange, holder.path(name), "content", given)
