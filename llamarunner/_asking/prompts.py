"""Turns what a caller asks into messages of plain data."""

import io
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias

import anyio.to_thread
from PIL import Image, ImageOps

from .._errors import refusal
from .._loop.preparation import prepare
from .._options import tables
from .._options.media import MOST_MEDIA_BYTES
from .._options.messages import EitherSpelling, as_parts, text_part
from .._options.rules import List, Text


class _ForeignMessage(Protocol):
    """A message object of the openai package."""

    @property
    def role(self) -> str: ...


Picture: TypeAlias = bytes | bytearray | memoryview | os.PathLike[str] | Image.Image
Message: TypeAlias = Mapping[str, Any] | _ForeignMessage
Prompt: TypeAlias = str | Picture | Message | Sequence[str | Picture | Message]
Messages: TypeAlias = list[dict[str, Any]]

_BYTES = (bytes, bytearray, memoryview)
_MESSAGES = List(tables.LlamaChatMessage, 0, 65536)


def picture_file(picture: object, path: str) -> bytes:
    """Blocks. Only a file's bytes go on, to be decoded where the model runs."""
    if isinstance(picture, str | os.PathLike):
        with open(os.path.expanduser(picture), "rb") as opened:
            data = opened.read(MOST_MEDIA_BYTES + 1)
        if len(data) > MOST_MEDIA_BYTES:
            raise refusal(path, f"{picture} is larger than {MOST_MEDIA_BYTES >> 20} MiB")
        return data
    if isinstance(picture, Image.Image):
        upright, file = ImageOps.exif_transpose(picture), io.BytesIO()
        fits_png = upright.mode in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")
        upright.save(file, "PNG" if fits_png else "TIFF", compress_level=1)
        return file.getvalue()
    if not isinstance(picture, _BYTES):
        kinds = "bytes, a path or a Pillow image"
        raise refusal(path, f"expected {kinds}, got {type(picture).__name__}")
    return bytes(picture)


async def _read_picture(picture: object, path: str) -> bytes:
    return await anyio.to_thread.run_sync(picture_file, picture, path, abandon_on_cancel=True)


async def _part(item: object, path: str) -> object:
    if isinstance(item, (*_BYTES, os.PathLike, Image.Image)):
        return {"type": "image", "data": await _read_picture(item, path)}
    if not isinstance(item, str | Mapping):
        kinds = "text, a picture, content parts or messages"
        raise refusal(path, f"expected {kinds}, got {type(item).__name__}")
    return text_part(item) if isinstance(item, str) else item


def _is_message(item: object) -> bool:
    return "role" in item if isinstance(item, Mapping) else hasattr(item, "role")


def plain_messages(given: object, path: str) -> Messages:
    return list(map(EitherSpelling, _MESSAGES.check(given, path)))


def with_pictures(message: dict[str, Any], files: list[bytes]) -> dict[str, Any]:
    """Put pictures before the text, where models were trained to find them."""
    parts = [{"type": "image", "data": each} for each in files]
    return message | {"content": parts + as_parts(message.get("content", ()))} if parts else message


async def read_prompt(prompt: object, images: object = ()) -> Messages:
    items = prompt if isinstance(prompt, list | tuple) else [prompt]
    if not items:
        raise refusal("prompt", "must not be empty")
    if isinstance(prompt, str):
        items = [{"role": "user", "content": prompt}]
    elif not any(map(_is_message, items)):
        parts = [await _part(item, f"prompt[{at}]") for at, item in enumerate(items)]
        items = [{"role": "user", "content": parts}]
    messages = await prepare(partial(plain_messages, items, "prompt"))
    pictures = images if isinstance(images, list | tuple) else [images]
    if files := [await _read_picture(each, f"images[{at}]") for at, each in enumerate(pictures)]:
        last = with_pictures(messages[-1], files)
        messages[-1:] = await prepare(partial(plain_messages, [last], "images"))
    return messages


def with_system(messages: Messages, system: object) -> Messages:
    if system is None:
        return messages
    opening = EitherSpelling(role="system", content=Text(0, 2**23).check(system, "system"))
    has_one = bool(messages) and messages[0].get("role") in ("system", "developer")
    return [opening, *messages[has_one:]]
