"""The checks on images and audio that need no decoder."""

import base64
from collections.abc import Iterator
from typing import Any

from .._errors import refusal
from .._loop.preparation import spend
from .rules import Rule

MOST_MEDIA_BYTES = 30 * 2**20  # as the IDL says of a content part
_BLOCK = 3 * 2**16


def base64_blocks(data: bytes | memoryview) -> Iterator[bytes]:
    """The encoder keeps the GIL, so it gets a block at a time."""
    for start in range(0, len(data), _BLOCK):
        block = base64.b64encode(data[start : start + _BLOCK])
        spend(len(block) // 500)
        yield block


def from_base64(text: str) -> bytes:
    """Raises `ValueError`. The decoder keeps the GIL too."""
    blocks = []
    for start in range(0, len(text), _BLOCK):
        blocks.append(base64.b64decode(text[start : start + _BLOCK], validate=True))
        spend(len(blocks[-1]) // 200)
    return b"".join(blocks)


def split_data_url(url: str) -> tuple[str, str] | None:
    """Its media type and its base64, or None if it is not a data URL in base64."""
    heading, comma, _ = url[:256].partition(",")
    if not (comma and heading.startswith("data:") and heading.endswith(";base64")):
        return None
    return heading[len("data:") :].partition(";")[0].lower(), url[len(heading) + 1 :]


class Base64(Rule):
    """A file's contents. The engine checks the alphabet, as that would hold up the event loop."""

    expected = "base64 text or bytes"

    def __init__(self, longest: int) -> None:
        self._most_bytes = longest // 4 * 3

    def accepts(self, value: object) -> bool:
        return isinstance(value, str | bytes | bytearray | memoryview)

    def convert(self, value: str | bytes | bytearray | memoryview, path: str) -> str:
        size = len(value) * 3 // 4 if isinstance(value, str) else memoryview(value).nbytes
        if size == 0:
            raise refusal(path, "must not be empty")
        if size > self._most_bytes:
            raise refusal(path, f"has {size:,} bytes, and the limit is {self._most_bytes:,}")
        spend(size // 300)
        if not isinstance(value, str):
            return b"".join(base64_blocks(bytes(value))).decode()
        if not value.isascii():
            raise refusal(path, "is not base64; give the file's contents, not a path or a URL")
        return str.__str__(value)


def _media_paths(options: dict[str, Any]) -> list[tuple[int, str]]:
    """The message's index and the path of each media part, once all parts have the right keys."""
    found = []
    for index, message in enumerate(options["messages"]):
        content = message.get("content")
        for at, part in enumerate(content if isinstance(content, list) else ()):
            path = f"messages[{index}].content[{at}]"
            spend(1)
            needed, other = ("text", "data") if part["type"] == "text" else ("data", "text")
            if needed not in part:
                raise refusal(f"{path}.{needed}", "is required")
            if other in part:
                raise refusal(f"{path}.{other}", f"is not read in a part of type {part['type']}")
            if needed == "data":
                found.append((index, path))
    return found


def check_media(options: dict[str, Any]) -> None:
    messages = options["messages"]
    for index, path in _media_paths(options):
        if index == len(messages) - 1 and messages[index]["role"] == "assistant":
            raise refusal(path, "an assistant message that is continued cannot hold media")


def check_prompt_media(options: dict[str, Any]) -> None:
    if options.get("promptMedia") and isinstance(options["prompt"], list):
        raise refusal("promptMedia", "needs a prompt that is text")


def refuse_prompt_media(options: dict[str, Any]) -> None:
    if options.get("promptMedia"):
        raise refusal("promptMedia", "only a stream can read media")


def refuse_media(options: dict[str, Any]) -> None:
    for _, path in _media_paths(options):
        raise refusal(path, "a formatted string cannot hold media; use createChatStream")
