"""Images, audio and files in a history.

A client sends its history again with every turn, so one refused file would block a conversation for
good. What the model cannot read becomes a note instead. Nothing is ever fetched.
"""

from typing import Any

from ..._fields.decoding import encoding_of
from ..._loop.preparation import spend
from ..._options.media import from_base64, split_data_url
from ..._options.messages import text_part
from .._http.exchange import Exchange

Json = dict[str, Any]

MOST_FILES = 128  # as the engine allows in one call

_NOUNS = {"image": "An image", "audio": "A recording"}
# PNG, JPEG, GIF and WebP, in base64.
_BARE_IMAGES = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR")
_NO_DECODER = (
    *("image/svg+xml", "image/heic", "image/heif"),
    *("audio/mp4", "audio/webm", "audio/ogg", "audio/pcm", "audio/aac", "audio/opus"),
)


def note(exchange: Exchange, path: str, what: str, reason: str) -> Json:
    """Stands for the part at `path`. The owner is told each `reason` once, so they must be few."""
    exchange.replaced_parts.add(hash(path))
    exchange.service.warn_once(f"the model got a note in place of part of a request: {reason}")
    # Without the last sentence, small models describe a picture that they never saw.
    advice = "If asked about it, say that you cannot read it."
    return text_part(f"[{what} is left out here: {reason}. {advice}]")


def named(what: str, name: str | None) -> str:
    return f"{what} ({name[:200]})" if name else what


def linked(exchange: Exchange, path: str, what: str, address: str | None) -> Json:
    """For a file that is given by its URL, path or id."""
    return note(exchange, path, named(what, address), "only inline data can be read")


def inline_media(exchange: Exchange, path: str, modality: str, data: str, form: str = "") -> Json:
    """`form` is the media type, if the client gave one."""
    if modality not in exchange.info.modalities:
        return note(exchange, path, _NOUNS[modality], f"this model takes no {modality} input")
    if form in _NO_DECODER:
        return note(exchange, path, _NOUNS[modality], f"{form} cannot be decoded")
    return {"type": modality, "data": data}


def media(exchange: Exchange, path: str, modality: str, given: str, *, is_url: bool) -> Json:
    """Clients put data URLs and bare base64 in each other's places."""
    if split := split_data_url(given):
        return inline_media(exchange, path, modality, split[1], split[0])
    if given.startswith(_BARE_IMAGES) or not (is_url or ":" in given[:256]):
        return inline_media(exchange, path, modality, given)
    return linked(exchange, path, _NOUNS[modality], given)


def _as_text(data: str) -> str | None:
    """None unless it is plain text in base64."""
    try:
        file = from_base64(data)
        text = file.decode(encoding_of(file))
    except ValueError:
        return None
    return None if "\0" in text or text.startswith("%PDF") else text


def inline_file(exchange: Exchange, path: str, given: str, name: str | None = None) -> list[Json]:
    """A data URL or bare base64, of any kind of file."""
    form, data = split_data_url(given) or ("", given)
    heading = [text_part(name)] if name else []
    if (modality := form.partition("/")[0]) in _NOUNS:
        return [*heading, inline_media(exchange, path, modality, data, form)]
    if (text := _as_text(data)) is None:
        return [note(exchange, path, named("A file", name), "it is not plain text")]
    return [*heading, text_part(text)]


def leave_out_excess(exchange: Exchange, messages: list[Json]) -> None:
    """Replace with notes the oldest media past the limit, and any in a reply to be continued."""
    count = 0
    for index, message in reversed(list(enumerate(messages))):
        parts = message["content"] if isinstance(message["content"], list) else []
        spend(1 + len(parts) // 16)
        is_open = index == len(messages) - 1 and message.get("role") == "assistant"
        for at, part in reversed(list(enumerate(parts))):
            if part["type"] == "text":
                continue
            if is_open or (count := count + 1) > MOST_FILES:
                reason = "a reply cannot hold one" if is_open else "there are too many"
                path = f"messages[{index}].content[{at}]"
                parts[at] = note(exchange, path, _NOUNS[part["type"]], reason)
